"""The policy network for restoring with filters, where what it can see sets the score."""

from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.agents.networks.base import ESTIMATE
from pixelenv.agents.networks.nearest import NearestPolicy
from pixelenv.hardware import reduced_precision
from pixelenv.images.resize import mirror_padded
from pixelenv.sr_backbones.layers import ResidualBlock, centred, conv, tail
from pixelenv.task.observation import Observation
from pixelenv.task.task import Task

WIDTHS = (48, 64, 96)
"""At a half, a quarter and an eighth of the resolution."""
INPUT_GAIN = 4
HIDDEN_GAIN = 4
"""SiLU is all but linear on small values, and training would stall at the best linear filter."""
OUTPUT_GAIN = 1 / 16
"""Small, or each step of the last layer would move the estimate by several levels."""
SHIFT = 3
"""Puts a pixel at another place in its cell, at every level."""
SPREAD = 3 / 255
"""The first standard deviation of the Gaussian policy."""


class SmoothBlock(ResidualBlock):
    """With SiLU, which learns to denoise 0.05 dB better than ReLU in the same time."""

    def forward(self, x: Tensor) -> Tensor:
        return self.second(F.silu(self.first(x).mul_(HIDDEN_GAIN))).add_(x)


class UNetPolicy(NearestPolicy):
    """A U-Net (Ronneberger et al. 2015) looks at the base once, and estimates the truth."""

    reach = 24

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        pairs = list(pairwise(WIDTHS))
        self.head = conv(4 * task.channels, WIDTHS[0], 3)
        self.encode = nn.ModuleList(SmoothBlock(width) for width in WIDTHS)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.up = nn.ModuleList(conv(coarse, 4 * fine) for fine, coarse in pairs)
        self.decode = nn.ModuleList(SmoothBlock(width) for width in WIDTHS)
        self.tail = tail(WIDTHS[0], 4)

    def look(self, observation: Observation) -> dict[str, Tensor]:
        estimate = self._estimate(observation.base, 0)
        if not self.training:  # a second view errs otherwise, and the mean gains 0.05 dB
            estimate = (estimate + self._estimate(observation.base.mT, SHIFT).mT) / 2
        return {ESTIMATE: estimate}

    def _estimate(self, base: Tensor, shift: int) -> Tensor:
        (height, width), multiple = base.shape[2:], 2 ** len(WIDTHS)
        below, beside = ((multiple - (s + shift) % multiple) % multiple for s in (height, width))
        image = mirror_padded(base, [shift, beside, shift, below])
        with reduced_precision(image.device):
            features = self.head(centred(F.pixel_unshuffle(image, 2)) * INPUT_GAIN)
            change = self.tail(self._level(features, 0))
        change = F.pixel_shuffle(change.float(), 2)[:, 0, shift:, shift:]
        return change[:, :height, :width] * OUTPUT_GAIN

    def _level(self, x: Tensor, level: int) -> Tensor:
        x = self.encode[level](x)
        if level < len(self.down):
            coarse = self._level(self.down[level](x), level + 1)
            x = x + F.pixel_shuffle(self.up[level](coarse), 2)
        return self.decode[level](x)


class GaussianUNetPolicy(UNetPolicy):
    """For learning from rewards alone. An action's chance falls as a Gaussian of its miss. With an
    entropy bonus, the best policy for a squared error has that form, around the expected truth. So
    rewards draw the estimate there, and still move one that has strayed past every outcome."""

    def weighed(self, misses: Tensor) -> Tensor:
        return misses.square() / (2 * SPREAD**2)
