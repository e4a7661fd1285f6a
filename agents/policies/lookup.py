"""From what a user types, or passes, to a policy."""

import os
from functools import cache
from pathlib import Path

from pixelenv.agents.policies.agent import SHIPPED, Agent, shipped_file
from pixelenv.checkpoint import read_checkpoint
from pixelenv.errors import PixelenvError, unknown
from pixelenv.task.action import SCALES, Action
from pixelenv.task.builtin import SEVEN
from pixelenv.task.lookup import find_action, find_actions, registered_actions
from pixelenv.task.policy import GreedyOracle, Player, Policy, Random, SingleAction, UserPlayer

PolicyLike = str | os.PathLike[str] | Action | Player | Policy
BASELINES = {"random": Random, "greedy-oracle": GreedyOracle}


def load_policy(policy: PolicyLike, scale: int = 4) -> Player:
    """A run or checkpoint, a shipped policy, an action, a baseline, or an object with `actions`
    and `act`. Load one once to use it many times."""
    if scale not in SCALES or not isinstance(scale, int):
        raise PixelenvError(f"the scale must be 1, 2, 3 or 4, not {scale!r}")
    player = _find(policy, scale)
    if isinstance(player, Agent) and player.scale != scale:
        raise PixelenvError(
            f"the policy {player.name} is for x{player.scale}, not for x{scale}: "
            f"use it with --scale {player.scale}"
        )
    for action in player.actions:
        action.check_scale(scale)
    return player


def _find(policy: PolicyLike, scale: int) -> Player:
    if isinstance(policy, Player):
        return policy
    if isinstance(policy, Action):
        return SingleAction(policy)
    if isinstance(policy, Policy):
        return UserPlayer(policy, scale)
    if not isinstance(policy, str | os.PathLike):
        raise PixelenvError(
            f"{type(policy).__name__} is not a policy: it needs `actions` and `act`"
        )
    typed = os.fspath(policy)
    if policy in SHIPPED:
        return _shipped(typed, scale)
    if policy in BASELINES:
        return BASELINES[typed](typed, find_actions(SEVEN, scale))
    path = Path(typed).expanduser()
    player: Player
    if policy in registered_actions() or path.suffix.lower() == ".onnx":
        player = SingleAction(find_action(policy))
    elif path.exists():
        checkpoint = read_checkpoint(path)
        is_policy = checkpoint.header["network"] is not None
        player = Agent.from_checkpoint(checkpoint) if is_policy else SingleAction(find_action(path))
    elif path.suffix or len(path.parts) > 1:
        raise PixelenvError(f"the policy {typed} is no file or folder")
    else:
        raise unknown("policy", typed, [*SHIPPED, *BASELINES, *registered_actions()])
    player.name = typed
    return player


@cache
def _shipped(name: str, scale: int) -> Agent:
    agent = Agent.from_checkpoint(read_checkpoint(shipped_file(name, scale)))
    agent.name = name
    return agent
