"""From what a user types, or passes, to actions. This is the only place where names are read."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from pixelenv.actions.action import Action
from pixelenv.actions.onnx_action import DECLARATIONS, onnx_action, read_onnx
from pixelenv.actions.plugins import load_installed
from pixelenv.actions.registry import REGISTERED, make_action, spare_colour
from pixelenv.actions.spandrel_action import PICKLED, read_weights, spandrel_action
from pixelenv.actions.stored import restore_actions
from pixelenv.checkpoint import BEST, LATEST, read_checkpoint
from pixelenv.errors import PixelenvError, unknown

ActionLike = str | os.PathLike[str] | Action | Callable[..., Any]
MAX_ACTIONS = 255  # action maps are stored as bytes
SHIPPED_PREFIX = "shipped:"
ONNX_FILE = re.compile(r"(.+\.onnx)((?::[\w-]+)*)", re.I)
BLEND = re.compile(r".+@-?(\d+\.?\d*|\.\d+)")


def registered_actions() -> dict[str, Action]:
    load_installed()
    return REGISTERED


def lighter_of(action: Action) -> Action:
    return find_action(f"{SHIPPED_PREFIX}{action.lighter}")


def known_name(typed: object, names: Sequence[str] | Mapping[str, object]) -> str | None:
    """The one of `names` that was typed, if any. A run folder of that name makes it ambiguous."""
    name = typed.removeprefix(SHIPPED_PREFIX) if isinstance(typed, str) else None
    if name is None or name not in names:
        return None
    if name == typed and any(Path(name, file).is_file() for file in (BEST, LATEST)):
        raise PixelenvError(
            f"'{name}' is both one of pixelenv's names and a run in this folder: "
            f"write ./{name} or {SHIPPED_PREFIX}{name}"
        )
    return name


def is_blend(typed: object) -> bool:
    return isinstance(typed, str) and bool(BLEND.fullmatch(typed)) and not Path(typed).exists()


def find_action(wanted: ActionLike, found: dict[str, Action] | None = None) -> Action:
    """A registered name, an ONNX file, a trained backbone's run or checkpoint, a blend of any of
    those, or a function or module.

    `found` holds actions by what was typed. They come first, and new ones are added.
    """
    found = {} if found is None else found
    if isinstance(wanted, Action):
        return wanted
    if not isinstance(wanted, str | os.PathLike):
        return _from_function(wanted)
    if not isinstance(wanted, str):
        return _from_path(Path(wanted))
    if wanted not in found:
        if is_blend(wanted):
            name, _, share = wanted.rpartition("@")
            found[wanted] = _blend(find_action(name, found), share)
        elif known := known_name(wanted, registered_actions()):
            found[wanted] = REGISTERED[known]
        else:
            found[wanted] = _from_path(Path(wanted))
    return found[wanted]


def find_actions(
    wanted: ActionLike | Sequence[ActionLike], stored: Sequence[Action] = ()
) -> tuple[Action, ...]:
    """A name that one of the `stored` actions has means that one, with the weights that it has."""
    found = {action.source.name: action.source for action in stored}
    listed = wanted if isinstance(wanted, Sequence) and not isinstance(wanted, str) else [wanted]
    if not 1 <= len(listed) <= MAX_ACTIONS:
        raise PixelenvError(f"choose from 1 to {MAX_ACTIONS} actions, not {len(listed)}")
    actions: dict[str, Action] = {}
    for one in listed:
        action = find_action(one, found)
        if action.name in actions:
            if isinstance(one, str | os.PathLike | Action):
                raise PixelenvError(f"two of the actions are named '{action.name}'")
            names = (f"{action.name}-{number}" for number in count(2))
            name = next(name for name in names if name not in actions)
            action = replace(action, name=name, colour=spare_colour(name))
        actions[action.name] = action
    return tuple(actions.values())


def _blend(action: Action, typed_share: str) -> Action:
    if action.blend_of or not 0 < float(typed_share) <= 1:
        raise PixelenvError(
            f"'{action.name}@{typed_share}' is no blend: that is one action, then @, "
            "then a share above 0 and at most 1"
        )
    blend = action.blended(float(typed_share))
    return replace(blend, colour=spare_colour(blend.name))


def _from_function(function: Callable[..., Any]) -> Action:
    """The action that it is registered as, or else a new one that no name leads to."""
    for action in REGISTERED.values():
        if vars(action).get("function") is function:
            return action
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return make_action(name, function, origin="script")


def _from_path(path: Path) -> Action:
    if model := ONNX_FILE.fullmatch(str(path.expanduser())):
        file, declared = Path(model[1]), model[2].lower().split(":")[1:]
        if wrong := set(declared) - set(DECLARATIONS):
            raise unknown("declaration", min(wrong), DECLARATIONS)
        return onnx_action(_name_from(file), read_onnx(file, declared))
    path = path.expanduser()
    if not path.exists():
        if path.suffix or len(path.parts) > 1:
            raise PixelenvError(f"{path}: no such file or folder")
        raise unknown("action", str(path), REGISTERED, "Your own need --plugin FILE.py.")
    name = _name_from(path)
    if is_outside_weights(path):
        return spandrel_action(name, read_weights(path))
    checkpoint = read_checkpoint(path)
    if checkpoint.header["network"] is not None:
        raise PixelenvError(f"{path} holds a policy, which cannot be an action")
    return replace(restore_actions(checkpoint)[0], name=name, colour=spare_colour(name))


def is_outside_weights(path: Path) -> bool:
    """A file of weights that is not one of our checkpoints."""
    with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
        return "format_version" not in (file.metadata() or {})
    return path.suffix.lower() in PICKLED


def _name_from(path: Path) -> str:
    path = path.resolve()
    if path.name in (BEST, LATEST):
        path = path.parent
    return re.sub(r"^\W|[^\w .+-]", "_", path.name if path.is_dir() else path.stem)
