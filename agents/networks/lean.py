"""The default policy network."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.agents.networks.base import PolicyNetwork
from pixelenv.agents.networks.survey import Survey, to_pixels
from pixelenv.images.tensors import luma
from pixelenv.task.episode import STEPS, Observation

WIDTH = 32
HIDDEN = 16
CHANGE_GAIN = 32
"""Brings a change of a few levels to the size of the features."""


class Lean(PolicyNetwork):
    """Convolutions at the input's resolution, once an episode; then, each step, a small head for
    each pixel, which adds how far that pixel has moved from the base."""

    def __init__(self, actions: int, scale: int) -> None:
        super().__init__()
        self.survey = Survey(WIDTH, layers=2, context=WIDTH, sigma=1.0)
        self.modulate = nn.Conv2d(WIDTH, 2 * WIDTH, 1)
        self.mix = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.unfold = nn.Conv2d(WIDTH, HIDDEN * scale * scale, 1)
        self.change = nn.Parameter(torch.randn(HIDDEN, 1) * 0.5)
        self.head = nn.Parameter(torch.randn(actions + 1, HIDDEN) * 0.02)
        self.step_head = nn.Parameter(torch.zeros(STEPS, actions + 1, HIDDEN))
        self.step_bias = nn.Parameter(torch.zeros(STEPS, actions + 1, 1))

    def describe(self, observation: Observation) -> Tensor:
        features, context = self.survey(observation.input)
        gain, shift = to_pixels(self.modulate(context), features).chunk(2, dim=1)
        features = self.mix(torch.addcmul(shift, features, 1 + gain)).relu_()
        return F.pixel_shuffle(self.unfold(features).contiguous(), observation.scale).flatten(2)

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        memory, step = observation.memory, observation.step
        if "features" not in memory:
            memory["features"] = self.describe(observation)
        moved = luma(observation.current - observation.base) * CHANGE_GAIN
        count = moved.shape[0]
        change = self.change.expand(count, -1, -1)
        hidden = torch.baddbmm(memory["features"], change, moved.flatten(1)[:, None]).relu_()
        head = (self.head + self.step_head[step]).expand(count, -1, -1)
        out = torch.baddbmm(self.step_bias[step], head, hidden).unflatten(2, moved.shape[1:])
        logits, values = out.split([out.shape[1] - 1, 1], dim=1)
        return logits, values[:, 0]
