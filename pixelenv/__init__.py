"""A Gymnasium environment in which every pixel of an image is an agent."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from pixelenv.errors import PixelenvError

if TYPE_CHECKING:
    from pixelenv.api import *  # noqa: F403

__version__ = "0.1.0"

ENV_ID = "pixelenv/SuperResolution-v0"

gymnasium.register(
    ENV_ID,
    entry_point="pixelenv.task.env:SuperResolutionEnv",
    vector_entry_point="pixelenv.task.env:SuperResolutionVectorEnv",
)

_API = (
    "analyze",
    "benchmark",
    "export",
    "load_policy",
    "register_action",
    "register_network",
    "train",
    "upscale",
    "upscale_files",
    "visualize",
)
__all__ = ["ENV_ID", "PixelenvError"]
__all__ += _API


def __getattr__(name: str) -> Any:
    # Lazy, so that `import pixelenv` and `pixelenv --help` do not wait for torch.
    if name in _API:
        return getattr(import_module("pixelenv.api"), name)
    raise AttributeError(f"module 'pixelenv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_API})
