"""Fine, regular stripes. After a reduction with no anti-aliasing their period may be a false one,
and no network can tell. Sharpening a false period draws moiré, so they are left to the base."""

import cv2
import numpy as np
import torch
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.images.tensors import luma
from pixelenv.sr_backbones.catalogue import BACKBONES
from pixelenv.upscaling.artefacts import soft

WINDOW = 9
LEAST_FINE = 0.5
"""The share of the variance that a 3x3 mean takes away."""
LEAST_DENSE = 0.2
"""The weakest detail in the window, against the mean. A lone edge has plain ground beside it."""
LEAST_REGULAR = 0.7
"""The correlation with itself at one of the `SHIFTS`. Fur and noise have next to none."""
SHIFTS = ((0, 2), (2, 0), (2, 2), (2, -2), (1, 2), (2, 1), (1, -2), (2, -1))
FAINT = (2.5 / 255) ** 2
FEATHER = 5


def is_for_aliased_input(action: Action) -> bool:
    return action.backbone is not None and BACKBONES[action.backbone].meets_aliasing


def stripe_weights(image: Tensor, scale: int) -> Tensor | None:
    """How far each output pixel should go back to the base. None if none should."""
    if scale == 1 or not (found := stripes(luma(image)[0].cpu().numpy())).any():
        return None
    return soft(torch.from_numpy(found).to(image.device)[None, None], scale)


def stripes(grey: np.ndarray) -> np.ndarray:
    """From 0 to 1, for each pixel of an (H, W) image."""

    def mean(image: np.ndarray, side: int = WINDOW) -> np.ndarray:
        return cv2.blur(image, (side, side))

    detail = grey - mean(grey, 3)
    energy = mean(detail**2) + FAINT
    weakest = cv2.erode(mean(detail**2, 3), np.ones((WINDOW - 2,) * 2))
    found = energy > LEAST_FINE * (mean(grey**2) - mean(grey) ** 2) + 2 * FAINT
    found &= weakest > LEAST_DENSE * energy
    if found.any():
        echoes = [np.abs(mean(detail * np.roll(detail, shift, (0, 1)))) for shift in SHIFTS]
        found &= np.max(echoes, 0) > LEAST_REGULAR * energy
    return mean(cv2.dilate(found.astype(np.float32), np.ones((FEATHER,) * 2)), FEATHER)
