"""`train ppo`: SB3's PPO, with the same run as A3C leaves."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from pixelenv.agents.common.action_maps import draw_action_maps
from pixelenv.agents.common.distribution import share_metrics
from pixelenv.agents.common.optimisation import load_named_state, named_state
from pixelenv.agents.common.setup import Setup, prepare
from pixelenv.agents.common.validation import PolicyModel
from pixelenv.agents.runs.config import PPOConfig
from pixelenv.agents.runs.job import Job
from pixelenv.agents.runs.monitor import Metrics, Monitor
from pixelenv.agents.sb3 import PixelPolicy, PixelPPO, PixelVecEnv

FOREVER = 1 << 60  # the monitor ends the run
SB3_METRICS = {
    "train/policy_gradient_loss": "loss/policy",
    "train/value_loss": "loss/value",
    "train/entropy_loss": "loss/entropy",
    "train/learning_rate": "train/learning_rate",
    "train/approx_kl": "train/approx_kl",
    "train/clip_fraction": "train/clip_fraction",
    "train/explained_variance": "train/explained_variance",
}


@dataclass
class _MonitorCallback(BaseCallback):
    monitor: Monitor
    setup: Setup

    def __post_init__(self) -> None:
        super().__init__()
        self.rollout_metrics: Metrics | None = None

    def _on_rollout_end(self) -> None:
        buffer, task = self.locals["rollout_buffer"], self.setup.agent.task
        shares = [
            np.bincount(step.ravel(), minlength=len(task.actions)) / step.size
            for step in buffer.actions
        ]
        self.rollout_metrics = share_metrics(shares, task.actions)
        self.rollout_metrics["train/reward"] = buffer.rewards.mean() * task.steps
        self.decisions = buffer.actions.size

    def _on_rollout_start(self) -> None:
        """The update of the last rollout has just been made."""
        assert isinstance(self.model, PixelPPO)
        self.model.ent_coef = self.setup.config.entropy_weight_at(self.monitor.progress.updates)
        if self.rollout_metrics is not None:
            logged = self.logger.name_to_value
            self.monitor.record({ours: logged[its] for its, ours in SB3_METRICS.items()})
            self.monitor.record({"train/entropy": -logged["train/entropy_loss"]})
            self.monitor.record(self.rollout_metrics)
            self.monitor.progress.updates += 1
            self.monitor.progress.pixel_steps += self.decisions
            self.monitor.tick()

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            info["reward_map"] *= self.setup.config.reward_scale
        return not self.monitor.should_stop


def train_ppo(job: Job[PPOConfig]) -> None:
    config, progress, device = job.config, job.progress, job.device
    setup, held_out = prepare(job)
    agent = setup.agent
    envs = PixelVecEnv(
        config.batch, data=setup.crops, task=agent.task, reuse=config.reuse, device=device
    )
    with warnings.catch_warnings():
        # The last minibatch may be smaller, which is harmless.
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = PixelPPO(
            PixelPolicy,
            envs,
            batch_size=max(-(-config.batch * config.steps // config.minibatches), 1),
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
    load_named_state(model.policy.optimizer, job.optimiser_state)
    optimiser_state = partial(named_state, model.policy.optimizer)
    monitor = Monitor(job, PolicyModel(setup, optimiser_state, held_out.pairs, device))
    model.lr_schedule = lambda _: config.lr * monitor.budget.rate(progress.updates)
    model.set_logger(Logger(None, []))
    with monitor.watching():
        model.learn(FOREVER, _MonitorCallback(monitor, setup), log_interval=FOREVER)
    draw_action_maps(job, setup, held_out)
