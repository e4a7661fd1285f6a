"""Finding the images that a user means: a file, a folder's, or the embedded photos."""

import logging
import os
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from pixelenv.checkpoint import BEST, LATEST
from pixelenv.errors import PixelenvError
from pixelenv.images.marks import mark_on
from pixelenv.images.opening import READABLE, UNREADABLE
from pixelenv.outputs import Ledgers, identity

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]

PHOTOS = Path(__file__).parent / "photos"
EMBEDDED_TRAINING = (
    *("astronaut.png", "rocket.jpg", "ihc.png", "hubble_deep_field.jpg", "camera.png"),
    *("brick.png", "grass.png", "gravel.png", "coins.png", "text.png"),
)
EMBEDDED_VALIDATION = ("coffee.png", "chelsea.png")
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def embedded(names: Sequence[str]) -> list[Path]:
    return [PHOTOS / name for name in names]


def find_images(source: Location, outside: Path | None = None) -> list[Path]:
    """One file, or a folder's images. `embedded` is the held-out photos, `embedded:NAME` one.

    A folder's images are those in its subfolders too, but not in the subfolder `outside`. What
    pixelenv itself has made is left out, unless the folder holds nothing else.
    """
    if source == "embedded":
        return embedded(EMBEDDED_VALIDATION)
    for path in embedded(EMBEDDED_TRAINING + EMBEDDED_VALIDATION):
        if source == f"embedded:{path.stem}":
            return [path]
    path = Path(source).expanduser()
    if not path.exists():
        raise PixelenvError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    found, ledgers = sorted(_scan(path, outside)), Ledgers()
    if not found:
        raise PixelenvError(f"{path} holds no images")
    originals = [image for image in found if mark_on(image, ledgers) is None] or found
    if made := len(found) - len(originals):
        log.warning("left out %d images in %s that pixelenv had made", made, path)
    return originals


def _scan(root: Path, outside: Path | None) -> Iterator[Path]:
    """Each folder once, however many links lead to it, and by its own name if it has one here."""
    pending, seen = deque([root]), {identity(outside)} - {identity(root)}
    while pending:
        folder = pending.popleft()
        if identity(folder) in seen:
            if identity(folder) != identity(outside):
                log.warning("left out %s: it is a link to a folder that is already read", folder)
            continue
        seen.add(identity(folder))
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            log.warning("left out %s: %s", folder, error.strerror)
            continue
        names = {entry.name for entry in entries}
        if folder != root and "config.yaml" in names and names & {BEST, LATEST}:  # a run
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
                continue
            if entry.is_dir():
                (pending.append if entry.is_symlink() else pending.appendleft)(entry)
            elif entry.suffix.lower() in READABLE | UNREADABLE:
                yield entry
            elif not entry.exists():
                log.warning("left out %s: it is a link that leads nowhere", entry)
