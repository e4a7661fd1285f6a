"""A mark in each result's EXIF, by which a later run knows whether it would make the same."""

import hashlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from PIL import ExifTags, Image
from torch import nn

from pixelenv.actions.onnx_action import OnnxModel
from pixelenv.errors import PixelenvError
from pixelenv.images.reading import read_exif
from pixelenv.task.policy import UserPlayer
from pixelenv.upscaling.engine import Upscaler

IMAGE_EDITING_SOFTWARE = 0xA43B  # a tag of EXIF 3.0


class Fingerprint:
    """A hash of the input, the settings and the weights. A user's code counts by its name."""

    def __init__(self, upscaler: Upscaler, quality: int) -> None:
        self._recipe = hashlib.sha256()
        for ingredient in _ingredients(upscaler, quality):
            self._recipe.update(ingredient)

    def put_on(self, exif: Image.Exif, source: Path) -> None:
        exif.setdefault(ExifTags.IFD.Exif, {})[IMAGE_EDITING_SOFTWARE] = self._mark(source)

    def is_on(self, result: Path, source: Path) -> bool:
        try:
            return read_exif(result).get(IMAGE_EDITING_SOFTWARE) == self._mark(source)
        except PixelenvError:  # it is no image, so not ours
            return False

    def _mark(self, source: Path) -> str:
        with source.open("rb") as file:
            return f"pixelenv {hashlib.file_digest(file, self._recipe.copy).hexdigest()[:16]}"


def _ingredients(upscaler: Upscaler, quality: int) -> Iterator[bytes]:
    player = upscaler.player
    kind = type(player.policy if isinstance(player, UserPlayer) else player).__name__
    names = [kind, player.task.base, *(action.name for action in player.actions)]
    settings = upscaler.scale, upscaler.tile, float(upscaler.effort), upscaler.precision, quality
    yield " ".join(map(str, [*names, *settings])).encode()
    # Shipped weights never change, and loading them all would slow a small job.
    own = [a.function for a in player.actions if not a.has_shipped_weights]
    for part in [*player.modules(), *own]:
        if isinstance(part, OnnxModel):
            yield part.model
        elif isinstance(part, nn.Module):
            for tensor in chain(part.parameters(), part.buffers()):
                yield tensor.float().numpy(force=True).tobytes()
