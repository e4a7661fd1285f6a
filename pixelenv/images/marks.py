"""The mark by which pixelenv knows an image that it has made."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PIL.ExifTags import Base as Tag

from pixelenv.errors import PixelenvError
from pixelenv.images.metadata import Metadata
from pixelenv.images.opening import read_exif
from pixelenv.outputs import Ledgers

IMAGE_EDITING_SOFTWARE = 0xA43B  # a tag of EXIF 3.0
PREFIX = "pixelenv "


def marked(metadata: Metadata, mark: str) -> Metadata:
    proper = metadata.exif.get(Tag.ExifOffset, {}) | {IMAGE_EDITING_SOFTWARE: PREFIX + mark}
    return replace(metadata, exif=metadata.exif | {Tag.ExifOffset: proper})


def mark_on(path: Path, ledgers: Ledgers) -> str | None:
    """None for an image that is not ours. One without EXIF has its mark in the ledger."""
    with suppress(PixelenvError):
        text = str(read_exif(path).get(IMAGE_EDITING_SOFTWARE))
        if text.startswith(PREFIX):
            return text.removeprefix(PREFIX)
    return ledgers.note_on(path)
