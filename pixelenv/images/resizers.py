"""The reductions that people really make thumbnails with. Each maps uint8 (H, W, C) to a size."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from PIL import Image

Size = tuple[int, int]
"""Width and height, as both libraries take them."""
GAMMA = 2.2


def _opencv(method: int, image: np.ndarray, size: Size) -> np.ndarray:
    return np.atleast_3d(cv2.resize(image, size, interpolation=method))


def _pillow(method: Image.Resampling, image: np.ndarray, size: Size) -> np.ndarray:
    picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    return np.atleast_3d(np.array(picture.resize(size, method)))


def _in_linear_light(image: np.ndarray, size: Size) -> np.ndarray:
    light = _opencv(cv2.INTER_AREA, (image / np.float32(255)) ** GAMMA, size)
    return (light ** (1 / GAMMA) * 255).round().astype(np.uint8)


RESIZERS: dict[str, Callable[[np.ndarray, Size], np.ndarray]] = {
    # Of OpenCV's, only `area` filters before it samples. The others alias.
    "linear": partial(_opencv, cv2.INTER_LINEAR),
    "cubic": partial(_opencv, cv2.INTER_CUBIC),
    "lanczos4": partial(_opencv, cv2.INTER_LANCZOS4),
    "corner": partial(_opencv, cv2.INTER_NEAREST),
    "area": partial(_opencv, cv2.INTER_AREA),
    "gamma": _in_linear_light,
    # Of Pillow's, only `nearest` aliases.
    "nearest": partial(_pillow, Image.Resampling.NEAREST),
    "bilinear": partial(_pillow, Image.Resampling.BILINEAR),
    "hamming": partial(_pillow, Image.Resampling.HAMMING),
    "bicubic": partial(_pillow, Image.Resampling.BICUBIC),
    "lanczos": partial(_pillow, Image.Resampling.LANCZOS),
}
TWICE = "twice"
"""Two of the smooth interpolations, by way of a random size between."""
_STEPS = ("linear", "linear", "cubic", "area", "bilinear", "bicubic", "lanczos")


def reduce_with(name: str, image: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
    height, width = image.shape[:2]
    if scale == 1:
        return image
    if name == TWICE:
        first, name = rng.choice(_STEPS, 2)
        between = rng.uniform(1.1 / scale, 0.9)
        size = (max(round(width * between), 1), max(round(height * between), 1))
        image = RESIZERS[first](image, size)
    return RESIZERS[name](image, (width // scale, height // scale))
