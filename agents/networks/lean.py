"""The default policy network."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.agents.networks.base import ESTIMATE, PolicyNetwork
from pixelenv.agents.networks.degradation_encoder import DegradationEncoder, to_pixels
from pixelenv.images.tensors import luma
from pixelenv.sr_backbones.layers import tail
from pixelenv.task.observation import Observation
from pixelenv.task.task import Task

WIDTH = 32
HIDDEN = 16
CHANGE_GAIN = 32
"""Brings a change of a few levels to the size of the features."""


class Lean(PolicyNetwork):
    """Convolutions at the input's resolution, once an episode; then, each step, a small head for
    each pixel, which adds how far that pixel has moved from the base, and how far it is from
    where the convolutions estimate the truth to be."""

    action_axes: ClassVar = {"head": 0, "step_head": 1, "step_bias": 1}
    per_step = ("step_head", "step_bias")

    def __init__(self, task: Task) -> None:
        super().__init__()
        actions, scale = len(task.actions), task.scale
        self.survey = DegradationEncoder(
            WIDTH, layers=2, context=WIDTH, sigma=1.0, window=16, grid=False
        )
        self.modulate = nn.Conv2d(WIDTH, 2 * WIDTH, 1)
        self.mix = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.unfold = nn.Conv2d(WIDTH, HIDDEN * scale * scale, 1)
        self.estimate = tail(WIDTH, scale * scale, 1)
        self.change = nn.Parameter(torch.randn(HIDDEN, 2) * 0.5)
        self.head = nn.Parameter(torch.randn(actions + 1, HIDDEN) * 0.02)
        self.step_head = nn.Parameter(torch.zeros(task.steps, actions + 1, HIDDEN))
        self.step_bias = nn.Parameter(torch.zeros(task.steps, actions + 1, 1))

    def look(self, observation: Observation) -> dict[str, Tensor]:
        features, context = self.survey(observation.input)
        gain, shift = to_pixels(self.modulate(context), features).chunk(2, dim=1)
        features = self.mix(torch.addcmul(shift, features, 1 + gain)).relu_()
        hidden, estimate = (
            F.pixel_shuffle(layer(features).contiguous(), observation.scale)
            for layer in (self.unfold, self.estimate)
        )
        return {"features": hidden.flatten(2), ESTIMATE: estimate[:, 0] / CHANGE_GAIN}

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        memory, step = self.remembered(observation), observation.step
        moved = luma(observation.current - observation.base)
        changes = torch.stack([moved, memory[ESTIMATE] - moved], dim=1).flatten(2) * CHANGE_GAIN
        count = moved.shape[0]
        change = self.change.expand(count, -1, -1)
        hidden = torch.baddbmm(memory["features"], change, changes).relu_()
        head = (self.head + self.step_head[step]).expand(count, -1, -1)
        out = torch.baddbmm(self.step_bias[step], head, hidden).unflatten(2, moved.shape[1:])
        logits, values = out.split([out.shape[1] - 1, 1], dim=1)
        return logits, values[:, 0]
