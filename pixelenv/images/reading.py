"""Image files and users' arrays, as upright arrays of grey or RGB."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps
from PIL.ExifTags import Base as Tag

from pixelenv.errors import PixelenvError
from pixelenv.images import deep
from pixelenv.images.metadata import Metadata, read_metadata
from pixelenv.images.opening import MAX_PIXELS, NO_FIXED_RANGE, SIDEWAYS, opened

OVERSHOOT = 0.25
MEAN_OVERSHOOT = 0.02
"""Resizing and noise take floats a little outside 0 to 1. More than these means another range."""


@dataclass
class Photo:
    pixels: np.ndarray
    """(H, W, C) of uint8 or uint16. C is 1 to 4: grey, grey and alpha, RGB, RGBA."""
    metadata: Metadata = field(default_factory=Metadata)
    unread: list[str] = field(default_factory=list)
    """What the file holds that could not be read, in words."""


def read_photo(path: Path) -> Photo:
    with opened(path) as image:
        pixels, unread = _read(path, image)
        orientation = image.getexif().get(Tag.Orientation, 1)  # loading a TIFF turns it
        metadata = read_metadata(path, image, orientation)
        return Photo(_upright(pixels, orientation), metadata, unread + _attachments(image))


def read_pixels(path: Path) -> np.ndarray:
    with opened(path) as image:
        return _upright(_read(path, image)[0], image.getexif().get(Tag.Orientation, 1))


def read_rgb(path: Path) -> np.ndarray:
    """(H, W, 3) of uint8, for training and scoring."""
    return as_rgb(read_pixels(path))


def as_array(image: object) -> np.ndarray:
    """A Pillow image as it is shown: upright, and by its colours, not its palette or inks."""
    if not isinstance(image, Image.Image):
        return np.asarray(image)
    upright = ImageOps.exif_transpose(image)
    return np.asarray(upright) if image.mode in ("L", "I;16", "F") else _decode(upright)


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
    clipped, low, high = image.astype(np.float32).clip(0, 1), image.min(), image.max()
    is_near = -OVERSHOOT <= low <= high <= 1 + OVERSHOOT
    if not is_near or np.abs(image - clipped).mean() > MEAN_OVERSHOOT:
        raise PixelenvError(f"a float image is from 0 to 1, not {low:g} to {high:g}")
    return np.atleast_3d(clipped)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Without alpha, and without the colours that alpha hid."""
    colour = without_alpha(to_8_bit(np.atleast_3d(pixels)))
    return colour.repeat(3, axis=2) if colour.shape[2] == 1 else colour


def hidden_pixels(pixels: np.ndarray) -> np.ndarray | None:
    """(H, W) of bool, if any pixel of an (H, W, C) image has an alpha of 0."""
    if pixels.shape[2] in (1, 3) or pixels[..., -1].all():
        return None
    return pixels[..., -1] == 0


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    """Hidden pixels get the nearest visible colour. Their own may be a secret, and would bleed."""
    colour = np.ascontiguousarray(pixels[..., : 1 if pixels.shape[2] < 3 else 3])
    if (hidden := hidden_pixels(pixels)) is None:
        return colour
    if hidden.all():
        return np.zeros_like(colour)
    nearest = cv2.distanceTransformWithLabels(
        hidden.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return colour[~hidden][nearest - 1]  # the labels count the visible pixels in reading order


def to_8_bit(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    gain = 255 if pixels.dtype.kind == "f" else 255 / 65535
    return cv2.convertScaleAbs(pixels, alpha=gain).reshape(pixels.shape)


def _read(path: Path, image: ImageFile.ImageFile) -> tuple[np.ndarray, list[str]]:
    white = deep.stored_white(path, image)
    packed_grey = {"L;2": 85, "L;4": 17}.get(str(image.tile and image.tile[0].args))
    if packed_grey and image.info.get("transparency", 255) < packed_grey:
        # Older Pillows stretch the pixels to 8 bits, but not this value.
        image.info["transparency"] = image.info["transparency"] * packed_grey
    if white > 255 and (image.mode in ("RGB", "RGBA") or image.format in ("AVIF", "HEIF")):
        return deep.decode_colour(path, image, white), []
    pixels = _decode(image, white)
    is_cut_short = white > 255 and pixels.dtype == np.uint8
    return pixels, [f"all but 8 bits of its {image.mode} samples"] * is_cut_short


def _decode(image: Image.Image, white: int = deep.WHITE) -> np.ndarray:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        return deep.decode_grey(image, white)
    if image.mode in ("I", "F"):
        raise PixelenvError(NO_FIXED_RANGE)
    if image.mode in ("CMYK", "LAB") and (profile := image.info.get("icc_profile")):
        source, target = ImageCms.core.profile_frombytes(profile), ImageCms.createProfile("sRGB")
        return np.asarray(ImageCms.profileToProfile(image, source, target, outputMode="RGB"))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image.convert(mode + "A" * image.has_transparency_data)))


def _upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    pixels = pixels.swapaxes(0, 1) if orientation in SIDEWAYS else pixels
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::rows, ::columns])


def _attachments(image: Image.Image) -> list[str]:
    """Further images that phones store with a photo. A preview is no loss, and is not named."""
    described = f"{image.info.get('xmp')} {image.info.get('aux')}".lower()
    others = [str(entry) for entry in getattr(image, "mpinfo", {}).get(0xB002, [])[1:]]
    if "gainmap" in described.replace("-", ""):
        return ["its HDR gain map"]
    if image.info.get("depth_images"):
        return ["its depth map"]
    return ["the other images stored in it"] * any("Thumbnail" not in entry for entry in others)
