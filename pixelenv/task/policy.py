"""What a policy is, the baselines, and playing an episode with one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from pixelenv.actions.action import Action
from pixelenv.actions.lookup import ActionLike
from pixelenv.errors import PixelenvError
from pixelenv.hardware import move
from pixelenv.images.tensors import luma
from pixelenv.task.choice import MASKED, argmax, choose
from pixelenv.task.episode import Episode
from pixelenv.task.observation import Observation
from pixelenv.task.task import Task, make_task


@runtime_checkable
class Policy(Protocol):
    """Any object like this can upscale, be benchmarked and be visualised.

    It may also have `steps`, `channels`, `clip` and `base`, if its task's are not the defaults.
    """

    @property
    def actions(self) -> Sequence[ActionLike]: ...

    def act(self, observation: Observation) -> Tensor:
        """(N, H, W) indices into `actions`, or (N, actions, H, W) scores of which the highest
        wins. H and W are the output's, or the input's for one decision each input pixel."""


class Player:
    """A policy with its task, and with what the commands need to know about it."""

    parameters = 0
    steady = False
    """It makes the same choice at every step."""
    reach = 0
    """The margin that its own network needs around a tile, in output pixels."""
    needs_truth = False
    has_choice = True
    """Its gain over the best single action means something."""
    effort = 1.0
    """The share of an image that its heavy networks upscale, unless a user names another."""
    least_margin = 0.0
    """A further network runs only if that raises the mean of the pixels' best scores this much."""
    worth: Callable[[Observation], Tensor] | None = None
    """Gives a coarse map, (N, 1, h, w): the logarithm of what a heavy network gains for each unit
    of its light twin's change to the image."""

    def __init__(self, name: str, task: Task) -> None:
        self.name, self.task = name, task

    @property
    def actions(self) -> Sequence[Action]:
        return self.task.actions

    def decide(self, episode: Episode) -> Tensor:
        raise NotImplementedError

    def decide_and_value(self, episode: Episode) -> tuple[Tensor, Tensor | None]:
        """The second is the return that each agent expects, if the policy has a critic."""
        return self.decide(episode), None

    def modules(self) -> list[nn.Module]:
        """Its own networks, without its actions'."""
        return []

    def multiply_adds(self) -> float:
        """Its own, for each output pixel of an episode."""
        return 0.0


class UserPlayer(Player):
    def __init__(self, policy: Policy, scale: int) -> None:
        own = {
            k: getattr(policy, k)
            for k in ("steps", "channels", "clip", "base")
            if hasattr(policy, k)
        }
        own = {name: value for name, value in own.items() if isinstance(value, int | str)}
        name = getattr(policy, "name", type(policy).__name__)
        super().__init__(name, make_task(policy.actions, scale=scale, **own))
        self.policy = policy

    def decide(self, episode: Episode) -> Tensor:
        observation = episode.observe()
        for module in self.modules():
            move(module, observation.input.device)
        decision = torch.as_tensor(self.policy.act(observation), device=observation.input.device)
        scores = (len(self.actions),) if decision.is_floating_point() else ()
        images = (observation.base, observation.input)
        shapes = [(len(image), *scores, *image.shape[2:]) for image in images]
        if decision.shape not in shapes:
            got = tuple(decision.shape)
            raise PixelenvError(f"the policy '{self.name}' gave shape {got}, not {shapes[0]}")
        if not scores and not 0 <= decision.min() <= decision.max() < len(self.actions):
            raise PixelenvError(f"the policy '{self.name}' chose an action that it does not have")
        return decision.float().clamp_min(MASKED) if scores else decision.long()

    def modules(self) -> list[nn.Module]:
        held = [self.policy, *getattr(self.policy, "__dict__", {}).values()]
        return [part for part in held if isinstance(part, nn.Module)]


class SingleAction(Player):
    """One action on every pixel, once."""

    steady, has_choice = True, False

    def __init__(self, action: Action, task: Task) -> None:
        super().__init__(action.name, task.alone(action))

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
        return argmax(-torch.stack(errors, dim=1))


def play(player: Player, episode: Episode) -> Iterator[Tensor]:
    """Plays the episode, and yields each step's choice once it is taken."""
    choice = None
    settled = player.steady and not any(action.reads_current for action in player.actions)
    while not episode.done:
        if choice is not None and settled:
            episode.steps_taken += 1  # it would take the same cached values again
        else:
            choice = choose(player.decide(episode), episode, player.least_margin)
            episode.advance(choice)
        yield choice
