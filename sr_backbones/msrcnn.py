"""The modified SRCNN of PixelCraftSR."""

from torch import Tensor, nn

from pixelenv.sr_backbones.layers import ResidualBlock, SqueezeExcite, centred, conv, tail


class MSRCNN(nn.Module):
    """`head` is equation 4, `mapping` 5, `body` with `attention` 6, and `tail` 7.

    Our reading: it predicts a residual; the kernel sizes are fitted to the paper's 389 K
    parameters; the text says "concatenates" where equation 6 adds, and we add.
    """

    def __init__(self, blocks: int = 5) -> None:
        super().__init__()
        self.head = conv(3, 64, 9)
        self.mapping = conv(64, 64)
        self.body = nn.Sequential(*(ResidualBlock(64) for _ in range(blocks)))
        self.attention = SqueezeExcite(64, 4)
        self.tail = tail(64, 3)

    def forward(self, base: Tensor) -> Tensor:
        x = self.mapping(self.head(centred(base)).relu_()).relu_()
        return base + self.tail(self.attention(x + self.body(x)).relu_())

    def chain(self, scale: int) -> list[nn.Module]:
        return list(self.body)
