"""A set of images to draw crops from, each decoded once as far as memory allows."""

import copy
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from multiprocessing.sharedctypes import RawArray
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pixelenv.errors import PixelenvError
from pixelenv.images.degrade import Degradation, degrade
from pixelenv.images.reading import read_header, read_rgb
from pixelenv.images.sources import EMBEDDED_TRAINING, Location, embedded, find_images
from pixelenv.images.synthetic import text_page

log = logging.getLogger(__name__)

Pair = tuple[np.ndarray, np.ndarray]
"""An input and its truth."""

CACHE_BYTES = 1 << 30
UNREAD, CACHED, BROKEN = 0, 1, 2


class Library:
    """Images are decoded when first drawn. Those past `cache_bytes` are decoded every time."""

    def __init__(
        self, paths: Sequence[Path], least: tuple[int, int] = (1, 1), cache_bytes: int = CACHE_BYTES
    ) -> None:
        self.paths: list[Path] = []
        self.shapes: list[tuple[int, int, int]] = []
        small = 0
        for path in paths:
            try:
                header = read_header(path)
            except PixelenvError as error:
                log.warning("left out %s", error)
                continue
            if header.height < least[0] or header.width < least[1]:
                small += 1
                continue
            self.paths.append(path)
            self.shapes.append((header.height, header.width, 3))
        crop = f"the {least[1]}x{least[0]} crop"
        if not self.paths:
            cause = f"{small} are smaller than {crop}" if small else "none can be read"
            raise PixelenvError(
                f"no usable image among the {len(paths)} in {paths[0].parent}: {cause}"
            )
        if small:
            log.warning("left out %d of %d images, smaller than %s", small, len(paths), crop)
        self._allot(cache_bytes)

    def _allot(self, cache_bytes: int) -> None:
        # One byte of state for each image, then the pixels of as many as fit.
        self._ends = len(self) + np.cumsum([0, *(math.prod(shape) for shape in self.shapes)])
        self.buffer: Any = np.zeros(self._ends[self._ends <= len(self) + cache_bytes][-1], np.uint8)

    @classmethod
    def open(cls, source: Location | None, least: tuple[int, int]) -> "Library":
        return cls(embedded(EMBEDDED_TRAINING) if source is None else find_images(source), least)

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, indices: Sequence[int], cache_bytes: int = CACHE_BYTES) -> "Library":
        part = copy.copy(self)
        part.paths = [self.paths[index] for index in indices]
        part.shapes = [self.shapes[index] for index in indices]
        part._allot(cache_bytes)
        return part

    def share(self) -> None:
        """Moves to memory that spawned workers see, so that any one decodes for all."""
        self.buffer = RawArray("B", len(self.buffer))

    def draw(self, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        """A random image and its index. One that proves broken is reported and left out."""
        states = np.frombuffer(self.buffer, np.uint8)[: len(self)]
        while True:
            index = int(rng.integers(len(self)))
            if states[index] != BROKEN:
                try:
                    return index, self[index]
                except PixelenvError as error:
                    states[index] = BROKEN
                    log.warning("left out %s", error)
            if (states == BROKEN).all():
                raise PixelenvError(f"no image in {self.paths[0].parent} can be decoded")

    def __getitem__(self, index: int) -> np.ndarray:
        memory = np.frombuffer(self.buffer, np.uint8)
        start, end = self._ends[index : index + 2]
        if end > len(memory):
            return read_rgb(self.paths[index])
        slot = memory[start:end]
        if memory[index] != CACHED:  # two workers may race here, but they write the same bytes
            image = read_rgb(self.paths[index])
            if image.shape != self.shapes[index]:  # a PNG may give its orientation after its pixels
                return image
            slot[:] = image.reshape(-1)
            memory[index] = CACHED
        return slot.reshape(self.shapes[index])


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
        return _greyed(degraded) if rng.integers(
            2
        ) else degraded, truth  # a grey file's noise is grey


def _greyed(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _turned(image: np.ndarray, turn: int) -> np.ndarray:
    for axis in (0, 1):
        image = cv2.flip(image, axis) if turn >> axis & 1 else image
    return cv2.transpose(image) if turn & 4 else image.copy()
