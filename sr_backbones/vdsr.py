"""VDSR (Kim et al. 2016)."""

from torch import Tensor, nn

from pixelenv.sr_backbones.layers import centred, conv, tail


class VDSR(nn.Module):
    """Twenty 3x3 layers that predict the residual of the base, with one set for all scales.

    Our reading: RGB in place of luma.
    """

    def __init__(self) -> None:
        super().__init__()
        self.head = conv(3, 64, 3)
        layers = [conv(64, 64, 3) for _ in range(18)]
        for layer in layers:  # torch's default would fade the signal out over this depth
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        self.body = nn.ModuleList(layers)
        self.tail = tail(64, 3)

    def forward(self, base: Tensor) -> Tensor:
        x = self.head(centred(base)).relu_()
        for layer in self.body:
            x = layer(x).relu_()
        return base + self.tail(x)

    def chain(self, scale: int) -> list[nn.Module]:
        return [*self.body, self.tail]
