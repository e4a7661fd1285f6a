"""The gradients of wide 3x3 layers on a CPU, by Winograd's F(4x4, 3x3) (Lavin and Gray 2016).

A 4x4 tile takes 36 products where it would take 144. The two gradients share the costliest
transform. The forward pass has nothing to share it with and gains nothing, so it stays torch's.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

TILE, WINDOW = 4, 6
LEAST_CHANNELS = 64
LEAST_PIXELS = 2000
"""With fewer of either, the transforms cost more than they save."""
TILES_AT_ONCE = 256
"""So that the transformed tiles stay in the cache."""

# The paper's B, G and A: a polynomial's values at 0, 1, -1, 2, -2 and infinity, and back.
OF_WINDOW = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
OF_KERNEL = (
    torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
TO_TILE = torch.tensor(
    [[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def use_winograd(*networks: nn.Module) -> None:
    """Only with AVX2, where torch's own backward pass runs at half the speed of its forward one."""
    if torch.backends.cpu.get_cpu_capability() != "AVX2":
        return
    for layer in nn.ModuleList(networks).modules():
        if type(layer) is nn.Conv2d and _suits(layer):
            layer.__class__ = WinogradConv2d


def _suits(layer: nn.Conv2d) -> bool:
    shape = (layer.kernel_size, layer.stride, layer.groups, layer.padding_mode)
    return (
        shape == ((3, 3), (1, 1), 1, "zeros")
        and layer.padding == layer.dilation == layer.dilation[::-1]
        and min(layer.in_channels, layer.out_channels) >= LEAST_CHANNELS
    )


class WinogradConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        is_plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        is_eager = torch.is_grad_enabled() and not torch.compiler.is_compiling()
        if not (is_plain and is_eager and x.ndim == 4 and x[:, 0].numel() >= LEAST_PIXELS):
            return super().forward(x)
        return Winograd.apply(x, self.weight, self.bias, self.dilation[0])


class Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.dilation = dilation
        return F.conv2d(x, weight, bias, 1, dilation, dilation)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """The gradient of `x` is the convolution with the kernels turned round. That of the
        kernels follows from the same transformed windows."""
        (x, weight), dilation = ctx.saved_tensors, ctx.dilation
        wants_x, wants_weight, wants_bias, _ = ctx.needs_input_grad
        kernels = _both_ways(OF_KERNEL, weight.flip(2, 3).permute(2, 3, 0, 1))
        of_kernels, (height, width) = torch.zeros_like(kernels), x.shape[2:]
        source = _padded(x, dilation, 0)
        of_x = torch.empty_like(source)
        for window, tile, target in _pieces(
            _as_tiles(_padded(gradient, dilation, dilation), dilation, WINDOW),
            _as_tiles(source, dilation, TILE),
            _as_tiles(of_x, dilation, TILE),
        ):
            transformed = _both_ways(OF_WINDOW, window)
            if wants_x:
                products = (transformed @ kernels).unflatten(0, (WINDOW, WINDOW))
                target.copy_(_both_ways(TO_TILE, products).view(target.shape))
            if wants_weight:
                of_kernels.baddbmm_(transformed.mT, _both_ways(TO_TILE.T, tile))
        of_taps = _both_ways(OF_KERNEL.T, of_kernels.unflatten(0, (WINDOW, WINDOW)))
        return (
            of_x[:, :height, :width].permute(0, 3, 1, 2) if wants_x else None,
            of_taps.flip(0).permute(1, 2, 0).reshape(weight.shape) if wants_weight else None,
            gradient.permute(0, 2, 3, 1).flatten(0, 1).sum(0).sum(0) if wants_bias else None,
            None,
        )


def _padded(image: Tensor, dilation: int, rim: int) -> Tensor:
    """NHWC, in whole tiles."""
    below, right = (-side % (TILE * dilation) + rim for side in image.shape[2:])
    image = image.permute(0, 2, 3, 1)
    return (F.pad(image, [0, 0, rim, right, rim, below]) if below or right else image).contiguous()


def _as_tiles(image: Tensor, dilation: int, side: int) -> Tensor:
    """A view: (side, side, images, rows of tiles, ..., channels). To a dilated layer, an image is
    several that are interleaved."""
    interleaved = image.unflatten(2, (-1, dilation)).unflatten(1, (-1, dilation))
    return interleaved.unfold(1, side, TILE).unfold(3, side, TILE).movedim((-2, -1), (0, 1))


def _pieces(*views: Tensor) -> Iterator[list[Tensor]]:
    """The same few images of each, or the same band of one image."""
    images, rows, *rest, _ = views[0].shape[2:]
    band = max(TILES_AT_ONCE // math.prod(rest), 1)
    count = max(band // rows, 1)
    for image, row in product(range(0, images, count), range(0, rows, band)):
        yield [view[:, :, image : image + count, row : row + band] for view in views]


def _both_ways(matrix: Tensor, squares: Tensor) -> Tensor:
    """Applies it along each of the first two axes, and gives (places, tiles, channels)."""
    side, channels = len(squares), squares.shape[-1]
    once = matrix @ squares.reshape(side, -1)
    return (matrix @ once.view(len(matrix), side, -1)).view(len(matrix) ** 2, -1, channels)
