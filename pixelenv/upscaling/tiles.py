"""Cutting an image into overlapping tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np


@dataclass(frozen=True)
class Box:
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, mask: np.ndarray) -> Box:
        """The smallest box that holds every true pixel."""
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        return cls(top, left, top + height, left + width)

    @property
    def area(self) -> int:
        return (self.bottom - self.top) * (self.right - self.left)

    def slices(self, scale: int = 1) -> tuple[slice, slice]:
        return slice(self.top * scale, self.bottom * scale), slice(
            self.left * scale, self.right * scale
        )

    def moved(self, down: int, right: int) -> Box:
        return Box(self.top + down, self.left + right, self.bottom + down, self.right + right)

    def within(self, other: Box) -> Box:
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Box(top, left, max(bottom, top), max(right, left))

    def grown(self, margin: int, height: int, width: int) -> Box:
        """With a margin, as far as an image of this size allows."""
        return Box(
            max(self.top - margin, 0),
            max(self.left - margin, 0),
            min(self.bottom + margin, height),
            min(self.right + margin, width),
        )


def even_grid(height: int, width: int, side: int, any_shape: bool) -> Iterator[Box]:
    """Boxes of nearly equal size and at most `side` a side; or, of `any_shape`, that area."""
    tallest = widest = side
    if any_shape and height < side:
        widest = side * side // height
    elif any_shape and width < side:
        tallest = side * side // width
    rows, columns = _cuts(height, tallest), _cuts(width, widest)
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(columns)):
        yield Box(top, left, bottom, right)


def _cuts(length: int, longest: int) -> list[int]:
    count = math.ceil(length / longest)
    return [index * length // count for index in range(count + 1)]
