"""Layers that several networks share."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SCALES = (2, 3, 4)


def conv(inputs: int, outputs: int, size: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2)


def tail(inputs: int, outputs: int, size: int = 3) -> nn.Conv2d:
    """A last layer that starts near zero, so that an untrained network changes nothing."""
    layer = conv(inputs, outputs, size)
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.mul_(0.05)
    return layer


def centred(image: Tensor) -> Tensor:
    """The networks' input, in the memory layout that convolutions run fastest on."""
    return (image - 0.5).contiguous(memory_format=torch.channels_last)


def mirrored(size: int, before: int, after: int, device: torch.device) -> Tensor:
    """Indices that extend an axis by mirroring it, however short it is."""
    # ONNX has no Python-style `%` or floor division of negatives, hence the offset.
    index = torch.arange(size + before + after, device=device) + before * (2 * size - 1)
    index = index - torch.div(index, 2 * size, rounding_mode="trunc") * (2 * size)
    return torch.minimum(index, 2 * size - 1 - index)


def image_mean(x: Tensor) -> Tensor:
    """Each channel's mean, in float32. Adding whole rows is ten times as fast as `mean`."""
    columns = x.permute(0, 2, 3, 1).sum(1).float()
    return columns.mean(1)[:, :, None, None] / x.shape[2]


class TokenNorm(nn.LayerNorm):
    """Over the last axis of NHWC.

    torch's CPU kernel crawls on so few channels. In bfloat16, matrix products take half as long.
    """

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype != torch.bfloat16 or not x.is_cpu:
            return super().forward(x)
        columns, width = x.shape[2:]
        # Times the width, which makes the matrix whole numbers that bfloat16 holds exactly.
        deviations = x @ (torch.eye(width) * width - 1).to(x.dtype)
        squares = torch.linalg.vector_norm(deviations, dim=-1, keepdim=True).float().square()
        scales = (squares / width + self.eps * width**2).rsqrt()
        gains = scales.to(x.dtype) @ self.weight.to(x.dtype)[None]
        rows = gains.flatten(2).mul_(deviations.flatten(2))
        return rows.add_(self.bias.to(x.dtype).repeat(columns)).view_as(x)


class SubPixelNet(nn.Module):
    """A trunk at the input's resolution, then one sub-pixel tail for each scale.

    That the tail adds detail to the input, and that scales share a trunk, is our reading.
    """

    def __init__(self, width: int, scales: Sequence[int]) -> None:
        super().__init__()
        self.scales = tuple(scales)
        self.tails = nn.ModuleDict({f"x{s}": tail(width, 3 * s * s) for s in scales})

    def trunk(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, image: Tensor, scale: int) -> Tensor:
        detail = self.tails[f"x{scale}"](self.trunk(centred(image)))
        # Summed in the image's precision: bfloat16 would band smooth gradients.
        wide = F.interpolate(image, scale_factor=(1, scale))[:, :, :, None]
        return (wide + shuffled(detail, scale).unflatten(2, (-1, scale))).flatten(2, 3)


def shuffled(detail: Tensor, scale: int) -> Tensor:
    """`pixel_shuffle`. Where it can, it moves each run of `scale` values as one wide number,
    which is four times as fast."""
    wide = {4: torch.int32, 8: torch.int64, 16: torch.complex128}.get(scale * detail.element_size())
    if wide is None or detail.requires_grad or not detail.is_cpu or torch.compiler.is_compiling():
        return F.pixel_shuffle(detail.contiguous(), scale)
    count, _, height, width = detail.shape
    runs = detail.permute(0, 2, 3, 1).flatten().view(wide).view(count, height, width, -1, scale)
    rows = runs.permute(0, 3, 1, 4, 2).flatten().contiguous().view(detail.dtype)
    return rows.view(count, -1, height * scale, width * scale)


class SqueezeExcite(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.squeeze = conv(width, hidden)
        self.excite = conv(hidden, width)

    def gains(self, mean: Tensor) -> Tensor:
        return torch.sigmoid(self.excite(F.relu(self.squeeze(mean))))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gains(image_mean(x))


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv(width, width, 3)
        self.second = conv(width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)
