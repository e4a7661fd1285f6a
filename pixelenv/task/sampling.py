"""From a task and its true images to the crops that episodes are played on."""

from pathlib import Path

from pixelenv.errors import PixelenvError
from pixelenv.images.crops import Augmentation, Crops
from pixelenv.images.degrade import parse_degradation
from pixelenv.images.library import Library
from pixelenv.images.pairing import find_partners, find_truths
from pixelenv.images.sources import EMBEDDED_TRAINING, Location, embedded
from pixelenv.task.task import Task

NO_AUGMENTATION = Augmentation()


def truths_of(data: Location | None, inputs: Location | None, scale: int) -> list[Path]:
    """By default the embedded photos. Pairs are checked as a whole, before any are held out."""
    truths = embedded(EMBEDDED_TRAINING) if data is None else find_truths(data, inputs, scale)
    if inputs:
        find_partners(truths, inputs, scale)
    return truths


def crops_for(
    task: Task,
    truths: Library,
    size: tuple[int, int],
    augmentation: Augmentation = NO_AUGMENTATION,
    real_pairs: Path | None = None,
) -> Crops:
    """`real_pairs` is a folder that holds `truths` and `inputs`, to mix in with the task's."""
    degradation = parse_degradation(task.degradation or "clean")

    def paired(library: Library, inputs: Path) -> Crops:
        partners = Library.of_all(find_partners(library.paths, inputs, task.scale))
        return Crops(library, task.scale, size, degradation, partners, task.channels)

    if task.inputs and real_pairs:
        raise PixelenvError("give real pairs with --inputs or with --real-pairs, not both")
    real = paired(truths, task.inputs) if task.inputs else None
    if real and task.degradation is None:
        return real
    if real_pairs:
        real = paired(
            Library(truths_of(real_pairs / "truths", None, task.scale), size), real_pairs / "inputs"
        )
    return Crops(truths, task.scale, size, degradation, None, task.channels, augmentation, real)
