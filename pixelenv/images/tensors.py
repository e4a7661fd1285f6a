"""Between numpy images, (H, W, C) of any depth, and tensors, (N, C, H, W) of float32 in [0, 1]."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

LUMA = (0.299, 0.587, 0.114)  # BT.601


def white_of(dtype: DTypeLike) -> int:
    kind = np.dtype(dtype)
    return 256**kind.itemsize - 1 if kind.kind == "u" else 1


def to_tensor(images: Sequence[np.ndarray], device: torch.device | str = "cpu") -> Tensor:
    if len({image.dtype for image in images}) > 1:
        return torch.cat([to_tensor([image], device) for image in images])
    planar = np.stack([image.transpose(2, 0, 1) for image in images])
    tensor = torch.from_numpy(planar).to(device)
    return tensor.to(torch.float32, memory_format=torch.contiguous_format).div_(
        white_of(planar.dtype)
    )


def to_array(image: Tensor, dtype: DTypeLike = np.uint8, clip: bool = True) -> np.ndarray:
    """One (C, H, W) image, rounded half up if `dtype` holds whole numbers, which always clip."""
    white = white_of(dtype)
    levels = image.detach().clamp(0, 1) if clip or white > 1 else image.detach()
    if white > 1:
        levels = levels.mul_(white).add_(0.5)
    return np.atleast_3d(cv2.merge(list(levels.cpu().numpy().astype(dtype))))


def luma(image: Tensor) -> Tensor:
    """(N, H, W), full range."""
    if image.shape[1] == 1:
        return image[:, 0].clone()
    red, green, blue = image.unbind(1)
    return (red * LUMA[0]).add_(green, alpha=LUMA[1]).add_(blue, alpha=LUMA[2])
