"""The registered actions, by name."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, get_args, overload

import torch
from torch import nn

from pixelenv.actions.action import SCALES, Action, Reads, Takes, parameters_of
from pixelenv.errors import PixelenvError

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
def register_action[Function: Callable[..., Any]](
    name: str, function: Function, **properties: Any
) -> Function: ...
@overload
def register_action[Function: Callable[..., Any]](
    name: str, **properties: Any
) -> Callable[[Function], Function]: ...
def register_action(name: str, function: Any = None, **properties: Any) -> Any:
    """Makes a function or torch module an action, by a call or as a decorator.

    It is given an image and, if it has parameters of those names, `scale` and any of the images
    `current`, `base` and `input`. Properties:

    reads: which image its first parameter gets: `current` (the default), the image so far; `base`,
        the plain enlargement; or `input`, the low-resolution image, which it must enlarge. What
        does not read `current` runs once an episode. A lazy function lists all that it reads.
    takes: `tensor` (the default), (N, C, H, W) in [0, 1]; or `float32` or `uint8`, one
        (H, W, C) numpy image at a time.
    channels: 3 if it needs RGB, or 1 if it needs grey. A module's is read from its first layer.
    colour: `#RRGGBB`, for action maps.
    scales: those it works at.
    margin: how many input pixels around a tile it needs to see.
    cost: billions of multiply-adds to make 1280x720 at x4. A module's is counted if left out.
    bfloat16: it may run under autocast.
    lighter: the name of a cheaper action that `--effort` may use in its place.
    in_place: it may write to its arguments (the default), so it is given copies.
    mend: it means to leave flat and grey areas as they are, so `upscale` may see to that.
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
    reads: Reads | Sequence[Reads] | None = None,
    takes: Takes = "tensor",
    colour: str | None = None,
    scales: Sequence[int] = SCALES,
    channels: int | None = None,
    margin: int = 8,
    cost: float | None = None,
    bfloat16: bool = False,
    lighter: str | None = None,
    in_place: bool = True,
    mend: bool = False,
    backbone: str | None = None,
    lazy: bool = False,
) -> Action:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .+-]*", name):
        raise PixelenvError(f"an action's name is letters, digits, spaces and .+-_, not {name!r}")
    colour = colour or spare_colour(name)
    declared: tuple[Any, ...] = (reads,) if isinstance(reads, str) else tuple(reads or ())
    faults = {
        "must be a function or a torch module": not callable(function),
        "needs an instance, not the class": isinstance(function, type) and not lazy,
        f"reads one of {get_args(Reads)}, not {reads!r}": not set(declared) <= set(get_args(Reads)),
        f"needs 1 or 3 channels, not {channels!r}": channels not in (None, 1, 3),
        f"takes one of {get_args(Takes)}, not {takes!r}": takes not in get_args(Takes),
        f"needs a colour like #1A2B3C, not {colour!r}": not re.fullmatch(r"#[\da-fA-F]{6}", colour),
        f"needs scales among {SCALES}": not scales or not set(scales) <= set(SCALES),
        "needs a margin and a cost of 0 or more": margin < 0 or (cost or 0) < 0,
    }
    for rule, broken in faults.items():
        if broken:
            raise PixelenvError(f"the action '{name}' {rule}")

    action = Action(
        name,
        partial(_loaded, function, lazy),
        declared or ("current",),
        takes,
        colour,
        tuple(scales),
        channels or _first_layers_channels(function),
        margin,
        cost,
        bfloat16,
        lighter,
        in_place,
        mend,
        origin,
        backbone,
    )
    if not lazy:
        action.function = action.load()
        action.reads = _images_read(action, declared)
    return action


def _first_layers_channels(function: Callable[..., Any]) -> int | None:
    layers = function.modules() if isinstance(function, nn.Module) else ()
    first = next((layer.in_channels for layer in layers if isinstance(layer, nn.Conv2d)), None)
    named = set(parameters_of(function)) & set(get_args(Reads))
    return first if first in (1, 3) and len(named) < 2 else None


def _images_read(action: Action, declared: tuple[Reads, ...]) -> tuple[Reads, ...]:
    """From the names of the function's parameters, and what was declared of the first."""
    parameters = list(parameters_of(action.function).values())
    first: Any = parameters[0].name if parameters else ""
    others: list[Any] = [
        parameter.name
        for parameter in parameters[1:]
        if parameter.name in get_args(Reads) and parameter.default in (None, parameter.empty)
    ]
    if len(declared) > 1 or (declared and not others):
        return declared
    if first not in get_args(Reads):
        return (*action.reads, *others)
    # torch calls any layer's argument `input`. Alone, it means ours only if it is enlarged.
    return (
        ("current",)
        if (first, others) == ("input", []) and not _enlarges(action)
        else (first, *others)
    )


def _enlarges(action: Action) -> bool:
    for scale in set(action.scales) - {1}:
        with suppress(PixelenvError), torch.no_grad():
            replace(action, reads=("input",))(torch.zeros(1, 3, 16, 16), scale=scale)
            return True
    return False


def _loaded(function: Callable[..., Any], lazy: bool) -> Callable[..., Any]:
    loaded = function() if lazy else function
    return loaded.eval() if isinstance(loaded, nn.Module) else loaded


def spare_colour(name: str) -> str:
    """The same for a name in every process, whatever else is registered."""
    return SPARE_COLOURS[zlib.crc32(name.encode()) % len(SPARE_COLOURS)]
