"""One episode, step by step, for the sheet and the page to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.errors import PixelenvError
from pixelenv.images.crops import Pair, with_channels
from pixelenv.images.degrade import Degradation, degrade
from pixelenv.images.resize import crop_to_multiple, enlarge
from pixelenv.images.tensors import to_array, to_tensor
from pixelenv.scoring.metrics import batch_psnr
from pixelenv.task.reward import fall_in_error
from pixelenv.task.task import RewardFunction, Task
from pixelenv.upscaling.engine import Upscaler

HIDDEN_LEVEL = 128


@dataclass
class Trace:
    title: str
    task: Task
    choices: np.ndarray
    """(steps, H, W) of uint8."""
    images: np.ndarray
    """(steps + 1, H, W, 3) of float32, the base first."""
    truth: np.ndarray | None
    reward: str | RewardFunction = "rgb"
    visible_share: float = 1.0

    def hide(self, hidden: np.ndarray) -> None:
        """Paints these pixels, (H, W), the same grey in every image, so that they earn nothing."""
        self.images[:, hidden] = HIDDEN_LEVEL / 255
        if self.truth is not None:
            self.truth = np.where(hidden[..., None], np.uint8(HIDDEN_LEVEL), self.truth)
        border = min(self.task.scale, (min(hidden.shape) - 1) // 2)
        scored = hidden[border : hidden.shape[0] - border, border : hidden.shape[1] - border]
        self.visible_share = 1 - scored.mean() or 1.0

    @property
    def actions(self) -> Sequence[Action]:
        return self.task.actions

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
        """(steps, H, W), before any division or price."""
        if self.truth is None:
            return None
        images = to_tensor([*self.images, self.truth])[:, : self.task.channels]
        before, after, truth = images[:-2], images[1:-1], images[-1:].expand_as(images[2:])
        return fall_in_error(self.reward, before, after, truth).numpy()

    @cached_property
    def psnr(self) -> list[float] | None:
        """The base's, then each step's, under the standard protocol."""
        if self.truth is None:
            return None
        whole = batch_psnr(to_tensor(list(self.images)), to_tensor([self.truth]), self.task.scale)
        return (whole + 10 * np.log10(self.visible_share)).tolist()


def centre(image: np.ndarray, side: int) -> np.ndarray:
    """The middle, at most `side` a side."""
    top, left = (max(length - side, 0) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def centre_of_pair(image: np.ndarray, truth: np.ndarray, side: int, scale: int) -> Pair:
    """The middle of a truth, at most `side` a side, and the same part of its input."""
    small = side // scale
    top, left = (max(length - small, 0) // 2 for length in image.shape[:2])
    part = image[top : top + small, left : left + small]
    return part, truth[top * scale :, left * scale :][: len(part) * scale, : part.shape[1] * scale]


def degraded_pair(truth: np.ndarray, degradation: Degradation, task: Task, seed: int = 0) -> Pair:
    truth = crop_to_multiple(truth, task.scale)
    if not truth.size:
        raise PixelenvError(f"the image is too small to reduce by {task.scale}")
    truth = with_channels(truth, task.channels)
    return degrade(degradation, truth, task.scale, np.random.default_rng(seed)), truth


def trace(upscaler: Upscaler, image: np.ndarray, truth: np.ndarray | None, subject: str) -> Trace:
    player, task = upscaler.player, upscaler.player.task
    image = with_channels(image, task.channels)
    truth = None if truth is None else with_channels(truth, task.channels)
    base = to_array(enlarge(to_tensor([image]), task.scale, task.base)[0], np.float32)
    images = np.empty((task.steps + 1, *base.shape[:2], 3), np.float32)
    choices = np.zeros((task.steps, *base.shape[:2]), np.uint8)
    images[:] = base

    def watch(step: int, place: tuple[slice, slice], choice: Tensor, current: Tensor) -> None:
        choices[step][place] = choice.cpu().numpy()
        images[step + 1][place] = to_array(current, np.float32)

    upscaler(image, truth, watch=watch)
    shown = None if truth is None else truth.repeat(3 // task.channels, axis=2)
    return Trace(f"{player.name} at x{task.scale} on {subject}", task, choices, images, shown)
