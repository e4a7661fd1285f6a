"""The registered actions, by name."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar, get_args, overload

from torch import nn

from pixelenv.errors import PixelenvError
from pixelenv.task.action import SCALES, Action, Reads, Takes

Function = TypeVar("Function", bound=Callable[..., Any])

# Paul Tol's "muted" and "light" schemes, less the colours that the built-in actions have.
SPARE_COLOURS = ("#CC6677", "#99DDFF", "#BBCC33", "#EE8866", "#FFAABB", "#44BB99", "#AAAA00")

REGISTERED: dict[str, Action] = {}
_origin: ContextVar[str] = ContextVar("origin", default="script")


@contextmanager
def registering_from(origin: str) -> Iterator[None]:
    token = _origin.set(origin)
    try:
        yield
    finally:
        _origin.reset(token)


@overload
def register_action(name: str, function: Function, **properties: Any) -> Function: ...
@overload
def register_action(name: str, **properties: Any) -> Callable[[Function], Function]: ...
def register_action(name: str, function: Any = None, **properties: Any) -> Any:
    """Makes a function or torch module an action, by a call or as a decorator.

    It is given an image and, if it has a parameter of that name, `scale`. Properties:

    reads: `current` (the default), the image so far; `base`, the plain enlargement; or `input`,
        the low-resolution image, which it must enlarge. The last two run once an episode.
    takes: `tensor` (the default), (N, 3, H, W) RGB in [0, 1]; or `float32` or `uint8`, one
        (H, W, 3) numpy image at a time.
    colour: `#RRGGBB`, for action maps.
    scales: those it works at.
    margin: how many input pixels around a tile it needs to see.
    cost: billions of multiply-adds to make 1280x720 at x4. A module's is counted if left out.
    bfloat16: it may run under autocast.
    lighter: the name of a cheaper action that `--effort` may use in its place.
    lazy: `function` takes no arguments and makes the real one when it is first needed.
    """
    if function is None:
        return lambda decorated: register_action(name, decorated, **properties)
    existing = REGISTERED.get(name)
    # A notebook may run its cell again; anything else would change what a stored run means.
    if existing and existing.origin != _origin.get():
        raise PixelenvError(f"the action '{name}' is already registered ({existing.origin})")
    REGISTERED[name] = make_action(name, function, origin=_origin.get(), **properties)
    return function


def make_action(
    name: str,
    function: Callable[..., Any],
    *,
    origin: str,
    reads: Reads = "current",
    takes: Takes = "tensor",
    colour: str | None = None,
    scales: Sequence[int] = SCALES,
    margin: int = 8,
    cost: float | None = None,
    bfloat16: bool = False,
    lighter: str | None = None,
    lazy: bool = False,
) -> Action:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .+-]*", name):
        raise PixelenvError(f"an action's name is letters, digits, spaces and .+-_, not {name!r}")
    colour = colour or spare_colour(name)
    faults = {
        "must be a function or a torch module": not callable(function),
        "needs an instance, not the class": isinstance(function, type) and not lazy,
        f"reads one of {get_args(Reads)}, not {reads!r}": reads not in get_args(Reads),
        f"takes one of {get_args(Takes)}, not {takes!r}": takes not in get_args(Takes),
        f"needs a colour like #1A2B3C, not {colour!r}": not re.fullmatch(r"#[\da-fA-F]{6}", colour),
        f"needs scales among {SCALES}": not scales or not set(scales) <= set(SCALES),
        "needs a margin and a cost of 0 or more": margin < 0 or (cost or 0) < 0,
    }
    for rule, broken in faults.items():
        if broken:
            raise PixelenvError(f"the action '{name}' {rule}")

    load = partial(_loaded, function, lazy)
    action = Action(
        name, load, reads, takes, colour, tuple(scales), margin, cost, bfloat16, lighter, origin
    )
    if not lazy:
        action.function = load()
    return action


def _loaded(function: Callable[..., Any], lazy: bool) -> Callable[..., Any]:
    loaded = function() if lazy else function
    return loaded.eval() if isinstance(loaded, nn.Module) else loaded


def spare_colour(name: str) -> str:
    """The same for a name in every process, whatever else is registered."""
    return SPARE_COLOURS[zlib.crc32(name.encode()) % len(SPARE_COLOURS)]
