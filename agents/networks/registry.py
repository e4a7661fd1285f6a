"""Policy networks by name."""

import copy
from collections.abc import Callable
from typing import Any

from torch import nn

from pixelenv.actions.action import parameters_of
from pixelenv.actions.plugins import load_installed
from pixelenv.agents.networks.base import PolicyNetwork, UserNetwork
from pixelenv.agents.networks.lean import Lean
from pixelenv.agents.networks.mixer import Mixer
from pixelenv.agents.networks.paper import Paper
from pixelenv.agents.networks.router import BlindRouter, EffortRouter, LightRouter, Router
from pixelenv.agents.networks.unet import GaussianUNetPolicy, UNetPolicy
from pixelenv.errors import PixelenvError, unknown
from pixelenv.task.task import Task

NetworkLike = str | nn.Module | Callable[[int], nn.Module]

BUILT_IN = {
    "mixer": Mixer,
    "lean": Lean,
    "router": Router,
    "blind-router": BlindRouter,
    "effort-router": EffortRouter,
    "light-router": LightRouter,
    "unet": UNetPolicy,
    "gaussian-unet": GaussianUNetPolicy,
    "paper": Paper,
}
_REGISTERED: dict[str, Callable[[int], nn.Module]] = {}


def register_network(name: str, factory: Callable[[int], nn.Module] | None = None) -> Any:
    """Makes a torch module available to `--network`, by a call or as a class decorator.

    `factory` is given the number of actions and, if it has a parameter named `channels`, the
    observation's: 10, or 4 for grey. The module maps observations, (N, channels, H, W), to logits
    (N, actions, H, W) and values (N, H, W). A logit of minus infinity masks its action.
    """
    if factory is None:
        return lambda decorated: register_network(name, decorated)
    if name in BUILT_IN:
        raise PixelenvError(f"the network '{name}' is built in: choose another name")
    _REGISTERED[name] = factory
    return factory


def network_name(network: NetworkLike) -> str:
    """Registers a module or a factory under its own name, if it has none yet."""
    if isinstance(network, str):
        return network
    if isinstance(network, nn.Module):
        register_network(type(network).__name__, lambda _: copy.deepcopy(network))
        return type(network).__name__
    name = next((name for name, known in _REGISTERED.items() if known is network), None)
    name = name or getattr(network, "__name__", type(network).__name__)
    register_network(name, network)
    return name


def build_network(name: str, task: Task) -> PolicyNetwork:
    if name in BUILT_IN:
        return BUILT_IN[name](task)
    load_installed()
    if name not in _REGISTERED:
        advice = "Your own needs `register_network`, in this program or a --plugin file."
        raise unknown("network", name, [*BUILT_IN, *_REGISTERED], advice)
    factory: Callable[..., nn.Module] = _REGISTERED[name]
    more = {"channels": task.observation_channels} if "channels" in parameters_of(factory) else {}
    return UserNetwork(factory(len(task.actions), **more), task)
