"""Acting on an estimate of the truth."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from pixelenv.agents.networks.base import ESTIMATE, PolicyNetwork
from pixelenv.images.tensors import luma
from pixelenv.task.observation import Observation
from pixelenv.task.task import Task

SHARPNESS = 64
"""At first an action is e times less likely for every four levels that it misses by."""


class NearestPolicy(PolicyNetwork):
    """A subclass's `look` estimates the truth. At each step a pixel then prefers the actions that
    would bring it nearest to that estimate, each by a learnt bias and a learnt sharpness. Rewards
    reach the estimate through those distances."""

    action_axes: ClassVar = {"bias": 1, "sharpness": 1}
    per_step = ("bias", "sharpness", "critic")

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(task.steps, len(task.actions), 1, 1))
        self.sharpness = nn.Parameter(torch.zeros_like(self.bias))
        self.critic = nn.Parameter(torch.zeros(task.steps, 2, 1, 1))

    def weighed(self, misses: Tensor) -> Tensor:
        return misses.abs() * SHARPNESS

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        memory, step = self.remembered(observation), observation.step
        # Rewards alone would push the estimate ever further out, to make the choices surer.
        target = luma(observation.base) + memory[ESTIMATE].clamp(-1, 1)
        outcomes = torch.stack([luma(image) for image in observation.outcomes()], dim=1)
        misses = self.weighed(outcomes - target[:, None])
        logits = torch.addcmul(self.bias[step], misses, -self.sharpness[step].exp())
        # What is left to earn grows with the square of the way that is left to go.
        left = ((luma(observation.current) - target.detach()) * 16).square()
        offset, slope = self.critic[step].unbind(-3)
        return logits, torch.addcmul(offset, slope, left)
