"""SB3's PPO and A2C, with an advantage for each pixel. Their update rules are SB3's, untouched."""

from typing import Any, ClassVar

import numpy as np
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from pixelenv.agents.policies.agent import Agent
from pixelenv.agents.runs.config import PPOConfig
from pixelenv.agents.sb3.buffer import PixelRolloutBuffer
from pixelenv.agents.sb3.policy import PixelPolicy
from pixelenv.task.episode import STEPS
from pixelenv.task.lookup import find_actions

DEFAULTS = {
    "n_steps": STEPS,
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

    def __init__(self, policy: Any = PixelPolicy, env: Any = None, **options: Any) -> None:
        super().__init__(policy, env, **self.defaults | options)

    def _setup_model(self) -> None:
        if "per_pixel" not in self.policy_kwargs:  # a loaded model has all this already
            assert self.env is not None
            actions, scale, self.base = (
                self.env.get_attr(name)[0] for name in ("actions", "scale", "base")
            )
            self.action_names = [action.name for action in actions]
            self.policy_kwargs = self.policy_kwargs | {"scale": scale, "per_pixel": True}
        super()._setup_model()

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
        actions = find_actions(self.action_names, policy.scale)
        agent = Agent(policy.network_name, actions, policy.scale, self.base, None)
        agent.network.load_state_dict(policy.network.state_dict())
        agent.name = type(self).__name__
        return agent


class PixelPPO(_PerPixel, PPO):
    """Takes PPO's arguments. `batch_size` counts images."""

    defaults: ClassVar[dict[str, Any]] = DEFAULTS | {"n_epochs": PPOConfig.epochs, "batch_size": 20}


class PixelA2C(_PerPixel, A2C):
    """Takes A2C's arguments."""

    defaults: ClassVar[dict[str, Any]] = DEFAULTS | {"use_rms_prop": False}
