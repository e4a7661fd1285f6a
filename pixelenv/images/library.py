"""A set of images to draw crops from, each decoded once as far as memory allows."""

import copy
import logging
import math
from collections.abc import Sequence
from multiprocessing.sharedctypes import RawArray
from pathlib import Path
from typing import Any

import numpy as np

from pixelenv.errors import PixelenvError
from pixelenv.images.opening import read_header
from pixelenv.images.reading import read_rgb

log = logging.getLogger(__name__)

CACHE_BYTES = 1 << 30
RECENT_BYTES = 1 << 28
FEWEST_RECENT = 8
CACHED, BROKEN = 1, 2  # an image's state is 0 until it is read


class Library:
    """Images are decoded when first drawn. Of those past `cache_bytes`, each process keeps only
    the latest."""

    allowance = math.inf
    """The pixels that each draw may spend on decoding those. What it cannot afford, it replaces
    with one of the latest, so that large photos each serve many crops."""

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
        self._recent: dict[int, np.ndarray] = {}
        self._room, self._credit = RECENT_BYTES, 0.0

    @classmethod
    def of_all(cls, paths: Sequence[Path]) -> Library:
        """For partners of another library's images, whose indices must stay the same."""
        for path in paths:
            read_header(path)
        return cls(paths)

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, indices: Sequence[int], cache_bytes: int = CACHE_BYTES) -> Library:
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
            index = self._affordable(int(rng.integers(len(self))), rng)
            if states[index] != BROKEN:
                try:
                    return index, self[index]
                except PixelenvError as error:
                    states[index] = BROKEN
                    log.warning("left out %s", error)
            if (states == BROKEN).all():
                raise PixelenvError(f"no image in {self.paths[0].parent} can be decoded")

    def _affordable(self, index: int, rng: np.random.Generator) -> int:
        self._credit += self.allowance
        all_fit = self._ends[-1] <= len(self.buffer)
        if all_fit or self.buffer[index] == CACHED or index in self._recent:
            return index
        pixels = math.prod(self.shapes[index][:2])
        if self._credit < pixels and len(self._recent) >= FEWEST_RECENT:
            return list(self._recent)[rng.integers(len(self._recent))]
        self._credit = max(self._credit - pixels, 0)
        return index

    def _lately_decoded(self, index: int) -> np.ndarray:
        if len(self.buffer) == len(self):  # it caches nothing
            return read_rgb(self.paths[index])
        if index not in self._recent:
            self._recent[index] = read_rgb(self.paths[index])
            self._room -= self._recent[index].nbytes
            while self._room < 0 and len(self._recent) > FEWEST_RECENT:
                self._room += self._recent.pop(next(iter(self._recent))).nbytes
        return self._recent[index]

    def __getitem__(self, index: int) -> np.ndarray:
        memory = np.frombuffer(self.buffer, np.uint8)
        start, end = self._ends[index : index + 2]
        if end > len(memory):
            return self._lately_decoded(index)
        slot = memory[start:end]
        if memory[index] != CACHED:  # two workers may race here, but they write the same bytes
            image = read_rgb(self.paths[index])
            if image.shape != self.shapes[index]:  # a PNG may give its orientation after its pixels
                return image
            slot[:] = image.reshape(-1)
            memory[index] = CACHED
        return slot.reshape(self.shapes[index])
