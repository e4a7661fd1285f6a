"""Convolutions in int8, on the oneDNN kernels that come with torch. Features are bytes, NHWC."""

from dataclasses import dataclass
from functools import cache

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

    def encode(self, x: Tensor) -> Tensor:
        steps = self.steps[:, None, None]
        levels = torch.addcdiv(x.new_tensor(self.zero + 0.5), x.float(), steps)
        return levels.clamp_(0, 255).to(torch.uint8, memory_format=torch.channels_last)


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
    total = Int8Conv(layer, Coding(torch.ones(16), 0), None, 127)(white)
    return 127 if total.min() > 0.99 * 16 * 255 else 63


def rounded_kernels(weight: Tensor) -> Tensor:
    """Each kernel's sum stays as near as can be, by the largest remainders. Rounding each tap
    alone would shift the level of smooth areas."""
    taps = weight.flatten(2)
    floors = taps.floor()
    ranks = (floors - taps).argsort(2).argsort(2)
    return (floors + (ranks < (taps - floors).sum(2, keepdim=True).round())).view(weight.shape)


class Int8Conv(nn.Module):
    """From bytes to bytes, or with no coding for its `result` to floats. Bytes whose zero is 0
    hold nothing below it, which makes a ReLU."""

    @torch.no_grad()
    def __init__(self, layer: nn.Conv2d, source: Coding, result: Coding | None, most: int) -> None:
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
        self.rest = bias, *geometry, 1.0, result.zero if result else 0
        self.result = result

    def forward(self, x: Tensor) -> Tensor:
        kind = None if self.result else torch.float32
        x = torch.ops.onednn.qconv_pointwise(x, *self.weights, *self.rest, kind, "none", [], "")
        if self.result:
            rows = x.permute(0, 2, 3, 1)[:, ::3].numpy()
            pixels = np.flatnonzero(rows == 255) // x.shape[1]
            if np.bincount(pixels, minlength=1).max() > MOST_SATURATED * x.shape[1]:
                raise OutOfRange
        return x

    def added_to(self, total: Tensor, x: Tensor) -> Tensor:
        """In place, to floats."""
        return torch.ops.onednn.qconv2d_pointwise.binary(
            x, *self.weights, total, *self.rest, torch.float32, 1.0, 0, "sum", 1.0, "none", [], ""
        )


class Int8Block(nn.Module):
    """From floats to floats: rounding the running sum costs up to 2 dB on a smooth photo."""

    def __init__(self, block: ResidualBlock, source: Coding, hidden: Coding, most: int) -> None:
        super().__init__()
        self.source = source
        self.first = Int8Conv(block.first, source, hidden, most)
        self.second = Int8Conv(block.second, hidden, None, most)

    def forward(self, x: Tensor) -> Tensor:
        x = x.float().contiguous(memory_format=torch.channels_last)
        return self.second.added_to(x, self.first(self.source.encode(x)))
