"""What the agents see, which never includes the truth."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.images.resize import enlarge
from pixelenv.task.scene import Scene
from pixelenv.task.task import Task


class Observation:
    """Images are NCHW, and are made only if they are asked for."""

    def __init__(
        self,
        scene: Scene,
        current: Tensor | None,
        step: Any,
        memory: dict[str, Any],
        outcome: Callable[[Action], Tensor],
    ) -> None:
        self._scene, self._current, self._outcome = scene, current, outcome
        self.input, self.scale = scene.input, scene.task.scale
        self.step, self.steps = step, scene.task.steps
        self.memory = memory
        """The policy's own notes. They last for one episode."""

    @property
    def base(self) -> Tensor:
        return self._scene.start

    @property
    def current(self) -> Tensor:
        return self.base if self._current is None else self._current.detach()

    def outcome(self, index: int) -> Tensor:
        """The image if every pixel took this action. The step then reuses it."""
        return self._outcome(self._scene.task.actions[index]).detach()

    def outcomes(self) -> list[Tensor]:
        return [self.outcome(index) for index in range(len(self._scene.task.actions))]

    def tensor(self) -> Tensor:
        """(N, 3 C + 1, H, W): current, base, the input repeated, the share of the episode left."""
        left = torch.full_like(self.base[:, :1], 1 - self.step / self.steps)
        repeated = enlarge(self.input, self.scale, "nearest")
        return torch.cat([self.current, self.base, repeated, left], dim=1)


class PackedObservation(Observation):
    """An observation read back from its tensor. Its images may each be at another step."""

    def __init__(self, packed: Tensor, task: Task) -> None:
        current, base, repeated, left = packed.split([task.channels] * 3 + [1], dim=1)
        scene = Scene(task, repeated[..., :: task.scale, :: task.scale].contiguous())
        scene.start = base
        steps = ((1 - left[:, 0, 0, 0]) * task.steps).round().long().clamp(0, task.steps - 1)
        super().__init__(scene, current, steps, {}, self._computed)
        self._packed = packed

    @torch.no_grad()
    def _computed(self, action: Action) -> Tensor:
        images = self._scene.read_by(action, self.current)
        return action.value(self._scene.run(action.source, *images), self.current)

    def tensor(self) -> Tensor:
        return self._packed
