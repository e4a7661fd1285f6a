"""Judging what kind of input this is, from statistics of its fine detail."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.hardware import reduced_precision
from pixelenv.images.resize import gaussian_blur

BLOCK = 4
REGION = 5
"""A region is this many blocks a side."""


class Survey(nn.Module):
    """Features of each input pixel, and for each block of them a context that has seen its region
    and the whole image. Noise, blur and JPEG show only in such statistics."""

    def __init__(self, width: int, layers: int, context: int) -> None:
        super().__init__()
        widths = [3, *[width] * layers]
        self.layers = nn.ModuleList(nn.Conv2d(n, width, 3, padding=1) for n in widths[:-1])
        for layer in self.layers:
            assert isinstance(layer, nn.Conv2d) and layer.bias is not None
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)
        self.describe = nn.Sequential(nn.Conv2d(width, context, 1), nn.SiLU())
        self.judge_region = nn.Conv2d(width + context, context, 1)
        self.judge_whole = nn.Conv2d(width + 2 * context, context, 1)
        self.judge = nn.Sequential(nn.SiLU(), nn.Conv2d(context, context, 1), nn.SiLU())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x = ((image - gaussian_blur(image, 1.0)) * 8).contiguous(memory_format=torch.channels_last)
        with reduced_precision(x.device):
            for layer in self.layers:
                x = layer(x).relu_()
        x = x.float()
        energy = F.avg_pool2d(x, BLOCK, ceil_mode=True)
        blocks = self.describe(_logarithm(energy))
        region = [_logarithm(_regional(energy)), _regional(blocks)]
        # The maximum finds the sharpest edge, which tells a blurred image from a soft scene.
        whole = [_logarithm(_mean(energy)), _mean(blocks), blocks.amax((2, 3), keepdim=True)]
        return x, self.judge(
            self.judge_region(torch.cat(region, 1)) + self.judge_whole(torch.cat(whole, 1))
        )


def _logarithm(energy: Tensor) -> Tensor:
    """So that a difference is a ratio, which does not depend on the contrast."""
    return (energy + 0.003).log() + 2


def _regional(blocks: Tensor) -> Tensor:
    return F.avg_pool2d(blocks, REGION, 1, REGION // 2, count_include_pad=False)


def _mean(blocks: Tensor) -> Tensor:
    return blocks.mean((2, 3), keepdim=True)


def to_pixels(blocks: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(blocks, like.shape[2:], mode="bilinear")
