"""Judging what kind of input this is, from statistics of its fine detail."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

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
        self.judge = nn.Sequential(
            nn.Conv2d(3 * width, context, 1), nn.SiLU(), nn.Conv2d(context, context, 1), nn.SiLU()
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x = ((image - gaussian_blur(image, 1.0)) * 8).contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            x = layer(x).relu_()
        blocks = F.avg_pool2d(x, BLOCK, ceil_mode=True).float()
        region = F.avg_pool2d(blocks, REGION, 1, REGION // 2, count_include_pad=False)
        whole = (blocks.mean((2, 3), keepdim=True), blocks.amax((2, 3), keepdim=True))
        statistics = torch.cat([region, *(part.expand_as(region) for part in whole)], dim=1)
        # Logarithms, so that a difference is a ratio, which does not depend on the contrast.
        return x, self.judge((statistics + 0.003).log() + 2)


def to_pixels(blocks: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(blocks, like.shape[2:], mode="bilinear")
