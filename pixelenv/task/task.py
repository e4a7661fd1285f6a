"""The task: all that defines the decision problem, apart from the images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NoReturn

from pydantic import SkipValidation
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.actions.lookup import ActionLike, find_actions
from pixelenv.actions.stored import restore_actions, store_actions
from pixelenv.checkpoint import Checkpoint
from pixelenv.errors import PixelenvError, unknown
from pixelenv.images.degrade import Degradation, OneOf, name_of, parse_degradation
from pixelenv.images.resize import Interpolation
from pixelenv.settings import Channels, Scale, Steps, Weight, validated

RewardFunction = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(before, after, truth), each (N, C, H, W), to (N, H, W)."""
REWARDS = ("rgb", "luma", "ssim", "lpips")
FUNCTION = "function:"
"""In a file, this and its name stand for a degradation or reward that was a function."""


@dataclass(frozen=True)
class MissingFunction:
    """In place of a function that a stored task names. Files hold no code."""

    setting: str
    name: str

    def __call__(self, *_: object) -> NoReturn:
        raise PixelenvError(
            f"the {self.setting} was the function '{self.name}', and a run stores no code: pass "
            f"{self.setting}={self.name} from Python, or name another with --{self.setting}"
        )


@dataclass(frozen=True)
class Task:
    """The environments, the trainers, validation, the upscaler and the pictures are all made from
    one of these. `make_task` builds one from what users type."""

    actions: Annotated[tuple[Action, ...], SkipValidation]
    scale: Scale = 4
    steps: Steps = 5
    channels: Channels = 3
    clip: bool = True
    """The input and the current image are kept within [0, 1]."""
    base: Interpolation = "bicubic"
    degradation: Annotated[str | Degradation | None, SkipValidation] = None
    """How inputs are made from truths. With `inputs` as well, those are a share of the crops."""
    inputs: Path | None = None
    """A folder of real inputs, paired with the truths by name."""
    reward: Annotated[str | RewardFunction, SkipValidation] = "rgb"
    relative: bool = False
    """Each image's rewards are divided by its base's mean squared error."""
    price: Weight = 0.0
    """Subtracted from the reward for each unit of cost of the networks that run."""

    __pydantic_config__ = {"arbitrary_types_allowed": True}  # noqa: RUF012

    def __post_init__(self) -> None:
        for action in self.actions:
            action.check_scale(self.scale)

    @cached_property
    def sources(self) -> dict[Action, list[int]]:
        """Each action that computes, with the indices of those that use its output."""
        users: dict[Action, list[int]] = {}
        for index, action in enumerate(self.actions):
            users.setdefault(action.source, []).append(index)
        return users

    @property
    def observation_channels(self) -> int:
        return 3 * self.channels + 1

    def alone(self, action: Action) -> Task:
        """One step, with this action only."""
        return replace(self, actions=(action,), steps=1)

    def with_sources(self, replacements: dict[Action, Action]) -> Task:
        """With other actions in place of some, in their blends too."""

        def swapped(action: Action) -> Action:
            source = replacements.get(action.source)
            if source is None or action.blend_of is None:
                return source or action
            return replace(source.blended(action.share), colour=action.colour)

        return replace(self, actions=tuple(map(swapped, self.actions)))

    def settings(self) -> dict[str, Any]:
        """As plain values, under the names that the trainers' settings have."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {
            "actions": tuple(action.name for action in self.actions),
            "degradation": self.degradation and as_text(self.degradation),
            "reward": as_text(self.reward),
            "inputs": self.inputs and str(self.inputs),
        }

    def differences(self, other: Task) -> dict[str, tuple[Any, Any]]:
        """Each setting that differs, with this task's value and the other's."""
        ours, theirs = self.settings(), other.settings()
        return {name: (ours[name], theirs[name]) for name in ours if ours[name] != theirs[name]}

    def check_has_functions(self) -> None:
        for function in (self.degradation, self.reward):
            if isinstance(function, MissingFunction):
                function()

    def checkpoint(self, network: str | None = None) -> Checkpoint:
        """A checkpoint that holds this task, to which the caller adds the `network`'s weights."""
        records, tensors = store_actions(self.actions, self.scale, self.channels)
        task = self.settings() | {"actions": records}
        return Checkpoint({"network": network, "task": task}, tensors)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, offered: Sequence[Action] = ()) -> Task:
        stored = checkpoint.header["task"] | {"actions": restore_actions(checkpoint, offered)}
        try:
            parse_degradation(stored["degradation"] or "clean")
        except PixelenvError:  # format 1 has a function's name without the prefix
            stored["degradation"] = FUNCTION + stored["degradation"].removeprefix(FUNCTION)
        try:
            return make_task(**stored)
        except PixelenvError as error:
            raise PixelenvError(
                f"{checkpoint.path} is not a readable checkpoint: {error}"
            ) from None


def make_task(
    actions: Sequence[ActionLike],
    degradation: str | Degradation | Sequence[str | Degradation] | None = None,
    reward: str | RewardFunction = "rgb",
    **settings: Any,
) -> Task:
    """Looks the names up and checks the values. A list of degradations is one of them at random."""
    degradation, reward = _or_missing("degradation", degradation), _or_missing("reward", reward)
    if isinstance(degradation, list | tuple) and degradation:
        all_text = all(isinstance(each, str) for each in degradation)
        choices = tuple(map(parse_degradation, degradation))
        degradation = ",".join(degradation) if all_text else OneOf(choices)
    if degradation is not None:
        parse_degradation(degradation)
    reward = checked_reward(reward)
    given = {"actions": find_actions(actions), "degradation": degradation, "reward": reward}
    return validated(Task, settings | given)


def checked_reward(reward: str | RewardFunction) -> str | RewardFunction:
    if not callable(reward) and reward not in REWARDS:
        raise unknown("reward", str(reward), REWARDS)
    return reward


def as_text(value: str | Callable[..., Any]) -> str:
    if isinstance(value, str):
        return value
    return FUNCTION + (value.name if isinstance(value, MissingFunction) else name_of(value))


def _or_missing(setting: str, value: Any) -> Any:
    is_named = isinstance(value, str) and value.startswith(FUNCTION)
    return MissingFunction(setting, value.removeprefix(FUNCTION)) if is_named else value
