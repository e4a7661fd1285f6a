"""The policy network that learns soonest."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.actions.lookup import lighter_of
from pixelenv.agents.networks.base import ESTIMATE
from pixelenv.agents.networks.degradation_encoder import DegradationEncoder, to_pixels
from pixelenv.agents.networks.nearest import NearestPolicy
from pixelenv.images.tensors import luma
from pixelenv.sr_backbones.layers import ResidualBlock, conv, tail
from pixelenv.task.observation import Observation
from pixelenv.task.task import Task

WIDTH = 32
CHANGE_GAIN = 32
"""Brings a change of a few levels to the size of the features."""
MOST_COST = 60
"""Of the networks that run on unplayed crops. Beyond it they would take most of the time."""


def with_light_twins(task: Task) -> Task:
    """For crops that only teach the estimate: the twins' outputs are much the same, and cheap."""
    shipped = [s for s in task.sources if s.has_shipped_weights and not s.reads_current]
    return task.with_sources({s: lighter_of(s) for s in shipped if s.lighter})


def suits_mixer(task: Task) -> bool:
    """It aims at the truth's luma, and runs every network whatever its price."""
    networks = [action for action in with_light_twins(task).actions if action.cost]
    is_cheap = sum(action.cost for action in set(networks)) <= MOST_COST
    are_fixed = not any(action.reads_current for action in networks)
    return bool(networks) and is_cheap and are_fixed and task.reward == "luma" and not task.price


class Mixer(NearestPolicy):
    """Its estimate is a weighted sum of what the networks among its actions make of the input,
    with a correction of its own. So it starts out as good as their mean, but always runs them."""

    action_axes: ClassVar = NearestPolicy.action_axes | {"gates.weight": 0, "gates.bias": 0}

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.networks = [i for i, a in enumerate(task.actions) if a.cost and not a.reads_current]
        self.survey = DegradationEncoder(WIDTH, 2, WIDTH, sigma=1.0, window=16, grid=False)
        self.modulate = conv(WIDTH, 2 * WIDTH)
        self.read = conv(task.scale**2, WIDTH)
        self.mix = ResidualBlock(WIDTH)
        self.gates = tail(WIDTH, len(task.actions), 1)
        self.correct = tail(WIDTH, task.scale**2, 1)

    def look(self, observation: Observation) -> dict[str, Tensor]:
        base, scale = luma(observation.base), observation.scale
        outputs = (observation.outcome(index) for index in self.networks)
        details = torch.stack([luma(output) - base for output in outputs] or [base * 0], dim=1)
        mean = details.mean(1, keepdim=True)
        features, context = self.survey(observation.input)
        features = features + self.read(F.pixel_unshuffle(mean, scale) * CHANGE_GAIN)
        gain, shift = to_pixels(self.modulate(context), features).chunk(2, dim=1)
        features = self.mix(torch.addcmul(shift, features, 1 + gain))
        gates = to_pixels(self.gates(features)[:, self.networks or [0]].contiguous(), details)
        correction = F.pixel_shuffle(self.correct(features).contiguous(), scale) / CHANGE_GAIN
        return {ESTIMATE: (mean + correction)[:, 0] + (gates * details).sum(1)}
