"""What an action is, and how one is called."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from pixelenv.actions.int8 import int8_form
from pixelenv.actions.int8_layers import OutOfRange
from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import move, precision, reduced_precision
from pixelenv.images.resize import mirror_padded
from pixelenv.images.tensors import luma, to_array, to_tensor
from pixelenv.sr_backbones.catalogue import BACKBONES

Reads = Literal["input", "base", "current"]
Takes = Literal["tensor", "float32", "uint8"]

SCALES = (1, 2, 3, 4)
PADDED_MULTIPLES = (8, 64)
OUTSIDE_MARGIN = 20
"""For a model from a file, which may see much further than ours."""
COST_PIXELS = 1280 * 720
"""Costs are billions of multiply-adds to make this many pixels at x4."""


@dataclass(eq=False)
class Action:
    """A function of images, whose result each pixel may take at its own place.

    `register_action` explains the fields that users set. Actions compare by identity, so a
    fine-tuned copy never meets the cached outputs of its original.
    """

    name: str
    load: Callable[[], Callable[..., Any]] = field(repr=False)
    reads: tuple[Reads, ...] = ("current",)
    """The function gets the first of these by position, and the others by name."""
    takes: Takes = "tensor"
    colour: str = "#777777"
    scales: tuple[int, ...] = SCALES
    channels: int | None = None
    margin: int = 8
    declared_cost: float | None = None
    bfloat16: bool = False
    lighter: str | None = None
    in_place: bool = True
    mend: bool = False
    origin: str = "script"
    """Where to find it again: `built-in`, `script`, `plugin FILE`, `package NAME`, `onnx` or
    `spandrel`."""
    backbone: str | None = None
    """The shipped network whose layers it has."""
    derived_from: str | None = None
    """Set on a copy with weights of its own: the name of the action that it is a copy of."""
    options: dict[str, Any] = field(default_factory=dict)
    """How that copy's network differs from the original's."""
    blend_of: Action | None = None
    share: float = 1.0
    """A blend moves each pixel this share of the way to the value of the action `blend_of`."""

    @cached_property
    def function(self) -> Callable[..., Any]:
        with torch.inference_mode(False):  # or its weights could never be trained or analysed
            return self.load()

    @property
    def source(self) -> Action:
        """The action that does the computing. An action and its blends share its output."""
        return self.blend_of or self

    @property
    def reads_current(self) -> bool:
        """Its value can change from step to step."""
        return "current" in self.reads or self.blend_of is not None

    @property
    def module(self) -> nn.Module | None:
        """The network behind it, if it has weights to train."""
        function = self.function
        if isinstance(function, nn.Module) and next(function.parameters(), None) is not None:
            return function
        return None

    @property
    def has_shipped_weights(self) -> bool:
        return self.backbone is not None and self.derived_from is None

    @property
    def parameters(self) -> int:
        if self.module is None:
            return getattr(self.function, "parameter_count", 0)
        return sum(p.numel() for p in self.module.parameters())

    @cached_property
    def cost(self) -> float:
        if self.declared_cost is not None:
            return self.declared_cost
        return self.multiply_adds(max(self.scales)) * COST_PIXELS / 1e9 if self.module else 0.0

    def multiply_adds(self, scale: int) -> float:
        """For each output pixel, as torch counts them on an input of 64x64."""
        if self.module is None:
            return (self.declared_cost or 0) * 1e9 / COST_PIXELS
        device = next(self.module.parameters()).device
        sides = (64 if kind == "input" else 64 * scale for kind in self.reads)
        images = (torch.zeros(1, self.channels or 3, side, side, device=device) for side in sides)
        with torch.no_grad(), precision("float32"), FlopCounterMode(display=False) as counter:
            self(*images, scale=scale)
        return counter.get_total_flops() / 2 / (64 * scale) ** 2

    def with_own_weights(self, module: nn.Module | None = None, **changes: Any) -> Action:
        """A copy that can be trained or loaded without changing this one."""
        if module is None:
            module = copy.deepcopy(self.module)
        else:
            changes["declared_cost"] = None  # a variant's is counted
        if module is None:
            raise PixelenvError(f"the action '{self.name}' has no weights")
        original = self.derived_from or self.name
        return replace(self, load=partial(_itself, module), derived_from=original, **changes)

    def blended(self, share: float) -> Action:
        """The action `NAME@share`."""
        name, load = f"{self.name}@{share:g}", partial(getattr, self, "function")
        return replace(self, name=name, load=load, blend_of=self, share=share)

    def value(self, output: Tensor, current: Tensor) -> Tensor:
        """What a pixel gets by taking this action, from the output of its source."""
        return current.lerp(output, self.share) if self.blend_of else output

    def check_scale(self, scale: int) -> None:
        if scale not in self.scales:
            listed = ", ".join(f"x{s}" for s in self.scales)
            raise PixelenvError(f"the action '{self.name}' works at {listed}, not at x{scale}")

    def __call__(self, *images: Tensor, scale: int, clip: bool = True) -> Tensor:
        """`images` are those that it reads, NCHW. The result is float32 at the output's size.

        Without `clip`, a function that takes float32 arrays gets values outside [0, 1] too.
        """
        channels = images[0].shape[1]
        if (self.channels, channels) == (3, 1):
            in_rgb = (image.expand(-1, 3, -1, -1) for image in images)
            return luma(self(*in_rgb, scale=scale, clip=clip))[:, None]
        if (self.channels, channels) == (1, 3):
            planes = (image.flatten(0, 1)[:, None] for image in images)
            return self(*planes, scale=scale, clip=clip)[:, 0].unflatten(0, (-1, 3))
        try:
            return self._checked(images, scale, clip)
        except PixelenvError:
            for multiple in () if torch.compiler.is_exporting() else PADDED_MULTIPLES:
                with suppress(PixelenvError):
                    return self._padded(images, scale, clip, multiple)
            raise

    def _padded(self, images: tuple[Tensor, ...], scale: int, clip: bool, multiple: int) -> Tensor:
        """Many networks fail on a side that is short, or that they cannot halve a few times."""
        zooms = [1 if kind == "input" else scale for kind in self.reads]
        height, width = (side // zooms[0] for side in images[0].shape[2:])
        padding = [0, -width % multiple, 0, -height % multiple]
        padded = tuple(
            mirror_padded(image, [zoom * side for side in padding])
            for image, zoom in zip(images, zooms, strict=True)
        )
        return self._checked(padded, scale, clip)[..., : height * scale, : width * scale]

    def _checked(self, images: tuple[Tensor, ...], scale: int, clip: bool) -> Tensor:
        try:
            result = self._apply(images, scale, clip)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            raise PixelenvError(f"the action '{self.name}' failed: {one_line(error)}") from error
        if not torch.compiler.is_exporting():
            self._check(result, images[0], scale if self.reads[0] == "input" else 1)
        return result.float()

    @cached_property
    def _asks_for_scale(self) -> bool:
        return "scale" in parameters_of(self.function)

    def _apply(self, images: tuple[Tensor, ...], scale: int, clip: bool) -> Tensor:
        function, device = self.function, images[0].device
        extra = {"scale": scale} if self._asks_for_scale else {}

        def call(first: Any, *others: Any, form: Callable[..., Any] = function) -> Any:
            return form(first, **dict(zip(self.reads[1:], others, strict=True)), **extra)

        if self.takes != "tensor":
            results = [
                call(*(to_array(image, self.takes, clip) for image in one_of_each))
                for one_of_each in zip(*images, strict=True)
            ]
            return to_tensor([np.atleast_3d(result) for result in results], device)
        if isinstance(function, nn.Module):
            move(function, device)
        if self.in_place:
            images = tuple(image.clone() for image in images)
        if not self.bfloat16:
            return call(*images)
        suits_int8 = self.backbone and BACKBONES[self.backbone].int8
        fast = int8_form(function, images[0], scale) if suits_int8 else None
        with reduced_precision(device):
            if fast is not None:
                with suppress(OutOfRange):
                    return call(*images, form=fast)
            return call(*images)

    def _check(self, result: object, image: Tensor, growth: int) -> None:
        expected = (*image.shape[:2], image.shape[2] * growth, image.shape[3] * growth)
        if not isinstance(result, Tensor):
            fault = f"{type(result).__name__}, not a tensor (see `takes` for numpy functions)"
        elif result.shape != expected:
            fault = f"shape {tuple(result.shape)}, not {expected} (it reads '{self.reads[0]}')"
        elif not result.is_floating_point():
            fault = f"{result.dtype}, not floats from 0 to 1"
        elif not result.detach().sum(dtype=torch.float32).isfinite():
            fault = "NaN or infinity"
        else:
            return
        raise PixelenvError(f"the action '{self.name}' returned {fault}")


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        called = function.forward if isinstance(function, nn.Module) else function
        return dict(inspect.signature(called).parameters)
    except ValueError:  # torch's own functions have no signature
        return {}


def _itself(module: nn.Module) -> nn.Module:
    """Not a lambda, so that an environment can be pickled."""
    return module
