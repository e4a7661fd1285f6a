"""A small EDSR (Lim et al. 2017)."""

from collections.abc import Sequence

from torch import Tensor, nn

from pixelenv.sr_backbones.layers import SCALES, ResidualBlock, SubPixelNet, conv


class EDSRLite(SubPixelNet):
    """EDSR's residual blocks, without normalisation. Dense 3x3 layers only, so it runs fast.

    Ours: five blocks of 48 channels, and no skip around the whole body.
    """

    def __init__(self, scales: Sequence[int] = SCALES, width: int = 48, depth: int = 5) -> None:
        super().__init__(width, scales)
        self.head = conv(3, width, 3)
        self.body = nn.Sequential(*(ResidualBlock(width) for _ in range(depth)))

    def trunk(self, x: Tensor) -> Tensor:
        return self.body(self.head(x))

    def chain(self, scale: int) -> list[nn.Module]:
        return list(self.body)
