"""One episode, step by step, for the sheet and the page to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from pixelenv.errors import PixelenvError
from pixelenv.images.degrade import Degradation, degrade
from pixelenv.images.resize import crop_to_multiple, enlarge
from pixelenv.images.tensors import to_array, to_tensor
from pixelenv.scoring.metrics import batch_psnr
from pixelenv.task.action import Action
from pixelenv.task.reward import ERRORS
from pixelenv.upscaling.engine import Upscaler


@dataclass
class Trace:
    title: str
    actions: Sequence[Action]
    scale: int
    choices: np.ndarray
    """(steps, H, W) of uint8."""
    images: np.ndarray
    """(steps + 1, H, W, 3) of float32, the base first."""
    truth: np.ndarray | None

    @property
    def steps(self) -> int:
        return len(self.choices)

    @cached_property
    def shares(self) -> np.ndarray:
        """(steps, actions)."""
        counts = [np.bincount(step.ravel(), minlength=len(self.actions)) for step in self.choices]
        return np.array(counts) / self.choices[0].size

    @cached_property
    def rewards(self) -> np.ndarray | None:
        """(steps, H, W), as the environment pays them."""
        if self.truth is None:
            return None
        errors = ERRORS["rgb"](to_tensor(list(self.images)) - to_tensor([self.truth])).numpy()
        return errors[:-1] - errors[1:]

    @cached_property
    def psnr(self) -> list[float] | None:
        """The base's, then each step's, under the standard protocol."""
        if self.truth is None:
            return None
        return batch_psnr(
            to_tensor(list(self.images)), to_tensor([self.truth]), self.scale
        ).tolist()


def centre(image: np.ndarray, side: int) -> np.ndarray:
    """The middle, at most `side` a side."""
    top, left = (max(length - side, 0) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def trace(
    upscaler: Upscaler,
    image: np.ndarray,
    degradation: Degradation | None,
    subject: str,
    seed: int = 0,
) -> Trace:
    """With a degradation, `image` is the truth; without, it is the input."""
    player, scale, truth = upscaler.player, upscaler.scale, None
    if degradation is not None:
        truth = crop_to_multiple(image, scale)
        if not truth.size:
            raise PixelenvError(f"{subject}: the image is too small to reduce by {scale}")
        image = degrade(degradation, truth, scale, np.random.default_rng(seed))
    base = to_array(enlarge(to_tensor([image]), scale, player.base)[0], np.float32)
    images = np.stack([base] * (player.steps + 1))
    choices = np.zeros((player.steps, *base.shape[:2]), np.uint8)

    def watch(step: int, place: tuple[slice, slice], choice: Tensor, current: Tensor) -> None:
        choices[step][place] = choice.cpu().numpy()
        images[step + 1][place] = to_array(current, np.float32)

    upscaler(image, truth, watch=watch)
    return Trace(
        f"{player.name} at x{scale} on {subject}", player.actions, scale, choices, images, truth
    )
