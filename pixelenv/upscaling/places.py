"""Where each input's result goes."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pixelenv.errors import PixelenvError
from pixelenv.images.opening import READABLE, UNREADABLE
from pixelenv.images.sources import Location, find_images
from pixelenv.images.writing import format_of
from pixelenv.outputs import identity


def plan(
    inputs: Sequence[Location], where: Location, format: str | None
) -> list[tuple[Path, Path]]:
    """Each input with its result's path. Folders keep their layout."""
    if not inputs:
        raise PixelenvError("name an image or a folder to upscale")
    suffix = f".{(format or 'png').lower().lstrip('.')}"
    out = Path(where).expanduser()
    if _names_a_file(where, inputs):
        sources = [path for source in inputs for path in find_images(source)]
        if len(sources) != 1:
            raise PixelenvError(
                f"{out} is one file, but there are {len(sources)} inputs: name a folder"
            )
        if format_of(out) != format_of(out.with_suffix(suffix)) and format:
            raise PixelenvError(f"{out} is not a name for the format {format}")
        return [(sources[0], out)]
    format_of(Path(f"result{suffix}"))
    if out.is_file():
        raise PixelenvError(f"{out} is a file, and not named as an image")
    places: dict[Path, Path] = {}
    for source in inputs:
        places |= _places(source, out, with_folder_name=len(inputs) > 1)
    # a.png and a.jpg become a.png and a.jpg.png. Some disks do not tell capitals apart.
    uses = Counter(str(place.with_suffix(suffix)).lower() for place in places.values())
    return [
        (source, place.with_suffix(suffix))
        if uses[str(place.with_suffix(suffix)).lower()] == 1 or place.suffix == suffix
        else (source, place.with_name(place.name + suffix))
        for source, place in places.items()
    ]


def _names_a_file(where: Location, inputs: Sequence[Location]) -> bool:
    """For one image, any ending is meant as a format, so that `new.pgn` makes no folder."""
    out = Path(where).expanduser()
    if out.is_dir() or os.fspath(where).endswith(("/", os.sep)):
        return False
    is_one = len(inputs) == 1 and not Path(inputs[0]).expanduser().is_dir()
    is_ending = re.fullmatch(r"\.[a-z]{2}[a-z0-9]{0,2}", out.suffix.lower())
    return out.suffix.lower() in READABLE | UNREADABLE or bool(is_one and is_ending)


def _places(source: Location, out: Path, with_folder_name: bool) -> dict[Path, Path]:
    folder = Path(source).expanduser()
    if not folder.is_dir():
        paths = find_images(source) if str(source).startswith("embedded") else [folder]
        return {path: out / path.name for path in paths}
    if identity(folder) == identity(out):
        raise PixelenvError(f"{out} is the input folder: choose another for the results")
    prefix = out / folder.resolve().name if with_folder_name else out
    return {path: prefix / path.relative_to(folder) for path in find_images(folder, outside=out)}
