"""The environments for SB3: actions on one axis, row by row, and resets in the same step."""

import re
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from pixelenv.errors import PixelenvError
from pixelenv.task.env import SuperResolutionVectorEnv
from pixelenv.task.task import Task


def _flat(space: spaces.Space) -> spaces.MultiDiscrete:
    assert isinstance(space, spaces.MultiDiscrete)
    return spaces.MultiDiscrete(space.nvec.flatten())


class FlatActions(gymnasium.ActionWrapper, gymnasium.utils.RecordConstructorArgs):
    """The single environment, for `check_env` and for SB3's own vector wrappers."""

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self.action_space = _flat(env.action_space)

    def action(self, action: np.ndarray) -> np.ndarray:
        return np.reshape(action, self.env.action_space.shape or ())


class PixelVecEnv(VecEnv):
    """The natively batched environment, whose arguments it takes. It reports `info["episode"]`,
    as SB3's Monitor does."""

    def __init__(self, num_envs: int = 8, **options: Any) -> None:
        self.batch = SuperResolutionVectorEnv(num_envs, **options)
        super().__init__(
            num_envs, self.batch.single_observation_space, _flat(self.batch.single_action_space)
        )
        self._returns = np.zeros(num_envs)

    def reset(self) -> np.ndarray:
        observations = self.batch.reset(seed=self._seeds[0])[0]
        self._reset_seeds()
        self._returns[:] = 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.reshape(actions, self.batch.action_space.shape or ())

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, _, info = self.batch.step(self._actions)
        infos = [{"reward_map": each, "TimeLimit.truncated": False} for each in info["reward_map"]]
        self._returns += rewards
        if dones.all():
            for each, last, total in zip(infos, observations, self._returns, strict=True):
                each |= {
                    "terminal_observation": last,
                    "episode": {"r": total, "l": self.batch.task.steps},
                }
            observations = self.reset()
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.batch.close()

    def get_images(self) -> list[np.ndarray | None]:
        return list(self.batch.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.batch, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """For the whole batch, whose members share their attributes."""
        setattr(self.batch, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Called once, on the whole batch."""
        result = getattr(self.batch, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]


def task_of(env: Any) -> Task:
    if isinstance(env, VecEnv):
        return env.get_attr("task", 0)[0]
    if not isinstance(env, gymnasium.Env):
        raise PixelenvError(f"SB3 needs a PixelVecEnv or a single env, not {type(env).__name__}")
    return env.get_wrapper_attr("task")


def check_wrappers(env: Any) -> None:
    """A trained policy plays on plain images, so nothing may stand between it and them."""
    layer = env
    while inner := getattr(layer, "venv" if isinstance(layer, VecEnvWrapper) else "env", None):
        normalises = isinstance(layer, VecNormalize) and layer.norm_obs
        if normalises or layer.observation_space != inner.observation_space:
            raise _changes_observations(type(layer).__name__)
        layer = inner


def check_observations(env: VecEnv, observations: np.ndarray) -> None:
    """For the wrappers that change observations and leave their space as it was."""
    plain = env.env_method("observe", indices=0)[0]
    if not np.array_equal(plain.reshape(-1, *plain.shape[-3:])[0], observations[0]):
        names, layer = list[str](), env
        while isinstance(layer, VecEnvWrapper):
            names, layer = [*names, type(layer).__name__], layer.venv
        names += re.findall(r"<(\w+)(?=<)", str(getattr(layer, "envs", "")[:1]))
        raise _changes_observations(f"one of the wrappers ({', '.join(names)})")


def _changes_observations(wrapper: str) -> PixelenvError:
    return PixelenvError(
        f"{wrapper} changes the observations, but the policy reads them as images and will play "
        "without it: leave it out, or give VecNormalize norm_obs=False"
    )
