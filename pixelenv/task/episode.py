"""The transition. The environments, the trainers and the upscaler are all views of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.images.resize import Interpolation, enlarge
from pixelenv.images.tensors import to_tensor
from pixelenv.task.action import Action

STEPS = 5
CHANNELS = 10


@dataclass(eq=False)
class Scene:
    """A batch of inputs, and all that follows from them alone. Episodes may share one."""

    input: Tensor
    scale: int
    truth: Tensor | None = None
    interpolation: Interpolation = "bicubic"
    outputs: dict[Action, Tensor] = field(default_factory=dict)

    @classmethod
    def from_pairs(
        cls,
        pairs: Sequence[tuple[np.ndarray, np.ndarray]],
        device: torch.device,
        interpolation: Interpolation = "bicubic",
    ) -> "Scene":
        inputs, truths = (to_tensor(images, device) for images in zip(*pairs, strict=True))
        return cls(inputs, truths.shape[2] // inputs.shape[2], truths, interpolation)

    @cached_property
    def base(self) -> Tensor:
        """Unclipped, as the networks were trained on it."""
        return enlarge(self.input, self.scale, self.interpolation)

    @cached_property
    def start(self) -> Tensor:
        return self.base.clamp(0, 1)

    def output(self, action: Action, wanted: Tensor | None = None) -> Tensor:
        """The result of an action that reads the input or the base.

        `wanted` marks the pixels that need it. This class computes all of them, once.
        """
        if action not in self.outputs:
            self.outputs[action] = self.run(action, self.read_by(action))
        return self.outputs[action]

    def read_by(self, action: Action) -> Tensor:
        return self.input if action.reads == "input" else self.base

    def run(self, action: Action, image: Tensor) -> Tensor:
        return action(image, self.scale)

    def forget(self, actions: Sequence[Action]) -> None:
        """Call when their weights change."""
        for action in actions:
            self.outputs.pop(action, None)


class Observation:
    """What the agents see: never the truth. Images are NCHW in [0, 1], made only if asked for."""

    def __init__(
        self, scene: Scene, current: Tensor | None, step: Any, memory: dict[str, Any]
    ) -> None:
        self._scene, self._current = scene, current
        self.input, self.scale, self.step = scene.input, scene.scale, step
        self.memory = memory
        """The policy's own notes. They last for one episode."""

    @property
    def base(self) -> Tensor:
        return self._scene.start

    @property
    def current(self) -> Tensor:
        return self.base if self._current is None else self._current.detach()

    def tensor(self) -> Tensor:
        """(N, 10, H, W): current, base, the input repeated, and the share of the episode left."""
        left = torch.full_like(self.base[:, :1], 1 - self.step / STEPS)
        repeated = enlarge(self.input, self.scale, "nearest")
        return torch.cat([self.current, self.base, repeated, left], dim=1)


class PackedObservation(Observation):
    """An observation read back from its tensor. Its images may each be at another step."""

    def __init__(self, packed: Tensor, scale: int) -> None:
        scene = Scene(packed[:, 6:9, ::scale, ::scale].contiguous(), scale)
        scene.start = packed[:, 3:6]
        steps = ((1 - packed[:, 9, 0, 0]) * STEPS).round().long().clamp(0, STEPS - 1)
        super().__init__(scene, packed[:, :3], steps, {})
        self._packed = packed

    def tensor(self) -> Tensor:
        return self._packed


class Episode:
    """Five steps on a scene, in each of which every pixel takes one action's value."""

    def __init__(
        self, scene: Scene, actions: Sequence[Action], tuned: Sequence[Action] = ()
    ) -> None:
        """The current image stays differentiable in the weights of the `tuned` actions."""
        self.scene, self.actions, self.tuned = scene, actions, tuned
        self.steps_taken = 0
        self.picked: set[Action] = set()
        self.ledger: dict[object, Any] = {}
        """What the payoff must remember from step to step."""
        self._current: Tensor | None = None
        self._memory: dict[str, Any] = {}

    @property
    def current(self) -> Tensor:
        return self.scene.start if self._current is None else self._current

    @property
    def done(self) -> bool:
        return self.steps_taken == STEPS

    def has_cached(self, action: Action) -> bool:
        return action in self.picked and action.reads != "current"

    def observe(self) -> Observation:
        return Observation(self.scene, self._current, self.steps_taken, self._memory)

    def outcome(self, action: Action, wanted: Tensor | None = None) -> Tensor:
        """What the image would be, before clipping, if every pixel took this action."""
        if action.reads == "current":
            with torch.set_grad_enabled(bool(self.tuned) and torch.is_grad_enabled()):
                return self.scene.run(action, self.current)
        with torch.set_grad_enabled(action in self.tuned and torch.is_grad_enabled()):
            return self.scene.output(action, wanted)

    def step(self, choice: Tensor) -> None:
        """`choice` holds (N, H, W) indices of actions, on the output's grid or the input's."""
        picked = self._picked_in(choice)
        image = None
        for index in picked:
            action = self.actions[index]
            self.picked.add(action)
            if len(picked) == 1:
                image = self.outcome(action)
                break
            wanted = (choice == index)[:, None]
            value = self.outcome(action, wanted)
            # Sums of masked images are exact, and several times as fast as `where`.
            mask = on_grid(wanted.float(), value)
            image = value * mask if image is None else image.addcmul_(value, mask)
        assert image is not None
        self._current = image.clamp(0, 1)
        self.steps_taken += 1

    def _picked_in(self, choice: Tensor) -> list[int]:
        if torch.compiler.is_exporting():  # a graph cannot skip by what it is shown
            return list(range(len(self.actions)))
        return torch.bincount(choice.flatten()).nonzero().flatten().tolist()


def on_grid(cells: Tensor, image: Tensor) -> Tensor:
    """(N, C, h, w) values, one for each input pixel or each output pixel, at the image's size."""
    if not torch.compiler.is_exporting() and cells.shape[2:] == image.shape[2:]:
        return cells
    return F.interpolate(cells, image.shape[2:], mode="nearest-exact")
