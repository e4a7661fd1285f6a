"""SB3's PPO and A2C, with an advantage for each pixel. Their update rules are SB3's, untouched."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from pixelenv.agents.policies.agent import Agent
from pixelenv.agents.runs.config import PPOConfig
from pixelenv.agents.sb3.buffer import PixelRolloutBuffer
from pixelenv.agents.sb3.envs import FlatActions, check_observations, check_wrappers, task_of
from pixelenv.agents.sb3.policy import PixelPolicy
from pixelenv.checkpoint import Checkpoint
from pixelenv.task.task import Task, make_task

DEFAULTS = {
    "gamma": PPOConfig.discount,
    "gae_lambda": 1.0,
    "learning_rate": PPOConfig.lr,
    "ent_coef": PPOConfig.entropy_weight,
    "vf_coef": PPOConfig.value_weight,
    "normalize_advantage": False,
    "rollout_buffer_class": PixelRolloutBuffer,
}


class _PerPixel(OnPolicyAlgorithm):
    defaults: ClassVar[dict[str, Any]] = DEFAULTS
    stored_task: Checkpoint | None = None
    """The task as a checkpoint holds it, which is what SB3 saves."""
    action_names: list[str]
    base: str
    """A model that release 0.2 saved has these two in its place."""

    def __init__(self, policy: Any = PixelPolicy, env: Any = None, **options: Any) -> None:
        options.setdefault("n_steps", PPOConfig.steps if env is None else task_of(env).steps)
        super().__init__(policy, env, **self.defaults | options)

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gymnasium.Env) and len(env.action_space.shape or ()) == 2:
            env = FlatActions(env)
        check_wrappers(env)
        return OnPolicyAlgorithm._wrap_env(env, verbose, monitor_wrapper)

    def _setup_model(self) -> None:
        if "per_pixel" not in self.policy_kwargs:  # a loaded model has all this already
            task = task_of(self.env)
            self.stored_task = task.checkpoint()
            shape = {"scale": task.scale, "steps": task.steps, "per_pixel": True}
            self.policy_kwargs = self.policy_kwargs | shape
        super()._setup_model()

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        started = super()._setup_learn(*args, **kwargs)
        assert self.env is not None and isinstance(self._last_obs, np.ndarray)
        check_observations(self.env, self._last_obs)
        return started

    def _update_info_buffer(
        self, infos: list[dict[str, Any]], dones: np.ndarray | None = None
    ) -> None:
        """The one place where SB3 shows a step's infos before it stores the step."""
        super()._update_info_buffer(infos, dones)
        assert isinstance(self.rollout_buffer, PixelRolloutBuffer)
        self.rollout_buffer.reward_maps = np.stack([info["reward_map"] for info in infos])

    def as_policy(self) -> Agent:
        """For `pixelenv.upscale`, `benchmark` and `visualize`, at any image size."""
        policy = self.policy
        assert isinstance(policy, PixelPolicy)
        if self.stored_task is None:
            task = make_task(self.action_names, scale=policy.scale, base=self.base)
        else:
            task = Task.from_checkpoint(self.stored_task)
        agent = Agent(policy.network_name, task)
        agent.network.load_state_dict(policy.network.state_dict())
        agent.name = type(self).__name__
        return agent


class PixelPPO(_PerPixel, PPO):
    """Takes PPO's arguments. `batch_size` counts images."""

    defaults: ClassVar[dict[str, Any]] = DEFAULTS | {"n_epochs": PPOConfig.epochs, "batch_size": 20}


class PixelA2C(_PerPixel, A2C):
    """Takes A2C's arguments."""

    defaults: ClassVar[dict[str, Any]] = DEFAULTS | {"use_rms_prop": False}
