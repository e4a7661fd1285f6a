"""Degradations: from a true image to the low-resolution input."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from pixelenv.errors import PixelenvError, unknown
from pixelenv.images.resize import shrink
from pixelenv.images.resizers import RESIZERS, TWICE, reduce_with
from pixelenv.images.stages import STAGES

Degradation = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]
"""(truth as (H, W, C) uint8, scale, generator) to the (H / scale, W / scale, C) input: uint8, or
float32 on which white is 1."""

MIXED = "clean,blur:0.1-0.5,jpeg:30-95,noise:2-25"

# `wild` draws one stage from each of these groups, by the weights. "" adds none.
WILD = (
    {"": 70, "blur:0.1-0.55": 18, "blur:0.55-1": 7, "lens:0.4-1.6": 3, "motion:0.5-2.5": 2},
    {
        "": 30,
        "resize:area": 9,
        "resize:gamma": 3,
        "resize:lanczos": 9,
        "resize:bicubic": 3,
        "resize:bilinear": 4,
        "resize:hamming": 3,
        "resize:twice": 9,
        "resize:linear": 14,
        "resize:cubic": 9,
        "resize:lanczos4": 2,
        "resize:nearest": 4,
        "resize:corner": 1,
    },
    {"": 92, "sharpen:0.2-1.2": 8},
    {"": 76, "noise:1-8": 7, "noise:8-28": 8, "grey-noise:1-18": 4, "camera-noise:1-14": 5},
    {
        "": 50,
        "jpeg:75-96": 17,
        "jpeg:25-75": 9,
        "jpeg422:50-96": 2,
        "jpeg444:50-98": 5,
        "earlier-jpeg:50-92+jpeg:60-95": 4,
        "webp:45-92": 8,
        "avif:35-85": 3,
        "palette:16-128": 2,
    },
)

# What a benchmark runs in place of each random draw.
CONDITIONS = {
    "mixed": ("clean", "blur:0.4", "jpeg:90", "jpeg:50", "noise:15"),
    "wild": (
        *("clean", "blur:0.4", "blur:0.8", "jpeg:90", "jpeg:50", "noise:15"),
        *("blur:0.5+noise:5+jpeg:80", "resize:area", "resize:lanczos+webp:75"),
        *("resize:linear", "resize:cubic", "resize:linear+jpeg:85"),
    ),
}


@dataclass(frozen=True)
class Chain:
    """The optical stages, the reduction, then the others, each at a strength from its range."""

    ranges: dict[str, tuple[float, float]]
    resizer: str | None = None
    """In place of MATLAB's bicubic."""

    def __call__(self, truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        strengths = {
            name: rng.uniform(*self.ranges[name]) for name in STAGES if name in self.ranges
        }
        image = truth
        for name, strength in strengths.items():
            if strength and STAGES[name].optical:
                image = np.atleast_3d(STAGES[name].apply(image, strength * scale, rng))
        image = (
            reduce_with(self.resizer, image, scale, rng) if self.resizer else shrink(image, scale)
        )
        for name, strength in strengths.items():
            if strength and not STAGES[name].optical:
                image = np.atleast_3d(STAGES[name].apply(image, strength, rng))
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
        whole = [strip(truth, scale, rng) for strip in self.strips]
        if any(image.dtype != np.uint8 for image in whole):
            whole = [each / np.float32(255) if each.dtype == np.uint8 else each for each in whole]
        return np.hstack([np.array_split(image, len(whole), 1)[i] for i, image in enumerate(whole)])


def wild(truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
    drawn = (list(g)[rng.choice(len(g), p=np.divide([*g.values()], sum(g.values())))] for g in WILD)
    return _parse("+".join(filter(None, drawn)) or "clean")(truth, scale, rng)


def parse_degradation(spec: str | Degradation) -> Degradation:
    """`a,b` is one or the other, `a/b` a left and a right half, and `a+b` a chain."""
    if callable(spec):
        return spec
    if not isinstance(spec, str):
        raise PixelenvError(f"a degradation is text or a function, not {spec!r}")
    return _parse("".join(spec.lower().split()))


def conditions(spec: str | Degradation) -> list[str | Degradation]:
    """What scoring runs for a degradation: `mixed` and `wild` stand for fixed conditions."""
    return list(CONDITIONS.get(spec, [spec])) if isinstance(spec, str) else [spec]


def family_of(spec: str) -> str:
    """A training mix that is built on `wild` or `mixed` is scored on that one's conditions."""
    return next((name for name in ("wild", "mixed") if name in spec.lower()), spec)


def name_of(spec: str | Callable[..., object]) -> str:
    return spec if isinstance(spec, str) else getattr(spec, "__name__", type(spec).__name__)


def degrade(
    degradation: Degradation, truth: np.ndarray, scale: int, rng: np.random.Generator
) -> np.ndarray:
    """Applies a degradation, which may be a user's, and checks what it gives."""
    image = degradation(truth.copy(), scale, rng)
    expected = (truth.shape[0] // scale, truth.shape[1] // scale, truth.shape[2])
    if not isinstance(image, np.ndarray) or image.shape != expected:
        fault = f"{type(image).__name__} of shape {np.shape(image)}"
    elif image.dtype not in (np.uint8, np.float32):
        fault = str(image.dtype)
    elif image.dtype == np.float32 and not abs(image.mean()) < 2:
        fault = f"floats around {image.mean():.0f}"
    else:
        return image
    raise PixelenvError(
        f"the degradation '{name_of(degradation)}' gave {fault}, not uint8 of shape {expected} "
        "(or float32 on which white is 1)"
    )


@cache
def _parse(spec: str) -> Degradation:
    if "," in spec:
        return OneOf(tuple(map(_parse, spec.split(","))))
    if "/" in spec:
        return SideBySide(tuple(map(_parse, spec.split("/"))))
    if spec == "mixed":
        return _parse(MIXED)
    if spec == "wild":
        return wild
    parts = [] if spec == "clean" else [stage.partition(":")[::2] for stage in spec.split("+")]
    stages = dict(parts)
    if len(stages) < len(parts):
        raise PixelenvError(f"the degradation '{spec}' names a stage twice")
    resizer = stages.pop("resize", None)
    if resizer not in (None, TWICE, *RESIZERS):
        raise unknown("resizer", str(resizer), [*RESIZERS, TWICE])
    return Chain({name: _strengths(name, text) for name, text in stages.items()}, resizer)


def _strengths(name: str, text: str) -> tuple[float, float]:
    if name in ("clean", *CONDITIONS):
        raise PixelenvError(f"'{name}' takes no strength and cannot be part of a chain")
    if name not in STAGES:
        raise unknown("degradation", name, ["clean", *CONDITIONS, "resize", *STAGES])
    least, most = STAGES[name].least, STAGES[name].most
    try:
        bounds = [float(number) for number in text.split("-", 1)]
    except ValueError:
        bounds = [math.nan]
    if not least <= bounds[0] <= bounds[-1] <= most:
        raise PixelenvError(
            f"'{name}:{text}' needs a strength from {least} to {most}, after '{name}:'"
        )
    return bounds[0], bounds[-1]
