"""MATLAB's bicubic `imresize`, which super-resolution scores assume, and other interpolations.

Pillow's and torch's bicubic differ from it by several levels.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Literal, get_args

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.sr_backbones.layers import mirrored, shuffled

Interpolation = Literal["bicubic", "bilinear", "nearest"]
INTERPOLATIONS = get_args(Interpolation)
REACH = 2


def _cubic(distance: np.ndarray) -> np.ndarray:
    d = np.abs(distance)
    near, far = (1.5 * d - 2.5) * d * d + 1, ((-0.5 * d + 2.5) * d - 4) * d + 2
    return np.where(d <= 1, near, far) * (d < REACH)


def crop_to_multiple(image: np.ndarray, scale: int) -> np.ndarray:
    height, width = image.shape[:2]
    return image[: height - height % scale, : width - width % scale]


def shrink(image: np.ndarray, scale: int) -> np.ndarray:
    """Reduces (H, W, C) uint8 as MATLAB does: rows, then columns, rounding half up after each."""
    if scale == 1:
        return image
    offsets = np.arange(-REACH * scale, (REACH + 1) * scale)
    taps = (_cubic((offsets - (scale - 1) / 2) / scale) / scale)[:, None]
    # float32 is exact: at x2 and x4 the taps are short binary fractions, and x3 has no ties.
    one, first, edges = np.ones(1), REACH * scale, cv2.BORDER_REFLECT
    rows = cv2.sepFilter2D(image, cv2.CV_32F, one, taps, anchor=(0, first), borderType=edges)
    image = np.floor(rows[::scale] + 0.5).clip(0, 255)
    columns = cv2.sepFilter2D(image, cv2.CV_32F, taps, one, anchor=(first, 0), borderType=edges)
    image = np.floor(columns[:, ::scale] + 0.5).clip(0, 255)
    return np.atleast_3d(image.astype(np.uint8))


@cache
def _phase_kernels(scale: int, interpolation: Interpolation) -> np.ndarray:
    """One 5x5 kernel for each place in an enlarged pixel."""
    places = (np.arange(scale) + 0.5) / scale - 0.5
    distance = np.arange(-REACH, REACH + 1) - places[:, None]
    taps = _cubic(distance) if interpolation == "bicubic" else (1 - np.abs(distance)).clip(0)
    return np.einsum("ai,bj->abij", taps, taps).reshape(-1, 1, 5, 5).astype(np.float32)


def mirror_padded(image: Tensor, padding: Sequence[int]) -> Tensor:
    """NCHW, by (left, right, top, bottom), however small it is."""
    for axis, (before, after) in ((2, padding[2:]), (3, padding[:2])):
        image = image.index_select(axis, mirrored(image.shape[axis], before, after, image.device))
    return image


def enlarge(image: Tensor, scale: int, interpolation: Interpolation = "bicubic") -> Tensor:
    """NCHW, neither rounded nor clipped."""
    if scale == 1:
        return image
    if interpolation == "nearest":
        return F.interpolate(image, scale_factor=scale)
    planes = mirror_padded(image, [REACH] * 4).flatten(0, 1)[:, None]
    kernels = torch.tensor(_phase_kernels(scale, interpolation), device=image.device)
    phases = F.conv2d(planes, kernels.to(memory_format=torch.channels_last))
    return shuffled(phases, scale)[:, 0].unflatten(0, image.shape[:2])


def gaussian_blur(image: Tensor, sigma: float) -> Tensor:
    """NCHW, with the edges repeated. On so few channels, shifted sums beat a convolution."""
    reach = math.ceil(3 * sigma)
    first, *taps = cv2.getGaussianKernel(2 * reach + 1, sigma).ravel().tolist()
    sides, image = image.shape, F.pad(image, [reach] * 4, mode="replicate")
    for axis in (2, 3):
        total = image.narrow(axis, 0, sides[axis]) * first
        for shift, tap in enumerate(taps, 1):
            total.add_(image.narrow(axis, shift, sides[axis]), alpha=tap)
        image = total
    return image
