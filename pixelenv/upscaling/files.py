"""Upscaling files and folders: what goes where, and reading and writing beside the computing."""

import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import rank_and_world
from pixelenv.images.reading import READABLE, UNREADABLE, Header, Photo, read_header, read_photo
from pixelenv.images.sources import Location, find_images
from pixelenv.images.writing import check_writable, format_of, write_photo
from pixelenv.terminal import progress_bar
from pixelenv.upscaling.engine import Upscaler, check_memory
from pixelenv.upscaling.fingerprint import Fingerprint

log = logging.getLogger(__name__)

OVERLAP_BYTES = 1 << 28
"""A larger result is written before the next is begun, so that two are never in memory."""


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    """Results that an earlier run had finished."""
    failed: dict[Path, str] = field(default_factory=dict)
    """Each input that failed, and why."""

    def fail(self, source: Path, error: Exception) -> None:
        reason = one_line(error)
        self.failed[source] = reason if str(source) in reason else f"{source}: {reason}"
        log.error("%s", self.failed[source])


def plan(inputs: Sequence[Location], out: Path, format: str | None) -> list[tuple[Path, Path]]:
    """Each input with its result's path. Folders keep their layout."""
    if not inputs:
        raise PixelenvError("name an image or a folder to upscale")
    suffix = f".{(format or 'png').lower().lstrip('.')}"
    if out.suffix.lower() in READABLE | UNREADABLE and not out.is_dir():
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


def _places(source: Location, out: Path, with_folder_name: bool) -> dict[Path, Path]:
    folder = Path(source).expanduser()
    if not folder.is_dir():
        paths = find_images(source) if str(source).startswith("embedded") else [folder]
        return {path: out / path.name for path in paths}
    whole, results = folder.resolve(), out.resolve()
    if whole == results:
        raise PixelenvError(f"{out} is the input folder: choose another for the results")
    inside = results.is_relative_to(whole)
    prefix = out / whole.name if with_folder_name else out
    return {
        path: prefix / path.relative_to(folder)
        for path in find_images(folder)
        if not (inside and path.resolve().is_relative_to(results))
    }


def upscale_all(
    upscaler: Upscaler, pairs: Sequence[tuple[Path, Path]], quality: int, overwrite: bool
) -> Outcome:
    """A file that fails gets one line in the log, and the others finish."""
    if not 1 <= quality <= 100:
        raise PixelenvError(f"quality must be from 1 to 100, not {quality}")
    if upscaler.player.needs_truth:
        raise PixelenvError(f"{upscaler.player.name} needs the true image, so it cannot upscale")
    outcome, fingerprint = Outcome(), Fingerprint(upscaler, quality)
    todo = _still_to_do(pairs, upscaler.scale, fingerprint, overwrite, outcome)
    total, done = sum(pixels for *_, pixels in todo), 0

    def write(source: Path, target: Path, photo: Photo) -> None:
        try:
            fingerprint.put_on(photo.exif, source)
            write_photo(target, photo, quality)
            outcome.written.append(target)
        except Exception as error:  # each encoder has its own kinds
            outcome.fail(source, error)

    with ThreadPoolExecutor(2) as helpers, progress_bar("upscaling", total) as show:
        reads = (helpers.submit(read_photo, source) for source, *_ in todo)
        ahead, writing = next(reads, None), None
        for source, target, pixels in todo:
            reading, ahead = ahead, next(reads, None)
            assert reading is not None
            try:
                photo = reading.result()
                large = upscaler(
                    photo.pixels,
                    advance=lambda share: show(done + share * pixels, source.name),  # noqa: B023
                )
            except (PixelenvError, MemoryError) as error:
                outcome.fail(source, error)
            else:
                _finish(writing)
                writing = helpers.submit(write, source, target, replace(photo, pixels=large))
                if large.nbytes > OVERLAP_BYTES:
                    _finish(writing)
                del large
            done += pixels
        _finish(writing)
    return outcome


def _finish(writing: Future[None] | None) -> None:
    if writing:
        writing.result()


def _still_to_do(
    pairs: Sequence[tuple[Path, Path]],
    scale: int,
    fingerprint: Fingerprint,
    overwrite: bool,
    outcome: Outcome,
) -> list[tuple[Path, Path, int]]:
    """This process's share of the pairs, less those that are finished or cannot be."""
    rank, world = rank_and_world()
    sources = {source.resolve() for source, _ in pairs}
    owners = {str(target).lower(): source for source, target in reversed(pairs)}
    todo = []
    for source, target in pairs[rank::world]:
        try:
            header = read_header(source)
            result = Header(header.height * scale, header.width * scale, header.has_alpha)
            if target.resolve() in sources or (target.exists() and target.samefile(source)):
                raise PixelenvError(f"its result, {target}, would replace an input")
            if (owner := owners[str(target).lower()]) != source:
                raise PixelenvError(f"its result, {target}, would replace that of {owner}")
            check_writable(target, result)
            check_memory(result.height * result.width * 3 * 2)  # the encoder needs a copy
            if overwrite or not target.exists():
                todo.append((source, target, header.height * header.width))
            elif fingerprint.is_on(target, source):
                outcome.skipped.append(target)
            else:
                raise PixelenvError(
                    f"{target} exists, and is not its result with these settings: see --overwrite"
                )
        except (PixelenvError, OSError) as error:
            outcome.fail(source, error)
    return todo
