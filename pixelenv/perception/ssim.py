"""SSIM (Wang et al. 2004) for each pixel, on any device."""

import torch
from torch import Tensor

from pixelenv.images.resize import gaussian_blur
from pixelenv.images.tensors import luma

SIGMA = 1.5
C1, C2 = 0.01**2, 0.03**2


def ssim_map(image: Tensor, truth: Tensor) -> Tensor:
    """(N, H, W), of the luma, with the edges repeated."""
    x, y = luma(image), luma(truth)
    moments = torch.stack([x, y, x * x + y * y, x * y], dim=1)
    a, b, squares, product = gaussian_blur(moments, SIGMA).unbind(1)
    brightness = (2 * a * b + C1) / (a * a + b * b + C1)
    return brightness * (2 * (product - a * b) + C2) / (squares - a * a - b * b + C2)
