"""All the files of `pixelenv visualize`."""

import base64
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from pixelenv.actions.colours import palette
from pixelenv.atomic import replacing
from pixelenv.pictures.figures import data_address, write_page
from pixelenv.pictures.sheet import draw_animation, draw_comparison, draw_sheet, paint_rewards
from pixelenv.pictures.trace import Trace

LONGEST_SIDE = 1536
"""In output pixels. A page holds a dozen pictures of this size."""
FILES = {"sheet": "sheet.png", "comparison": "before-after.png", "animation": "steps.gif"}
FILES |= {"arrays": "maps.npz", "page": "index.html"}


def write_visuals(story: Trace, paths: dict[str, Path]) -> dict[str, Path]:
    """`paths` has the keys of `FILES`."""
    draw_sheet(story, paths["sheet"])
    draw_comparison(story, paths["comparison"])
    draw_animation(story, paths["animation"])
    _write_arrays(story, paths["arrays"])
    _write_explorer(story, paths["page"])
    return paths


def _write_arrays(story: Trace, path: Path) -> Path:
    arrays: dict[str, Any] = {
        "actions": story.choices,
        "names": [action.name for action in story.actions],
        "shares": story.shares,
    }
    if story.rewards is not None:
        arrays |= {"rewards": story.rewards, "psnr": story.psnr}
    with replacing(path) as stream:
        np.savez(stream, **arrays)
    return path


def _write_explorer(story: Trace, path: Path) -> Path:
    rewards = [] if story.rewards is None else list(paint_rewards(story.rewards))
    episode = {
        "height": story.choices.shape[1],
        "width": story.choices.shape[2],
        "names": [action.name for action in story.actions],
        "colours": palette(story.actions),
        "shares": story.shares.tolist(),
        "psnr": story.psnr,
        "choices": base64.b64encode(zlib.compress(story.choices.tobytes(), 3)).decode(),
        "images": [data_address(image) for image in story.images],
        "rewards": [data_address(np.ascontiguousarray(image)) for image in rewards],
        "truth": None if story.truth is None else data_address(story.truth),
    }
    return write_page("explorer.html", path, title=story.title, steps=story.steps, episode=episode)
