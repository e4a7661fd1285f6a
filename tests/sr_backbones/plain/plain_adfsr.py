"""ADFSR in its plainest form, which the fast one must equal."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from plain_layers import SqueezeExcite, SubPixelNet, conv, depthwise
from torch import Tensor, nn


class ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class DMSOP(nn.Module):
    """Three dilated scales, then square, horizontal and vertical filters on a quarter each."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(depthwise(width, size, dilation=3) for size in (3, 5, 7))
        self.pointwise = nn.ModuleList(conv(width, width) for _ in range(3))
        self.directed = nn.ModuleList(depthwise(width // 4, s) for s in (3, (1, 11), (11, 1)))
        self.mix = conv(width, width)

    def scales(self, x: Tensor) -> Tensor:
        a, b, c = (F.gelu(p(d(x))) for d, p in zip(self.dilated, self.pointwise, strict=True))
        return a + b + c

    def forward(self, x: Tensor) -> Tensor:
        kept, *parts = self.scales(x).chunk(4, dim=1)
        filtered = [layer(part) for layer, part in zip(self.directed, parts, strict=True)]
        return x + self.mix(torch.cat([kept, *filtered], dim=1))


class LowBranch(nn.Module):
    """DMSOP, channel attention on mean and deviation, spatial attention on mean and maximum."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dmsop = DMSOP(width)
        self.squeeze = conv(2 * width, width // 4)
        self.excite = conv(width // 4, width)
        self.spatial = conv(2, 1, 7)

    def forward(self, x: Tensor) -> Tensor:
        x = self.dmsop(x)
        variance, mean = torch.var_mean(x.float(), (2, 3), correction=0, keepdim=True)
        statistics = torch.cat([mean, (variance + 1e-6).sqrt()], dim=1).to(x.dtype)
        x = x * torch.sigmoid(self.excite(F.gelu(self.squeeze(statistics))))
        pooled = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)
        return x * torch.sigmoid(self.spatial(pooled))


class HighBranch(nn.Module):
    """Four densely summed depthwise layers, then ASSA: amplify what a one-channel map misses."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense = nn.ModuleList(depthwise(width) for _ in range(4))
        self.structure = conv(width, 1)
        self.delta = nn.Parameter(torch.zeros(width))
        self.fuse = nn.Sequential(depthwise(width), conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        total = x
        for layer in self.dense:
            x = F.gelu(layer(x) + total)
            total = total + x
        return self.fuse(x + self.delta[:, None, None] * (x - F.gelu(self.structure(x))))


class CSDW(nn.Module):
    """Weights of the two branches, per pixel and channel, with a learnt temperature."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width // 3
        self.weigh = nn.Sequential(
            depthwise(2 * width),
            conv(2 * width, hidden),
            nn.GELU(),
            depthwise(hidden),
            conv(hidden, 2 * width),
        )
        self.temperature = nn.Parameter(torch.tensor(0.5))

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        logits = self.weigh(torch.cat([low, high], dim=1)) / self.temperature.clamp_min(0.05)
        low_weight, high_weight = torch.sigmoid(logits).chunk(2, dim=1)
        return low_weight * low + high_weight * high


class LFFN(nn.Module):
    """The paper says only "channel grouping and attention"; the gated form is ours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand = nn.Sequential(conv(width, 4 * width), depthwise(4 * width))
        self.attention = SqueezeExcite(2 * width, width // 6)
        self.project = conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.expand(x).chunk(2, dim=1)
        return self.project(self.attention(F.gelu(gate) * value))


class HLFB(nn.Module):
    def __init__(self, width: int, dynamic: bool) -> None:
        super().__init__()
        self.norm = ChannelNorm(width)
        self.split = conv(width, 2 * width)
        self.low = LowBranch(width)
        self.high = HighBranch(width)
        self.csdw = CSDW(width) if dynamic else None
        self.project = conv(width, width)
        self.ffn_norm = ChannelNorm(width)
        self.ffn = LFFN(width)

    def forward(self, x: Tensor) -> Tensor:
        low, high = self.split(self.norm(x)).chunk(2, dim=1)
        low, high = self.low(low), self.high(high)
        x = x + self.project(low + high if self.csdw is None else self.csdw(low, high))
        return x + self.ffn(self.ffn_norm(x))


class ADFSR(SubPixelNet):
    """Width and depth are ours, fitted to the paper's 575 K parameters. Scale 1 denoises."""

    def __init__(self, scales: Sequence[int] = (2, 3, 4), width: int = 48, depth: int = 12) -> None:
        super().__init__(width, scales)
        self.head = conv(3, width, 3)
        self.body = nn.Sequential(*(HLFB(width, dynamic=i >= depth - 2) for i in range(depth)))

    def trunk(self, centred: Tensor) -> Tensor:
        x = self.head(centred)
        return x + self.body(x)
