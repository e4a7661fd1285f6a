"""Image files to upright RGB arrays, with the metadata that their colours and dates need."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile, UnidentifiedImageError

from pixelenv.errors import PixelenvError, one_line
from pixelenv.images import deep

MAX_PIXELS = 1_000_000_000
FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF")
READABLE = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
READABLE |= {".ppm", ".pgm", ".avif"}
# Listed with a folder's images so that each gets a message, where skipping would lose photos.
UNREADABLE = {".heic", ".heif", ".jxl", ".jp2", ".psd", ".exr", ".tga"}
UNREADABLE |= {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}

if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is below today's cameras
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    # Past the limit it warns, just before we refuse.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# EXIF orientation: (swap the axes, then flip the rows, then flip the columns).
TURNS = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


@dataclass
class Photo:
    pixels: np.ndarray
    """(H, W, C) of uint8 or uint16. C is 1 to 4: grey, grey and alpha, RGB, RGBA."""
    exif: Image.Exif = field(default_factory=Image.Exif)
    icc_profile: bytes | None = None
    png_colour: dict[bytes, bytes] = field(default_factory=dict)
    """A PNG's gAMA and cHRM chunks, which viewers obey."""


@dataclass(frozen=True)
class Header:
    height: int
    width: int
    has_alpha: bool


def list_images(folder: Path) -> list[Path]:
    """The images in a folder and its subfolders, leaving out hidden files and folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in READABLE | UNREADABLE
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def read_header(path: Path) -> Header:
    """The upright size, without decoding."""
    with _opened(path) as image:
        width, height = image.size
        # The base class's method, since PNG's own decodes the file to look for late chunks.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        if image.format != "TIFF" and TURNS.get(orientation, (False,))[0]:
            width, height = height, width
        return Header(height, width, image.has_transparency_data)


def read_exif(path: Path) -> dict[int, object]:
    """The tags of the EXIF block proper, without decoding."""
    with _opened(path) as image:
        return Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)


def read_photo(path: Path) -> Photo:
    with _opened(path) as image:
        white, profile = deep.stored_white(image), image.info.get("icc_profile")
        packed_grey = {"L;2": 85, "L;4": 17}.get(str(image.tile and image.tile[0].args))
        if packed_grey and "transparency" in image.info:  # Pillow stretches the pixels only
            image.info["transparency"] = image.info["transparency"] * packed_grey
        if image.mode in ("CMYK", "LAB"):
            pixels, profile = _to_srgb(image, profile), None
        elif white > 255 and image.mode in ("RGB", "RGBA"):
            pixels = deep.decode_colour(path, image, white)
        else:
            pixels = _decode(image, white)
        exif = _portable_exif(image)
        # Loading a TIFF turns it, and drops this tag.
        pixels = _upright(pixels, exif.pop(ExifTags.Base.Orientation, 1))
        return Photo(np.ascontiguousarray(pixels), exif, profile, _png_colour(image))


def read_rgb(path: Path) -> np.ndarray:
    """(H, W, 3) of uint8, for training and scoring. Alpha is dropped."""
    return as_rgb(read_photo(path).pixels)


def as_array(image: object) -> np.ndarray:
    """A Pillow image by its colours, which for a palette or CMYK are not what it stores."""
    if isinstance(image, Image.Image) and image.mode not in ("L", "I;16", "F"):
        return _decode(image)
    return np.asarray(image)


def checked_array(image: np.ndarray) -> np.ndarray:
    """A user's array as (H, W, C) of uint8, uint16 or float32."""
    if image.ndim not in (2, 3) or image.shape[2:] > (4,) or not image.size:
        raise PixelenvError(f"an image is (H, W) or (H, W, 1 to 4 channels), not {image.shape}")
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise PixelenvError(f"the image is past the limit of {MAX_PIXELS:,} pixels")
    if image.dtype.name in ("uint8", "uint16"):
        return np.atleast_3d(image.astype(image.dtype.name, copy=False))  # in native byte order
    if image.dtype.kind != "f":
        raise PixelenvError(f"an image is uint8, uint16 or float, not {image.dtype}")
    if not -0.5 <= image.min() <= image.max() <= 1.5:
        raise PixelenvError(f"a float image is from 0 to 1, not {image.min():g} to {image.max():g}")
    return np.atleast_3d(image.astype(np.float32).clip(0, 1))


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    pixels = to_8_bit(np.atleast_3d(pixels))
    return np.ascontiguousarray(pixels[..., [0, 0, 0]] if pixels.shape[2] < 3 else pixels[..., :3])


def to_8_bit(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    gain = 255 if pixels.dtype.kind == "f" else 255 / 65535
    return cv2.convertScaleAbs(pixels, alpha=gain).reshape(pixels.shape)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The file as a lazy Pillow image. Whatever fails within becomes one line that names it."""
    too_large = f"is past the limit of {MAX_PIXELS:,} pixels"
    try:
        if path.suffix.lower() in UNREADABLE:
            raise PixelenvError(f"{path.suffix} files cannot be read: save it as PNG or JPEG")
        # Given a name, Pillow maps an uncompressed TIFF, and scrambles one that lies on its side.
        with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise PixelenvError(f"{image.width}x{image.height} {too_large}")
            # An MPO is a camera's JPEG with previews or depth maps attached.
            if getattr(image, "is_animated", False) and image.format != "MPO":
                raise PixelenvError("it has several frames or pages: save each as its own file")
            yield image
    except Image.DecompressionBombError:
        raise PixelenvError(f"{path}: its size {too_large}") from None
    except UnidentifiedImageError:
        what = "it is empty" if path.stat().st_size == 0 else "it is not a readable image"
        raise PixelenvError(f"{path}: {what}") from None
    except FileNotFoundError:
        raise PixelenvError(f"{path}: no such file") from None
    except Exception as error:  # each decoder has its own kinds
        raise PixelenvError(f"{path}: {one_line(error)}") from None


def _decode(image: Image.Image, white: int = deep.WHITE) -> np.ndarray:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        return deep.decode_grey(image, white)
    if image.mode in ("I", "F"):
        raise PixelenvError("signed, 32-bit and float samples have no fixed range: save as 16-bit")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image.convert(mode + "A" * image.has_transparency_data)))


def _to_srgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    if profile is None:
        return np.asarray(image.convert("RGB"))
    source, target = ImageCms.core.profile_frombytes(profile), ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, source, target, outputMode="RGB"))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, flip_rows, flip_columns = TURNS.get(orientation, (False, False, False))
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return pixels[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]


def _portable_exif(image: Image.Image) -> Image.Exif:
    """The tags about the photo, without those about how this file stores its pixels."""
    source, tag = image.getexif(), ExifTags.Base
    storage = {*range(254, 269), 273, *range(277, 282), 284, *range(317, 340), 347, 513, 514, 530}
    storage |= {tag.InterColorProfile, tag.XMLPacket, tag.ImageResources, 37724}
    exif = Image.Exif()
    for key, value in source.items():
        if key not in storage:
            exif[key] = dict(source.get_ifd(key)) if key in (tag.ExifOffset, tag.GPSInfo) else value
    for stale in (tag.ExifImageWidth, tag.ExifImageHeight, tag.ExifInteroperabilityOffset):
        exif.get(tag.ExifOffset, {}).pop(stale, None)
    return exif


def _png_colour(image: Image.Image) -> dict[bytes, bytes]:
    chunks = {b"gAMA": [image.info.get("gamma")], b"cHRM": image.info.get("chromaticity", [None])}
    return {
        name: b"".join(struct.pack(">I", round(value * 100_000)) for value in values)
        for name, values in chunks.items()
        if None not in values and "srgb" not in image.info
    }
