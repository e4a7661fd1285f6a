"""Upscaling files: which are finished already, and reading and writing beside the computing."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import rank_and_world
from pixelenv.images.marks import mark_on, marked
from pixelenv.images.opening import Header, read_header
from pixelenv.images.reading import Photo, read_photo, read_pixels
from pixelenv.images.writing import check_colour, check_writable, write_photo
from pixelenv.outputs import Outputs
from pixelenv.terminal import progress_bar
from pixelenv.upscaling.engine import check_memory
from pixelenv.upscaling.fingerprint import Fingerprint
from pixelenv.upscaling.sizing import Enlarger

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


@dataclass
class FileJob:
    """A file that fails gets one line in the log, and the others finish."""

    enlarger: Enlarger
    pairs: Sequence[tuple[Path, Path]]
    """Each input, and its result's path."""
    quality: int
    overwrite: bool
    strip: bool

    def __post_init__(self) -> None:
        player = next(iter(self.enlarger.upscalers.values())).player
        if not 1 <= self.quality <= 100:
            raise PixelenvError(f"quality must be from 1 to 100, not {self.quality}")
        if player.needs_truth:
            raise PixelenvError(f"{player.name} needs the true image, so it cannot upscale")
        self.outcome = Outcome()
        self.fingerprint = Fingerprint(self.enlarger, self.quality, self.strip)
        self.outputs = Outputs((source for source, _ in self.pairs), self.overwrite)

    def run(self) -> Outcome:
        todo = self._still_to_do()
        total, done = sum(pixels for *_, pixels in todo), 0
        with ThreadPoolExecutor(2) as helpers, progress_bar("upscaling", total) as show:
            reads = (helpers.submit(read_photo, source) for source, *_ in todo)
            ahead, writing = next(reads, None), None
            for source, target, pixels in todo:
                reading, ahead = ahead, next(reads, None)
                assert reading is not None
                try:
                    photo = reading.result()
                    check_colour(target, photo.metadata)
                    large = self.enlarger(
                        photo.pixels,
                        advance=lambda share: show(done + share * pixels, source.name),  # noqa: B023
                    )
                except (PixelenvError, MemoryError) as error:
                    self.outcome.fail(source, error)
                else:
                    _finish(writing)
                    writing = helpers.submit(self._write, source, target, photo, large)
                    if large.nbytes > OVERLAP_BYTES:
                        _finish(writing)
                    del large
                done += pixels
            _finish(writing)
        return self.outcome

    def _still_to_do(self) -> list[tuple[Path, Path, int]]:
        """This process's share of the pairs, less those that are finished or cannot be."""
        (rank, world), todo = rank_and_world(), []
        owners = {str(target).lower(): source for source, target in reversed(self.pairs)}
        for source, target in self.pairs[rank::world]:
            try:
                header = read_header(source)
                if header.extra_bands:
                    raise PixelenvError(
                        "it has a band that is neither colour nor alpha, which would be lost: "
                        "save the colours, and each other band, as files of their own"
                    )
                if (owner := owners[str(target).lower()]) != source:
                    raise PixelenvError(f"its result, {target}, would replace that of {owner}")
                size = self.enlarger.target.size_for(header.height, header.width)
                result = Header(*size, header.has_alpha)
                check_writable(target, result)
                check_memory(result.height * result.width * 3 * 2)  # the encoder needs a copy
                if self._is_finished(source, target, size):
                    self.outcome.skipped.append(target)
                else:
                    todo.append((source, target, header.height * header.width))
            except (PixelenvError, OSError) as error:
                self.outcome.fail(source, error)
        return todo

    def _is_finished(
        self, source: Path, target: Path, size: tuple[int, ...], result: np.ndarray | None = None
    ) -> bool:
        """Refuses a file in the target's place that is not this result, whole or damaged."""
        if self.outputs.is_free(target):
            return False
        mark = mark_on(target, self.outputs.ledgers)
        if mark and self.fingerprint.needs_result and result is None:
            return False
        if mark and mark == self.fingerprint.of(source, result):
            try:
                stored = read_pixels(target)
            except PixelenvError:  # it was cut off
                return False
            if stored.shape[:2] == size:
                return True
        raise PixelenvError(
            f"{target} exists, and is not its result with these settings: see --overwrite"
        )

    def _write(self, source: Path, target: Path, photo: Photo, large: np.ndarray) -> None:
        try:
            if self._is_finished(source, target, large.shape[:2], large):
                self.outcome.skipped.append(target)
                return
            down, across = np.divide(large.shape[:2], photo.pixels.shape[:2]).tolist()
            mark, metadata = self.fingerprint.of(source, large), photo.metadata
            kept = (
                metadata.stripped() if self.strip else marked(metadata.enlarged(across, down), mark)
            )
            lost = photo.unread + write_photo(target, Photo(large, kept), self.quality)
            if self.strip:
                self.outputs.ledgers.record(target, mark)
            if lost:
                log.warning("%s: %s could not be kept in %s", source, " and ".join(lost), target)
            self.outcome.written.append(target)
        except Exception as error:  # each encoder has its own kinds
            self.outcome.fail(source, error)


def _finish(writing: Future[None] | None) -> None:
    if writing:
        writing.result()
