"""What each agent is paid for a step."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pixelenv.errors import PixelenvError, unknown
from pixelenv.images.tensors import luma
from pixelenv.task.episode import Episode, on_grid

RewardFunction = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(before, after, truth), each (N, 3, H, W), to (N, H, W)."""

ERRORS: dict[str, Callable[[Tensor], Tensor]] = {
    "rgb": lambda difference: difference.square_().sum(1),
    "luma": lambda difference: luma(difference).square_(),
}
ERROR_FLOOR = 1e-4
"""Added to the base's mean squared error, so that a nearly perfect base does not swamp a batch."""
FEW = 1 / 8
"""A network that less than this share of an image wants is not worth running for it."""


@dataclass(frozen=True)
class Payoff:
    """The fall in squared error, less a price on computation."""

    reward: str | RewardFunction = "rgb"
    relative: bool = False
    """Divide each image's rewards by its base's mean squared error, plus a floor."""
    price: float = 0.0
    """For each unit of an action's `cost`."""

    def __post_init__(self) -> None:
        if isinstance(self.reward, str) and self.reward not in ERRORS:
            raise unknown("reward", self.reward, ERRORS)

    def step(self, episode: Episode, choice: Tensor) -> Tensor:
        """Takes the step, and gives each pixel's reward, (N, H, W)."""
        scene, before = episode.scene, episode.current.detach()
        assert scene.truth is not None
        episode.step(choice)
        reward = self._fall(before, episode.current.detach(), scene.truth)
        if self.relative:
            reward = reward / self._typical_error(episode)
        if self.price:
            reward = reward - on_grid(self._bill(episode, choice)[:, None], before)[:, 0]
        return reward

    def _fall(self, before: Tensor, after: Tensor, truth: Tensor) -> Tensor:
        if isinstance(self.reward, str):
            error = ERRORS[self.reward]
            return error(truth - before).sub_(error(truth - after))
        reward = self.reward(before, after, truth)
        expected = truth[:, 0].shape
        if (
            not isinstance(reward, Tensor)
            or reward.shape != expected
            or not reward.isfinite().all()
        ):
            raise PixelenvError(f"a reward must be a finite tensor of shape {tuple(expected)}")
        return reward

    def _typical_error(self, episode: Episode) -> Tensor:
        if "typical error" not in episode.ledger:
            scene = episode.scene
            assert scene.truth is not None
            error = ERRORS[self.reward if isinstance(self.reward, str) else "rgb"]
            mean = error(scene.truth - scene.start).mean((1, 2), keepdim=True)
            episode.ledger["typical error"] = mean + ERROR_FLOOR
        return episode.ledger["typical error"]

    def _bill(self, episode: Episode, choice: Tensor) -> Tensor:
        """One pixel's choice runs a network on the whole image, so those who chose it split the
        cost. An output that is cached is paid for once in each image's episode."""
        bill = torch.zeros_like(choice, dtype=torch.float32)
        for index, action in enumerate(episode.actions):
            if not action.cost:
                continue
            chose = (choice == index).float()
            share = chose.mean((1, 2), keepdim=True)
            each = self.price * action.cost / share.clamp_min(FEW)
            if action.reads != "current":
                unpaid = episode.ledger.get(action, 1.0)
                each, episode.ledger[action] = each * unpaid, unpaid * (share == 0)
            bill.addcmul_(chose, each)
        return bill
