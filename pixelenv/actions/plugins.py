"""Users' code that registers actions: files that they name, and installed packages."""

import importlib.util
import os
import sys
import zlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from pixelenv.actions import builtin  # noqa: F401  (ours come first, so that none is shadowed)
from pixelenv.actions.registry import register_action as register_action
from pixelenv.actions.registry import registering_from
from pixelenv.errors import PixelenvError, one_line

LOADED: list[Path] = []
"""The files loaded so far, which spawned workers load again."""


def load_plugins(files: Iterable[str | os.PathLike[str]]) -> None:
    for file in files:
        path = Path(file).expanduser().resolve()
        if path not in LOADED:
            _load_file(path)
            LOADED.append(path)


def _load_file(path: Path) -> None:
    name = f"pixelenv_plugin_{zlib.crc32(os.fsencode(path)):x}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise PixelenvError(f"the plug-in {path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # it may import its neighbours, as a script can
    try:
        with registering_from(f"plugin {path.name}"):
            spec.loader.exec_module(module)
    except Exception as error:
        raise PixelenvError(f"the plug-in {path} failed: {one_line(error)}") from error


@cache
def load_installed() -> None:
    """An entry point in `pixelenv.actions` names a module or a function that registers."""
    for entry in entry_points(group="pixelenv.actions"):
        package = entry.dist.name if entry.dist else entry.name
        try:
            with registering_from(f"package {package}"):
                loaded = entry.load()
                if callable(loaded):
                    loaded()
        except Exception as error:
            raise PixelenvError(
                f"the plug-in package {package} failed: {one_line(error)}"
            ) from error
