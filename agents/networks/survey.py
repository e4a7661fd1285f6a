"""Judging what kind of input this is, from statistics of its fine detail."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.hardware import reduced_precision
from pixelenv.images.resize import gaussian_blur
from pixelenv.images.tensors import luma

BLOCK = 4
REGION = 5
"""A region is this many blocks a side."""
JPEG_BLOCK = 8


class Survey(nn.Module):
    """Features of each input pixel, and for each block of them a context that has seen its region
    and the whole image. Noise, blur and JPEG show only in such statistics."""

    def __init__(self, width: int, layers: int, context: int, sigma: float, grid: bool) -> None:
        """It looks at what a Gaussian blur of this `sigma` would take away. With `grid` it also
        looks for JPEG's blocks, which needs training crops of several blocks a side."""
        super().__init__()
        self.sigma, self.grid = sigma, grid
        convolutions = [nn.Conv2d(width if i else 3, width, 3, padding=1) for i in range(layers)]
        for layer in convolutions:
            assert layer.bias is not None
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)
        self.layers = nn.ModuleList(convolutions)
        self.describe = nn.Sequential(nn.Conv2d(width, context, 1), nn.SiLU())
        self.judge_region = nn.Conv2d(width + context, context, 1)
        self.judge_whole = nn.Conv2d((1 + grid) * width + 2 * context, context, 1)
        self.judge = nn.Sequential(nn.SiLU(), nn.Conv2d(context, context, 1), nn.SiLU())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        detail = (image - gaussian_blur(image, self.sigma)) * (9 / self.sigma**2)
        y = luma(detail)
        # Chroma is faint, but it is the first thing that JPEG smooths and that noise disturbs.
        x = torch.stack([y, 4 * (detail[:, 0] - y), 4 * (detail[:, 2] - y)], -1).permute(0, 3, 1, 2)
        with reduced_precision(x.device):
            for layer in self.layers:
                x = layer(x).relu_()
        x = x.float()
        energy = _whole_blocks(x)
        blocks = self.describe(_logarithm(energy))
        region = [_logarithm(_regional(energy)), _regional(blocks)]
        # The maximum finds the sharpest edge, which tells a blurred image from a soft scene.
        whole = [_logarithm(_mean(energy)), _mean(blocks), blocks.amax((2, 3), keepdim=True)]
        if self.grid:
            whole.append(_blockiness(x))
        return x, self.judge(
            self.judge_region(torch.cat(region, 1)) + self.judge_whole(torch.cat(whole, 1))
        )


def to_pixels(blocks: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(blocks, like.shape[2:], mode="bilinear")


def _whole_blocks(x: Tensor) -> Tensor:
    """A sliver of a block at the border would be unlike any in training, and win the maximum."""
    short = [torch.sym_max(BLOCK - side, 0) for side in x.shape[2:]]
    if torch.compiler.is_exporting() or any(short):
        x = F.pad(x, (0, short[1], 0, short[0]), mode="replicate")
    return F.avg_pool2d(x, BLOCK)


def _blockiness(x: Tensor) -> Tensor:
    """How strongly each feature repeats with JPEG's period, wherever its grid begins."""
    power = x.new_zeros(())
    for axis in (1, 2):
        profile = (x.permute(0, 2, 3, 1).mean(axis) + 0.01).log()
        places = torch.arange(profile.shape[1], device=x.device).float()
        harmonics = torch.arange(1, JPEG_BLOCK // 2 + 1, device=x.device)[:, None]
        phases = harmonics * places * (2 * math.pi / JPEG_BLOCK)
        waves = torch.cat([phases.cos(), phases.sin()]) / profile.shape[1]
        power = power + (waves @ (profile - profile.mean(1, keepdim=True))).square().sum(1)
    return (power + 1e-4).log()[:, :, None, None] / 2 + 3


def _logarithm(energy: Tensor) -> Tensor:
    """So that a difference is a ratio, which does not depend on the contrast."""
    return (energy + 0.003).log() + 2


def _regional(blocks: Tensor) -> Tensor:
    return F.avg_pool2d(blocks, REGION, 1, REGION // 2, count_include_pad=False)


def _mean(blocks: Tensor) -> Tensor:
    return blocks.mean((2, 3), keepdim=True)
