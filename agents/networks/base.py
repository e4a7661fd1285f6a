"""What the trainers need from a policy network."""

import torch
from torch import Tensor, nn

from pixelenv.errors import PixelenvError
from pixelenv.task.episode import Observation

ESTIMATE = "estimate"
"""Under this key of its memory, a network may leave its guess at luma(truth - base)."""


class PolicyNetwork(nn.Module):
    steady = False
    """Its logits are the same at every step."""
    recurrent = False
    """A step needs `observation.memory` from the steps before."""

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """Logits (N, actions, H, W) and values (N, H, W), on the output's grid or the input's."""
        raise NotImplementedError

    def spread(self, returns: Tensor) -> Tensor:
        """How much of its neighbours' next returns an agent counts as its own: none."""
        return returns


class UserNetwork(PolicyNetwork):
    """A researcher's module: (N, 10, H, W) in, logits (N, actions, H, W) and values out."""

    def __init__(self, module: nn.Module, actions: int) -> None:
        super().__init__()
        self.module, self.actions = module, actions

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        tensor = observation.tensor()
        result = self.module(tensor)
        if not torch.compiler.is_exporting():
            self._check(result, tensor)
        logits, values = result
        return logits, values.reshape(logits[:, 0].shape)

    def _check(self, result: object, tensor: Tensor) -> None:
        count, _, *size = tensor.shape
        logits = (count, self.actions, *size)
        shapes = (
            [getattr(part, "shape", ()) for part in result] if isinstance(result, tuple) else []
        )
        if shapes not in ([logits, (count, *size)], [logits, (count, 1, *size)]):
            raise PixelenvError(
                f"the network {type(self.module).__name__} must return logits of shape {logits} "
                f"and values of shape {(count, *size)}"
            )
