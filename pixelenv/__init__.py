"""A Gymnasium environment in which every pixel of an image is an agent."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from pixelenv.errors import PixelenvError
from pixelenv.version import __version__ as __version__

if TYPE_CHECKING:
    from pixelenv.actions.plugins import register_action as register_action
    from pixelenv.agents.networks.registry import register_network as register_network
    from pixelenv.agents.policies.lookup import load_policy as load_policy
    from pixelenv.api.benchmarking import benchmark as benchmark
    from pixelenv.api.comparing import compare as compare
    from pixelenv.api.training import train as train
    from pixelenv.api.upscaling import export as export
    from pixelenv.api.upscaling import upscale as upscale
    from pixelenv.api.visualizing import analyze as analyze
    from pixelenv.api.visualizing import visualize as visualize

ENV_ID = "pixelenv/SuperResolution-v0"

gymnasium.register(
    ENV_ID,
    entry_point="pixelenv.task.env:SuperResolutionEnv",
    vector_entry_point="pixelenv.task.env:SuperResolutionVectorEnv",
)

# Each is imported when first used, so that `--help` waits for nothing, nor upscaling for scipy.
_HOMES = {
    "analyze": "api.visualizing",
    "benchmark": "api.benchmarking",
    "compare": "api.comparing",
    "export": "api.upscaling",
    "load_policy": "agents.policies.lookup",
    "register_action": "actions.plugins",
    "register_network": "agents.networks.registry",
    "train": "api.training",
    "upscale": "api.upscaling",
    "visualize": "api.visualizing",
}
__all__ = ["ENV_ID", "PixelenvError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"pixelenv.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pixelenv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
