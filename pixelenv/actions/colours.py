"""Action maps in colour."""

from collections.abc import Sequence

import numpy as np
from PIL import ImageColor

from pixelenv.actions.action import Action
from pixelenv.actions.registry import SPARE_COLOURS


def palette(actions: Sequence[Action]) -> list[str]:
    """Each action's own colour, or a spare one if an earlier action of the set has that."""
    own = [action.colour for action in actions]
    spare = (colour for colour in SPARE_COLOURS if colour not in own)
    return [next(spare, colour) if colour in own[:i] else colour for i, colour in enumerate(own)]


def paint(choices: np.ndarray, actions: Sequence[Action]) -> np.ndarray:
    """Indices of any shape to uint8 RGB."""
    return np.array([ImageColor.getrgb(colour) for colour in palette(actions)], np.uint8)[choices]
