"""One convolutional distribution over the whole grid, where SB3 would loop over the pixels."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from pixelenv.actions.lookup import find_action
from pixelenv.agents.common.distribution import PixelCategorical
from pixelenv.agents.networks.registry import build_network
from pixelenv.errors import PixelenvError
from pixelenv.task.choice import argmax
from pixelenv.task.observation import PackedObservation
from pixelenv.task.task import Task


class PixelPolicy(ActorCriticPolicy):
    """Any of our policy networks that decides for each output pixel and needs no memory.

    With `per_pixel`, which `PixelPPO` and `PixelA2C` set, values and log-probabilities have one
    entry for each agent. Without it they have one for each image, as SB3's own algorithms expect;
    those run, but one reward teaches thousands of agents next to nothing.
    """

    def __init__(
        self,
        *args: Any,
        network: str = "lean",
        scale: int = 4,
        steps: int = 5,
        per_pixel: bool = False,
        **kwargs: Any,
    ) -> None:
        self.network_name, self.scale, self.per_pixel = network, scale, per_pixel
        self.steps = steps
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        assert isinstance(self.action_space, spaces.MultiDiscrete)
        # The network needs only the task's sizes, so any action will do in each place.
        actions = (find_action("shipped:keep"),) * int(self.action_space.nvec[0])
        channels: Any = (self.observation_space.shape or ())[0] // 3
        self.task = Task(actions, self.scale, self.steps, channels)
        self.network = build_network(self.network_name, self.task)
        if self.network.steady or self.network.recurrent:
            raise PixelenvError(f"the network '{self.network_name}' trains with a3c only")
        options: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        ours = {"network": self.network_name, "scale": self.scale, "steps": self.steps}
        return super()._get_constructor_parameters() | ours | {"per_pixel": self.per_pixel}

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._evaluate(obs)
        choice = argmax(distribution.logits).long() if deterministic else distribution.sample()
        return choice.flatten(1), values, self._total(distribution.log_probability(choice))

    def evaluate_actions(self, obs: Any, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._evaluate(obs)
        taken = distribution.log_probability(actions.long().view_as(distribution.logits[:, 0]))
        return values, self._total(taken), self._total(distribution.entropy())

    def predict_values(self, obs: Any) -> Tensor:
        return self._evaluate(obs)[1]

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self(observation, deterministic)[0]

    def _evaluate(self, obs: Tensor) -> tuple[PixelCategorical, Tensor]:
        logits, values = self.network(PackedObservation(obs.float(), self.task))
        values = values.flatten() if self.per_pixel else values.mean((1, 2))[:, None]
        return PixelCategorical(logits), values

    def _total(self, each: Tensor) -> Tensor:
        return torch.flatten(each) if self.per_pixel else each.sum((1, 2))
