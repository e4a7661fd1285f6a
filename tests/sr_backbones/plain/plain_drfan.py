"""DRFAN in its plainest form, which the fast one must equal. Its blocks work on NHWC."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from plain_layers import SubPixelNet, conv
from torch import Tensor, nn

HEADS = 6
WINDOW = 16
INTERVAL = 4
TOP_K = 32  # ours


class TokenDepthwise(nn.Conv2d):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class SGFN(nn.Module):
    """Equations 16 and 17."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, 2 * hidden)
        self.gate = TokenDepthwise(hidden)
        self.project = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = F.gelu(self.expand(x)).chunk(2, dim=-1)
        return self.project(value * self.gate(gate))


class MLLA(nn.Module):
    """Equations 12 to 15: gated linear attention over the whole image, then SGFN."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.local = TokenDepthwise(width)
        self.value = nn.Linear(width, width)
        self.gate = nn.Linear(width, width)
        self.query_key = nn.Linear(width, 2 * width)
        self.position = TokenDepthwise(width)
        self.project = nn.Linear(width, width)
        self.ffn_norm = nn.LayerNorm(width)
        self.ffn = SGFN(width, width - 4)
        head = torch.arange(width) // (width // HEADS)
        self.register_buffer("same_head", (head[:, None] == head).float(), persistent=False)

    def attend(self, value: Tensor) -> Tensor:
        tokens = value.flatten(1, 2)
        query, key = (F.elu(self.query_key(tokens)) + 1).chunk(2, dim=-1)
        root = tokens.shape[1] ** -0.5  # scaled before the sum, which would overflow float16
        memory = (key * root).mT @ (tokens * root) * self.same_head
        total = key.mean(1)[:, :, None] * self.same_head
        return ((query @ memory) / (query @ total + 1e-4)).view_as(value) + self.position(value)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        value = F.silu(self.value(self.local(normed)))
        x = x + self.project(self.attend(value) * F.silu(self.gate(normed)))
        return x + self.ffn(self.ffn_norm(x))


def mirrored(size: int, padded: int, device: torch.device) -> Tensor:
    """Indices that extend an axis by mirroring it, however short it is."""
    index = torch.arange(padded, device=device) % (2 * size)
    return torch.minimum(index, 2 * size - 1 - index)


class GAB(nn.Module):
    """Equations 18 to 21. A group is every 4th token of a 64x64 region: 16x16 tokens.

    Its TOP_K strongest tokens gather from the whole group, and the group reads them back.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkvg = nn.Linear(width, 4 * width)
        self.offset_bias = nn.Parameter(torch.zeros((2 * WINDOW - 1) ** 2))
        self.project = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.ffn = SGFN(width, width - 4)
        self.ffn_norm = nn.LayerNorm(width)
        token = torch.arange(WINDOW * WINDOW)
        place = token // WINDOW * (2 * WINDOW - 1) + token % WINDOW
        self.register_buffer("offset", place[:, None] - place + place[-1], persistent=False)

    def attend(self, groups: Tensor) -> Tensor:
        query, key, value, interaction = self.qkvg(groups).chunk(4, dim=-1)
        strongest = interaction.detach().float().square().sum(-1).topk(TOP_K).indices
        pick = (strongest[..., None] == torch.arange(WINDOW**2, device=groups.device)).to(key.dtype)
        bias = (pick @ self.offset_bias[self.offset].to(key.dtype))[:, None]
        query, key, value, hubs = (
            t.unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for t in (query, key, value, pick @ interaction)
        )
        hubs = hubs * hubs.shape[-1] ** -0.5
        gathered = (hubs @ key.mT + bias).softmax(-1) @ value
        return ((query @ hubs.mT + bias.mT).softmax(-1) @ gathered).transpose(1, 2).flatten(2)

    def grid_attention(self, x: Tensor) -> Tensor:
        batch, height, width, channels = x.shape
        region = WINDOW * INTERVAL
        rows, columns = -(-height // region), -(-width // region)
        if height % region or width % region:
            x = x[:, mirrored(height, rows * region, x.device)]
            x = x[:, :, mirrored(width, columns * region, x.device)]
        x = x.reshape(batch, rows, WINDOW, INTERVAL, columns, WINDOW, INTERVAL, channels)
        groups = x.permute(0, 1, 4, 3, 6, 2, 5, 7)
        x = self.attend(groups.reshape(-1, WINDOW * WINDOW, channels)).reshape(groups.shape)
        x = x.permute(0, 1, 5, 3, 2, 6, 4, 7).reshape(batch, rows * region, -1, channels)
        return self.project(x[:, :height, :width])

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.norm(self.grid_attention(x))
        return x + self.ffn_norm(self.ffn(x))


class FWB(nn.Module):
    """The feature weighted block: two 1x1 layers, one gating the other."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.both = nn.Linear(inputs, 2 * outputs)

    def forward(self, x: Tensor) -> Tensor:
        return F.glu(self.both(x), dim=-1)


class DRFG(nn.Module):
    """Equations 6 and 7. The three narrow inner stages are ours, to fit 1057 K parameters."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        widths = [width, growth, growth, growth, width]
        self.mlla = nn.ModuleList(MLLA(w) for w in widths)
        self.fwb = nn.ModuleList(FWB(sum(widths[:i]), widths[i]) for i in range(1, 5))
        self.gab = GAB(width)

    def forward(self, x: Tensor) -> Tensor:
        stages = [self.mlla[0](x)]
        for fwb, mlla in zip(self.fwb, self.mlla[1:], strict=True):
            stages.append(mlla(fwb(torch.cat(stages, dim=-1))))
        return x + self.gab(stages[-1])


class DRFAN(SubPixelNet):
    def __init__(self, scales: Sequence[int] = (2, 3, 4), width: int = 60, depth: int = 6) -> None:
        super().__init__(width, scales)
        self.head = conv(3, width, 3)
        self.body = nn.Sequential(*(DRFG(width, growth=36) for _ in range(depth)))
        self.merge = conv(width, width, 3)

    def trunk(self, centred: Tensor) -> Tensor:
        x = self.head(centred)
        return x + self.merge(self.body(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))
