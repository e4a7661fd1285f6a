"""What every trainer does with its gradients, its optimiser's state and its random numbers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pixelenv.errors import Diverged, PixelenvError


def seed_from(numbers: Sequence[int]) -> int:
    return int(np.random.default_rng(numbers).integers(1 << 62))


def freeze(network: nn.Module, layers: Sequence[str], name: str) -> None:
    """Every weight learns but those of these layers."""
    paths = {weight: set(path.split(".")) for path, weight in network.named_parameters()}
    if missing := set(layers).difference(*paths.values()):
        raise PixelenvError(f"'{name}' has no layer named '{min(missing)}' to freeze")
    for weight, path in paths.items():
        weight.requires_grad_(path.isdisjoint(layers))
    if not any(weight.requires_grad for weight in paths):
        raise PixelenvError(f"every layer of '{name}' is frozen: leave one to learn")


def clip_gradient(module: nn.Module, most: float) -> None:
    if not nn.utils.clip_grad_norm_(module.parameters(), most, foreach=True).isfinite():
        raise Diverged


def named_state(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    """As `INDEX/NAME`, for a checkpoint."""
    state = optimiser.state_dict()["state"]
    return {f"{index}/{name}": tensor for index in state for name, tensor in state[index].items()}


def load_named_state(optimiser: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        index, name = key.split("/")
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
