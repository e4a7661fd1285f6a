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
from pixelenv.pictures.trace import centre, centre_of_pair, degraded_pair, trace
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
    truth: np.ndarray | Location | None = None,
    reward: str | RewardFunction = "rgb",
    crop: Sequence[int] | None = None,
    seed: int = 0,
    overwrite: bool = False,
    device: str | torch.device | None = None,
) -> dict[str, Path]:
    """Draws an episode, and returns the paths of the files that it wrote.

    The image is a truth to degrade (by default `clean`). With `as_is` it is a low-resolution
    input, and with `truth` the input of a real pair. `crop` is (left, top, width, height).
    """
    is_input = as_is or truth is not None
    if is_input and degradation:
        raise PixelenvError("an image that is taken as it is cannot also be degraded")
    upscaler = Upscaler(load_policy(policy, scale), choose_device(device), careful=False)
    pixels, name = _read(image, crop)
    large = None if truth is None else _read_truth(truth, image, crop, scale)
    longest = LONGEST_SIDE // scale if is_input else LONGEST_SIDE
    if max(pixels.shape[:2]) > longest:
        log.warning(
            "showing the middle %d pixels of %s: --crop chooses another part", longest, name
        )
        if large is not None:
            large = centre_of_pair(pixels, large, LONGEST_SIDE, scale)[1]
        pixels = centre(pixels, longest)
    pixels, hidden = as_rgb(pixels), hidden_pixels(pixels)
    if not is_input:
        spec = degradation or "clean"
        pixels, large = degraded_pair(
            pixels, parse_degradation(spec), upscaler.player.task, abs(seed)
        )
        name = f"{name}, {name_of(spec)}"
    story = trace(upscaler, pixels, large, name, checked_reward(reward), with_regret=True)
    if hidden is not None:
        story.hide(
            hidden.repeat(scale, 0).repeat(scale, 1)
            if is_input
            else crop_to_multiple(hidden, scale)
        )
    paths = {part: Path(out).expanduser() / file for part, file in FILES.items()}
    with claiming(list(paths.values()), [*_files(image), *_files(truth), policy], overwrite):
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


def _files(image: np.ndarray | Location | None) -> list[Path]:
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


def _read_truth(
    truth: np.ndarray | Location,
    image: np.ndarray | Location,
    crop: Sequence[int] | None,
    scale: int,
) -> np.ndarray:
    """The part that matches the input's `crop`."""
    (large, name), (height, width) = _read(truth, None), _read(image, None)[0].shape[:2]
    large = crop_to_multiple(as_rgb(large), scale)
    if large.shape[:2] != (height * scale, width * scale):
        raise PixelenvError(
            f"the truth ({name}) must be {scale} times the size of its {width}x{height} input"
        )
    return _read(large, crop and [scale * length for length in crop])[0]
