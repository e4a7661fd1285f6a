"""Finding the images that a user means: a folder, a pair of folders, or the embedded photos."""

import os
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from pixelenv.errors import PixelenvError
from pixelenv.images.reading import list_images, read_header

Location = str | os.PathLike[str]

# Shipped inside scikit-image, so they need no download.
EMBEDDED_TRAINING = (
    *("astronaut.png", "motorcycle_left.png", "rocket.jpg", "ihc.png", "hubble_deep_field.jpg"),
    *("camera.png", "brick.png", "grass.png", "gravel.png", "coins.png", "page.png"),
)
EMBEDDED_VALIDATION = ("coffee.png", "chelsea.png")


def embedded(names: Sequence[str]) -> list[Path]:
    return [Path(str(files("skimage"))) / "data" / name for name in names]


def find_images(source: Location) -> list[Path]:
    """One file, or a folder's images. `embedded` is the held-out photos, `embedded:NAME` one."""
    if source == "embedded":
        return embedded(EMBEDDED_VALIDATION)
    for path in embedded(EMBEDDED_TRAINING + EMBEDDED_VALIDATION):
        if source == f"embedded:{path.stem}":
            return [path]
    path = Path(source).expanduser()
    if not path.exists():
        raise PixelenvError(f"{path}: no such file or folder")
    found = list_images(path) if path.is_dir() else [path]
    if not found:
        raise PixelenvError(f"{path} holds no images")
    return found


def find_partners(truths: Sequence[Path], inputs: Location, scale: int) -> list[Path]:
    """Each truth's input: the file of the same name, with or without a suffix such as `x4`."""
    by_stem: dict[str, list[Path]] = {}
    for path in find_images(inputs):
        for stem in {path.stem, re.sub(rf"[_-]?x{scale}$", "", path.stem, flags=re.I)}:
            by_stem.setdefault(stem, []).append(path)
    partners = []
    for truth in truths:
        found = by_stem.get(truth.stem, [])
        found = [path for path in found if path.parent.name == truth.parent.name] or found
        if len(found) != 1:
            raise PixelenvError(f"{truth} has {len(found)} inputs of its name in {inputs}, not 1")
        _check_sizes(found[0], truth, scale)
        partners.append(found[0])
    return partners


def _check_sizes(input_path: Path, truth_path: Path, scale: int) -> None:
    small, large = read_header(input_path), read_header(truth_path)
    if (small.height, small.width) != (large.height // scale, large.width // scale):
        raise PixelenvError(
            f"{input_path} is {small.width}x{small.height} and {truth_path} is "
            f"{large.width}x{large.height}: they are not a pair at x{scale}"
        )
