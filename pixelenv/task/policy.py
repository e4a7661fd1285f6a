"""What a policy is, the baselines, and playing an episode with one."""

from collections.abc import Iterator, Sequence
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from pixelenv.errors import PixelenvError
from pixelenv.images.resize import Interpolation
from pixelenv.images.tensors import luma
from pixelenv.task.action import Action
from pixelenv.task.episode import STEPS, Episode, Observation
from pixelenv.task.lookup import ActionLike, find_actions
from pixelenv.task.reward import FEW


@runtime_checkable
class Policy(Protocol):
    """Any object like this can upscale, be benchmarked and be visualised."""

    @property
    def actions(self) -> Sequence[ActionLike]: ...

    def act(self, observation: Observation) -> Tensor:
        """(N, H, W) indices into `actions`, or (N, actions, H, W) scores of which the highest
        wins. H and W are the output's, or the input's for one decision each input pixel."""


class Player:
    """A policy with its actions found, and with what the commands need to know about it."""

    steps = STEPS
    base: Interpolation = "bicubic"
    degradation: str | None = None
    """What it was trained on."""
    parameters = 0
    steady = False
    """It makes the same choice at every step."""
    needs_truth = False
    has_choice = True
    """Its gain over the best single action means something."""

    def __init__(self, name: str, actions: Sequence[Action]) -> None:
        self.name, self.actions = name, actions

    def decide(self, episode: Episode) -> Tensor:
        raise NotImplementedError

    def modules(self) -> list[nn.Module]:
        """Its own networks, without its actions'."""
        return []

    def multiply_adds(self, scale: int) -> float:
        """Its own, for each output pixel of an episode."""
        return 0.0


class UserPlayer(Player):
    def __init__(self, policy: Policy, scale: int) -> None:
        name = getattr(policy, "name", type(policy).__name__)
        super().__init__(name, find_actions(policy.actions, scale))
        self.policy = policy

    def decide(self, episode: Episode) -> Tensor:
        observation = episode.observe()
        decision = torch.as_tensor(self.policy.act(observation), device=observation.input.device)
        scores = (len(self.actions),) if decision.is_floating_point() else ()
        images = (observation.base, observation.input)
        shapes = [(len(image), *scores, *image.shape[2:]) for image in images]
        if decision.shape not in shapes:
            got = tuple(decision.shape)
            raise PixelenvError(f"the policy '{self.name}' gave shape {got}, not {shapes[0]}")
        if not scores and not 0 <= decision.min() <= decision.max() < len(self.actions):
            raise PixelenvError(f"the policy '{self.name}' chose an action that it does not have")
        return decision if scores else decision.long()

    def modules(self) -> list[nn.Module]:
        held = [self.policy, *getattr(self.policy, "__dict__", {}).values()]
        return [part for part in held if isinstance(part, nn.Module)]


class SingleAction(Player):
    """One action on every pixel, once."""

    steps, steady, has_choice = 1, True, False

    def __init__(self, action: Action, base: Interpolation = "bicubic") -> None:
        super().__init__(action.name, [action])
        self.base = base

    def decide(self, episode: Episode) -> Tensor:
        return torch.zeros_like(episode.scene.input[:, 0], dtype=torch.uint8)


class Random(Player):
    def decide(self, episode: Episode) -> Tensor:
        generator = torch.Generator().manual_seed(episode.steps_taken)
        like = episode.current[:, 0]
        return torch.randint(len(self.actions), like.shape, generator=generator).to(like.device)


class GreedyOracle(Player):
    """Looks at the truth. It picks by errors that no policy can predict, so it is no target."""

    needs_truth = True

    def decide(self, episode: Episode) -> Tensor:
        truth = episode.scene.truth
        if truth is None:
            raise PixelenvError("greedy-oracle needs the true image, so it cannot upscale")
        errors = [luma(episode.outcome(a).clamp(0, 1) - truth).abs() for a in self.actions]
        return highest(-torch.stack(errors, dim=1))


def highest(scores: Tensor) -> Tensor:
    """`argmax` over the actions, thirty times as fast on a CPU. Ties go to the last."""
    places = torch.arange(scores.shape[1], device=scores.device, dtype=scores.dtype)[:, None, None]
    below_best = scores - scores.amax(1, keepdim=True)
    return ((below_best.sign() + 1) * places).amax(1).to(torch.uint8)


def play(player: Player, episode: Episode) -> Iterator[Tensor]:
    """Plays the episode, and yields each step's choice once it is taken."""
    choice = None
    settled = player.steady and all(action.reads != "current" for action in player.actions)
    for _ in range(player.steps):
        if choice is not None and settled:
            episode.steps_taken += 1  # the same cached values again
        else:
            choice = choose(player, episode)
            episode.step(choice)
        yield choice


def choose(player: Player, episode: Episode) -> Tensor:
    """Each pixel's best action, but a network that few of them want gives way to their next."""
    decision = player.decide(episode)
    if not decision.is_floating_point():
        return decision
    scores, allowed = decision.float().contiguous(), len(player.actions)
    choice = highest(scores)
    while len(scores) == 1 and allowed > 1 and not torch.compiler.is_exporting():
        shares = (torch.bincount(choice.flatten()) / choice.numel()).tolist()
        unwanted = [
            (share, index)
            for index, (share, action) in enumerate(zip(shares, player.actions, strict=False))
            if 0 < share < FEW and action.cost and not episode.has_cached(action)
        ]
        if not unwanted:
            break
        scores = scores.index_fill(1, choice.new_tensor([min(unwanted)[1]]).long(), -1e30)
        choice, allowed = highest(scores), allowed - 1
    return choice
