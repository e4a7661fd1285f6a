"""What each agent is paid for a step."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.errors import PixelenvError, one_line
from pixelenv.images.tensors import luma
from pixelenv.perception.lpips import shared_lpips
from pixelenv.perception.ssim import ssim_map
from pixelenv.task.scene import Scene, on_grid
from pixelenv.task.task import RewardFunction

ERROR_FLOOR = 1e-4
"""Added to the base's mean error, so that a nearly perfect base does not swamp a batch."""
LEAST_SHARE = 1 / 8
"""A network that less than this share of an image wants is not worth running for it."""


def error_against(truth: Tensor, name: str) -> Callable[[Tensor], Tensor]:
    """From images to each pixel's error, (N, H, W)."""
    if name == "lpips":
        return partial(shared_lpips().map, truth=shared_lpips().describe(truth))
    return partial(_error, truth=truth, name=name)  # no closure, so that an env can be pickled


def _error(image: Tensor, truth: Tensor, name: str) -> Tensor:
    if name == "ssim":
        return 1 - ssim_map(image, truth)
    return luma(truth - image).square_() if name == "luma" else (truth - image).square_().sum(1)


def fall_in_error(
    reward: str | RewardFunction, before: Tensor, after: Tensor, truth: Tensor
) -> Tensor:
    if isinstance(reward, str):
        error = error_against(truth, reward)
        return error(before) - error(after)
    try:  # on copies, since the scene's images serve later episodes too
        paid = reward(before.clone(), after.clone(), truth.clone())
    except PixelenvError:
        raise
    except Exception as error:
        raise PixelenvError(f"the reward failed: {one_line(error)}") from error
    expected = truth[:, 0].shape
    if not (isinstance(paid, Tensor) and paid.shape == expected and paid.isfinite().all()):
        raise PixelenvError(f"a reward must be a finite tensor of shape {tuple(expected)}")
    return paid.detach().float()


class Reward:
    """One episode's rewards: the fall in error, less a price on computation."""

    def __init__(self, scene: Scene) -> None:
        assert scene.truth is not None
        self.scene, self.task, self.truth = scene, scene.task, scene.truth
        self._unpaid: dict[Action, Tensor] = {}
        name = self.task.reward if isinstance(self.task.reward, str) else "rgb"
        self._error_of = error_against(self.truth, name)
        self._error = self._error_of(scene.start)
        self._base_error = self._error.mean((1, 2), keepdim=True) + ERROR_FLOOR

    def __call__(self, before: Tensor, after: Tensor, choice: Tensor) -> Tensor:
        """For each step in turn."""
        if isinstance(self.task.reward, str):
            earlier, self._error = self._error, self._error_of(after)
            reward = earlier - self._error
        else:
            reward = fall_in_error(self.task.reward, before, after, self.truth)
        if self.task.relative:
            reward = reward / self._base_error
        if self.task.price:
            reward = reward - on_grid(self._price(choice)[:, None], before)[:, 0]
        return reward

    def _price(self, choice: Tensor) -> Tensor:
        """One pixel's choice runs a network on the whole image, so those who chose it split the
        cost. An output that is cached is paid for once in each image's episode."""
        price = torch.zeros_like(choice, dtype=torch.float32)
        for source, indices in self.task.sources.items():
            if not source.cost:
                continue
            chose = torch.stack([choice == index for index in indices]).any(0).float()
            share = chose.mean((1, 2), keepdim=True)
            each = self.task.price * source.cost / share.clamp_min(LEAST_SHARE)
            if not source.reads_current:
                unpaid = self._unpaid.get(source, 1.0)
                each, self._unpaid[source] = each * unpaid, (share == 0) * unpaid
            price.addcmul_(chose, each)
        return price
