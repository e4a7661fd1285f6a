"""What an action is, and how one is called."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import move, precision, reduced_precision
from pixelenv.images.tensors import to_array, to_tensor

Reads = Literal["input", "base", "current"]
Takes = Literal["tensor", "float32", "uint8"]
SCALES = (1, 2, 3, 4)
COST_PIXELS = 1280 * 720
"""Costs are billions of multiply-adds to make this many pixels at x4."""


@dataclass(eq=False)
class Action:
    """A function of an image, whose result each pixel may take at its own place.

    `register_action` explains the fields. Actions compare by identity, so a fine-tuned copy never
    meets the cached outputs of its original.
    """

    name: str
    load: Callable[[], Callable[..., Any]] = field(repr=False)
    reads: Reads = "current"
    takes: Takes = "tensor"
    colour: str = "#777777"
    scales: tuple[int, ...] = SCALES
    margin: int = 8
    declared_cost: float | None = None
    bfloat16: bool = False
    lighter: str | None = None
    origin: str = "script"
    """`built-in`, `script`, `plugin FILE`, `package NAME`, or `onnx`."""
    derived_from: str | None = None
    """Set on a copy with weights of its own: the registered action that it is a copy of."""
    options: dict[str, Any] = field(default_factory=dict)
    """How that copy's network differs from the registered one's."""

    @cached_property
    def function(self) -> Callable[..., Any]:
        with torch.inference_mode(False):  # or its weights could never be trained or analysed
            return self.load()

    @property
    def module(self) -> nn.Module | None:
        """The network behind it, if it has weights to train."""
        function = self.function
        if isinstance(function, nn.Module) and next(function.parameters(), None) is not None:
            return function
        return None

    @property
    def parameters(self) -> int:
        return sum(p.numel() for p in self.module.parameters()) if self.module else 0

    @cached_property
    def cost(self) -> float:
        if self.declared_cost is not None:
            return self.declared_cost
        return self.multiply_adds(max(self.scales)) * COST_PIXELS / 1e9 if self.module else 0.0

    def multiply_adds(self, scale: int) -> float:
        """For each output pixel, as torch counts them on an input of 64x64."""
        side = 64 if self.reads == "input" else 64 * scale
        if self.module is None:
            return (self.declared_cost or 0) * 1e9 / COST_PIXELS
        device = next(self.module.parameters()).device
        with torch.no_grad(), precision("float32"), FlopCounterMode(display=False) as counter:
            self(torch.zeros(1, 3, side, side, device=device), scale)
        return counter.get_total_flops() / 2 / (64 * scale) ** 2

    def with_own_weights(self, module: nn.Module | None = None, **changes: Any) -> "Action":
        """A copy that can be trained or loaded without changing this one."""
        if module is None:
            module = copy.deepcopy(self.module)
        else:
            changes["declared_cost"] = None  # a variant's is counted
        if module is None:
            raise PixelenvError(f"the action '{self.name}' has no weights")
        source = self.derived_from or self.name
        return replace(self, load=partial(_itself, module), derived_from=source, **changes)

    def check_scale(self, scale: int) -> None:
        if scale not in self.scales:
            listed = ", ".join(f"x{s}" for s in self.scales)
            raise PixelenvError(f"the action '{self.name}' works at {listed}, not at x{scale}")

    def __call__(self, image: Tensor, scale: int) -> Tensor:
        """`image` is what it reads, NCHW. The result is float32 at the output's size."""
        try:
            result = self._apply(image, scale)
        except Exception as error:
            raise PixelenvError(f"the action '{self.name}' failed: {one_line(error)}") from error
        if not torch.compiler.is_exporting():
            self._check(result, image, scale if self.reads == "input" else 1)
        return result.float()

    @cached_property
    def _asks_for_scale(self) -> bool:
        function = self.function.forward if isinstance(self.function, nn.Module) else self.function
        return "scale" in inspect.signature(function).parameters

    def _apply(self, image: Tensor, scale: int) -> Tensor:
        function, extra = self.function, {"scale": scale} if self._asks_for_scale else {}
        if self.takes != "tensor":
            results = [function(to_array(one, self.takes), **extra) for one in image]
            return to_tensor([np.atleast_3d(result) for result in results], image.device)
        if isinstance(function, nn.Module):
            move(function, image.device)
        if self.origin != "built-in":
            image = image.clone()  # a user's function may write to its argument
        if not self.bfloat16:
            return function(image, **extra)
        with reduced_precision(image.device):
            return function(image, **extra)

    def _check(self, result: object, image: Tensor, growth: int) -> None:
        expected = (len(image), 3, image.shape[2] * growth, image.shape[3] * growth)
        if not isinstance(result, Tensor):
            fault = f"{type(result).__name__}, not a tensor (see `takes` for numpy functions)"
        elif result.shape != expected:
            fault = f"shape {tuple(result.shape)}, not {expected} (it reads '{self.reads}')"
        elif not result.is_floating_point():
            fault = f"{result.dtype}, not floats from 0 to 1"
        elif not result.detach().sum(dtype=torch.float32).isfinite():
            fault = "NaN or infinity"
        else:
            return
        raise PixelenvError(f"the action '{self.name}' returned {fault}")


def _itself(module: nn.Module) -> nn.Module:
    """Not a lambda, so that an environment can be pickled."""
    return module
