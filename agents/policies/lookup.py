"""From what a user types, or passes, to a policy."""

import os
from functools import cache
from pathlib import Path

from pixelenv.actions.action import SCALES, Action
from pixelenv.actions.builtin import SEVEN
from pixelenv.actions.lookup import (
    ONNX_FILE,
    find_action,
    is_blend,
    is_outside_weights,
    known_name,
    registered_actions,
)
from pixelenv.agents.policies.agent import Agent
from pixelenv.checkpoint import Checkpoint, read_checkpoint
from pixelenv.errors import PixelenvError, unknown
from pixelenv.task.policy import GreedyOracle, Player, Policy, Random, SingleAction, UserPlayer
from pixelenv.task.task import make_task

PolicyLike = str | os.PathLike[str] | Action | Player | Policy
BASELINES = {"random": Random, "greedy-oracle": GreedyOracle}
SHIPPED = {
    "photo": ("photo-effort", "photo-wild2", "photo-wild"),
    "fast": ("fast-wild2", "fast-wild"),
    **{name: (name,) for name in ("seven", "filters-15", "filters-25", "filters-50")},
}
"""Each name's files, the newest first. A released file never changes, so a name moves on to new
ones, at the scales that they exist for."""
PHOTO_EFFORT = 0.03
"""Leaves `photo` over twice as fast as SMFANet (see docs/speed.md)."""
SEVEN_MARGIN = 2.0
"""VDSR and MSRCNN differ little, so one of them will mostly do. Chosen on Set14."""


def load_policy(policy: PolicyLike, scale: int = 4) -> Player:
    """A run or checkpoint, a shipped policy, an action, a baseline, or an object with `actions`
    and `act`. Load one once to use it many times."""
    if scale not in SCALES or not isinstance(scale, int):
        raise PixelenvError(f"the scale must be 1, 2, 3 or 4, not {scale!r}")
    player = _find(policy, scale)
    if isinstance(player, SingleAction) and player.task.scale != scale:
        return _single(player.actions[0], scale, player.name)
    if player.task.scale != scale:
        raise PixelenvError(
            f"the policy {player.name} is for x{player.task.scale}, not for x{scale}: "
            f"use it with --scale {player.task.scale}"
        )
    return player


def policy_checkpoint(typed: str, scale: int) -> Checkpoint:
    """Of a shipped policy, a run or a file."""
    name = known_name(typed, SHIPPED)
    checkpoint = read_checkpoint(shipped_file(name, scale) if name else Path(typed).expanduser())
    if checkpoint.header["network"] is None:
        raise PixelenvError(f"{checkpoint.path} holds a backbone, not a policy")
    return checkpoint


def shipped_file(name: str, scale: int) -> Path:
    files = ((s, f"{stem}-x{s}.safetensors") for stem in reversed(SHIPPED[name]) for s in SCALES)
    paths = {s: path for s, file in files if (path := Path(__file__).with_name(file)).exists()}
    if scale not in paths:
        scales = ", ".join(f"x{s}" for s in sorted(paths))
        raise PixelenvError(f"the policy '{name}' works at {scales}, not at x{scale}")
    return paths[scale]


def _find(policy: PolicyLike, scale: int) -> Player:
    if isinstance(policy, Player):
        return policy
    if isinstance(policy, Action):
        return _single(policy, scale, policy.name)
    if isinstance(policy, Policy):
        return UserPlayer(policy, scale)
    if not isinstance(policy, str | os.PathLike):
        raise PixelenvError(
            f"{type(policy).__name__} is not a policy: it needs `actions` and `act`"
        )
    names = [*SHIPPED, *BASELINES, *registered_actions()]
    name, typed = known_name(policy, names), os.fspath(policy)
    if name in SHIPPED:
        return _shipped(name, scale)
    if name in BASELINES:
        return BASELINES[name](name, make_task(SEVEN, scale=scale))
    path = Path(typed).expanduser()
    if name or is_blend(policy) or ONNX_FILE.fullmatch(typed):
        return _single(find_action(policy), scale, name or typed)
    if not path.exists():
        if path.suffix or len(path.parts) > 1:
            raise PixelenvError(f"the policy {typed} is no file or folder")
        raise unknown("policy", typed, names)
    checkpoint = None if is_outside_weights(path) else read_checkpoint(path)
    if checkpoint is None or checkpoint.header["network"] is None:
        return _single(find_action(path), scale, typed)
    agent = Agent.from_checkpoint(checkpoint)
    agent.name = typed
    return agent


def _single(action: Action, scale: int, name: str) -> SingleAction:
    player = SingleAction(action, make_task([action], scale=scale))
    player.name = name
    return player


@cache
def _shipped(name: str, scale: int) -> Agent:
    agent = Agent.from_checkpoint(read_checkpoint(shipped_file(name, scale)))
    agent.name, agent.effort = name, PHOTO_EFFORT if name == "photo" else 1.0
    if name == "seven":
        agent.least_margin = SEVEN_MARGIN
    return agent
