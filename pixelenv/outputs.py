"""One rule for every command that writes: only pixelenv's own earlier output is replaced unasked,
and an input never is.

A file is ours if its folder's ledger lists it, with the hash that it still has. An upscaled image
needs no ledger, since it carries a mark in its EXIF.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pixelenv.errors import PixelenvError

LEDGER = ".pixelenv-outputs"


def identity(path: object) -> tuple[int, int] | None:
    """The same for all of a file's names and links. None for what is not a file."""
    if isinstance(path, str | os.PathLike):
        with suppress(OSError, ValueError):
            status = Path(path).expanduser().stat()
            return status.st_dev, status.st_ino
    return None


class Ledgers:
    """Each line of a ledger is the JSON of a file's name, its hash and a note. The last counts."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, tuple[str, str]]] = defaultdict(dict)

    def note_on(self, path: Path) -> str | None:
        """None unless the file is as pixelenv left it."""
        digest, note = self._entries(path.parent).get(path.name, (None, None))
        return note if digest and path.is_file() and digest == _digest(path) else None

    def record(self, path: Path, note: str = "") -> None:
        entry = (_digest(path), note)
        if self._entries(path.parent).get(path.name) != entry:
            self._folders[path.parent][path.name] = entry
            # Appended, so that several processes can write to one folder.
            with (path.parent / LEDGER).open("a") as ledger:
                ledger.write(json.dumps([path.name, *entry]) + "\n")

    def _entries(self, folder: Path) -> dict[str, tuple[str, str]]:
        if folder not in self._folders and (folder / LEDGER).is_file():
            for line in (folder / LEDGER).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that was cut off
                    name, digest, note = json.loads(line)
                    self._folders[folder][name] = digest, note
        return self._folders[folder]


class Outputs:
    """The places that one command may write to."""

    def __init__(self, inputs: Iterable[object], overwrite: bool) -> None:
        self.inputs = set(map(identity, inputs)) - {None}
        self.overwrite, self.ledgers = overwrite, Ledgers()

    def is_free(self, path: Path) -> bool:
        """False if only a file of our own may be replaced there. Refuses what never may be."""
        if identity(path) in self.inputs:
            raise PixelenvError(f"{path} would replace an input")
        if path.exists() and not path.is_file():
            raise PixelenvError(f"{path} exists, and is not a file")
        return self.overwrite or not os.path.lexists(path)

    def check(self, path: Path) -> None:
        if not self.is_free(path) and self.ledgers.note_on(path) is None:
            raise PixelenvError(f"{path} exists, and is not as pixelenv wrote it: see --overwrite")


@contextmanager
def claiming(paths: Sequence[Path], inputs: Iterable[object], overwrite: bool) -> Iterator[None]:
    """Checks all the paths before the block's work, and records those that it writes."""
    outputs, before = Outputs(inputs, overwrite), list(map(identity, paths))
    places = list(map(os.path.realpath, paths))
    for path, place in zip(paths, places, strict=True):
        if places.count(place) > 1:
            raise PixelenvError(f"{path} is named for two results")
        outputs.check(path)
    try:
        yield
    finally:
        for path, old in zip(paths, before, strict=True):
            if identity(path) not in (old, None):  # writing puts a new file in the old one's place
                outputs.ledgers.record(path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
