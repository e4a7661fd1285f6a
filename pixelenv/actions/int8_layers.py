"""Convolutions in int8, on the oneDNN kernels that come with torch. Features are bytes, NHWC."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from pixelenv.sr_backbones.layers import ResidualBlock

MOST_SATURATED = 0.075
"""Of one pixel's features. Photos and text stay below this, and dithering goes above."""


class OutOfRange(Exception):
    """The image is harsher than those that the codings were calibrated on."""


@dataclass(frozen=True)
class Coding:
    """How bytes stand for features: (byte - zero) * step."""

    steps: Tensor
    """One for each channel."""
    zero: int

    def in_steps(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=torch.channels_last) / self.steps[:, None, None]

    def rounded(self, in_steps: Tensor) -> Tensor:
        """OpenCV adds, rounds and clips in one pass, where torch would take three."""
        pixels = in_steps.permute(0, 2, 3, 1)
        levels = cv2.add(pixels.flatten(2).flatten(0, 1).numpy(), self.zero, dtype=cv2.CV_8U)
        return torch.from_numpy(levels).view(pixels.shape).permute(0, 3, 1, 2)

    def encode(self, x: Tensor) -> Tensor:
        return self.rounded(self.in_steps(x))


@cache
def has_int8() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and torch.backends.mkldnn.is_available()


@cache
def largest_weight() -> int:
    """Without VNNI, a CPU adds pairs of products in 16 bits, which holds weights of only 7."""
    layer = nn.utils.skip_init(nn.Conv2d, 16, 16, 1)
    nn.init.ones_(layer.weight), nn.init.zeros_(layer.bias)
    white = torch.full((1, 16, 2, 2), 255, dtype=torch.uint8)
    total = Int8Conv(layer, Coding(torch.ones(16), 0), None, 127, in_floats=True)(white)
    return 127 if total.min() > 0.99 * 16 * 255 else 63


def rounded_kernels(weight: Tensor) -> Tensor:
    """Each kernel's sum stays as near as can be, by the largest remainders. Rounding each tap
    alone would shift the level of smooth areas."""
    taps = weight.flatten(2)
    floors = taps.floor()
    ranks = (floors - taps).argsort(2).argsort(2)
    return (floors + (ranks < (taps - floors).sum(2, keepdim=True).round())).view(weight.shape)


class Int8Conv(nn.Module):
    """From bytes to bytes, or with `in_floats` to floats in the steps of `result`. Bytes whose
    zero is 0 hold nothing below it, which makes a ReLU."""

    @torch.no_grad()
    def __init__(
        self, layer: nn.Conv2d, source: Coding, result: Coding | None, most: int, in_floats: bool
    ) -> None:
        super().__init__()
        assert layer.bias is not None
        per_result = 1 / result.steps if result else torch.ones(layer.out_channels)
        weight = layer.weight * source.steps[:, None, None] * per_result[:, None, None, None]
        bias = layer.bias * per_result
        steps = weight.abs().amax((1, 2, 3)).clamp_min(1e-12) / most
        whole = rounded_kernels(weight / steps[:, None, None, None]).clamp(-most, most)
        geometry = [1, 1], list(layer.padding), [1, 1], 1
        packed = torch.ops.onednn.qconv_prepack(
            whole.to(torch.int8).contiguous(), steps, 1.0, source.zero, *geometry, None
        )
        self.weights = 1.0, source.zero, packed, steps, torch.zeros_like(steps, dtype=torch.long)
        zero = 0 if in_floats or result is None else result.zero
        self.rest = bias, *geometry, 1.0, zero, torch.float32 if in_floats else None

    def forward(self, x: Tensor) -> Tensor:
        x = torch.ops.onednn.qconv_pointwise(x, *self.weights, *self.rest, "none", [], "")
        if x.dtype == torch.uint8:
            _check_range(x.permute(0, 2, 3, 1)[:, ::3].numpy())
        return x


def _check_range(rows: np.ndarray) -> None:
    """Few lines reach the top at all, so those are picked out first."""
    channels, lines = rows.shape[-1], rows[rows.max((2, 3)) == 255]
    saturated = np.bincount(np.flatnonzero(lines == 255) // channels, minlength=1)
    if saturated.max() > MOST_SATURATED * channels:
        raise OutOfRange


class Int8Block(nn.Module):
    """From floats to floats: rounding the running sum costs up to 2 dB on a smooth photo.

    The floats come in the steps of `source` and leave in those of the `following` block, if there
    is one, which saves a pass over them.
    """

    def __init__(
        self,
        block: ResidualBlock,
        source: Coding,
        hidden: Coding,
        following: Coding | None,
        most: int,
    ) -> None:
        super().__init__()
        self.source = source
        self.first = Int8Conv(block.first, source, hidden, most, in_floats=False)
        self.second = Int8Conv(block.second, hidden, following, most, in_floats=True)
        self.rescale = (source.steps / (following.steps if following else 1))[:, None, None]

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(self.source.rounded(x))).addcmul_(x, self.rescale)
