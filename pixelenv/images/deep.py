"""Samples of more than 8 bits, which Pillow cuts short in colour and misreads in some TIFFs."""

from pathlib import Path

import cv2
import numpy as np
import pi_heif
import tifffile
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from pixelenv.errors import PixelenvError
from pixelenv.images.colour import isobmff_box

WHITE = 65535
# Values of TIFF's tags.
WHITE_IS_ZERO = 0
SEPARATE_PLANES = 2
PREMULTIPLIED = (1,)


def stored_white(path: Path, image: ImageFile.ImageFile) -> int:
    """The file's highest sample, which Pillow's mode does not say. Ask before it is loaded."""
    decoder = image.tile[0].args if image.tile else None
    if image.format == "TIFF":
        return 2 ** int(np.max(image.getexif().get(Tag.BitsPerSample, 1))) - 1
    if image.format == "HEIF":
        return 2 ** image.info["bit_depth"] - 1
    if image.format == "AVIF":  # after a version, flags and the count of channels
        return 2 ** (isobmff_box(path, b"pixi", 6)[5:] or b"\x08")[0] - 1
    if image.format == "PPM" and isinstance(decoder, tuple) and decoder[-1] > 255:
        return decoder[-1]
    return WHITE if image.format == "PNG" and ";16" in str(decoder) else 255


def decode_grey(image: Image.Image, white: int) -> np.ndarray:
    grey = np.asarray(image).astype(np.uint16)[..., None]
    if image.format == "TIFF":
        grey = _stretched(grey, white)
        inverted = image.getexif().get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO
        return ~grey if inverted else grey
    if "transparency" not in image.info:
        return grey
    return np.dstack([grey, (grey != image.info["transparency"]) * np.uint16(WHITE)])


def decode_colour(path: Path, image: ImageFile.ImageFile, white: int) -> np.ndarray:
    """`image` must not be loaded yet. Any turn that is still owed stays in its EXIF."""
    if image.format == "HEIF":
        stored = pi_heif.open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        return _stretched(np.atleast_3d(np.asarray(stored)), white)
    grey_alpha = "LA" in str(image.tile and image.tile[0].args)
    tags = image.getexif() if image.format == "TIFF" else Image.Exif()
    if tags.get(Tag.PlanarConfiguration) == SEPARATE_PLANES:  # OpenCV mixes them up
        pixels = tifffile.imread(path, key=0).transpose(1, 2, 0)
    else:
        if image.format != "PPM":  # which Pillow would decode in a Python loop
            image.load()  # raises on a cut-off file, which OpenCV would fill with grey
        bgr = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if bgr is None:
            raise PixelenvError("its samples of more than 8 bits cannot be decoded")
        order = [0, 3] if grey_alpha else [0] if bgr.ndim == 2 else [2, 1, 0, 3][: bgr.shape[2]]
        pixels = np.atleast_3d(bgr)[..., order]
    if not image.has_transparency_data:  # a TIFF may have further bands
        return _stretched(pixels[..., :3], white)
    if tuple(np.atleast_1d(tags.get(Tag.ExtraSamples, 0))) == PREMULTIPLIED:
        pixels[..., :3] = _stretched(pixels[..., :3], np.maximum(pixels[..., 3:], 1))
    return _stretched(pixels, white)


def _stretched(samples: np.ndarray, white: int | np.ndarray) -> np.ndarray:
    if np.all(white == WHITE):
        return samples
    return (samples * np.float32(WHITE) / white).round().clip(0, WHITE).astype(np.uint16)
