"""A run's images: those it learns from, and those held out."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pixelenv.agents.runs.config import TrainConfig
from pixelenv.images.library import Library
from pixelenv.images.sources import EMBEDDED_TRAINING, EMBEDDED_VALIDATION, embedded, find_images

log = logging.getLogger(__name__)

MOST_HELD_OUT = 24


def open_libraries(config: TrainConfig, side: int) -> tuple[Library, Library]:
    """(training, validation), of the images that a crop of this side fits."""
    least = (side, side)
    paths = embedded(EMBEDDED_TRAINING) if config.data is None else find_images(config.data)
    if config.validation is not None:
        held_out = find_images(config.validation)
    elif config.data is None:
        held_out = embedded(EMBEDDED_VALIDATION)
    else:
        return _split(Library(paths, least))
    return Library(_without(paths, held_out), least), Library(held_out, least, cache_bytes=0)


def _split(library: Library) -> tuple[Library, Library]:
    if len(library) == 1:
        log.warning("there is only one image, so it serves for validation too")
        return library, library.subset([0], cache_bytes=0)
    count = min(max(len(library) // 10, 1), MOST_HELD_OUT)
    held_out = [(2 * index + 1) * len(library) // (2 * count) for index in range(count)]
    kept = [index for index in range(len(library)) if index not in held_out]
    return library.subset(kept), library.subset(held_out, cache_bytes=0)


def _without(paths: Sequence[Path], held_out: Sequence[Path]) -> Sequence[Path]:
    """The validation folder may lie inside the training folder."""
    excluded = {path.absolute() for path in held_out}
    kept = [path for path in paths if path.absolute() not in excluded]
    if not kept:
        log.warning("the validation images are the training images")
    return kept or paths
