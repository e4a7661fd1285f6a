"""Pairs of an input and its truth, cut from a library's images."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pixelenv.errors import PixelenvError
from pixelenv.images.degrade import Degradation, degrade
from pixelenv.images.library import Library
from pixelenv.images.stages import lens_blur
from pixelenv.images.synthetic import periodic_pattern, text_page

log = logging.getLogger(__name__)

Pair = tuple[np.ndarray, np.ndarray]
"""An input and its truth."""


@dataclass(frozen=True)
class Augmentation:
    """The share of crops that gets each change. The trainers' settings explain them."""

    grey: float = 0.0
    text: float = 0.0
    synthetic: float = 0.0
    swap_colours: float = 0.0
    soft: float = 0.0
    real: float = 0.0


@dataclass
class Crops:
    """Random crops, flipped at random, each with its input: degraded, or cut from `inputs`."""

    truths: Library
    scale: int
    size: tuple[int, int]
    degradation: Degradation
    inputs: Library | None = None
    channels: int = 3
    augmentation: Augmentation = Augmentation()
    real_pairs: Crops | None = None
    """Where the augmentation's `real` share comes from."""

    def __post_init__(self) -> None:
        if any(side % self.scale or side < self.scale for side in self.size):
            raise PixelenvError(
                f"the crop {self.size} must be a multiple of the scale, {self.scale}"
            )

    def draw(self, rng: np.random.Generator) -> Pair:
        shares = self.augmentation

        def happens(share: float) -> bool:
            return share > 0 and rng.random() < share

        if self.real_pairs and happens(shares.real):
            return self.real_pairs.draw(rng)
        if happens(shares.text):
            return self._text(rng)
        if happens(shares.synthetic):
            pattern = periodic_pattern(max(self.size), self.scale, rng)
            return self._degraded(pattern[: self.size[0], : self.size[1]], rng)
        image, truth = self._cut(*self.truths.draw(rng), rng)
        if image is not None:
            return image, truth
        if happens(shares.swap_colours):
            truth = cv2.cvtColor(truth, cv2.COLOR_RGB2BGR)
        if happens(shares.soft):
            truth = _softened(truth, rng)
        if self.channels == 1 or not happens(shares.grey):
            return self._degraded(truth, rng)
        truth = _grey(truth).repeat(3, 2)
        image = degrade(self.degradation, truth, self.scale, rng)
        is_grey_file = rng.integers(2)  # whose noise is grey too
        return _grey(image).repeat(3, 2) if is_grey_file else image, truth

    def fixed(self, count: int, degradations: Sequence[Degradation]) -> list[Pair]:
        """The same crops in every run, spread evenly over the images and the degradations."""
        rng, pairs = np.random.default_rng(0), []
        owners = np.arange(count) * len(self.truths) // count
        for index in np.unique(owners).tolist():
            try:
                for number in np.flatnonzero(owners == index).tolist():
                    crops = replace(self, degradation=degradations[number % len(degradations)])
                    image, truth = self._cut(index, self.truths[index], rng)
                    pairs.append(crops._degraded(truth, rng) if image is None else (image, truth))
            except PixelenvError as error:
                log.warning("left out %s", error)
        if not pairs:
            raise PixelenvError(
                f"no validation image in {self.truths.paths[0].parent} can be decoded"
            )
        return pairs

    def _cut(
        self, index: int, image: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """The crop of the paired input, if there is one, and of the truth."""
        grid = 1 if self.inputs is None else self.scale
        top, left = (
            grid * int(rng.integers((whole - side) // grid + 1))
            for whole, side in zip(image.shape, self.size, strict=False)
        )
        turn = int(rng.integers(8 if self.size[0] == self.size[1] else 4))

        def piece_of(pixels: np.ndarray, step: int) -> np.ndarray:
            bottom, right = top + self.size[0], left + self.size[1]
            piece = pixels[top // step : bottom // step, left // step : right // step]
            return _turned(piece, turn)

        if self.inputs is None:
            return None, piece_of(image, 1)
        pair = piece_of(self.inputs[index], self.scale), piece_of(image, 1)
        return with_channels(pair[0], self.channels), with_channels(pair[1], self.channels)

    def _degraded(self, truth: np.ndarray, rng: np.random.Generator) -> Pair:
        truth = with_channels(truth, self.channels)
        return degrade(self.degradation, truth, self.scale, rng), truth

    def _text(self, rng: np.random.Generator) -> Pair:
        page = with_channels(text_page(self.size, self.scale, rng), self.channels)
        if rng.integers(2):
            return self._degraded(page, rng)
        # A screenshot: a screen draws text by the area that it covers.
        size = (self.size[1] // self.scale, self.size[0] // self.scale)
        return np.atleast_3d(cv2.resize(page, size, interpolation=cv2.INTER_AREA)), page


def with_channels(image: np.ndarray, channels: int) -> np.ndarray:
    """An RGB image as it is, or for one channel its full-range grey."""
    return image if image.shape[2] == channels else _grey(image)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]


def _softened(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A soft photo is often soft in truth too: out of focus, or taken with too many pixels."""
    if rng.integers(2):
        return lens_blur(truth, rng.uniform(1, 3), rng)
    zoom = rng.uniform(1.2, 2.5)
    larger = cv2.resize(truth, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return larger[: truth.shape[0], : truth.shape[1]].copy()


def _turned(image: np.ndarray, turn: int) -> np.ndarray:
    for axis in (0, 1):
        image = cv2.flip(image, axis) if turn >> axis & 1 else image
    return cv2.transpose(image) if turn & 4 else image.copy()
