"""`upscale`, `upscale_files` and `export`."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from pixelenv.agents.policies.lookup import PolicyLike, load_policy
from pixelenv.errors import PixelenvError
from pixelenv.hardware import Precision, choose_device
from pixelenv.images.reading import read_photo
from pixelenv.images.sources import Location
from pixelenv.images.writing import DEFAULT_QUALITY
from pixelenv.upscaling.engine import Upscaler
from pixelenv.upscaling.export import export_onnx
from pixelenv.upscaling.files import Outcome, plan, upscale_all


def upscale(
    image: np.ndarray | Location,
    scale: int = 4,
    policy: PolicyLike = "photo",
    *,
    tile: int | None = None,
    effort: float = 1.0,
    precision: Precision = "fast",
    device: str | torch.device | None = None,
) -> np.ndarray:
    """Enlarges an array, or an image file, and returns an array of the same kind.

    The array is (H, W), or (H, W, C) with grey, grey and alpha, RGB or RGBA; of uint8, uint16, or
    floats from 0 to 1. For folders, and to write files, see `upscale_files`.
    """
    upscaler = Upscaler(
        load_policy(policy, scale), scale, choose_device(device), tile, effort, precision
    )
    if not isinstance(image, str | os.PathLike):
        return upscaler(np.asarray(image))
    if Path(image).is_dir():
        raise PixelenvError(f"{image} is a folder: use pixelenv.upscale_files")
    pixels = read_photo(Path(image).expanduser()).pixels
    return upscaler(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def upscale_files(
    inputs: Location | Sequence[Location],
    out: Location,
    scale: int = 4,
    policy: PolicyLike = "photo",
    *,
    format: str | None = None,
    quality: int = DEFAULT_QUALITY,
    overwrite: bool = False,
    tile: int | None = None,
    effort: float = 1.0,
    precision: Precision = "fast",
    device: str | torch.device | None = None,
) -> Outcome:
    """As `pixelenv upscale`. The outcome lists what was `written`, `skipped` and `failed`."""
    upscaler = Upscaler(
        load_policy(policy, scale), scale, choose_device(device), tile, effort, precision
    )
    sources = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return upscale_all(upscaler, plan(sources, Path(out).expanduser(), format), quality, overwrite)


def export(policy: PolicyLike, out: Location, scale: int = 4) -> Path:
    """Writes one ONNX file: `image`, (1, 3, H, W) RGB in [0, 1], to `upscaled`."""
    return export_onnx(load_policy(policy, scale), scale, Path(out).expanduser())
