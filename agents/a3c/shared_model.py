"""The one copy of the weights and of Adam's state that every worker updates."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pixelenv.agents.common.muon import Muon, is_dense
from pixelenv.agents.common.optimisation import named_state
from pixelenv.agents.runs.config import A3CConfig

ADAM_STATE = ("exp_avg", "exp_avg_sq")


class SharedModel:
    """All of it is views of one flat tensor, which may be shared memory. Nothing is locked.

    `modules` are this process's own copies, the policy's first.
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
        policy = len(list(modules[0].parameters()))
        self.rates = (config.lr, config.backbone_lr)
        groups = [{"params": self.weights[:policy]}, {"params": self.weights[policy:]}]
        self.adam = torch.optim.Adam(groups, fused=True)
        self.dense = [
            w for w in self.weights[:policy] if config.optimizer == "muon" and is_dense(w)
        ]
        self.muon = Muon([{"params": self.dense}])
        for weight in self.weights:  # Adam would otherwise make its state, unshared, on first use
            self.adam.state[weight] = {name: next(views) for name in (*ADAM_STATE, "step")}
        for weight in self.dense:  # in Adam's place for it, so it is shared and saved alike
            momentum = self.adam.state[weight]["exp_avg"].flatten(1)
            self.muon.state[weight] = {"momentum_buffer": momentum}

    @staticmethod
    def size(modules: Sequence[nn.Module]) -> int:
        return sum(shape.numel() for shape in _shapes(modules))

    @torch.no_grad()
    def start(self, optimiser_state: dict[str, Tensor]) -> None:
        """Takes this process's weights, and a resumed run's state."""
        torch._foreach_copy_(self.weights + self.buffers, self.own + self.own_buffers)
        if optimiser_state:
            for name, tensor in named_state(self.adam).items():
                tensor.copy_(optimiser_state[name])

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
        for group, full in zip(self.adam.param_groups, self.rates, strict=True):
            group["lr"] = full * rate
        if self.dense:
            self.muon.param_groups[0]["lr"] = self.rates[0] * rate
            self.muon.step()
            self.muon.zero_grad()
        self.adam.step()
        for buffer, own_buffer in zip(self.buffers, self.own_buffers, strict=True):
            buffer.copy_(own_buffer)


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
