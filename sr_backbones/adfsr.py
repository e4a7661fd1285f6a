"""ADFSR, from "Frequency-Domain Collaborative Lightweight Super-Resolution for Fine Texture
Enhancement in Rice Imagery". Sections cited below are that paper's.

The network is bound by memory, so no layer here slices, joins or widens a feature map: the
weights are sliced instead, which gives the same sums.
"""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.sr_backbones.depthwise import Depthwise, depthwise_conv
from pixelenv.sr_backbones.layers import (
    SCALES,
    SqueezeExcite,
    SubPixelNet,
    TokenNorm,
    conv,
    image_mean,
)

Branch = Literal["low", "high"]
DILATION = 3


def gelu(x: Tensor) -> Tensor:
    """torch takes oneDNN's kernel, twice as fast, only if the axes are in memory's order."""
    return F.gelu(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def spread_out(values: Tensor, like: Tensor) -> Tensor:
    """Broadcasts in memory: arithmetic that broadcasts over so few channels is not vectorised."""
    return values.to(like.dtype).expand_as(like).contiguous(memory_format=torch.channels_last)


def part(layer: nn.Module, x: Tensor, index: int) -> Tensor:
    """The `index`th group of a layer's output channels, as many as `x` has."""
    assert isinstance(layer, nn.Conv2d) and layer.bias is not None
    width = x.shape[1]
    rows = slice(index * width, (index + 1) * width)
    convolve = depthwise_conv if isinstance(layer, Depthwise) else F.conv2d
    return convolve(x, layer.weight[rows], layer.bias[rows])


class ChannelNorm(TokenNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class DMSOP(nn.Module):
    """Section 3.2: three dilated scales, then square, horizontal and vertical filters on a
    quarter of the channels each. Strips of 11 are our reading."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(Depthwise(width, size, DILATION) for size in (3, 5, 7))
        self.pointwise = nn.ModuleList(conv(width, width) for _ in range(3))
        self.directed = nn.ModuleList(Depthwise(width // 4, s) for s in (3, (1, 11), (11, 1)))
        self.mix = conv(width, width)

    def filter_quarter(self, x: Tensor, quarter: int) -> Tensor:
        """Filters one quarter of the channels, and passes the others with a unit impulse."""
        layer = self.directed[quarter - 1]
        assert isinstance(layer, nn.Conv2d) and layer.bias is not None
        rows, columns = (size // 2 for size in layer.kernel_size)
        impulse = F.pad(
            layer.weight.new_ones(len(layer.weight), 1, 1, 1), [columns] * 2 + [rows] * 2
        )
        weight = torch.cat([layer.weight if i == quarter else impulse for i in range(4)])
        bias = F.pad(layer.bias, (quarter * len(impulse), (3 - quarter) * len(impulse)))
        return depthwise_conv(x, weight, bias)

    def forward(self, x: Tensor) -> Tensor:
        scales = (gelu(p(d(x))) for d, p in zip(self.dilated, self.pointwise, strict=True))
        fused = next(scales)
        for scale in scales:
            fused += scale
        for quarter in (1, 2, 3):
            fused = self.filter_quarter(fused, quarter)
        return self.mix(fused).add_(x)


class LowBranch(nn.Module):
    """Section 3.2: DMSOP, channel attention on mean and deviation, spatial attention on mean
    and maximum."""

    def __init__(self, width: int, dmsop: bool) -> None:
        super().__init__()
        self.dmsop = DMSOP(width) if dmsop else nn.Identity()
        self.squeeze = conv(2 * width, width // 4)
        self.excite = conv(width // 4, width)
        self.spatial = conv(2, 1, 7)

    def forward(self, x: Tensor) -> Tensor:
        x = self.dmsop(x)
        mean = image_mean(x)
        variance = image_mean(spread_out(mean, x).sub_(x).square_())
        statistics = torch.cat([mean, (variance + 1e-6).sqrt()], dim=1)
        x = x * torch.sigmoid(self.excite(F.gelu(self.squeeze(statistics))))
        # A maximum over channels is slow in bfloat16.
        pooled = torch.stack([x.sum(1) / x.shape[1], x.float().amax(1).to(x.dtype)], dim=-1)
        return spread_out(torch.sigmoid(self.spatial(pooled.permute(0, 3, 1, 2))), x).mul_(x)


class HighBranch(nn.Module):
    """Section 3.3: four densely summed depthwise layers, then ASSA, which amplifies by `delta`
    what a one-channel map of the structure misses."""

    def __init__(self, width: int, assa: bool) -> None:
        super().__init__()
        self.dense = nn.ModuleList(Depthwise(width) for _ in range(4))
        self.structure = conv(width, 1) if assa else None
        self.delta = nn.Parameter(torch.zeros(width)) if assa else None
        self.fuse = nn.Sequential(Depthwise(width), conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        total = x
        for index, layer in enumerate(self.dense):
            if index:
                total = total + x
            x = gelu(layer(x).add_(total))
        if self.structure is None or self.delta is None:
            return self.fuse(x)
        # spread(x + delta (x - structure)), with delta folded into the weights.
        spread, mix = self.fuse
        assert isinstance(spread, nn.Conv2d)
        scaled = spread.weight * self.delta[:, None, None, None]
        amplified = depthwise_conv(x, spread.weight + scaled, spread.bias)
        weight = scaled.to(memory_format=torch.channels_last)
        return mix(amplified.sub_(F.conv2d(F.gelu(self.structure(x)), weight, padding=1)))


class CSDW(nn.Module):
    """Section 3.4: weights of the two branches, per pixel and channel, with a learnt
    temperature. The hidden width is our reading.

    So are the two `competitive` schemes of table 7, whose weights sum to one: 1 is a softmax over
    the branches, and 2 divides the two sigmoids by their sum.
    """

    def __init__(self, width: int, competitive: int) -> None:
        super().__init__()
        self.competitive = competitive
        hidden = width // 3
        self.weigh = nn.Sequential(
            Depthwise(2 * width),
            conv(2 * width, hidden),
            nn.GELU(),
            Depthwise(hidden),
            conv(hidden, 2 * width),
        )
        self.temperature = nn.Parameter(torch.tensor(0.5))

    def forward(self, *branches: Tensor) -> Tensor:
        spread, narrow, activation, local, widen = self.weigh
        assert isinstance(narrow, nn.Conv2d)
        first, second = narrow.weight.chunk(2, dim=1)
        hidden = F.conv2d(part(spread, branches[0], 0), first, narrow.bias)
        hidden = local(activation(hidden + F.conv2d(part(spread, branches[1], 1), second)))
        assert isinstance(widen, nn.Conv2d) and widen.bias is not None
        sharpness = 1 / self.temperature.clamp_min(0.05)
        weights, biases = (widen.weight * sharpness).chunk(2), (widen.bias * sharpness).chunk(2)
        low, high = (F.conv2d(hidden, *p) for p in zip(weights, biases, strict=True))
        if self.competitive:
            lead = high - low if self.competitive == 1 else F.logsigmoid(high) - F.logsigmoid(low)
            return (branches[1] - branches[0]).mul(lead.sigmoid()).add_(branches[0])
        return (low.sigmoid_() * branches[0]).addcmul_(high.sigmoid_(), branches[1])


class LFFN(nn.Module):
    """Section 3.4 says only "channel grouping and attention"; the gated form is our reading."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand = nn.Sequential(conv(width, 4 * width), Depthwise(4 * width))
        self.attention = SqueezeExcite(2 * width, width // 6)
        self.project = conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        def expanded(index: int) -> Tensor:
            return part(self.expand[1], part(self.expand[0], x, index), index)

        halves = [gelu(expanded(index)).mul_(expanded(index + 2)) for index in (0, 1)]
        gains = self.attention.gains(torch.cat([image_mean(half) for half in halves], dim=1))
        weight = self.project.weight
        if len(x) == 1:  # one image's gains fold into the weights
            weight = weight * gains
        else:
            halves = [half * gain for half, gain in zip(halves, gains.chunk(2, 1), strict=True)]
        first, second = weight.chunk(2, dim=1)
        return F.conv2d(halves[0], first, self.project.bias).add_(F.conv2d(halves[1], second))


class HLFB(nn.Module):
    """Section 3.1: the two branches, their fusion, and the feed-forward network."""

    def __init__(
        self,
        width: int,
        branches: Sequence[Branch],
        dynamic: bool,
        dmsop: bool,
        assa: bool,
        lffn: bool,
        competitive: int,
    ) -> None:
        super().__init__()
        self.norm = ChannelNorm(width)
        self.split = conv(width, len(branches) * width)
        self.names: list[str] = []
        for kind in branches:
            self.names.append(f"second_{kind}" if kind in self.names else kind)
            branch = LowBranch(width, dmsop) if kind == "low" else HighBranch(width, assa)
            self.add_module(self.names[-1], branch)
        self.csdw = CSDW(width, competitive) if dynamic and len(branches) == 2 else None
        self.project = conv(width, width)
        self.ffn_norm = ChannelNorm(width) if lffn else nn.Identity()
        self.ffn = LFFN(width) if lffn else None

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        first, *others = (
            getattr(self, name)(part(self.split, normed, index))
            for index, name in enumerate(self.names)
        )
        fused = sum(others, first) if self.csdw is None else self.csdw(first, *others)
        x = self.project(fused).add_(x)
        return x if self.ffn is None else self.ffn(self.ffn_norm(x)).add_(x)


class ADFSR(SubPixelNet):
    """Twelve blocks, the last two with dynamic weights. Width and depth are our reading, fitted
    to the paper's 575 K parameters. Scale 1 denoises.

    The other options are the ablations of table 7: one branch or one of them doubled; no
    DMSOP, ASSA, LFFN or dynamic weights; and weights that compete.
    """

    def __init__(
        self,
        scales: Sequence[int] = SCALES,
        width: int = 48,
        depth: int = 12,
        branches: Sequence[Branch] = ("low", "high"),
        dmsop: bool = True,
        assa: bool = True,
        lffn: bool = True,
        dynamic: bool = True,
        competitive: int = 0,
    ) -> None:
        super().__init__(width, scales)
        if width % 4 or width < 8:
            raise ValueError(f"width must be a multiple of 4, from 8 up, not {width}")
        if len(branches) not in (1, 2) or not set(branches) <= {"low", "high"}:
            raise ValueError(f"branches must be one or two of 'low' and 'high', not {branches!r}")
        if competitive not in (0, 1, 2):
            raise ValueError(f"competitive must be 0, 1 or 2, not {competitive!r}")
        self.head = conv(3, width, 3)
        weighted = [dynamic and index >= depth - 2 for index in range(depth)]
        self.body = nn.Sequential(
            *(HLFB(width, branches, w, dmsop, assa, lffn, competitive) for w in weighted)
        )

    def trunk(self, x: Tensor) -> Tensor:
        x = self.head(x)
        return x + self.body(x)
