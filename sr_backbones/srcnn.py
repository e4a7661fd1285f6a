"""SRCNN (Dong et al. 2014), which PixelCraftSR's ablation puts in place of MSRCNN."""

from torch import Tensor, nn

from pixelenv.sr_backbones.layers import SCALES, centred, conv, tail


class SRCNN(nn.Module):
    """Patch extraction (9x9), non-linear mapping and reconstruction (5x5) of the base. The mapping
    is 1x1 in the first paper, and 5x5 in the journal's (Dong et al. 2016).

    Our reading: RGB, zero padding, and a residual in place of the whole image.
    """

    def __init__(self, mapping: int = 1) -> None:
        super().__init__()
        self.head = conv(3, 64, 9)
        self.mapping = conv(64, 32, mapping)
        self.tail = tail(32, 3, 5)

    def forward(self, base: Tensor) -> Tensor:
        return base + self.tail(self.mapping(self.head(centred(base)).relu_()).relu_())


class SRCNNPerScale(nn.Module):
    """One SRCNN for each scale, as in the paper. So small a network cannot serve all three well."""

    def __init__(self, mapping: int = 1) -> None:
        super().__init__()
        self.networks = nn.ModuleDict({f"x{scale}": SRCNN(mapping) for scale in SCALES})

    def forward(self, base: Tensor, scale: int) -> Tensor:
        return self.networks[f"x{scale}"](base)
