"""The stages of a degradation: what a lens, a sensor, an editor or a codec does to an image."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

JPEG_BLOCK = 8


@dataclass(frozen=True)
class Stage:
    apply: Callable[[np.ndarray, float, Generator], np.ndarray]
    """(image, strength, generator) to an image of the same shape, (H, W, 1 or 3)."""
    least: float
    most: float
    optical: bool = False
    """It comes before the reduction, and its strength is a length in input pixels."""


def _to_bytes(levels: np.ndarray) -> np.ndarray:
    return levels.round().clip(0, 255).astype(np.uint8)


def _blur(image: np.ndarray, sigma: float, _: Generator) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


def _turned_axes(reach: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    angle = rng.uniform(0, math.pi)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    return x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)


def _filtered(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(image, -1, kernel / kernel.sum(), borderType=cv2.BORDER_REFLECT)


def lens_blur(image: np.ndarray, radius: float, rng: Generator) -> np.ndarray:
    """Defocus: a disc, a little flattened as it is away from the lens's axis."""
    along, across = _turned_axes(math.ceil(radius) + 1, rng)
    distance = np.hypot(along, across * rng.uniform(1, 1.4))
    return _filtered(image, (radius + 0.5 - distance).clip(0, 1))


def _motion(image: np.ndarray, length: float, rng: Generator) -> np.ndarray:
    along, across = _turned_axes(math.ceil(length / 2) + 1, rng)
    streak = (1 - np.abs(across)).clip(0) * (length / 2 + 0.5 - np.abs(along)).clip(0, 1)
    return _filtered(image, streak)


def _sharpen(image: np.ndarray, amount: float, rng: Generator) -> np.ndarray:
    blurred = _blur(image, rng.uniform(0.5, 1.2), rng)
    return cv2.addWeighted(image, 1 + amount, blurred, -amount, 0)


def _float_noise(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return (image + sigma * rng.standard_normal(image.shape, np.float32)) / 255


def _noise(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return _to_bytes(image + sigma * rng.standard_normal(image.shape, np.float32))


def _grey_noise(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return _to_bytes(image + sigma * rng.standard_normal((*image.shape[:2], 1), np.float32))


def _camera_noise(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Stronger or weaker with brightness, and shared between neighbours and channels, as
    demosaicing leaves it."""
    grain = rng.standard_normal(image.shape, np.float32)
    grain += rng.uniform(0, 2) * rng.standard_normal((*image.shape[:2], 1), np.float32)
    grain = np.atleast_3d(_blur(grain, rng.uniform(0.3, 0.8), rng))
    by_brightness = ((image + np.float32(24)) / 140) ** rng.uniform(-0.4, 0.5)
    return _to_bytes(image + sigma / max(float(grain.std()), 1e-6) * grain * by_brightness)


def _poisson(image: np.ndarray, peak: float, rng: Generator) -> np.ndarray:
    return _to_bytes(rng.poisson(image * (peak / 255)) * (255 / peak))


def _salt_and_pepper(image: np.ndarray, share: float, rng: Generator) -> np.ndarray:
    draw = rng.random((*image.shape[:2], 1))
    return np.where(draw < share, (draw < share / 2) * np.uint8(255), image)


def _as_pillow(image: np.ndarray) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)


def _palette(image: np.ndarray, colours: float, rng: Generator) -> np.ndarray:
    picture = _as_pillow(image).convert("RGB")
    dither = Image.Dither.FLOYDSTEINBERG if rng.integers(2) else Image.Dither.NONE
    reduced = picture.quantize(palette=picture.quantize(round(colours)), dither=dither)
    return np.array(reduced.convert("L" if image.shape[2] == 1 else "RGB"))


def _saved(image: np.ndarray, quality: float, _: Generator, **options: Any) -> np.ndarray:
    picture, file = _as_pillow(image), io.BytesIO()
    picture.save(file, quality=round(quality), **options)
    return np.array(Image.open(file).convert(picture.mode))


def _earlier_jpeg(image: np.ndarray, quality: float, rng: Generator) -> np.ndarray:
    """A JPEG that was cropped afterwards, so that its blocks lie anywhere."""
    top, left = rng.integers(JPEG_BLOCK, size=2).tolist()
    padded = np.pad(image, ((top, 0), (left, 0), (0, 0)), "symmetric")
    return _saved(padded, quality, rng, format="JPEG")[top:, left:]


# In the order in which they are applied.
STAGES = {
    "blur": Stage(_blur, 0, 10, optical=True),
    "lens": Stage(lens_blur, 0, 10, optical=True),
    "motion": Stage(_motion, 0, 50, optical=True),
    "sharpen": Stage(_sharpen, 0, 5),
    "poisson": Stage(_poisson, 1, 10_000),
    "noise": Stage(_noise, 0, 255),
    "grey-noise": Stage(_grey_noise, 0, 255),
    "camera-noise": Stage(_camera_noise, 0, 255),
    "salt-and-pepper": Stage(_salt_and_pepper, 0, 1),
    "palette": Stage(_palette, 2, 256),
    "earlier-jpeg": Stage(_earlier_jpeg, 1, 100),
    "jpeg": Stage(partial(_saved, format="JPEG"), 1, 100),
    "jpeg422": Stage(partial(_saved, format="JPEG", subsampling="4:2:2"), 1, 100),
    "jpeg444": Stage(partial(_saved, format="JPEG", subsampling="4:4:4"), 1, 100),
    "webp": Stage(partial(_saved, format="WEBP"), 1, 100),
    "avif": Stage(partial(_saved, format="AVIF", speed=8, max_threads=1), 1, 100),
    "float-noise": Stage(_float_noise, 0, 255),
}
