"""Pairs of an input and its truth, cut from a library's images."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pixelenv.errors import PixelenvError
from pixelenv.images.degrade import Degradation, degrade
from pixelenv.images.library import Library
from pixelenv.images.synthetic import text_page

log = logging.getLogger(__name__)

Pair = tuple[np.ndarray, np.ndarray]
"""An input and its truth."""


@dataclass
class Crops:
    """Random crops, flipped at random, each with its input: degraded, or cut from `inputs`."""

    truths: Library
    scale: int
    size: tuple[int, int]
    degradation: Degradation
    inputs: Library | None = None
    grey: float = 0.0
    """The share that is turned grey."""
    text: float = 0.0
    """The share that is drawn text in place of a photo."""

    def __post_init__(self) -> None:
        if any(side % self.scale or side < self.scale for side in self.size):
            raise PixelenvError(
                f"the crop {self.size} must be a multiple of the scale, {self.scale}"
            )

    def draw(self, rng: np.random.Generator) -> Pair:
        index, image = self.truths.draw(rng)
        if rng.random() >= self.text:
            return self.cut(index, image, rng)
        page = text_page(self.size, self.scale, rng)
        if rng.integers(2):
            return self.cut(index, page, rng)
        # A screenshot: a screen draws text by the area that it covers, not by a bicubic reduction.
        shot = cv2.resize(
            page, None, fx=1 / self.scale, fy=1 / self.scale, interpolation=cv2.INTER_AREA
        )
        return shot, page

    def fixed(self, count: int, degradations: Sequence[Degradation]) -> list[Pair]:
        """The same crops in every run, spread evenly over the images and the degradations."""
        rng, pairs = np.random.default_rng(0), []
        owners = np.arange(count) * len(self.truths) // count
        for index in np.unique(owners):
            try:
                image = self.truths[index]
            except PixelenvError as error:
                log.warning("left out %s", error)
                continue
            for number in np.flatnonzero(owners == index).tolist():
                crops = replace(self, degradation=degradations[number % len(degradations)])
                pairs.append(crops.cut(index, image, rng))
        if not pairs:
            raise PixelenvError(
                f"no validation image in {self.truths.paths[0].parent} can be decoded"
            )
        return pairs

    def cut(self, index: int, image: np.ndarray, rng: np.random.Generator) -> Pair:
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

        truth = piece_of(image, 1)
        if self.inputs is not None:
            return piece_of(self.inputs[index], self.scale), truth
        if rng.random() >= self.grey:
            return degrade(self.degradation, truth, self.scale, rng), truth
        truth = _greyed(truth)
        degraded = degrade(self.degradation, truth, self.scale, rng)
        is_grey_file = rng.integers(2)  # whose noise is grey too
        return _greyed(degraded) if is_grey_file else degraded, truth


def _greyed(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _turned(image: np.ndarray, turn: int) -> np.ndarray:
    for axis in (0, 1):
        image = cv2.flip(image, axis) if turn >> axis & 1 else image
    return cv2.transpose(image) if turn & 4 else image.copy()
