"""Muon (Jordan et al. 2024): Nesterov momentum, with each matrix's step made orthogonal.

torch's own always computes in bfloat16. On a CPU without it, that takes a quarter of an update.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
WEIGHT_DECAY = 0.03
QUINTIC = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5


def orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz: keeps the singular vectors, and brings each singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = QUINTIC
    x = matrix / matrix.norm().clamp_min(1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """A convolution counts as a matrix with a row for each output channel."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                gradient = weight.grad.flatten(1)
                mean = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(gradient))
                direction = orthogonalised(
                    gradient.lerp(mean.lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
                )
                # Steps of the size that Adam takes, so one rate suits both (Liu et al. 2025).
                size = 0.2 * math.sqrt(max(gradient.shape))
                weight.mul_(1 - group["lr"] * WEIGHT_DECAY)
                weight.sub_(direction.reshape(weight.shape), alpha=group["lr"] * size)
