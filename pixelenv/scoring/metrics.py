"""PSNR and SSIM of 8-bit images, under named protocols."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from pixelenv.errors import PixelenvError, unknown
from pixelenv.images.tensors import LUMA

# For RGB from 0 to 255, with the offset last: MATLAB's studio-range Y, and JPEG's full-range YCbCr.
STUDIO_Y = np.array([[65.481 / 255, 128.553 / 255, 24.966 / 255, 16]])
YCBCR = np.array([[*LUMA, 0], [-0.168736, -0.331264, 0.5, 128], [0.5, -0.418688, -0.081312, 128]])
PSNR_OF_EQUALS = 100.0
"""Identical images score this, not infinity, which neither a mean nor JSON can hold."""
WINDOW = 11


@dataclass(frozen=True)
class Protocol:
    name: str
    description: str
    transform: np.ndarray | None
    trims_border: bool
    channels: int = 3
    """With 1, the truth is turned grey before it is degraded."""

    def trimmed(self, image: np.ndarray, scale: int) -> np.ndarray:
        border = scale if self.trims_border else 0
        if min(image.shape[:2]) <= 2 * border:
            size = f"{image.shape[1]}x{image.shape[0]}"
            raise PixelenvError(f"nothing is left of {size} without a border of {border}")
        return image[border : image.shape[0] - border, border : image.shape[1] - border]

    def planes(self, image: np.ndarray, scale: int) -> np.ndarray:
        """What is compared, as float64 (H, W, planes), from uint8."""
        kept = self.trimmed(image, scale).astype(float)
        if self.transform is None:
            return kept
        return np.atleast_3d(cv2.transform(kept, self.transform))


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("standard", "Y of BT.601, a border as wide as the scale left out", STUDIO_Y, True),
        Protocol("rgb", "R, G and B, a border as wide as the scale left out", None, True),
        Protocol("three-plane", "full-range Y, Cb and Cr together, with the border", YCBCR, False),
        Protocol("grey", "8-bit full-range grey, with the border", None, False, channels=1),
    )
}


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise unknown("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]


def psnr(planes: np.ndarray, truth: np.ndarray, visible: np.ndarray | bool = True) -> float:
    """`visible` marks the pixels that count, as (H, W, 1)."""
    return float(_decibels(torch.tensor(np.square(planes - truth).mean(where=visible))))


def ssim(planes: np.ndarray, truth: np.ndarray, visible: np.ndarray | bool = True) -> float | None:
    """Wang et al. 2004, with their Gaussian window, so none for an image smaller than that.

    It equals scikit-image's, which takes five times as long.
    """
    inside = (slice(WINDOW // 2, -(WINDOW // 2)),) * 2
    counted = np.broadcast_to(visible, planes.shape)[inside]
    if not counted.any():
        return None
    # Centred, which leaves float32 enough digits for the variances.
    x, y = (image.astype(np.float32) - 128 for image in (planes, truth))
    a, b, squares, product = (
        cv2.GaussianBlur(moment, (WINDOW, WINDOW), 1.5)[inside]
        for moment in (x, y, x * x + y * y, x * y)
    )
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    structure = (2 * (product - a * b) + c2) / (squares - (a * a + b * b) + c2)
    a, b = a + 128, b + 128
    similarity = np.atleast_3d((2 * a * b + c1) / (a * a + b * b + c1) * structure)
    return float(similarity.mean(dtype=float, where=counted))


def batch_psnr(images: Tensor, truths: Tensor, scale: int) -> Tensor:
    """The standard protocol's PSNR of each image of an NCHW batch, on its own device."""
    difference = (images.clamp(0, 1) * 255).round() - (truths * 255).round()
    border = min(scale, (min(images.shape[2:]) - 1) // 2)
    difference = difference[
        ..., border : images.shape[2] - border, border : images.shape[3] - border
    ]
    difference = difference.expand(-1, 3, -1, -1)
    y = torch.einsum("c,nchw->nhw", difference.new_tensor(STUDIO_Y[0, :3]), difference)
    return _decibels(y.square().mean((1, 2)))


def _decibels(mean_squared_error: Tensor) -> Tensor:
    return (10 * (255**2 / mean_squared_error).log10()).clamp_max(PSNR_OF_EQUALS)
