"""Files that are either whole or absent."""

import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pixelenv.errors import PixelenvError

PARTIAL = ".partial"
WAITS = (0.05, 0.2, 0.5, 1, 3) if os.name == "nt" else ()
"""In seconds. Windows cannot replace a file while a reader or a virus scanner has it open."""


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """A stream whose bytes take the name `path` only once they are all written."""
    # A fixed name, so that the next attempt overwrites what a killed process left.
    partial = path.with_name(f".{zlib.crc32(os.fsencode(path.name)):08x}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w+b") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        _rename(partial, path)
    except OSError as error:
        raise PixelenvError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _rename(partial: Path, path: Path) -> None:
    for wait in WAITS:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(wait)
    partial.replace(path)


def write_text(path: Path, text: str) -> Path:
    with replacing(path) as stream:
        stream.write(text.encode(errors="replace"))
    return path
