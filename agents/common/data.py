"""A run's images: those it learns from, and those held out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pixelenv.agents.runs.config import TrainConfig
from pixelenv.errors import PixelenvError
from pixelenv.images.crops import Augmentation, Crops, Pair
from pixelenv.images.degrade import conditions, family_of, parse_degradation
from pixelenv.images.library import Library
from pixelenv.images.sources import EMBEDDED_VALIDATION, embedded
from pixelenv.outputs import identity
from pixelenv.task.sampling import crops_for, truths_of
from pixelenv.task.task import Task

log = logging.getLogger(__name__)

MOST_HELD_OUT = 24


@dataclass
class Data:
    config: TrainConfig
    training: Library
    validation: Library

    @classmethod
    def open(cls, config: TrainConfig, side: int, scale: int) -> Data:
        """Of the images that a crop of this side fits."""
        least = (side, side)
        paths = truths_of(config.data, config.inputs, scale)
        if config.validation is not None:
            held_out = truths_of(config.validation, config.validation_inputs, scale)
        elif config.data is None:
            held_out = embedded(EMBEDDED_VALIDATION)
        else:
            return cls(config, *_split(Library(paths, least)))
        training = Library(_without(paths, held_out), least)
        return cls(config, training, Library(held_out, least, cache_bytes=0))

    def crops(self, task: Task, crop: int, with_real_pairs: bool = True, **shares: float) -> Crops:
        """For training. `shares` are more fields of the augmentation."""
        config, side = self.config, crop * task.scale
        shares |= {name: getattr(config, name) for name in ("grey", "text", "soft", "real")}
        # When the photos do not fit in memory: the pixels decoded for each that is cropped.
        decoded = 0.75 if config.is_mostly_supervised else 8
        self.training.allowance = decoded * side * side
        real_pairs = config.real_pairs if with_real_pairs else None
        return crops_for(task, self.training, (side, side), Augmentation(**shares), real_pairs)

    def held_out(self, task: Task) -> Crops:
        """Real pairs if the validation images have them, and otherwise degraded."""
        config, side = self.config, self.config.crop * task.scale
        inputs = config.validation_inputs or (None if task.degradation else task.inputs)
        scored = replace(task, inputs=inputs, degradation=None if inputs else task.degradation)
        return crops_for(scored, self.validation, (side, side))

    def validation_pairs(self, task: Task) -> list[Pair]:
        spec = task.degradation or "clean"
        scored = conditions(family_of(spec) if isinstance(spec, str) else spec)
        degradations = list(map(parse_degradation, scored))
        return self.held_out(task).fixed(self.config.validation_crops, degradations)


def _split(library: Library) -> tuple[Library, Library]:
    """A tenth, spread evenly. A file that does not decode gives its place to the next."""
    count = min(max(len(library) // 10, 1), MOST_HELD_OUT)
    kept, held_out = list(range(len(library))), list[int]()
    for number in range(count):
        place = (2 * number + 1) * len(library) // (2 * count)
        for index in sorted(kept, key=lambda index: (index - place) % len(library)):
            kept.remove(index)
            try:
                library[index]
            except PixelenvError as error:
                log.warning("left out %s", error)
            else:
                held_out.append(index)
                break
    if not held_out:
        raise PixelenvError(f"no image in {library.paths[0].parent} can be decoded")
    if not kept:
        log.warning("there is only one image, so it serves for validation too")
    return library.subset(kept or held_out), library.subset(held_out, cache_bytes=0)


def _without(paths: Sequence[Path], held_out: Sequence[Path]) -> Sequence[Path]:
    """The validation folder may lie inside the training folder."""
    excluded = set(map(identity, held_out))
    kept = [path for path in paths if identity(path) not in excluded]
    if not kept:
        log.warning("the validation images are the training images")
    return kept or paths
