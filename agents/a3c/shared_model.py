"""The one copy of the weights and of Adam's state that every worker updates."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from pixelenv.agents.common.muon import is_dense, muon
from pixelenv.agents.runs.config import A3CConfig

ADAM_STATE = ("exp_avg", "exp_avg_sq", "step")
ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
ADAM |= {"amsgrad": False, "maximize": False}


class SharedModel:
    """All of it is views of one flat tensor, which may be shared memory. Nothing is locked.

    `modules` are this process's own copies, the policy's first. The optimisers are called as
    functions, since making one of torch's objects imports its compiler, which takes seconds.
    """

    def __init__(self, modules: Sequence[nn.Module], config: A3CConfig, memory: Tensor) -> None:
        self.memory = memory
        self.own = [p for module in modules for p in module.parameters()]
        self.own_buffers = [b for module in modules for b in module.buffers()]
        shapes = _shapes(modules)
        views = (
            v.view(s)
            for v, s in zip(memory.split([s.numel() for s in shapes]), shapes, strict=True)
        )
        self.weights = [next(views) for _ in self.own]
        self.buffers = [next(views) for _ in self.own_buffers]
        self.moments = {w: [next(views) for _ in ADAM_STATE] for w in self.weights}
        """Muon keeps its momentum in Adam's first, so that it is shared and saved alike."""
        count = len(list(modules[0].parameters()))
        policy, tuned = self.weights[:count], self.weights[count:]
        by_muon = {w for w in policy if config.optimizer == "muon" and is_dense(w)}
        self.groups = [
            (self._muon, [w for w in policy if w in by_muon], config.lr),
            (self._adam, [w for w in policy if w not in by_muon], config.lr),
            (self._adam, tuned, config.backbone_lr),
        ]

    @staticmethod
    def size(modules: Sequence[nn.Module]) -> int:
        return sum(shape.numel() for shape in _shapes(modules))

    @torch.no_grad()
    def start(self, optimiser_state: dict[str, Tensor]) -> None:
        """Takes this process's weights, and a resumed run's state."""
        torch._foreach_copy_(self.weights + self.buffers, self.own + self.own_buffers)
        if optimiser_state:
            for name, tensor in self.optimiser_state().items():
                tensor.copy_(optimiser_state[name])

    def optimiser_state(self) -> dict[str, Tensor]:
        return {
            f"{index}/{name}": tensor
            for index, moments in enumerate(self.moments.values())
            for name, tensor in zip(ADAM_STATE, moments, strict=True)
        }

    @torch.no_grad()
    def pull(self) -> None:
        own, shared = self.own + self.own_buffers, self.weights + self.buffers
        torch._foreach_copy_(own, _moved_as_one(shared, own[0].device))

    @torch.no_grad()
    def push(self, rate: float) -> None:
        """Applies this process's gradients. A weight that has none is left alone."""
        gradients = [own.grad for own in self.own if own.grad is not None]
        moved = iter(_moved_as_one(gradients, self.memory.device))
        for weight, own in zip(self.weights, self.own, strict=True):
            weight.grad = None if own.grad is None else next(moved).to(weight).contiguous()
        for optimiser, weights, full_rate in self.groups:
            if learning := [weight for weight in weights if weight.grad is not None]:
                optimiser(learning, full_rate * rate)
        for buffer, own_buffer in zip(self.buffers, self.own_buffers, strict=True):
            buffer.copy_(own_buffer)

    def _adam(self, weights: list[Tensor], rate: float) -> None:
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        means, squares, steps = map(list, zip(*(self.moments[w] for w in weights), strict=True))
        adam(weights, gradients, means, squares, [], steps, fused=True, lr=rate, **ADAM)

    def _muon(self, weights: list[Tensor], rate: float) -> None:
        muon(weights, [self.moments[weight][0].flatten(1) for weight in weights], rate)


def _moved_as_one(tensors: list[Tensor], device: torch.device) -> list[Tensor]:
    """Each copy to or from a GPU makes the CPU wait, so there is one for all."""
    if not tensors or tensors[0].device == device:
        return tensors
    flat = torch.cat([tensor.flatten() for tensor in tensors]).to(device)
    pieces = flat.split([tensor.numel() for tensor in tensors])
    return [piece.view(tensor.shape) for piece, tensor in zip(pieces, tensors, strict=True)]


def _shapes(modules: Sequence[nn.Module]) -> list[torch.Size]:
    weights = [p.shape for module in modules for p in module.parameters()]
    buffers = [b.shape for module in modules for b in module.buffers()]
    return weights + buffers + [s for shape in weights for s in (shape, shape, torch.Size())]
