"""ESPCN (Shi et al. 2016)."""

from collections.abc import Sequence

from torch import Tensor

from pixelenv.sr_backbones.layers import SCALES, SubPixelNet, conv


class ESPCN(SubPixelNet):
    """Two layers at the input's resolution, 5x5 and 3x3, then the sub-pixel convolution.

    Our reading: ReLU in place of tanh, and RGB in place of luma.
    """

    def __init__(self, scales: Sequence[int] = SCALES) -> None:
        super().__init__(32, scales)
        self.head = conv(3, 64, 5)
        self.body = conv(64, 32, 3)

    def trunk(self, x: Tensor) -> Tensor:
        return self.body(self.head(x).relu_()).relu_()
