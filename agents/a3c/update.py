"""One A3C update, for every pixel at once: play episodes, compute their returns and losses, and
apply the gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.agents.a3c.auxiliary import auxiliary_losses, estimate_losses
from pixelenv.agents.a3c.shared_model import SharedModel
from pixelenv.agents.common.distribution import PixelCategorical, share_metrics
from pixelenv.agents.common.optimisation import clip_gradient, seed_from
from pixelenv.agents.common.setup import Setup
from pixelenv.agents.common.winograd import use_winograd
from pixelenv.agents.networks.base import PolicyNetwork
from pixelenv.agents.networks.mixer import with_light_twins
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.runs.monitor import Metrics
from pixelenv.hardware import seeded
from pixelenv.task.episode import Episode
from pixelenv.task.scene import Scene
from pixelenv.task.scene_stream import SceneStream


@dataclass
class Rollout:
    """A batch of episodes. Each list has an entry for each step, (N, H, W) unless it says so."""

    distributions: list[PixelCategorical] = field(default_factory=list)
    log_probabilities: list[Tensor] = field(default_factory=list)
    """Of the actions that were taken."""
    values: list[Tensor] = field(default_factory=list)
    rewards: list[Tensor] = field(default_factory=list)


def play_episodes(network: PolicyNetwork, episode: Episode, reward_scale: float) -> Rollout:
    rollout = Rollout()
    while not episode.done:
        logits, value = network(episode.observe())
        distribution = PixelCategorical(logits)
        action = distribution.sample()
        reward = episode.step(action) * reward_scale
        if reward.shape != action.shape:  # the network decides once for each input pixel
            reward = F.avg_pool2d(reward, episode.task.scale)
        rollout.distributions.append(distribution)
        rollout.log_probabilities.append(distribution.log_probability(action))
        rollout.values.append(value)
        rollout.rewards.append(reward)
    return rollout


def discounted_returns(
    rewards: Sequence[Tensor], discount: float, spread: Callable[[Tensor], Tensor] = lambda x: x
) -> Tensor:
    """R[t] = r[t] + discount * spread(R[t + 1]). An episode ends, so nothing is bootstrapped.

    `spread` is PixelRL's reward map convolution, for the networks that have one.
    """
    returns = [rewards[-1]]
    for reward in reversed(rewards[:-1]):
        returns.insert(0, reward + discount * spread(returns[0]))
    return torch.stack(returns)


def actor_critic_losses(
    log_probabilities: Tensor,
    values: Tensor,
    entropies: Tensor,
    returns: Tensor,
    value_weight: float,
    entropy_weight: float,
) -> dict[str, Tensor]:
    """Each tensor has an entry for each step of each agent, and each loss is a mean over them."""
    advantages = returns - values
    return {
        "loss/policy": -(log_probabilities * advantages.detach()).mean(),
        "loss/value": value_weight * advantages.square().mean(),
        "loss/entropy": -entropy_weight * entropies.mean(),
    }


class Learner:
    """One worker's networks and crops. Its `n`th update follows from its seed and `n`."""

    def __init__(
        self, setup: Setup, shared: SharedModel, worker: int, device: torch.device
    ) -> None:
        assert isinstance(setup.config, A3CConfig)
        self.setup, self.shared, self.device = setup, shared, device
        self.config, self.seed, task = setup.config, [setup.config.seed, worker], setup.agent.task
        setup.agent.network.train()
        for module in setup.modules()[1:]:
            module.requires_grad_()
        use_winograd(*setup.modules(), *([setup.vgg] if setup.vgg else []))
        frozen = [source for source in task.sources if source.cost and source not in setup.tuned]
        reuse = self.config.reuse if any(not source.reads_current for source in frozen) else 1
        self.scenes = SceneStream(task, setup.crops, self.config.batch, self.seed, device, reuse)
        self.unplayed = SceneStream(
            with_light_twins(task), setup.crops, self.config.unplayed, [*self.seed, 2], device
        )
        self.decisions = 0
        """How many its agents have made."""
        self.metrics = Metrics()
        """Of the last batch."""

    def compute_gradients(
        self, number: int, total_updates: int, must_stop: Callable[[], bool] | None = None
    ) -> bool:
        """Leaves them in this worker's modules. False if it had to stop between two batches."""
        config = self.config
        self.shared.pull()
        for module in self.setup.modules():
            module.zero_grad()
        with seeded(seed_from([*self.seed, number]), self.device):
            for part in range(config.accumulate):
                if part and must_stop and must_stop():
                    return False
                index = number * config.accumulate + part
                loss = self._loss(self.scenes[index], config.entropy_weight_at(total_updates))
                if config.unplayed and config.estimate_weight:
                    loss = loss + self._unplayed_loss(self.unplayed[index])
                (loss / config.accumulate).backward()
        # Apart, or the backbones' large gradients would scale the policy's away.
        for module in self.setup.modules():
            clip_gradient(module, config.gradient_clip)
        return True

    def apply_gradients(self, rate: float) -> None:
        """`rate` is the schedule's factor on the learning rate."""
        self.shared.push(rate)
        self.metrics["train/learning_rate"] = self.config.lr * rate

    def _loss(self, scene: Scene, entropy_weight: float) -> Tensor:
        config, network = self.config, self.setup.agent.network
        episode = Episode(scene, self.setup.tuned)
        rollout = play_episodes(network, episode, config.reward_scale)
        returns = discounted_returns(rollout.rewards, config.discount, network.spread)
        entropies = torch.stack([each.entropy() for each in rollout.distributions])
        losses = actor_critic_losses(
            torch.stack(rollout.log_probabilities),
            torch.stack(rollout.values),
            entropies,
            returns,
            config.value_weight,
            entropy_weight,
        )
        losses |= auxiliary_losses(self.setup, episode, rollout.distributions[0].logits)
        scene.forget(self.setup.tuned)
        self.decisions += returns.numel()
        self.metrics = _metrics(losses, rollout, entropies, episode)
        return torch.stack(list(losses.values())).sum()

    def _unplayed_loss(self, scene: Scene) -> Tensor | int:
        config = self.config
        weight = config.estimate_weight * config.unplayed / (config.batch + config.unplayed)
        estimates = self.setup.agent.network.look(Episode(scene).observe())
        return sum(estimate_losses(estimates, scene, weight).values())


@torch.no_grad()
def _metrics(
    losses: dict[str, Tensor], rollout: Rollout, entropies: Tensor, episode: Episode
) -> Metrics:
    reward = torch.stack([each.mean() for each in rollout.rewards]).sum()
    logged = losses | {"train/entropy": entropies.mean(), "train/reward": reward}
    shares = torch.stack([each.probabilities.mean((0, 2, 3)) for each in rollout.distributions])
    metrics = dict(zip(logged, torch.stack(list(logged.values())).tolist(), strict=True))
    return metrics | share_metrics(shares.tolist(), episode.task.actions)
