"""What the plain definitions share."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv(inputs: int, outputs: int, size: int = 1, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=bias)


def depthwise(width: int, size: int | tuple[int, int] = 3, dilation: int = 1) -> nn.Conv2d:
    rows, columns = (size, size) if isinstance(size, int) else size
    padding = (rows // 2 * dilation, columns // 2 * dilation)
    return nn.Conv2d(width, width, (rows, columns), 1, padding, dilation, groups=width)


class SubPixelNet(nn.Module):
    """A trunk at low resolution, then a sub-pixel tail that adds detail to the input (ours)."""

    def __init__(self, width: int, scales: Sequence[int]) -> None:
        super().__init__()
        self.tails = nn.ModuleDict({f"x{s}": conv(width, 3 * s * s, 3) for s in scales})

    def trunk(self, centred: Tensor) -> Tensor:
        raise NotImplementedError

    def enlarge(self, features: Tensor, lr: Tensor, scale: int) -> Tensor:
        detail = self.tails[f"x{scale}"](features)
        return F.pixel_shuffle(detail + lr.repeat_interleave(scale * scale, dim=1), scale)

    def forward(self, lr: Tensor, scale: int) -> Tensor:
        return self.enlarge(self.trunk(lr - 0.5), lr, scale)


class SqueezeExcite(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.squeeze = conv(width, hidden)
        self.excite = conv(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.excite(F.relu(self.squeeze(x.mean((2, 3), keepdim=True)))))
