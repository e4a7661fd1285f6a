"""What a result was made from, by which a later run knows whether it would make the same."""

import hashlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from pixelenv.actions.onnx_model import OnnxModel
from pixelenv.actions.spandrel_action import SpandrelModel
from pixelenv.task.policy import Player, UserPlayer
from pixelenv.upscaling.engine import Upscaler
from pixelenv.upscaling.sizing import Enlarger
from pixelenv.version import __version__


class Fingerprint:
    """A hash of the input, the settings and the weights.

    A user's code may depend on anything, so it counts by the pixels that it makes: such a result
    has to be computed again before it is known to be finished.
    """

    def __init__(self, enlarger: Enlarger, *settings: object) -> None:
        upscalers = enlarger.upscalers.values()
        self.needs_result = any(_runs_users_code(upscaler.player) for upscaler in upscalers)
        self._recipe = hashlib.sha256(repr([enlarger.target, settings]).encode())
        for ingredient in chain.from_iterable(map(_ingredients, upscalers)):
            self._recipe.update(ingredient)

    def of(self, source: Path, result: np.ndarray | None = None) -> str:
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, self._recipe.copy)
        if self.needs_result:
            digest.update(np.ascontiguousarray(result).data)
        return digest.hexdigest()[:16]


def _runs_users_code(player: Player) -> bool:
    kinds = [type(player), *map(type, player.modules())]
    return (
        isinstance(player, UserPlayer)
        or not all(kind.__module__.startswith("pixelenv.") for kind in kinds)
        or not all(action.origin in ("built-in", "onnx", "spandrel") for action in player.actions)
    )


def _ingredients(upscaler: Upscaler) -> Iterator[bytes]:
    player, task = upscaler.player, upscaler.player.task
    episode = [task.scale, task.steps, task.channels, task.clip, task.base]
    settings = [upscaler.tile, float(upscaler.effort), upscaler.precision]
    names = [__version__, type(player).__name__, *(a.name for a in player.actions)]
    yield repr([names, episode, settings]).encode()
    # Shipped weights never change, and loading them all would slow a small job.
    own = [a.function for a in player.actions if not a.has_shipped_weights]
    for part in [*player.modules(), *own]:
        if isinstance(part, OnnxModel):
            yield part.model
        elif isinstance(part, SpandrelModel):
            yield from map(_bytes_of, part.weights.values())
        elif isinstance(part, nn.Module):
            yield from map(_bytes_of, chain(part.parameters(), part.buffers()))


def _bytes_of(tensor: Tensor) -> bytes:
    return tensor.float().numpy(force=True).tobytes()
