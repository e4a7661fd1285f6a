"""Depthwise convolution that stays on oneDNN's fast kernels, forwards and backwards."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

MOST_PADDING = 4
"""With more columns of padding than this, oneDNN takes 30 times as long under AVX2. With
AVX-512 the limit is 6."""


def depthwise_conv(x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int = 1) -> Tensor:
    """One odd kernel for each channel, padded with zeros so that the size stays."""
    if x.requires_grad and x.is_cpu and torch.is_grad_enabled():
        return _FastGradient.apply(x, weight, bias, dilation)
    return _convolve(x, weight, bias, dilation)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    rows, columns = (size // 2 * dilation for size in weight.shape[2:])
    if outside := max(columns - MOST_PADDING, 0):
        zeros = x.new_zeros(x.shape[0], x.shape[2], outside, x.shape[1])
        x = torch.cat([zeros, x.permute(0, 2, 3, 1), zeros], dim=2).permute(0, 3, 1, 2)
    return F.conv2d(x, weight, bias, 1, (rows, columns - outside), dilation, len(weight))


class _FastGradient(torch.autograd.Function):
    """The input's gradient is a convolution with the flipped kernel, which is up to 15 times as
    fast as oneDNN's own backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.dilation = dilation
        return _convolve(x, weight, bias, dilation)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = gradients[0].contiguous(memory_format=torch.channels_last)
        x, weight = (tensor.to(gradient.dtype) for tensor in ctx.saved_tensors)
        of_input = _convolve(gradient, weight.flip(2, 3), None, ctx.dilation)
        wanted = [False, *ctx.needs_input_grad[1:3]]
        if not any(wanted):
            return of_input, None, None, None
        padding = [size // 2 * ctx.dilation for size in weight.shape[2:]]
        geometry = ([1, 1], padding, [ctx.dilation] * 2, False, [0, 0], len(weight))
        _, of_weight, of_bias = torch.ops.aten.convolution_backward(
            gradient, x, weight, [len(weight)], *geometry, wanted
        )
        return of_input, of_weight, of_bias if wanted[2] else None, None


class Depthwise(torch.nn.Conv2d):
    def __init__(self, width: int, size: int | tuple[int, int] = 3, dilation: int = 1) -> None:
        super().__init__(width, width, size, dilation=dilation, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        return depthwise_conv(x, self.weight, self.bias, self.dilation[0])
