"""All the files of `pixelenv visualize`."""

import base64
import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap

from pixelenv.actions.colours import palette
from pixelenv.atomic import replacing
from pixelenv.pictures.figures import data_address, write_page
from pixelenv.pictures.sheet import REWARD_COLOURS, draw_animation, draw_comparison, draw_sheet
from pixelenv.pictures.trace import Trace

LONGEST_SIDE = 1536
"""In output pixels. A page holds a dozen pictures of this size."""
MOST_PROBABILITIES = 16_000_000
"""Past this many, the page samples them, so that it still opens."""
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
        "probabilities": story.probabilities,
        "entropy": story.entropy,
        "values": story.values,
        "rewards": story.rewards,
        "regret": story.regret,
        "psnr": story.psnr,
    }
    with replacing(path) as stream:
        np.savez(stream, **{name: array for name, array in arrays.items() if array is not None})
    return path


def _write_explorer(story: Trace, path: Path) -> Path:
    stride = math.ceil(math.sqrt(story.probabilities.size / MOST_PROBABILITIES))
    sampled = np.s_[..., ::stride, ::stride]
    maps = {
        "entropy": (story.entropy, stride),
        "value": (story.values, stride),
        "reward": (story.rewards, 1),
        "regret": (story.regret, 1),
    }
    episode = {
        "height": story.choices.shape[1],
        "width": story.choices.shape[2],
        "names": [action.name for action in story.actions],
        "colours": palette(story.actions),
        "shares": story.shares.tolist(),
        "psnr": story.psnr,
        "choices": _packed(story.choices),
        "stride": stride,
        "probabilities": _packed((story.probabilities[sampled] * 255 + 0.5).astype(np.uint8)),
        "maps": {name: _map(*each) for name, each in maps.items() if each[0] is not None},
        "ramps": {"signed": _ramp(REWARD_COLOURS), "plain": _ramp(colormaps["magma"])},
        "images": [data_address(image) for image in story.images],
        "truth": None if story.truth is None else data_address(story.truth),
    }
    return write_page("explorer.html", path, title=story.title, steps=story.steps, episode=episode)


def _map(values: Any, stride: int) -> dict[str, Any]:
    """As bfloat16. Each step has its own limit, since the first dwarfs the later ones."""
    sampled = np.ascontiguousarray(values[:, ::stride, ::stride], np.float32)
    limits = [np.percentile(abs(step), 99) or abs(step).max() or 1 for step in sampled]
    halves = ((sampled.view(np.uint32) + 0x8000) >> 16).astype("<u2")
    return {"stride": stride, "limits": list(map(float, limits)), "numbers": _packed(halves)}


def _ramp(colours: Colormap) -> list[list[int]]:
    return colours(np.linspace(0, 1, 255), bytes=True).tolist()


def _packed(array: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
