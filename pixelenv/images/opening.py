"""Opening an image file without decoding it, and what its header says."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
import tifffile
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from pixelenv.errors import PixelenvError, one_line

MAX_PIXELS = 1_000_000_000
FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF")
READABLE = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
READABLE |= {".ppm", ".pgm", ".pbm", ".pnm", ".avif", ".heic", ".heif", ".hif"}
# Listed with a folder's images so that each gets a message, where skipping would lose photos.
UNREADABLE = {".jxl", ".jp2", ".psd", ".exr", ".hdr", ".tga"}
UNREADABLE |= {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}
SIDEWAYS = (5, 6, 7, 8)
"""The EXIF orientations that swap an image's width and height."""
NO_FIXED_RANGE = "signed, 32-bit and float samples have no fixed range: save it with 8 or 16 bits"

_PILLOWS_LIMIT = threading.RLock()


@dataclass(frozen=True)
class Header:
    height: int
    width: int
    has_alpha: bool
    extra_bands: int = 0
    """Those that are neither colour nor alpha, such as near infrared. They are not read."""


def read_header(path: Path) -> Header:
    """The upright size, without decoding."""
    with opened(path) as image:
        (width, height), exif = image.size, early_exif(image)
        if image.format != "TIFF":  # whose size Pillow has turned already
            size = (width, height) if exif.get(Tag.Orientation) in SIDEWAYS else (height, width)
            return Header(*size, image.has_transparency_data)
        extra = max(exif.get(Tag.SamplesPerPixel, 1) - len(image.getbands()), 0)
        return Header(height, width, image.has_transparency_data, extra)


def read_exif(path: Path) -> dict[int, object]:
    """The tags of the EXIF block proper, without decoding."""
    with opened(path) as image:
        return early_exif(image).get_ifd(ExifTags.IFD.Exif)


def early_exif(image: Image.Image) -> Image.Exif:
    """PNG's own `getexif` decodes the file, to look for chunks after the pixels."""
    return Image.Image.getexif(image)


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The file as a lazy Pillow image. Whatever fails within becomes one line that names it."""
    try:
        if path.suffix.lower() in UNREADABLE:
            raise PixelenvError(f"{path.suffix} files cannot be read: save it as PNG or JPEG")
        if not path.stat().st_size:
            raise PixelenvError("it is empty")
        # Given a name, Pillow maps an uncompressed TIFF, and scrambles one that lies on its side.
        with path.open("rb") as file, _open(file) as image:
            _check(image)
            is_large = image.width * image.height > (Image.MAX_IMAGE_PIXELS or 0)
            with _without_pillows_limit() if is_large else nullcontext():
                yield image
    except UnidentifiedImageError:
        raise PixelenvError(f"{path}: {_why_unreadable(path)}") from None
    except FileNotFoundError:
        raise PixelenvError(f"{path}: no such file") from None
    except Exception as error:  # each decoder has its own kinds
        cause = getattr(error, "strerror", None) or one_line(error)
        raise PixelenvError(f"{path}: {cause}") from None


def _open(file: BinaryIO) -> ImageFile.ImageFile:
    # Not registered with Pillow, which would change what the caller's own `Image.open` accepts.
    if pi_heif.get_file_mimetype(file).startswith("image/hei"):
        return pi_heif.HeifImageFile(file)
    with _without_pillows_limit():
        return Image.open(file, formats=FORMATS)


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Its limit is below today's cameras, and can only be set for the whole process."""
    with _PILLOWS_LIMIT:
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before


def _check(image: ImageFile.ImageFile) -> None:
    if image.width * image.height > MAX_PIXELS:
        size = f"{image.width}x{image.height}"
        raise PixelenvError(f"{size} is past the limit of {MAX_PIXELS:,} pixels")
    # An MPO is a camera's JPEG with previews or depth maps attached.
    if getattr(image, "is_animated", False) and image.format != "MPO" and not _has_overviews(image):
        raise PixelenvError("it has several frames or pages: save each as its own file")
    if image.format == "TIFF" and np.max(image.getexif().get(Tag.SampleFormat, 1)) in (2, 3):
        raise PixelenvError(NO_FIXED_RANGE)


def _has_overviews(image: ImageFile.ImageFile) -> bool:
    """A TIFF whose further pages are only smaller copies, as maps and scans often have."""
    if image.format != "TIFF":
        return False
    assert image.fp is not None
    with tifffile.TiffFile(image.fp, offset=0) as file:
        return all(page.aspage().is_reduced for page in file.pages[1:])


def _why_unreadable(path: Path) -> str:
    with suppress(Exception), tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.dtype is not None:
            samples = f"{page.samplesperpixel} bands of {page.dtype.name}"
            return f"a TIFF with {samples} cannot be read: save it as 8 or 16-bit RGB or grey"
    return "it is not a readable image"
