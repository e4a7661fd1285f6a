"""The policy networks for choosing among networks, where speed matters."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from pixelenv.agents.networks.base import DEGRADATION, WORTH, PolicyNetwork
from pixelenv.agents.networks.degradation_encoder import DegradationEncoder, block_energy, to_pixels
from pixelenv.task.observation import Observation
from pixelenv.task.task import Task

STATISTICS = 6


class Router(PolicyNetwork):
    """One decision for each input pixel, from the input alone, so its weights fit every scale.

    Its logits vary smoothly, which keeps speckle out of the borders between actions. It cannot see
    what earlier steps did, so it suits actions that read the input or the base.
    """

    steady = True
    action_axes: ClassVar = {"head.weight": 0, "head.bias": 0}
    width, coarse, layers, context = 32, 0, 3, 64

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.survey = DegradationEncoder(
            self.width, self.layers, self.context, 0.5, window=40, grid=True, coarse=self.coarse
        )
        self.head = nn.Conv2d(self.context, len(task.actions) + 1, 1)
        for parameter in self.head.parameters():
            nn.init.normal_(parameter, std=0.01)

    def describe(self, context: Tensor) -> dict[str, Tensor]:
        return {"blocks": self.head(context).contiguous()}

    def look(self, observation: Observation) -> dict[str, Tensor]:
        return self.describe(self.survey(observation.input)[1])

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        memory = self.remembered(observation)
        if "out" not in memory:
            memory["out"] = to_pixels(memory["blocks"], observation.input)
        # Only the first step starts from the base. Later ones swap one draw for another, which
        # is worth nothing on average.
        return memory["out"][:, :-1], memory["out"][:, -1] * (observation.step == 0)


class BlindRouter(Router):
    """A larger router, for input of any kind. It also estimates how the input was degraded, which
    a supervised loss can teach it with no super-resolution network running."""

    layers, context = 4, 96
    least_margin = 0.1  # where it is this unsure, a second network doubles the time for no gain

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.estimate = nn.Conv2d(self.context, STATISTICS, 1)
        self.decide = nn.Sequential(nn.Conv2d(self.context, self.context, 1), nn.SiLU())

    def describe(self, context: Tensor) -> dict[str, Tensor]:
        return super().describe(context + self.decide(context)) | {
            DEGRADATION: self.estimate(context)
        }


class EffortRouter(BlindRouter):
    """It also learns where a heavy network is worth its time, from the kind of input and from the
    detail in each block. It can start from a trained `BlindRouter`."""

    knows_worth = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.worth = nn.Sequential(
            *(nn.Conv2d(self.width + self.context, 32, 1), nn.SiLU()),
            *(nn.Conv2d(32, 16, 3, padding=1, padding_mode="replicate"), nn.SiLU()),
            nn.Conv2d(16, 1, 1),
        )

    def look(self, observation: Observation) -> dict[str, Tensor]:
        features, context = self.survey(observation.input)
        worth = self.worth(torch.cat([block_energy(features), context], dim=1))
        return self.describe(context) | {WORTH: worth}


class LightRouter(BlindRouter):
    """A `BlindRouter` at a fifth of the cost, which learns worth from its context alone."""

    width, coarse, layers, context = 16, 32, 2, 80
    knows_worth = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.worth = nn.Sequential(nn.Conv2d(self.context, 16, 1), nn.SiLU(), nn.Conv2d(16, 1, 1))

    def describe(self, context: Tensor) -> dict[str, Tensor]:
        return super().describe(context) | {WORTH: self.worth(context)}
