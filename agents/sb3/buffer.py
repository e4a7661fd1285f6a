"""A rollout buffer with a reward, a value and an advantage for every pixel."""

from collections.abc import Generator
from typing import Any

import numpy as np
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.type_aliases import RolloutBufferSamples
from torch import Tensor

PER_AGENT = ("rewards", "returns", "episode_starts", "values", "log_probs", "advantages")


class PixelRolloutBuffer(RolloutBuffer):
    """Each pixel is a column of SB3's arrays, as an environment is, so its GAE and its losses
    work on them unchanged. Minibatches are whole images."""

    reward_maps: np.ndarray
    """The step's, which the algorithm sets before `add`."""

    def reset(self) -> None:
        super().reset()
        for name in PER_AGENT:
            setattr(
                self, name, np.zeros((self.buffer_size, self.n_envs * self.action_dim), np.float32)
            )

    def add(
        self,
        obs: np.ndarray,
        action: np.ndarray,
        reward: Any,
        episode_start: np.ndarray,
        value: Tensor,
        log_prob: Tensor,
    ) -> None:
        starts = episode_start.repeat(self.action_dim)
        super().add(obs, action, self.reward_maps.reshape(-1), starts, value, log_prob)

    def compute_returns_and_advantage(self, last_values: Tensor, dones: np.ndarray) -> None:
        super().compute_returns_and_advantage(last_values, dones.repeat(self.action_dim))

    def get(self, batch_size: int | None = None) -> Generator[RolloutBufferSamples]:
        images = self.buffer_size * self.n_envs
        order, size = np.random.permutation(images), batch_size or images
        for start in range(0, images, size):
            chosen = order[start : start + size]
            whole = (
                a.reshape(images, *a.shape[2:])[chosen] for a in (self.observations, self.actions)
            )
            agents = (self.values, self.log_probs, self.advantages, self.returns)
            flat = (a.reshape(images, -1)[chosen].reshape(-1) for a in agents)
            yield RolloutBufferSamples(*(self.to_torch(a, copy=False) for a in (*whole, *flat)))
