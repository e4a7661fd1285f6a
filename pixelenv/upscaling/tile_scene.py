"""A scene that runs its networks on no more of a tile than it must, and keeps count."""

import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.actions.lookup import lighter_of
from pixelenv.task.scene import Scene, on_grid
from pixelenv.upscaling.moire import is_for_aliased_input, stripe_weights
from pixelenv.upscaling.routing import change_by, per_cell, refine, worthiest
from pixelenv.upscaling.tiles import Box

LEAST_WANTED = 0.4
"""The share of a cell that must have chosen a heavy network for it to run there."""
MOST_STRIPED = 0.1
"""Past this share of a cell, a heavy network would mostly draw false stripes more boldly."""


@dataclass
class Meter:
    """What one policy computed on one image."""

    shared: dict[Hashable, tuple[Tensor, float]] | None = None
    """Outputs that other policies have made of this image, and how long each took."""
    pixels: Counter[Action] = field(default_factory=Counter)
    """The output pixels that each action was run for."""
    seconds_saved: float = 0.0
    """The time that the shared outputs took, which this policy would have spent alone."""


def clock(device: torch.device) -> float:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter()


@dataclass(eq=False, kw_only=True)
class TileScene(Scene):
    place: Hashable
    """Which part of the image this is."""
    meter: Meter
    effort: float
    careful: bool
    worth: Tensor | None = None
    """What a heavy network gains for each unit of its twin's change, if that was learnt."""
    final_choices: bool
    """No later step will want an output where the first did not."""

    def run(self, action: Action, *images: Tensor) -> Tensor:
        result = super().run(action, *images)
        self.meter.pixels[action] += result[:, 0].numel()
        return result

    def output(self, action: Action, wanted: Tensor | None = None) -> Tensor:
        if action not in self.outputs:
            height, width = self.input.shape[2:]
            box = Box(0, 0, height, width)
            if wanted is not None and self.final_choices and wanted.shape[2:] == (height, width):
                box = Box.around(wanted[0, 0].cpu().numpy()).grown(action.margin, height, width)
            is_routed = action.lighter and len(action.reads) == 1 and self.effort < 1
            part = self._shared_or_computed(lighter_of(action) if is_routed else action, box)
            gaps = [box.left, width - box.right, box.top, height - box.bottom]
            whole = F.pad(part, [gap * self.task.scale for gap in gaps]) if any(gaps) else part
            whole = self._refined(action, whole, wanted) if is_routed and self.effort else whole
            if self.careful and is_for_aliased_input(action) and self._stripes is not None:
                whole = whole.lerp(self.base, self._stripes)
            self.outputs[action] = whole
        return self.outputs[action]

    @cached_property
    def _stripes(self) -> Tensor | None:
        return stripe_weights(self.input, self.task.scale)

    def _refined(self, action: Action, light: Tensor, wanted: Tensor | None) -> Tensor:
        worth = change_by(light, self.input)
        if self.worth is not None:
            worth *= on_grid(self.worth, worth)
        worth = per_cell(worth, self.input)
        if self.careful and self._stripes is not None:
            worth *= per_cell(self._stripes, self.input) < MOST_STRIPED
        is_wanted = torch.ones_like(worth, dtype=torch.bool)
        if wanted is not None and self.final_choices:
            is_wanted = per_cell(wanted, self.input) > LEAST_WANTED
        cells = (
            worthiest(worth * is_wanted, self.effort * is_wanted.float().mean().item()) & is_wanted
        )
        return refine(
            light, self.read_by(action)[0], self.task.scale, cells, partial(self.run, action)
        )

    def _shared_or_computed(self, action: Action, box: Box) -> Tensor:
        shared = self.meter.shared
        if shared is None or self.effort < 1:
            return self._compute(action, box)
        key = (action, self.place, box, self.task.base, self.task.channels, self.task.clip)
        if key in shared:
            self.meter.seconds_saved += shared[key][1]
            self.meter.pixels[action] += box.area * self.task.scale**2
        else:
            self.read_by(action)  # the base is not the action's time
            started = clock(self.input.device)
            shared[key] = self._compute(action, box), clock(self.input.device) - started
        return shared[key][0]

    def _compute(self, action: Action, box: Box) -> Tensor:
        return self.run(action, *self._within(action, box))

    def _within(self, action: Action, box: Box) -> list[Tensor]:
        return [
            image[(..., *box.slices(1 if kind == "input" else self.task.scale))]
            for kind, image in zip(action.reads, self.read_by(action), strict=True)
        ]
