"""Starting a network from one that was trained for another task."""

import torch
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.agents.networks.base import PolicyNetwork
from pixelenv.checkpoint import Checkpoint, grouped
from pixelenv.errors import PixelenvError
from pixelenv.task.task import Task


def transfer_weights(start: Checkpoint, network: PolicyNetwork, task: Task) -> None:
    """Each output goes to the action of the same name, or else to that action's heavier twin. A
    new action keeps its fresh weights, and a new step takes those of the last one."""
    stored = [_name_in(record) for record in start.header["task"]["actions"]]
    weights, fresh = start.group("network"), network.state_dict()
    if not network.action_axes and stored != [action.name for action in task.actions]:
        raise PixelenvError(
            f"the outputs of {start.path} are for the actions {' '.join(stored)}, and your own "
            "network's cannot be rearranged: name the same actions in that order, or none"
        )
    for key in set(network.per_step) & set(weights):
        weights[key] = weights[key][torch.arange(task.steps).clamp_max(len(weights[key]) - 1)]
    # A router may start from one that has no layers for worth, and the other way round.
    weights = {k: v for k, v in weights.items() if k in fresh or not k.startswith("worth.")}
    weights = {k: v for k, v in fresh.items() if k.startswith("worth.")} | weights
    rows = [_row_of(action, stored) for action in task.actions]
    for key, axis in network.action_axes.items():
        if key in weights:
            weights[key] = _rearranged(weights[key], fresh[key], axis, rows, len(stored))
    Checkpoint(start.header, grouped("network", weights), start.path).load_into(network, "network")


def _name_in(record: dict[str, object]) -> str:
    return f"{record['name']}@{record['share']:g}" if "share" in record else str(record["name"])


def _row_of(action: Action, stored: list[str]) -> int | None:
    return next((stored.index(n) for n in (action.name, action.lighter) if n in stored), None)


def _rearranged(
    old: Tensor, fresh: Tensor, axis: int, rows: list[int | None], count: int
) -> Tensor:
    old_rows, fresh_rows = old.unbind(axis), fresh.unbind(axis)
    if old_rows[0].shape != fresh_rows[0].shape:
        return old  # loading it says what does not fit
    chosen = [fresh_rows[new] if row is None else old_rows[row] for new, row in enumerate(rows)]
    return torch.stack([*chosen, *old_rows[count:]], axis)
