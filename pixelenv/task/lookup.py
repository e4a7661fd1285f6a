"""From what a user types to actions."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from pixelenv.checkpoint import BEST, LATEST, read_checkpoint
from pixelenv.errors import PixelenvError, unknown
from pixelenv.task.action import Action
from pixelenv.task.onnx_action import onnx_action
from pixelenv.task.plugins import load_installed
from pixelenv.task.registry import REGISTERED, register_action, spare_colour
from pixelenv.task.stored import restore_actions

ActionLike = str | os.PathLike[str] | Action | Callable[..., Any]
MAX_ACTIONS = 255  # action maps are stored as bytes


def registered_actions() -> dict[str, Action]:
    load_installed()
    return REGISTERED


def as_action(wanted: ActionLike) -> str | os.PathLike[str] | Action:
    """A function or module becomes the action that it is registered as. If it is not, it is
    registered under its own name, as one that reads the current image."""
    if isinstance(wanted, str | os.PathLike | Action):
        return wanted
    for action in REGISTERED.values():
        if action.origin != "built-in" and vars(action).get("function") is wanted:
            return action
    name = getattr(wanted, "__name__", type(wanted).__name__).strip("<>")
    if name == "lambda":
        name = next(f"{name}-{n}" for n in count(1) if f"{name}-{n}" not in REGISTERED)
    register_action(name, wanted)
    return REGISTERED[name]


def find_action(wanted: ActionLike) -> Action:
    """A registered name, an ONNX file, or the run folder or checkpoint of a trained backbone."""
    wanted = as_action(wanted)
    if isinstance(wanted, Action):
        return wanted
    if isinstance(wanted, str) and wanted in registered_actions():
        return REGISTERED[wanted]
    path = Path(wanted).expanduser()
    if not path.exists():
        if path.suffix or len(path.parts) > 1:
            raise PixelenvError(f"{path}: no such file or folder")
        raise unknown("action", str(wanted), REGISTERED, "Your own need --plugin FILE.py.")
    if path.suffix.lower() == ".onnx":
        return onnx_action(_name_from(path), path.read_bytes())
    checkpoint = read_checkpoint(path)
    if checkpoint.header["network"] is not None:
        raise PixelenvError(f"{path} holds a policy, which cannot be an action")
    name = _name_from(path)
    return replace(restore_actions(checkpoint)[0], name=name, colour=spare_colour(name))


def find_actions(wanted: Sequence[ActionLike], scale: int) -> list[Action]:
    actions = [find_action(one) for one in ([wanted] if isinstance(wanted, str) else wanted)]
    if not 1 <= len(actions) <= MAX_ACTIONS:
        raise PixelenvError(f"choose from 1 to {MAX_ACTIONS} actions, not {len(actions)}")
    names = [action.name for action in actions]
    for action in actions:
        action.check_scale(scale)
        if names.count(action.name) > 1:
            raise PixelenvError(f"two of the actions are named '{action.name}'")
    return actions


def _name_from(path: Path) -> str:
    path = path.resolve()
    if path.name in (BEST, LATEST):
        path = path.parent
    return re.sub(r"^\W|[^\w .+-]", "_", path.name if path.is_dir() else path.stem)
