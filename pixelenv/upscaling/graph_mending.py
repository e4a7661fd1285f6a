"""The upscaler's mending as tensor operations alone, which an exported graph can hold.

`artefacts` finds the same masks with OpenCV, many times as fast. A test keeps the two equal.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.images.resize import enlarge
from pixelenv.images.tensors import luma
from pixelenv.upscaling import artefacts

RIM = 4
"""How far in from the border, in input pixels, the networks' zero padding shows."""


def mended(result: Tensor, image: Tensor, scale: int) -> Tensor:
    """Both are (1, C, H, W), from 0 to 1."""
    smooth = _spread(image, 2 * RIM + 1).amax(1, keepdim=True) <= _levels(4 * RIM)
    is_rim = smooth * (F.avg_pool2d(torch.ones_like(image[:, :1]), 2 * RIM + 1, 1, RIM) < 0.99)
    result = result.lerp(enlarge(image, scale).clamp(0, 1), artefacts.soft(is_rim, scale))
    if scale > 1:
        result = artefacts.clamped(result, halo_limits(image), scale)
    result = luma(result)[:, None].lerp(result, artefacts.soft(coloured(image), scale))
    return enlarge(image, scale, "nearest").lerp(result, artefacts.soft(detailed(image), scale))


def detailed(image: Tensor) -> Tensor:
    varied = _spread(image, artefacts.FLAT_WINDOW).amax(1, keepdim=True) > 0
    return _most(varied.float(), artefacts.FEATHER)


def coloured(image: Tensor) -> Tensor:
    tinted = image.amax(1, keepdim=True) > image.amin(1, keepdim=True)
    return _most(tinted.float(), artefacts.TINT_WINDOW)


def halo_limits(image: Tensor) -> Tensor:
    grey = luma(image)[:, None]
    contrast = _spread(grey, artefacts.FLAT_WINDOW + artefacts.FEATHER - 1)
    padded, (height, width) = F.pad(grey, [1] * 4, mode="replicate"), grey.shape[2:]
    shifts = [padded[..., y : y + height, x : x + width] for y in range(3) for x in range(3)]
    equals = torch.stack([((shift - grey).abs() < 1e-6).float() for shift in shifts]).sum(0) - 1
    ground = (equals >= artefacts.GROUND_NEIGHBOURS) & (contrast > _levels(artefacts.EDGE_LEVELS))
    return torch.cat([(-_most(-image, 3)).where(ground, 0), _most(image, 3).where(ground, 1)], 1)


def _levels(count: int) -> float:
    return count / 255


def _most(image: Tensor, side: int) -> Tensor:
    return F.max_pool2d(image, side, 1, side // 2)


def _spread(image: Tensor, side: int) -> Tensor:
    return _most(image, side) + _most(-image, side)
