"""Effort: a light network everywhere, and the heavy one only where it is worth most."""

import math
from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.images.resize import enlarge
from pixelenv.images.tensors import luma
from pixelenv.upscaling.tiles import Box

CELL = (48, 16)
"""Height and width, in input pixels. Neighbours in a row share their margins, so it is narrow."""
MARGIN = 4
LIGHT_VOTE = 0.15
"""Against 1 for the heavy network. Chosen on training images, like the ramp in `_trust`."""
DENSE_FROM = 0.7
"""From this share up, the margins and the light network cost more than routing saves."""
SHEET_PIXELS = 300 * 300
"""About as much as stays in a CPU's cache."""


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
    return F.avg_pool2d(pixels, (_cell_height(height), CELL[1]), ceil_mode=True)[0, 0]


def worthiest(worth: Tensor, share: float) -> Tensor:
    """Marks that share of the cells. Smoothing along the rows favours long runs, and so few
    margins."""
    smooth = F.avg_pool1d(worth, 3, 1, 1, count_include_pad=False) + worth / 2
    ranks = smooth.flatten().argsort(descending=True).argsort()
    return (ranks < round(share * worth.numel())).view_as(worth)


def refine(
    light: Tensor, source: Tensor, scale: int, cells: Tensor, heavy: Callable[[Tensor], Tensor]
) -> Tensor:
    """`light`, with `heavy`'s result blended in on the cells that are marked.

    Both images are (1, 3, H, W), and `source` is what `heavy` reads. The cells are laid side by
    side as one image, which gives image-wide pooling more to go by than small ones would.
    """
    height, width = (side // scale for side in light.shape[2:])
    tall = _cell_height(height)
    runs = list(_runs(cells.tolist(), tall, height, width))
    if not runs:
        return light
    read_scale = source.shape[2] // height
    windows = [run.grown(MARGIN, height, width) for run in runs]
    # All as tall as each other, by reaching inwards at the image's top and bottom.
    span = min(tall + 2 * MARGIN, height)
    tops = [min(window.top, height - span) for window in windows]
    windows = [Box(top, w.left, top + span, w.right) for top, w in zip(tops, windows, strict=True)]
    sheets = math.ceil(sum(window.area for window in windows) / SHEET_PIXELS)
    light, votes = light.clone(), torch.full_like(light[:, :1], LIGHT_VOTE)
    for members in np.array_split(range(len(runs)), min(sheets, len(runs))):
        pieces = [source[(..., *windows[index].slices(read_scale))] for index in members]
        widths = [piece.shape[3] // read_scale * scale for piece in pieces]
        for index, piece in zip(members, heavy(torch.cat(pieces, 3)).split(widths, 3), strict=True):
            place = (..., *windows[index].slices(scale))
            trust = _trust(windows[index], height, width, scale).to(light.device)
            votes[place] += trust
            light[place].lerp_(piece, trust / votes[place])  # a running mean
    return light


def _cell_height(height: int) -> int:
    """Even rows, so that the last is not mostly padding."""
    return math.ceil(height / math.ceil(height / CELL[0]))


def _trust(window: Box, height: int, width: int, scale: int) -> Tensor:
    """0 at a cut, rising to 1 across the margin: its inner half already beats the light network."""

    def along(start: int, stop: int, size: int) -> Tensor:
        inward = (torch.arange((stop - start) * scale) + 0.5) / scale
        ramp = (inward / MARGIN).clamp(max=1) ** 3
        return ramp ** (start > 0) * ramp.flip(0) ** (stop < size)

    rows = along(window.top, window.bottom, height)
    return rows.outer(along(window.left, window.right, width))


def _runs(chosen: list[list[bool]], tall: int, height: int, width: int) -> Iterator[Box]:
    for row, cells in enumerate(chosen):
        for taken, group in groupby(range(len(cells)), cells.__getitem__):
            if taken:
                columns = list(group)
                right = min((columns[-1] + 1) * CELL[1], width)
                yield Box(row * tall, columns[0] * CELL[1], min((row + 1) * tall, height), right)
