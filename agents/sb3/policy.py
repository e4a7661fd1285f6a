"""One convolutional distribution over the whole grid, where SB3 would loop over the pixels."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from pixelenv.agents.networks.registry import build_network
from pixelenv.agents.training.learner import sample
from pixelenv.errors import PixelenvError
from pixelenv.task.episode import PackedObservation
from pixelenv.task.policy import highest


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
        per_pixel: bool = False,
        **kwargs: Any,
    ) -> None:
        self.network_name, self.scale, self.per_pixel = network, scale, per_pixel
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        assert isinstance(self.action_space, spaces.MultiDiscrete)
        self.network = build_network(self.network_name, int(self.action_space.nvec[0]), self.scale)
        if self.network.steady or self.network.recurrent:
            raise PixelenvError(f"the network '{self.network_name}' trains with a3c only")
        options: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        ours = {"network": self.network_name, "scale": self.scale, "per_pixel": self.per_pixel}
        return super()._get_constructor_parameters() | ours

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        log_probabilities, values = self._evaluate(obs)
        choice = (
            highest(log_probabilities).long() if deterministic else sample(log_probabilities.exp())
        )
        return choice.flatten(1), values, self._log_probability(log_probabilities, choice)

    def evaluate_actions(self, obs: Any, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        log_probabilities, values = self._evaluate(obs)
        choice = actions.long().view_as(log_probabilities[:, 0])
        entropy = -(log_probabilities.exp() * log_probabilities).sum(1)
        return values, self._log_probability(log_probabilities, choice), self._total(entropy)

    def predict_values(self, obs: Any) -> Tensor:
        return self._evaluate(obs)[1]

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self(observation, deterministic)[0]

    def _evaluate(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.network(PackedObservation(obs.float(), self.scale))
        values = values.flatten() if self.per_pixel else values.mean((1, 2))[:, None]
        return logits.log_softmax(1), values

    def _log_probability(self, log_probabilities: Tensor, choice: Tensor) -> Tensor:
        return self._total(log_probabilities.gather(1, choice[:, None])[:, 0])

    def _total(self, each: Tensor) -> Tensor:
        return torch.flatten(each) if self.per_pixel else each.sum((1, 2))
