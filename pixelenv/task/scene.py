"""A batch of inputs, with all that follows from them alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.images.crops import Pair
from pixelenv.images.resize import enlarge
from pixelenv.images.tensors import to_tensor
from pixelenv.task.task import Task


@dataclass(eq=False)
class Scene:
    """Several episodes may be played on one scene, and then share its networks' outputs."""

    task: Task
    input: Tensor
    truth: Tensor | None = None
    outputs: dict[Action, Tensor] = field(default_factory=dict)

    @classmethod
    def from_pairs(cls, task: Task, pairs: Sequence[Pair], device: torch.device) -> Self:
        inputs, truths = (to_tensor(images, device) for images in zip(*pairs, strict=True))
        return cls(task, inputs.clamp_(0, 1) if task.clip else inputs, truths)

    @cached_property
    def base(self) -> Tensor:
        """The plain enlargement. It is unclipped, as the networks were trained on it."""
        return enlarge(self.input, self.task.scale, self.task.base)

    @cached_property
    def start(self) -> Tensor:
        """The current image before the first step."""
        return self.clipped(self.base)

    def clipped(self, image: Tensor) -> Tensor:
        return image.clamp(0, 1) if self.task.clip else image

    def output(self, action: Action, wanted: Tensor | None = None) -> Tensor:
        """The result of an action that does not read the current image.

        `wanted` marks the pixels that need it. This class computes all of them, once.
        """
        if action not in self.outputs:
            self.outputs[action] = self.run(action, *self.read_by(action))
        return self.outputs[action]

    def read_by(self, action: Action, current: Tensor | None = None) -> list[Tensor]:
        def image(kind: str) -> Tensor:
            if kind == "current":
                return self.start if current is None else current
            return self.input if kind == "input" else self.base

        return [image(kind) for kind in action.reads]

    def run(self, action: Action, *images: Tensor) -> Tensor:
        return action(*images, scale=self.task.scale, clip=self.task.clip)

    def forget(self, actions: Iterable[Action]) -> None:
        """Call when their weights change."""
        for action in actions:
            self.outputs.pop(action, None)


def on_grid(cells: Tensor, image: Tensor) -> Tensor:
    """(N, C, h, w) values, one for each input pixel or each output pixel, at the image's size."""
    if not torch.compiler.is_exporting() and cells.shape[2:] == image.shape[2:]:
        return cells
    return F.interpolate(cells, image.shape[2:], mode="nearest-exact")
