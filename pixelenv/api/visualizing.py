"""`visualize` and `analyze`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pixelenv.actions.lookup import ActionLike, find_action
from pixelenv.agents.policies.lookup import PolicyLike, load_policy
from pixelenv.errors import PixelenvError
from pixelenv.hardware import choose_device
from pixelenv.images.degrade import Degradation, name_of, parse_degradation
from pixelenv.images.reading import as_array, as_rgb, checked_array, hidden_pixels, read_pixels
from pixelenv.images.resize import crop_to_multiple, shrink
from pixelenv.images.sources import Location, find_images
from pixelenv.images.tensors import to_tensor
from pixelenv.outputs import claiming
from pixelenv.pictures.analysis import INPUT_SIDE, write_analysis
from pixelenv.pictures.trace import centre, degraded_pair, trace
from pixelenv.pictures.visualize import FILES, LONGEST_SIDE, write_visuals
from pixelenv.task.task import RewardFunction, checked_reward
from pixelenv.upscaling.engine import Upscaler

log = logging.getLogger(__name__)


def visualize(
    image: np.ndarray | Location,
    out: Location,
    policy: PolicyLike = "seven",
    scale: int = 4,
    degradation: str | Degradation | None = None,
    *,
    as_is: bool = False,
    reward: str | RewardFunction = "rgb",
    crop: Sequence[int] | None = None,
    seed: int = 0,
    overwrite: bool = False,
    device: str | torch.device | None = None,
) -> dict[str, Path]:
    """Draws an episode, and returns the paths of the files that it wrote.

    The image is a truth to degrade (by default `clean`) or, with `as_is`, a low-resolution input.
    `crop` is (left, top, width, height).
    """
    if as_is and degradation:
        raise PixelenvError("an image that is taken as it is cannot also be degraded")
    upscaler = Upscaler(load_policy(policy, scale), choose_device(device), careful=False)
    pixels, name = _read(image, crop)
    longest = LONGEST_SIDE // scale if as_is else LONGEST_SIDE
    if max(pixels.shape[:2]) > longest:
        log.warning(
            "showing the middle %d pixels of %s: --crop chooses another part", longest, name
        )
        pixels = centre(pixels, longest)
    task, spec = upscaler.player.task, degradation or "clean"
    pixels, hidden = as_rgb(pixels), hidden_pixels(pixels)
    if as_is:
        story = trace(upscaler, pixels, None, name)
    else:
        pair = degraded_pair(pixels, parse_degradation(spec), task, abs(seed))
        story = trace(upscaler, *pair, f"{name}, {name_of(spec)}")
    story.reward = checked_reward(reward)
    if hidden is not None:
        story.hide(
            hidden.repeat(scale, 0).repeat(scale, 1) if as_is else crop_to_multiple(hidden, scale)
        )
    paths = {part: Path(out).expanduser() / file for part, file in FILES.items()}
    with claiming(list(paths.values()), [*_files(image), policy], overwrite):
        return write_visuals(story, paths)


def analyze(
    backbone: ActionLike,
    image: np.ndarray | Location,
    out: Location,
    scale: int = 4,
    *,
    layer: str | None = None,
    crop: Sequence[int] | None = None,
    overwrite: bool = False,
    device: str | torch.device | None = None,
) -> dict[str, Any]:
    """A backbone's receptive field, attribution map and feature spectrum, on the middle of a true
    image once it is reduced. Returns the `diffusion_index`, the `layer` and the `picture`."""
    action, chosen = find_action(backbone), choose_device(device)
    action.check_scale(scale)
    pixels, name = _read(image, crop)
    if min(pixels.shape[:2]) < 8 * scale:
        raise PixelenvError(f"{name} is too small to analyse: it needs {8 * scale} pixels a side")
    small = shrink(crop_to_multiple(centre(as_rgb(pixels), INPUT_SIDE * scale), scale), scale)
    stem = Path(out).expanduser() / "analysis"
    paths = [stem.with_suffix(suffix) for suffix in (".json", ".npz", ".png")]
    with claiming(paths, [*_files(image), backbone], overwrite):
        return write_analysis(action, to_tensor([small], chosen), scale, layer, *paths)


def _files(image: np.ndarray | Location) -> list[Path]:
    return find_images(image) if isinstance(image, str | os.PathLike) else []


def _read(image: np.ndarray | Location, crop: Sequence[int] | None) -> tuple[np.ndarray, str]:
    if paths := _files(image):
        if len(paths) > 1:
            raise PixelenvError(f"{image} holds {len(paths)} images: name one")
        pixels, name = read_pixels(paths[0]), paths[0].name
    else:
        pixels, name = checked_array(as_array(image)), "an image"
    if crop is None:
        return pixels, name
    left, top, width, height = crop
    part = pixels[top : top + height, left : left + width]
    if min(crop) < 0 or not part.size:
        raise PixelenvError(
            f"the crop lies outside {name}, which is {pixels.shape[1]}x{pixels.shape[0]}"
        )
    return part, name
