"""Muon (Jordan et al. 2024): Nesterov momentum, with each matrix's step made orthogonal.

torch's own always computes in bfloat16. On a CPU without it, that takes a quarter of an update.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
WEIGHT_DECAY = 0.03
QUINTIC = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
LEAST_MATRIX_SIDE = 16


def is_dense(weight: Tensor) -> bool:
    """Muon suits these. Biases, depthwise filters and narrow layers are left to Adam."""
    return (
        weight.ndim in (2, 4)
        and weight.shape[1] > 1
        and min(len(weight), weight[0].numel()) >= LEAST_MATRIX_SIDE
    )


def orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz on a batch: keeps the singular vectors, and brings each value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = QUINTIC
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """A convolution counts as a matrix with a row for each output channel."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight]["momentum_buffer"] = weight.new_zeros(weight.shape).flatten(
                        1
                    )
            muon(weights, [self.state[w]["momentum_buffer"] for w in weights], group["lr"])


def muon(weights: Sequence[Tensor], momenta: Sequence[Tensor], rate: float) -> None:
    """One step, in place. Weights of one shape are done as a batch."""
    alike = defaultdict(list)
    for weight, momentum in zip(weights, momenta, strict=True):
        alike[weight.shape].append((weight, weight.grad, momentum))
    for members in alike.values():
        batch, each_gradient, means = map(list, zip(*members, strict=True))
        gradients = torch.stack(each_gradient).flatten(2)
        torch._foreach_lerp_(means, gradients.unbind(), 1 - MOMENTUM)
        directions = orthogonalised(gradients.lerp(torch.stack(means), MOMENTUM))
        # Steps of the size that Adam takes, so one rate suits both (Liu et al. 2025).
        size = 0.2 * math.sqrt(max(gradients.shape[1:]))
        stacked = torch.stack(batch)
        steps = (size * directions.reshape(stacked.shape)).add_(stacked, alpha=WEIGHT_DECAY) * rate
        torch._foreach_sub_(batch, steps.unbind())
