"""`train ppo`: SB3's PPO, with the same run as A3C leaves."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from torch import Tensor

from pixelenv.agents.runs.budget import Progress
from pixelenv.agents.runs.config import PPOConfig
from pixelenv.agents.runs.monitor import Monitor
from pixelenv.agents.runs.run import Run
from pixelenv.agents.sb3 import PixelPolicy, PixelPPO, PixelVecEnv
from pixelenv.agents.training.central import load_named_state
from pixelenv.agents.training.learner import share_figures
from pixelenv.agents.training.setup import Setup
from pixelenv.agents.training.validator import PolicyTrainee
from pixelenv.images.crops import Pair
from pixelenv.task.episode import STEPS

FOREVER = 1 << 60  # the monitor ends the run
SB3_FIGURES = {
    "train/policy_gradient_loss": "loss/policy",
    "train/value_loss": "loss/value",
    "train/entropy_loss": "loss/entropy",
    "train/learning_rate": "train/learning_rate",
    "train/approx_kl": "train/approx_kl",
    "train/clip_fraction": "train/clip_fraction",
    "train/explained_variance": "train/explained_variance",
}


@dataclass
class _Reporter(BaseCallback):
    monitor: Monitor
    setup: Setup

    def __post_init__(self) -> None:
        super().__init__()
        self.learnt_from: dict[str, float] | None = None

    def _on_rollout_end(self) -> None:
        buffer, actions = self.locals["rollout_buffer"], self.setup.agent.actions
        counts = [
            np.bincount(step.ravel(), minlength=len(actions)) / step.size for step in buffer.actions
        ]
        self.learnt_from = share_figures(counts, actions) | {
            "train/reward": buffer.rewards.mean() * STEPS
        }
        self.decisions = buffer.actions.size

    def _on_rollout_start(self) -> None:
        """The update of the last rollout has just been made."""
        assert isinstance(self.model, PixelPPO)
        self.model.ent_coef = self.setup.config.entropy_weight_at(self.monitor.progress.updates)
        if self.learnt_from is not None:
            logged = self.logger.name_to_value
            self.monitor.record(
                self.learnt_from | {ours: logged[its] for its, ours in SB3_FIGURES.items()}
            )
            self.monitor.record({"train/entropy": -logged["train/entropy_loss"]})
            self.monitor.progress.updates += 1
            self.monitor.progress.pixel_steps += self.decisions
            self.monitor.tick()

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            info["reward_map"] *= self.setup.config.reward_scale
        return not self.monitor.should_stop


def train_ppo(
    run: Run,
    setup: Setup,
    held_out: Sequence[Pair],
    progress: Progress,
    optimiser_state: dict[str, Tensor],
    device: torch.device,
) -> None:
    config, agent = setup.config, setup.agent
    assert isinstance(config, PPOConfig)
    envs = PixelVecEnv(
        config.batch,
        data=setup.crops.truths,
        scale=config.scale,
        size=setup.crops.size,
        actions=agent.actions,
        base=config.base,
        reward=config.reward,
        relative=config.relative,
        price=config.price,
        reuse=config.reuse,
        device=device,
    )
    envs.batch.crops = setup.crops
    with warnings.catch_warnings():
        # The last minibatch may be smaller, which is harmless.
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = PixelPPO(
            PixelPolicy,
            envs,
            batch_size=max(-(-config.batch * STEPS // config.minibatches), 1),
            n_epochs=config.epochs,
            gamma=config.discount,
            clip_range=config.clip_range,
            ent_coef=config.entropy_weight,
            vf_coef=config.value_weight,
            max_grad_norm=config.gradient_clip,
            policy_kwargs={"network": config.network, "optimizer_kwargs": {"fused": True}},
            seed=(config.seed + progress.updates) % 2**32,  # so that a resumed run sees new crops
            device=device,
        )
    assert isinstance(model.policy, PixelPolicy)
    model.policy.network.load_state_dict(agent.network.state_dict())
    agent.network = model.policy.network
    load_named_state(model.policy.optimizer, optimiser_state)
    monitor = Monitor(
        run, config, PolicyTrainee(setup, model.policy.optimizer, held_out, device), progress
    )
    model.lr_schedule = lambda _: config.lr * monitor.budget.rate(progress.updates)
    model.set_logger(Logger(None, []))
    with monitor.watching():
        model.learn(FOREVER, _Reporter(monitor, setup), log_interval=FOREVER)
