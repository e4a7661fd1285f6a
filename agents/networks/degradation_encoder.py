"""Judging what kind of input this is, from statistics of its fine detail."""

import math
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.hardware import reduced_precision
from pixelenv.images.resize import gaussian_blur
from pixelenv.images.tensors import luma
from pixelenv.sr_backbones.layers import mirrored

BLOCK = 4
REGION = 5
"""A region is this many blocks a side."""
JPEG_BLOCK = 8


class DegradationEncoder(nn.Module):
    """Features of each input pixel, and for each block of them a context that has seen its region
    and the whole image. Noise, blur and JPEG show only in such statistics.

    A policy is trained on small crops and used on large images, so no statistic may depend on the
    size: each is a mean over windows of one size, and none sees the border, where padding shows.
    """

    def __init__(
        self,
        width: int,
        layers: int,
        context: int,
        sigma: float,
        window: int,
        grid: bool,
        coarse: int = 0,
    ) -> None:
        """It looks at what a Gaussian blur of this `sigma` would take away and, with `grid`, for
        JPEG's blocks. `coarse` more features are made at half the resolution, where they cost a
        quarter as much."""
        super().__init__()
        self.sigma, self.window, self.grid = sigma, window, grid
        convolutions = [nn.Conv2d(width if i else 3, width, 3, padding=1) for i in range(layers)]
        halved = [nn.Conv2d(width, coarse, 3, 2, 1)] if coarse else []
        halved += [nn.Conv2d(coarse, coarse, 3, padding=1)] if coarse else []
        for layer in convolutions + halved:
            assert layer.bias is not None
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)
        self.layers, self.coarse = nn.ModuleList(convolutions), nn.ModuleList(halved)
        self.describe = nn.Sequential(nn.Conv2d(width + coarse, context, 1), nn.SiLU())
        self.judge_region = nn.Conv2d(width + coarse + context, context, 1)
        self.judge_whole = nn.Conv2d((1 + grid) * width + coarse + 2 * context, context, 1)
        self.judge = nn.Sequential(nn.SiLU(), nn.Conv2d(context, context, 1), nn.SiLU())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        image = image.expand(-1, 3, -1, -1)
        detail = (image - gaussian_blur(image, self.sigma)) * (9 / self.sigma**2)
        y = luma(detail)
        # Chroma is faint, but it is the first thing that JPEG smooths and that noise disturbs.
        x = torch.stack([y, 4 * (detail[:, 0] - y), 4 * (detail[:, 2] - y)], -1).permute(0, 3, 1, 2)
        with reduced_precision(x.device):
            for layer in self.layers:
                x = layer(x).relu_()
        x = x.float()
        inner = F.pad(_at_least(x, 3 * BLOCK), [-BLOCK] * 4)
        energy = F.avg_pool2d(inner, BLOCK)
        if self.coarse:
            energy = torch.cat([energy, self._coarse_energy(x)], dim=1)
        blocks = self.describe(_logarithm(energy))
        region = [_logarithm(_regional(energy)), _regional(blocks)]
        side = self.window // BLOCK
        whole = [
            _logarithm(F.avg_pool2d(_at_least(energy, side), side, side // 2)),
            blocks,
            # The sharpest edge tells a blurred image from a soft scene.
            F.max_pool2d(_at_least(blocks, side), side, side // 2),
            *([_blockiness(_at_least(inner, self.window), self.window)] if self.grid else []),
        ]
        means = torch.cat([statistic.mean((2, 3), keepdim=True) for statistic in whole], dim=1)
        context = self.judge(self.judge_region(torch.cat(region, dim=1)) + self.judge_whole(means))
        return x, F.pad(context, [1] * 4, mode="replicate")

    def _coarse_energy(self, x: Tensor) -> Tensor:
        x = _at_least(x, 3 * BLOCK)
        rows, columns = (side // BLOCK - 1 for side in x.shape[2:])
        with reduced_precision(x.device):
            for layer in self.coarse:
                x = layer(x).relu_()
        return F.avg_pool2d(x.float(), BLOCK // 2)[..., 1:rows, 1:columns]


def block_energy(features: Tensor) -> Tensor:
    """The strength of each feature in each block, on the grid of the context."""
    return _logarithm(F.avg_pool2d(_at_least(features, 3 * BLOCK), BLOCK))


def to_pixels(blocks: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(blocks, like.shape[2:], mode="bilinear")


def _at_least(x: Tensor, side: int) -> Tensor:
    for axis in (2, 3):
        short = cast(int, torch.sym_max(side - x.shape[axis], 0))
        if torch.compiler.is_exporting() or short:
            x = x.index_select(axis, mirrored(x.shape[axis], 0, short, x.device))
    return x


def _blockiness(x: Tensor, window: int) -> Tensor:
    """How strongly each feature repeats with JPEG's period in each window, at any offset."""
    harmonics = torch.arange(1, JPEG_BLOCK // 2 + 1, device=x.device)[:, None]
    phases = harmonics * torch.arange(window, device=x.device) * (2 * math.pi / JPEG_BLOCK)
    waves = torch.cat([phases.cos(), phases.sin()]) / window
    power = x.new_zeros(())
    for across, along in (((window, 1), (1, window)), ((1, window), (window, 1))):
        profiles = (F.avg_pool2d(x, across) + 0.01).log().flatten(0, 1)[:, None]
        power = power + F.conv2d(profiles, waves.view(-1, 1, *along), stride=along).square().sum(1)
    return (power.unflatten(0, x.shape[:2]) + 1e-4).log() / 2 + 3


def _logarithm(energy: Tensor) -> Tensor:
    """So that a difference is a ratio, which does not depend on the contrast."""
    return (energy + 0.003).log() + 2


def _regional(blocks: Tensor) -> Tensor:
    return F.avg_pool2d(blocks, REGION, 1, REGION // 2, count_include_pad=False)
