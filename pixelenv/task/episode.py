"""The transition. The environments, the trainers and the upscaler all step this one class."""

from collections.abc import Collection
from functools import cached_property, reduce
from typing import Any

import torch
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.task.observation import Observation
from pixelenv.task.reward import Reward
from pixelenv.task.scene import Scene, on_grid


class Episode:
    """The task's steps on a scene. In each, every pixel takes one action's value."""

    def __init__(self, scene: Scene, tuned: Collection[Action] = ()) -> None:
        """The current image stays differentiable in the weights of the `tuned` actions."""
        self.scene, self.task, self.tuned = scene, scene.task, tuned
        self.steps_taken = 0
        self._current: Tensor | None = None
        self._memory: dict[str, Any] = {}
        self._taken: set[Action] = set()
        self._of_this_step: dict[Action, Tensor] = {}

    @property
    def current(self) -> Tensor:
        return self.scene.start if self._current is None else self._current

    @property
    def done(self) -> bool:
        return self.steps_taken == self.task.steps

    def has_cached(self, source: Action) -> bool:
        """An earlier step of this episode has paid for its output."""
        return source in self._taken and not source.reads_current

    def observe(self) -> Observation:
        return Observation(self.scene, self._current, self.steps_taken, self._memory, self.outcome)

    def step(self, choice: Tensor) -> Tensor:
        """Advances, and gives each pixel's reward, (N, H, W). The scene must have its truth."""
        before = self.current.detach()
        self.advance(choice)
        return self._reward(before, self.current.detach(), choice)

    def advance(self, choice: Tensor) -> None:
        """`choice` holds (N, H, W) indices of actions, on the output's grid or the input's."""
        picked, image = self._picked_in(choice), None
        for source, users in self.task.sources.items():
            indices = [index for index in users if index in picked]
            if not indices:
                continue
            self._taken.add(source)
            if len(picked) == 1:
                image = self.outcome(self.task.actions[indices[0]])
                break
            masks = [(choice == index)[:, None] for index in indices]
            output = self._output(source, reduce(torch.logical_or, masks))
            for index, mask in zip(indices, masks, strict=True):
                value = self._value(self.task.actions[index], output)
                # Sums of masked images are exact, and several times as fast as `where`.
                weight = on_grid(mask.float(), value)
                image = value * weight if image is None else image.addcmul_(value, weight)
        assert image is not None
        self._current, self._of_this_step = self.scene.clipped(image), {}
        self.steps_taken += 1

    def outcome(self, action: Action) -> Tensor:
        """What the image would be, before clipping, if every pixel took this action."""
        return self._value(action, self._output(action.source))

    def _value(self, action: Action, output: Tensor) -> Tensor:
        """Asking for the current image would compute the base, which most networks do not need."""
        return action.value(output, self.current) if action.blend_of else output

    @cached_property
    def _reward(self) -> Reward:
        return Reward(self.scene)

    def _output(self, source: Action, wanted: Tensor | None = None) -> Tensor:
        if source.reads_current:
            if source not in self._of_this_step:
                with torch.set_grad_enabled(bool(self.tuned) and torch.is_grad_enabled()):
                    images = self.scene.read_by(source, self.current)
                    self._of_this_step[source] = self.scene.run(source, *images)
            return self._of_this_step[source]
        with torch.set_grad_enabled(source in self.tuned and torch.is_grad_enabled()):
            return self.scene.output(source, wanted)

    def _picked_in(self, choice: Tensor) -> list[int]:
        if torch.compiler.is_exporting():  # a graph cannot skip by what it is shown
            return list(range(len(self.task.actions)))
        counts = torch.bincount(choice.flatten()).tolist()
        return [index for index, count in enumerate(counts) if count]
