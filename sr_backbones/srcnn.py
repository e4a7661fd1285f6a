"""SRCNN (Dong et al. 2014), which PixelCraftSR's ablation puts in place of MSRCNN."""

from torch import Tensor, nn

from pixelenv.sr_backbones.layers import SCALES, centred, conv, tail


class SRCNN(nn.Module):
    """Patch extraction (9x9), non-linear mapping (1x1) and reconstruction (5x5) of the base.

    Our reading: RGB, zero padding, and a residual in place of the whole image.
    """

    def __init__(self) -> None:
        super().__init__()
        self.head = conv(3, 64, 9)
        self.mapping = conv(64, 32)
        self.tail = tail(32, 3, 5)

    def forward(self, base: Tensor) -> Tensor:
        return base + self.tail(self.mapping(self.head(centred(base)).relu_()).relu_())


class SRCNNPerScale(nn.Module):
    """One SRCNN for each scale, as in the paper. So small a network cannot serve all three well."""

    def __init__(self) -> None:
        super().__init__()
        self.networks = nn.ModuleDict({f"x{scale}": SRCNN() for scale in SCALES})

    def forward(self, base: Tensor, scale: int) -> Tensor:
        return self.networks[f"x{scale}"](base)
