"""Policy networks by name."""

import copy
from collections.abc import Callable
from typing import Any

from torch import nn

from pixelenv.agents.networks.base import PolicyNetwork, UserNetwork
from pixelenv.agents.networks.lean import Lean
from pixelenv.agents.networks.paper import Paper
from pixelenv.agents.networks.router import Router
from pixelenv.errors import PixelenvError, unknown
from pixelenv.task.plugins import load_installed

NetworkLike = str | nn.Module | Callable[[int], nn.Module]

BUILT_IN = {"lean": Lean, "router": Router, "paper": Paper}
_REGISTERED: dict[str, Callable[[int], nn.Module]] = {}


def register_network(name: str, factory: Callable[[int], nn.Module] | None = None) -> Any:
    """Makes a torch module available to `--network`, by a call or as a class decorator.

    `factory` is given the number of actions. The module maps observations, (N, 10, H, W), to a
    pair: logits (N, actions, H, W) and values (N, H, W).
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


def build_network(name: str, actions: int, scale: int) -> PolicyNetwork:
    if name in BUILT_IN:
        return BUILT_IN[name](actions, scale)
    load_installed()
    if name not in _REGISTERED:
        advice = "Your own needs `register_network`, in this program or a --plugin file."
        raise unknown("network", name, [*BUILT_IN, *_REGISTERED], advice)
    return UserNetwork(_REGISTERED[name](actions), actions)
