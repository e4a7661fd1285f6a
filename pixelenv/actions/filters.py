"""PixelRL's 5x5 filters, as OpenCV computes them, borders included. All take NCHW."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

REACH = 2
SIDE = 2 * REACH + 1
SPATIAL_SIGMA = 5


def gaussian(image: Tensor, sigma: float) -> Tensor:
    return _separable(image, cv2.getGaussianKernel(SIDE, sigma).ravel().tolist())


def box(image: Tensor) -> Tensor:
    return _separable(image, [1 / SIDE] * SIDE)


def bilateral(image: Tensor, sigma: float) -> Tensor:
    """Over a disc. `sigma` is for the difference in colour, summed over the channels."""
    padded, (height, width) = _reflected(image), image.shape[2:]
    change, total = torch.zeros_like(image), torch.ones_like(image[:, :1])
    for y in range(SIDE):
        for x in range(SIDE):
            if 0 < (squared := (y - REACH) ** 2 + (x - REACH) ** 2) <= REACH**2:
                difference = padded[..., y : y + height, x : x + width] - image
                apart = difference if image.shape[1] == 1 else difference.abs().sum(1, True)
                weight = (apart.square() * (-0.5 / sigma**2)).exp()
                nearness = math.exp(-0.5 * squared / SPATIAL_SIGMA**2)
                change.addcmul_(weight, difference, value=nearness)
                total.add_(weight, alpha=nearness)
    return image.addcdiv(change, total)


def median(image: Tensor) -> Tensor:
    """By comparing whole shifted images, which is many times as fast as sorting each window.

    Once a window's columns and then its rows are sorted, only 13 places can hold its median.
    """
    padded = F.pad(image, [REACH] * 4, mode="replicate")
    candidates = []
    for row, rank in enumerate(_ranked(_shifts(padded, 2), tuple(range(SIDE))), 1):
        places = tuple(
            column - 1
            for column in range(1, SIDE + 1)
            if max(row * column, (SIDE + 1 - row) * (SIDE + 1 - column)) <= 13
        )
        candidates += _ranked(_shifts(rank, 3), places)
    return _ranked(candidates, (len(candidates) // 2,))[0]


def _shifts(padded: Tensor, axis: int) -> list[Tensor]:
    return [padded.narrow(axis, start, padded.shape[axis] - 2 * REACH) for start in range(SIDE)]


def _separable(image: Tensor, taps: Sequence[float]) -> Tensor:
    image = _reflected(image)
    for axis in (2, 3):
        first, *others = _shifts(image, axis)
        image = first * taps[0]
        for shifted, tap in zip(others, taps[1:], strict=True):
            image.add_(shifted, alpha=tap)
    return image


def _reflected(image: Tensor) -> Tensor:
    if torch.compiler.is_exporting() or min(image.shape[2:]) > REACH:
        return F.pad(image, [REACH] * 4, mode="reflect")
    rows, columns = (
        [
            cv2.borderInterpolate(i, size, cv2.BORDER_REFLECT_101)
            for i in range(-REACH, size + REACH)
        ]
        for size in image.shape[2:]
    )
    return image[:, :, rows][..., columns]


def _ranked(values: Sequence[Tensor], ranks: tuple[int, ...]) -> list[Tensor]:
    """At each pixel, the values of these ranks, counted from the smallest."""
    wires = list(values)
    for low, high, needs_low, needs_high in _comparisons(len(wires), ranks):
        a, b = wires[low], wires[high]
        wires[low] = torch.minimum(a, b) if needs_low else a
        wires[high] = torch.maximum(a, b) if needs_high else b
    return [wires[rank] for rank in ranks]


@cache
def _comparisons(count: int, ranks: tuple[int, ...]) -> list[tuple[int, int, bool, bool]]:
    """Batcher's odd-even merge sort, less the comparisons that these ranks do not depend on."""
    runs = [2**power for power in range((count - 1).bit_length())]
    pairs = [
        (low, low + gap)
        for run in runs
        for gap in reversed(runs[: run.bit_length()])
        for start in range(gap % run, count - gap, 2 * gap)
        for low in range(start, min(start + gap, count - gap))
        if low // (2 * run) == (low + gap) // (2 * run)
    ]
    needed, kept = set(ranks), []
    for low, high in reversed(pairs):
        if needed & {low, high}:
            kept.append((low, high, low in needed, high in needed))
            needed |= {low, high}
    return kept[::-1]
