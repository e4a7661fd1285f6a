"""What real pictures need and the networks do not give. All arrays are (H, W, C)."""

import cv2
import numpy as np
import torch
from torch import Tensor

from pixelenv.images.resize import enlarge
from pixelenv.images.tensors import LUMA, luma, white_of
from pixelenv.upscaling.tiles import Box

FLAT_WINDOW = 9
"""Wider than a JPEG block, so that one flat block is not taken for a flat area."""
FEATHER = 3
TINT_WINDOW = 5
EDGE_PADDING = 8
SMOOTH_LEVELS = 3
EDGE_LEVELS = 48
GROUND_NEIGHBOURS = 3


def exposure_gain(colour: np.ndarray) -> float:
    """A 16-bit file may use a sliver of its range, where the networks' error would drown it."""
    brightest = int(colour.max()) if colour.dtype == np.uint16 else 0
    return 65535 / brightest if 0 < brightest < 65535 / 4 else 1.0


def detailed(colour: np.ndarray) -> np.ndarray:
    """Where the image is not one flat colour. Flat areas mislead the networks' image-wide pooling,
    and come out uneven, so they are left as they are."""
    window = np.ones((FLAT_WINDOW, FLAT_WINDOW), np.uint8)
    varied = _any_channel(cv2.morphologyEx(colour, cv2.MORPH_GRADIENT, window) != 0)
    return cv2.dilate(varied.view(np.uint8), np.ones((FEATHER, FEATHER), np.uint8)).view(bool)


def coloured(colour: np.ndarray) -> np.ndarray:
    """Where the image is not grey. The networks' channels drift apart on grey."""
    if colour.shape[2] == 1:
        return np.zeros(colour.shape[:2], bool)
    tinted = (colour[..., 0] != colour[..., 1]) | (colour[..., 1] != colour[..., 2])
    return cv2.dilate(tinted.view(np.uint8), np.ones((TINT_WINDOW,) * 2, np.uint8)).view(bool)


def halo_limits(colour: np.ndarray) -> np.ndarray:
    """The least and the most that each pixel's enlargement may be, as (H, W, 2 C) from 0 to 1.

    Drawn edges are sharper than any that a camera or a reduction makes, and the networks ring
    around them. Beside such an edge, a pixel of plain ground keeps within its neighbours' range.
    """
    white, square = white_of(colour.dtype), np.ones((3, 3), np.uint8)
    weights = np.array([LUMA if colour.shape[2] == 3 else (1.0,)])
    levels = cv2.transform(colour.astype(np.float32), weights)
    contrast = cv2.morphologyEx(
        levels, cv2.MORPH_GRADIENT, np.ones((FLAT_WINDOW + FEATHER - 1,) * 2, np.uint8)
    )
    around = np.lib.stride_tricks.sliding_window_view(np.pad(levels, 1, "edge"), levels.shape)
    equals = sum((shifted == levels).view(np.uint8) for row in around for shifted in row) - 1
    ground = (equals >= GROUND_NEIGHBOURS) & (contrast > EDGE_LEVELS / 255 * white)
    limits = np.zeros((*levels.shape, 2, colour.shape[2]), np.float32)
    limits[:, :, 1] = 1
    for side, extreme in enumerate((cv2.erode, cv2.dilate)):
        limits[ground, side] = np.atleast_3d(extreme(colour, square))[ground] / white
    return limits.reshape(*levels.shape, -1)


def clamped(result: Tensor, limits: Tensor, scale: int) -> Tensor:
    """`limits` are `halo_limits`, as (1, 2 C, H, W)."""
    wide = limits.repeat_interleave(scale, 3)[:, :, :, None]
    return result.unflatten(2, (-1, scale)).clamp(*wide.chunk(2, dim=1)).flatten(2, 3)


def without_canvas(colour: np.ndarray, window: Box) -> Box:
    """The window, less the plain canvas on each side where a picture ends in a straight edge."""
    tile = colour[window.slices()]
    views = (tile, tile.swapaxes(0, 1), tile[::-1], tile[:, ::-1].swapaxes(0, 1))
    plain = [_plain_lines(view) for view in views]
    inner = Box(plain[0], plain[1], tile.shape[0] - plain[2], tile.shape[1] - plain[3])
    cuts = []
    for view, lines, span in zip(views, plain, inner.slices()[::-1] * 2, strict=True):
        unlike = (
            (view[lines, span] != view[0, 0]).any(-1)
            if FLAT_WINDOW // 2 < lines < len(view)
            else []
        )
        cuts.append(lines if len(unlike) > 2 * FLAT_WINDOW and np.mean(unlike) > 0.9 else 0)
    top, left, bottom, right = cuts
    return Box(window.top + top, window.left + left, window.bottom - bottom, window.right - right)


def _plain_lines(view: np.ndarray) -> int:
    return next((index for index, line in enumerate(view) if (line != view[0, 0]).any()), len(view))


def edge_padding(colour: np.ndarray, window: Box, uncut: Box) -> tuple[int, int, int, int]:
    """How far to repeat each side (left, right, top, bottom) of a window that is at the image's
    border, or was cut from `uncut`.

    Zero padding leaves a rim on smooth saturated colour, but suits detail better.
    """
    height, width = colour.shape[:2]
    tile = colour[window.slices()]
    sides = (
        (window.left == 0 or window.left > uncut.left, tile[:, :3].swapaxes(0, 1)),
        (window.right == width or window.right < uncut.right, tile[:, -3:].swapaxes(0, 1)),
        (window.top == 0 or window.top > uncut.top, tile[:3]),
        (window.bottom == height or window.bottom < uncut.bottom, tile[-3:]),
    )
    limit = SMOOTH_LEVELS / 255 * white_of(colour.dtype)
    left, right, top, bottom = (
        EDGE_PADDING * bool(outer and (np.ptp(strip, axis=0).max(-1) <= limit).mean() > 0.75)
        for outer, strip in sides
    )
    return left, right, top, bottom


def keep_flat_and_grey(
    result: Tensor, source: Tensor, detail: np.ndarray, colour: np.ndarray
) -> Tensor:
    """`result` is (1, 3, H, W), and the rest are at the size of its `source`."""
    scale = result.shape[2] // source.shape[2]

    def weight(mask: np.ndarray) -> Tensor:
        return soft(torch.from_numpy(mask).to(result.device)[None, None], scale)

    if not colour.all():
        result = luma(result)[:, None].lerp(result, weight(colour))
    if not detail.all():
        result = enlarge(source, scale, "nearest").lerp(result, weight(detail))
    return result


def soft(mask: Tensor, scale: int) -> Tensor:
    """A mask of input pixels, as weights at the output's size."""
    return torch.nn.functional.interpolate(mask.float(), scale_factor=scale, mode="bilinear")


def _any_channel(mask: np.ndarray) -> np.ndarray:
    return np.logical_or.reduce(list(np.atleast_3d(mask).transpose(2, 0, 1)))
