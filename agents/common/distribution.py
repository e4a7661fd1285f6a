"""A categorical distribution over the actions, for every pixel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pixelenv.actions.action import Action


@dataclass
class PixelCategorical:
    """`torch.distributions.Categorical` takes ten times as long on (N, actions, H, W) logits."""

    logits: Tensor

    @cached_property
    def log_probabilities(self) -> Tensor:
        return self.logits.log_softmax(1)

    @cached_property
    def probabilities(self) -> Tensor:
        return self.log_probabilities.exp()

    def sample(self) -> Tensor:
        """(N, H, W). An action of probability 0 is never drawn, even by rounding."""
        cumulative = self.probabilities.detach().cumsum(1)
        total = cumulative[:, -1:]
        draw = (1 - torch.rand_like(total)).mul_(total)
        return (draw - cumulative).sign_().relu_().sum(1).long()

    def log_probability(self, choice: Tensor) -> Tensor:
        return self.log_probabilities.gather(1, choice[:, None])[:, 0]

    def entropy(self) -> Tensor:
        return -(self.probabilities * self.log_probabilities).sum(1)


def share_metrics(shares: Iterable[Iterable[float]], actions: Sequence[Action]) -> dict[str, float]:
    """For the log, from each step's share of each action."""
    return {
        f"share_at_step_{step}/{action.name}": share
        for step, row in enumerate(shares, 1)
        for action, share in zip(actions, row, strict=True)
    }
