"""Effort: a light network everywhere, and the heavy one only where it is worth most."""

import math
from collections.abc import Callable
from itertools import batched

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.images.resize import enlarge
from pixelenv.images.tensors import luma
from pixelenv.upscaling.tiles import Box

CELL = 28
"""The longest side, in input pixels. With its margins, it is about the size of a training crop."""
MARGIN = 2
LIGHT_VOTE = 0.15
"""Against 1 for the heavy network. Chosen on training images, like the ramp in `_trust`."""
DENSE_FROM = 0.7
"""From this share up, the margins and the light network cost more than routing saves."""
CELLS_AT_ONCE = 64
"""About as many as stay in a CPU's cache."""


def change_by(light: Tensor, image: Tensor) -> Tensor:
    """The squared luma that a light network added to bicubic, as (N, 1, h, w) at the input's size.
    A heavy network gains most where this is high."""
    scale = light.shape[2] // image.shape[2]
    added = luma(light)[:, None] - enlarge(luma(image)[:, None], scale)
    return F.avg_pool2d(added.square_(), scale)


def per_cell(values: Tensor, image: Tensor) -> Tensor:
    """The means of a (1, 1, h, w) map over the cells of this input, as (rows, columns)."""
    height, width = image.shape[2:]
    pixels = F.interpolate(values.float(), (height, width), mode="nearest-exact")
    return F.avg_pool2d(pixels, (_cell_side(height), _cell_side(width)), ceil_mode=True)[0, 0]


def worthiest(worth: Tensor, share: float) -> Tensor:
    """Marks that share of the cells."""
    ranks = worth.flatten().argsort(descending=True).argsort()
    return (ranks < round(share * worth.numel())).view_as(worth)


def refine(
    light: Tensor, source: Tensor, scale: int, cells: Tensor, heavy: Callable[[Tensor], Tensor]
) -> Tensor:
    """`light`, with `heavy`'s result blended in on the cells that are marked.

    Both images are (1, C, H, W), and `source` is what `heavy` reads. Each cell is an image of its
    own in a batch. Laid side by side, their false edges would mislead image-wide pooling.
    """
    if not cells.any():
        return light
    height, width = (side // scale for side in light.shape[2:])
    read_scale, windows = source.shape[2] // height, []
    for row, column in cells.nonzero().tolist():
        (top, bottom), (left, right) = _span(row, height), _span(column, width)
        windows.append(Box(top, left, bottom, right))
    light, votes = light.clone(), torch.full_like(light[:, :1], LIGHT_VOTE)
    for batch in batched(windows, CELLS_AT_ONCE, strict=False):
        results = heavy(torch.cat([source[(..., *window.slices(read_scale))] for window in batch]))
        for window, result in zip(batch, results, strict=True):
            place = (..., *window.slices(scale))
            trust = _trust(window, height, width, scale).to(light.device)
            votes[place] += trust
            light[place].lerp_(result, trust / votes[place])  # a running mean
    return light


def _cell_side(length: int) -> int:
    """All alike, so that the last cell is not mostly padding."""
    return math.ceil(length / math.ceil(length / CELL))


def _span(index: int, length: int) -> tuple[int, int]:
    """Of a cell with its margins. All are as long, by reaching inwards at the image's border."""
    side = _cell_side(length)
    span = min(side + 2 * MARGIN, length)
    start = min(max(index * side - MARGIN, 0), length - span)
    return start, start + span


def _trust(window: Box, height: int, width: int, scale: int) -> Tensor:
    """0 at a cut, rising to 1 across the margin: its inner half already beats the light network."""

    def along(start: int, stop: int, size: int) -> Tensor:
        inward = (torch.arange((stop - start) * scale) + 0.5) / scale
        ramp = (inward / MARGIN).clamp(max=1) ** 3
        return ramp ** (start > 0) * ramp.flip(0) ** (stop < size)

    rows = along(window.top, window.bottom, height)
    return rows.outer(along(window.left, window.right, width))
