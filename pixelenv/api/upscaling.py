"""`upscale` and `export`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pixelenv.actions.action import SCALES
from pixelenv.agents.policies.lookup import PolicyLike, load_policy
from pixelenv.errors import PixelenvError
from pixelenv.hardware import Precision, choose_device
from pixelenv.images.reading import as_array, checked_array, read_pixels
from pixelenv.images.sources import Location, find_images
from pixelenv.images.writing import DEFAULT_QUALITY
from pixelenv.outputs import claiming
from pixelenv.settings import validated
from pixelenv.task.policy import Player
from pixelenv.upscaling.engine import Upscaler
from pixelenv.upscaling.export import export_onnx
from pixelenv.upscaling.files import FileJob
from pixelenv.upscaling.places import plan
from pixelenv.upscaling.sizing import Enlarger, Target


def upscale(
    image: np.ndarray | Location | Sequence[Location],
    scale: float | None = None,
    policy: PolicyLike = "photo",
    *,
    width: int | None = None,
    height: int | None = None,
    strength: float = 1.0,
    out: Location | None = None,
    format: str | None = None,
    quality: int = DEFAULT_QUALITY,
    overwrite: bool = False,
    strip: bool = False,
    tile: int | None = None,
    effort: float | None = None,
    precision: Precision = "fast",
    device: str | torch.device | None = None,
) -> Any:
    """Enlarges an array or an image file, and returns an array of the same kind.

    The array is (H, W), or (H, W, C) with grey, grey and alpha, RGB or RGBA; of uint8, uint16, or
    floats from 0 to 1. Give a `scale` of up to 16 (by default 4), or a `width`, a `height` or both.
    An `effort` of 1 gives the best picture, and takes the default policy several times as long.

    With `out` it takes files and folders, as `pixelenv upscale` does, and returns an `Outcome`
    that lists what was `written`, `skipped` and `failed`.
    """
    has_size = (width, height) != (None, None)
    if scale is not None and has_size:
        raise PixelenvError("give a scale, or a width and a height, not both")
    scale = 4 if scale is None and not has_size else scale
    target = validated(
        Target, {"scale": scale, "width": width, "height": height, "strength": strength}
    )
    chosen, players = choose_device(device), _players(policy, target.scale)
    upscalers = {
        s: Upscaler(each, chosen, tile, each.effort if effort is None else effort, precision)
        for s, each in players.items()
    }
    enlarger = Enlarger(upscalers, target)
    if out is not None:
        sources: Any = [image] if isinstance(image, str | os.PathLike) else image
        if not isinstance(sources, Sequence):
            raise PixelenvError("`out` is for files and folders: an array comes back as an array")
        return FileJob(enlarger, plan(sources, out, format), quality, overwrite, strip).run()
    if not isinstance(image, str | os.PathLike):
        array = as_array(image)
        large = enlarger(checked_array(array))
        return large.reshape(*large.shape[:2], *array.shape[2:]).astype(array.dtype, copy=False)
    if Path(image).is_dir():
        raise PixelenvError(f"{image} is a folder: say where its results go, with `out`")
    pixels = read_pixels(find_images(image)[0])
    return enlarger(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _players(policy: PolicyLike, scale: float | None) -> dict[int, Player]:
    """For a whole scale that one. For any other size, each that the policy works at."""
    if scale in SCALES:
        return {int(scale): load_policy(policy, int(scale))}
    players, errors = {}, []
    for each in SCALES:
        try:
            players[each] = load_policy(policy, each)
        except PixelenvError as error:
            errors.append(error)
    if not players:
        raise errors[-1]
    return players


def export(policy: PolicyLike, out: Location, scale: int = 4, overwrite: bool = False) -> Path:
    """Writes one ONNX file: `image`, (1, 3, H, W) RGB in [0, 1], to `upscaled`."""
    path, player = Path(out).expanduser(), load_policy(policy, scale)
    with claiming([path], [policy], overwrite):
        return export_onnx(player, path)
