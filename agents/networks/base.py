"""What the trainers need from a policy network."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from pixelenv.errors import PixelenvError
from pixelenv.task.choice import MASKED
from pixelenv.task.observation import Observation
from pixelenv.task.task import Task

ESTIMATE = "estimate"
"""Under this key of its memory, a network may leave its guess at luma(truth - base)."""
DEGRADATION = "degradation"
"""And under this one, its guess at the input's `degradation_statistics`."""
WORTH = "worth"
"""And the map that `Player.worth` gives, on any coarse grid."""


class PolicyNetwork(nn.Module):
    steady = False
    """Its logits are the same at every step."""
    recurrent = False
    """A step needs `observation.memory` from the steps before."""
    knows_worth = False
    """It leaves its `WORTH` in its memory."""
    least_margin = 0.0
    """As for a `Player`."""
    reach = 0
    """The margin that it needs around a tile, in output pixels."""
    action_axes: ClassVar[dict[str, int]] = {}
    """The weights that have a row for each action, with that axis. Further rows are the value's."""
    per_step: ClassVar[tuple[str, ...]] = ()
    """The weights whose first axis is the step."""

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """Logits (N, actions, H, W) and values (N, H, W), on the output's grid or the input's."""
        raise NotImplementedError

    def look(self, observation: Observation) -> dict[str, Tensor]:
        """What it makes of the input alone, its estimates among it."""
        return {}

    def remembered(self, observation: Observation) -> dict[str, Tensor]:
        """The same, computed once an episode."""
        if not observation.memory:
            observation.memory.update(self.look(observation))
        return observation.memory

    def spread(self, returns: Tensor) -> Tensor:
        """How much of its neighbours' next returns an agent counts as its own: none."""
        return returns


class UserNetwork(PolicyNetwork):
    """A researcher's module: the observation's tensor in, logits and values out."""

    def __init__(self, module: nn.Module, task: Task) -> None:
        super().__init__()
        self.module, self.actions = module, len(task.actions)

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        tensor = observation.tensor()
        result = self.module(tensor)
        if not torch.compiler.is_exporting():
            self._check(result, tensor)
        logits, values = result
        return logits.clamp_min(MASKED), values.reshape(logits[:, 0].shape)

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
