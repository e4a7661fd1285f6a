"""DRFAN, from "DRFAN: A Lightweight Hybrid Attention Network for High-Fidelity Image
Super-Resolution in Visual Inspection Applications". Its blocks work on NHWC tensors."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.sr_backbones.layers import SCALES, SubPixelNet, TokenNorm, conv, mirrored

HEADS = 6
WINDOW = 16
INTERVAL = 4
TOP_K = 32  # our reading
GROUPS_AT_ONCE = 48  # so that their scores stay in a CPU's cache

FeedForward = Callable[[int], nn.Module]


def dense(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`F.linear` on NHWC, as a 1x1 convolution, which adds its bias in the same pass."""
    return F.conv2d(x.permute(0, 3, 1, 2), weight[:, :, None, None], bias).permute(0, 2, 3, 1)


def elu_plus_one(x: Tensor) -> Tensor:
    """In two thirds of the time that `F.elu` takes."""
    return x.clamp(min=0).add_(x.clamp(max=0).exp_())


def head_channels(width: int) -> Tensor:
    """(HEADS, width), with ones at each head's channels."""
    return torch.eye(HEADS).repeat_interleave(width // HEADS, dim=1)


class TokenLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return dense(x, self.weight, self.bias)

    def parts(self, x: Tensor, count: int) -> list[Tensor]:
        """`self(x).chunk(count, -1)`, each contiguous: arithmetic on strided halves is slow."""
        pairs = zip(self.weight.chunk(count), self.bias.chunk(count), strict=True)
        return [dense(x, weight, bias) for weight, bias in pairs]


class TokenDepthwise(nn.Conv2d):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class SGFN(nn.Module):
    """Equations 16 and 17."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = TokenLinear(width, 2 * hidden)
        self.gate = TokenDepthwise(hidden)
        self.project = TokenLinear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = (F.gelu(half) for half in self.expand.parts(x, 2))
        return self.project(self.gate(gate).mul_(value))


def feed_forward(width: int, gated: bool, expansion: int) -> nn.Module:
    """`expansion` is the hidden width in per cent of the usual one, which is our reading."""
    if gated:
        return SGFN(width, (width - 4) * expansion // 100)
    hidden = 3 * (width - 4) * expansion // 200
    return nn.Sequential(TokenLinear(width, hidden), nn.GELU(), TokenLinear(hidden, width))


class MLLA(nn.Module):
    """Equations 12 to 15: gated linear attention over the whole image, then the feed-forward."""

    same_head: Tensor

    def __init__(self, width: int, ffn: FeedForward) -> None:
        super().__init__()
        self.norm = TokenNorm(width)
        self.local = TokenDepthwise(width)
        self.value = TokenLinear(width, width)
        self.gate = TokenLinear(width, width)
        self.query_key = TokenLinear(width, 2 * width)
        self.position = TokenDepthwise(width)
        self.project = TokenLinear(width, width)
        self.ffn_norm = TokenNorm(width)
        self.ffn = ffn(width)
        heads = head_channels(width)
        self.register_buffer("same_head", heads.T @ heads, persistent=False)

    def attend(self, value: Tensor) -> Tensor:
        query, key = map(elu_plus_one, self.query_key.parts(value, 2))
        # Both sums over the tokens stay undivided by their count, which cancels below.
        memory = (key.transpose(2, 3) @ value).float().sum(1) * self.same_head
        total = key.sum(1).float().sum(1)[:, :, None] * self.same_head
        tokens = query.flatten(1, 2)
        weight = (tokens @ total).add_(1e-4 * tokens.shape[1])
        return self.position(value).addcdiv_(
            (tokens @ memory).view_as(value), weight.view_as(value)
        )

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        value = F.silu(self.value(self.local(normed)), inplace=True)
        gate = F.silu(self.gate(normed), inplace=True)
        x = self.project(self.attend(value).mul_(gate)).add_(x)
        return self.ffn(self.ffn_norm(x)).add_(x)


class GAB(nn.Module):
    """Equations 18 to 21. A group is every 4th token of a 64x64 region: 16x16 tokens.

    Our reading of the top-k: the strongest tokens gather from the whole group, and the group
    reads them back.
    """

    offset: Tensor
    own_channels: Tensor

    def __init__(self, width: int, ffn: FeedForward) -> None:
        super().__init__()
        self.qkvg = TokenLinear(width, 4 * width)
        self.offset_bias = nn.Parameter(torch.zeros((2 * WINDOW - 1) ** 2))
        self.project = TokenLinear(width, width)
        self.norm = TokenNorm(width)
        self.ffn = ffn(width)
        self.ffn_norm = TokenNorm(width)
        token = torch.arange(WINDOW * WINDOW)
        place = token // WINDOW * (2 * WINDOW - 1) + token % WINDOW
        self.register_buffer("offset", place[:, None] - place + place[-1], persistent=False)
        self.register_buffer("own_channels", head_channels(width)[:, None], persistent=False)

    def attend(self, groups: Tensor) -> Tensor:
        parts = [part[0] for part in self.qkvg.parts(groups[None], 4)]
        bias = self.offset_bias[self.offset]
        if torch.compiler.is_exporting() or not groups.is_cpu:  # a graph fixes a loop's length
            return self.exchange(bias, *parts)
        batches = zip(*(part.split(GROUPS_AT_ONCE) for part in parts), strict=True)
        return torch.cat([self.exchange(bias, *batch) for batch in batches])

    def exchange(
        self, bias: Tensor, query: Tensor, key: Tensor, value: Tensor, interaction: Tensor
    ) -> Tensor:
        """Each head is the full width with zeros outside its own channels: one wide product is
        twice as fast as six of width 10."""
        strongest = interaction.detach().float().square().sum(-1).topk(TOP_K).indices
        hubs = interaction.gather(1, strongest[..., None].expand(-1, -1, key.shape[-1]))
        own = self.own_channels.to(key.dtype)
        hubs = (hubs[:, None] * (own * (key.shape[-1] / HEADS) ** -0.5)).flatten(1, 2)
        bias = bias.to(key.dtype)[strongest][:, None]

        def weights(tokens: Tensor, axis: int) -> Tensor:
            scores = (hubs @ tokens.transpose(1, 2)).unflatten(1, (HEADS, TOP_K))
            return scores.add_(bias).softmax(axis).flatten(1, 2)

        gathered = (weights(key, 3) @ value).unflatten(1, (HEADS, TOP_K)) * own
        return weights(query, 2).transpose(1, 2) @ gathered.flatten(1, 2)

    def grid_attention(self, x: Tensor) -> Tensor:
        batch, height, width, channels = x.shape
        region = WINDOW * INTERVAL
        rows, columns = (height + region - 1) // region, (width + region - 1) // region
        x = x.index_select(1, mirrored(height, 0, rows * region - height, x.device))
        x = x.index_select(2, mirrored(width, 0, columns * region - width, x.device))
        x = x.reshape(batch, rows, WINDOW, INTERVAL, columns, WINDOW, INTERVAL, channels)
        groups = x.permute(0, 1, 4, 3, 6, 2, 5, 7)
        x = self.attend(groups.reshape(-1, WINDOW * WINDOW, channels)).reshape(groups.shape)
        x = x.permute(0, 1, 5, 3, 2, 6, 4, 7).reshape(batch, rows * region, -1, channels)
        return self.project(F.pad(x, (0, 0, 0, width - x.shape[2], 0, height - x.shape[1])))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.norm(self.grid_attention(x))
        return x + self.ffn_norm(self.ffn(x))


class FWB(nn.Module):
    """The feature weighted block: two 1x1 layers, one gating the other."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.both = TokenLinear(inputs, 2 * outputs)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = self.both.parts(x, 2)
        return value * gate.sigmoid_()


class DRFG(nn.Module):
    """Equations 6 and 7. The three narrow inner stages are our reading, to fit 1057 K."""

    def __init__(self, width: int, growth: int, ffn: FeedForward, grid: bool) -> None:
        super().__init__()
        widths = [width, growth, growth, growth, width]
        self.mlla = nn.ModuleList(MLLA(w, ffn) for w in widths)
        self.fwb = nn.ModuleList(FWB(sum(widths[:i]), widths[i]) for i in range(1, 5))
        self.gab = GAB(width, ffn) if grid else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        first, *others = self.mlla
        stages = [first(x)]
        for fwb, mlla in zip(self.fwb, others, strict=True):
            stages.append(mlla(fwb(torch.cat(stages, dim=-1))))
        return x + self.gab(stages[-1])


class DRFAN(SubPixelNet):
    """`head` is equation 1, `body` 3, `merge` 4, and the tail 5.

    `model` is a row of the paper's ablation: A has plain MLPs and no GAB, B adds SGFN, C adds
    GAB, and D, the published network, has both. The presets `drfan-a` to `drfan-c` set `growth`
    and `expansion` so that each has the count of parameters that the paper reports.
    """

    def __init__(
        self,
        scales: Sequence[int] = SCALES,
        width: int = 60,
        depth: int = 6,
        model: Literal["A", "B", "C", "D"] = "D",
        growth: int = 36,
        expansion: int = 100,
    ) -> None:
        super().__init__(width, scales)
        if width % HEADS or growth % HEADS:
            raise ValueError(f"width and growth must each be a multiple of the {HEADS} heads")
        if model not in ("A", "B", "C", "D"):
            raise ValueError(f"model must be A, B, C or D, not {model!r}")
        self.head = conv(3, width, 3)
        ffn, grid = partial(feed_forward, gated=model in "BD", expansion=expansion), model in "CD"
        self.body = nn.Sequential(*(DRFG(width, growth, ffn, grid) for _ in range(depth)))
        self.merge = conv(width, width, 3)

    def trunk(self, x: Tensor) -> Tensor:
        x = self.head(x)
        return x + self.merge(self.body(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))
