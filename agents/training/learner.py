"""Advantage actor-critic for every pixel at once: from one batch of episodes to its gradients."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.agents.networks.base import ESTIMATE
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.training.auxiliary import estimate_loss, hint_loss
from pixelenv.agents.training.setup import Setup
from pixelenv.errors import PixelenvError
from pixelenv.task.action import Action
from pixelenv.task.episode import STEPS, Episode, Scene
from pixelenv.task.scenes import SceneStream

Figures = dict[str, float]


def sample(probabilities: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """(N, actions, H, W) to (N, H, W). `torch.multinomial` takes ten times as long."""
    like = probabilities[:, :1]
    uniform = torch.rand(like.shape, generator=generator, device=like.device)
    return (uniform - probabilities[:, :-1].cumsum(1)).sign_().relu_().sum(1).long()


def discounted(
    rewards: Sequence[Tensor], discount: float, spread: Callable[[Tensor], Tensor] = lambda x: x
) -> list[Tensor]:
    """Each step's return, for each pixel."""
    returns = [rewards[-1]]
    for reward in reversed(rewards[:-1]):
        returns.insert(0, reward + discount * spread(returns[0]))
    return returns


def clip_gradient(module: torch.nn.Module, most: float) -> None:
    if not torch.nn.utils.clip_grad_norm_(module.parameters(), most, foreach=True).isfinite():
        raise PixelenvError("training diverged: a gradient is not finite. Try a lower --lr")


def share_figures(shares: Iterable[Iterable[float]], actions: Sequence[Action]) -> Figures:
    return {
        f"share_at_step_{step}/{action.name}": share
        for step, row in enumerate(shares, 1)
        for action, share in zip(actions, row, strict=True)
    }


def perceptual_loss(setup: Setup, episode: Episode) -> dict[str, Tensor]:
    truth, config = episode.scene.truth, setup.config
    assert setup.vgg is not None and truth is not None and isinstance(config, A3CConfig)
    return {
        "loss/vgg": setup.vgg(episode.current, truth),
        "loss/pixel": config.pixel_weight * F.mse_loss(episode.current, truth),
    }


class Learner:
    """One worker's part. What it does in its `n`th update follows from the seed and `n`."""

    def __init__(self, setup: Setup, worker: int, device: torch.device) -> None:
        assert isinstance(setup.config, A3CConfig)
        self.setup, self.config, self.seed = setup, setup.config, [setup.config.seed, worker]
        setup.to(device)
        setup.agent.network.train()
        for module in setup.modules()[1:]:
            module.requires_grad_()
        worth_keeping = any(
            action.reads != "current" and action not in setup.tuned and action.cost
            for action in setup.agent.actions
        )
        reuse = self.config.reuse if worth_keeping else 1
        self.scenes = SceneStream(
            setup.crops, self.config.batch, self.seed, device, self.config.base, reuse
        )
        self.generator = torch.Generator(device)

    def backward(
        self, update: int, abandon: Callable[[], bool] = bool
    ) -> tuple[int, Figures] | None:
        """Leaves an update's gradients in the modules. Gives the count of decisions, and figures
        to log; or nothing, if told to `abandon` between the batches of a long update."""
        for module in self.setup.modules():
            module.zero_grad()
        self.generator.manual_seed(
            int(np.random.default_rng([*self.seed, update]).integers(1 << 62))
        )
        decisions, figures = 0, Figures()
        for part in range(self.config.accumulate):
            if part and abandon():
                return None
            count, figures = self._episode(
                self.scenes[update * self.config.accumulate + part], update
            )
            decisions += count
        # Apart, or the backbones' large gradients would scale the policy's away.
        for module in self.setup.modules():
            clip_gradient(module, self.config.gradient_clip)
        return decisions, figures

    def _episode(self, scene: Scene, update: int) -> tuple[int, Figures]:
        setup, config, network = self.setup, self.config, self.setup.agent.network
        episode = Episode(scene, setup.agent.actions, setup.tuned)
        hint: dict[str, Tensor] = {}
        chosen, values, rewards, entropies, shares = [], [], [], [], []
        for step in range(STEPS):
            logits, value = network(episode.observe())
            log_probabilities = logits.log_softmax(1)
            probabilities = log_probabilities.exp()
            choice = sample(probabilities.detach(), self.generator)
            reward = setup.payoff.step(episode, choice) * config.reward_scale
            if reward.shape != choice.shape:  # one decision for each input pixel
                reward = F.avg_pool2d(reward, scene.scale)
            if config.hint_weight and step == 0:
                hint = {"loss/hint": config.hint_weight * hint_loss(episode, log_probabilities)}
            chosen.append(log_probabilities.gather(1, choice[:, None])[:, 0])
            entropies.append(
                -probabilities.flatten().dot(log_probabilities.flatten()) / choice.numel()
            )
            shares.append(probabilities.detach().mean((0, 2, 3)))
            values.append(value)
            rewards.append(reward)

        returns = discounted(rewards, config.discount, network.spread)
        advantages = torch.stack(returns) - torch.stack(values)
        entropy = torch.stack(entropies).mean()
        losses = {
            "loss/policy": -(torch.stack(chosen) * advantages.detach()).mean(),
            "loss/value": config.value_weight * advantages.square().mean(),
            "loss/entropy": -config.entropy_weight_at(update) * entropy,
            **hint,
        }
        estimate = episode.observe().memory.get(ESTIMATE)
        if config.estimate_weight and estimate is not None:
            losses["loss/estimate"] = config.estimate_weight * estimate_loss(estimate, scene)
        if setup.tuned:
            losses |= perceptual_loss(setup, episode)
            scene.forget(setup.tuned)
        (torch.stack(list(losses.values())).sum() / config.accumulate).backward()

        logged = losses | {
            "train/entropy": entropy,
            "train/reward": torch.stack(rewards).mean() * STEPS,
        }
        figures = dict(zip(logged, torch.stack(list(logged.values())).tolist(), strict=True))
        figures |= share_figures(torch.stack(shares).tolist(), episode.actions)
        return advantages.numel(), figures
