"""Degradations: from a true image to the low-resolution input."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from pixelenv.errors import PixelenvError, unknown
from pixelenv.images.resize import shrink

Degradation = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]
"""(truth as (H, W, 3) uint8, scale, generator) to the (H / scale, W / scale, 3) uint8 input."""

LIMITS = {"blur": (0, 10), "motion": (0, 50), "noise": (0, 255), "jpeg": (1, 100)}
MIXED_TRAINING = ("clean", "blur:0.1-0.5", "jpeg:30-95", "noise:2-25")
MIXED_CONDITIONS = ("clean", "blur:0.4", "jpeg:90", "jpeg:50", "noise:15")


@dataclass(frozen=True)
class Chain:
    """Blur and motion, the reduction, noise, then JPEG, each at a strength drawn from its range."""

    ranges: dict[str, tuple[float, float]]

    def __call__(self, truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        strength = {name: rng.uniform(*self.ranges[name]) for name in LIMITS if name in self.ranges}
        if sigma := strength.get("blur"):
            truth = cv2.GaussianBlur(truth, (0, 0), sigma * scale, borderType=cv2.BORDER_REFLECT)
        if length := strength.get("motion"):
            streak = _streak(length * scale, rng.uniform(0, math.pi))
            truth = cv2.filter2D(truth, -1, streak, borderType=cv2.BORDER_REFLECT)
        image = shrink(truth, scale)
        if sigma := strength.get("noise"):
            noisy = image + sigma * rng.standard_normal(image.shape, np.float32)
            image = noisy.round().clip(0, 255).astype(np.uint8)
        if quality := strength.get("jpeg"):
            options = [cv2.IMWRITE_JPEG_QUALITY, round(quality)]
            encoded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]
            image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
        return image


@dataclass(frozen=True)
class OneOf:
    choices: tuple[Degradation, ...]

    def __call__(self, truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        return self.choices[rng.integers(len(self.choices))](truth, scale, rng)


@dataclass(frozen=True)
class SideBySide:
    """Upright strips of equal width, each degraded in its own way."""

    strips: tuple[Degradation, ...]

    def __call__(self, truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        count = len(self.strips)
        whole = (degrade(truth, scale, rng) for degrade in self.strips)
        return np.hstack([np.array_split(image, count, 1)[i] for i, image in enumerate(whole)])


def parse_degradation(spec: str | Degradation) -> Degradation:
    """`a,b` is one or the other, `a/b` a left and a right half, and `a+b` a chain."""
    if callable(spec):
        return spec
    spec = "".join(spec.lower().split())
    if "," in spec:
        return OneOf(tuple(map(parse_degradation, spec.split(","))))
    if "/" in spec:
        return SideBySide(tuple(map(parse_degradation, spec.split("/"))))
    if spec == "mixed":
        return OneOf(tuple(map(parse_degradation, MIXED_TRAINING)))
    stages = [] if spec == "clean" else [_parse_stage(stage) for stage in spec.split("+")]
    if len(dict(stages)) < len(stages):
        raise PixelenvError(f"the degradation '{spec}' names a stage twice")
    return Chain(dict(stages))


def conditions(spec: str | Degradation) -> list[str | Degradation]:
    """What scoring runs for a degradation: `mixed` stands for five fixed conditions."""
    return list(MIXED_CONDITIONS) if spec == "mixed" else [spec]


def name_of(spec: str | Degradation) -> str:
    return spec if isinstance(spec, str) else getattr(spec, "__name__", type(spec).__name__)


def degrade(
    degradation: Degradation, truth: np.ndarray, scale: int, rng: np.random.Generator
) -> np.ndarray:
    """Applies a degradation, which may be a user's, and checks what it gives."""
    image = degradation(truth.copy(), scale, rng)
    expected = (truth.shape[0] // scale, truth.shape[1] // scale, 3)
    if not isinstance(image, np.ndarray) or image.shape != expected or image.dtype != np.uint8:
        got = f"{getattr(image, 'dtype', type(image).__name__)} of shape {np.shape(image)}"
        raise PixelenvError(
            f"the degradation '{name_of(degradation)}' gave {got}, not uint8 of shape {expected}"
        )
    return image


def _parse_stage(stage: str) -> tuple[str, tuple[float, float]]:
    name, _, strength = stage.partition(":")
    if name in ("clean", "mixed"):
        raise PixelenvError(f"'{name}' takes no strength and cannot be part of a chain")
    if name not in LIMITS:
        raise unknown("degradation", name, ["clean", "mixed", *LIMITS])
    least, most = LIMITS[name]
    try:
        bounds = [float(number) for number in strength.split("-", 1)]
    except ValueError:
        bounds = [math.nan]
    if not least <= bounds[0] <= bounds[-1] <= most:
        raise PixelenvError(f"'{stage}' needs a strength from {least} to {most}, after '{name}:'")
    return name, (bounds[0], bounds[-1])


def _streak(length: float, angle: float) -> np.ndarray:
    reach = math.ceil(length / 2) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    along = x * math.cos(angle) + y * math.sin(angle)
    across = y * math.cos(angle) - x * math.sin(angle)
    kernel = (1 - np.abs(across)).clip(0) * (length / 2 + 0.5 - np.abs(along)).clip(0, 1)
    return kernel / kernel.sum()
