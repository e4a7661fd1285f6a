"""Arrays to image files, with their metadata."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import tifffile
from PIL import Image, PngImagePlugin, TiffImagePlugin

from pixelenv.atomic import replacing
from pixelenv.errors import PixelenvError, unknown
from pixelenv.images.reading import Header, Photo, to_8_bit

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
FORMATS |= {".tif": "TIFF", ".tiff": "TIFF"}
LONGEST_SIDE = {"PNG": 1_000_000, "JPEG": 65_500, "WEBP": 16_383, "TIFF": 1_000_000}
DEFAULT_QUALITY = 95
SWAP_ROWS = 64
TIFF_TILE = (256, 256)
PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise unknown("output format", path.suffix, FORMATS)
    return FORMATS[path.suffix.lower()]


def check_writable(path: Path, header: Header) -> None:
    """Refuses, before any work, an image that the path's format cannot hold."""
    name = format_of(path)
    if max(header.height, header.width) > LONGEST_SIDE[name]:
        raise PixelenvError(
            f"{path}: {header.width}x{header.height} is past {name}'s limit of "
            f"{LONGEST_SIDE[name]:,} pixels a side"
        )
    if name == "JPEG" and header.has_alpha:
        raise PixelenvError(f"{path}: JPEG cannot hold the image's alpha: use png, webp or tiff")


def write_photo(path: Path, photo: Photo, quality: int = DEFAULT_QUALITY) -> None:
    """PNG and TIFF keep 16 bits; JPEG and WebP hold 8."""
    height, width, channels = photo.pixels.shape
    check_writable(path, Header(height, width, channels in (2, 4)))
    name = format_of(path)
    if channels == 2 and photo.pixels.dtype == np.uint16:  # OpenCV and Pillow know it only as RGBA
        rgba = np.ascontiguousarray(photo.pixels[..., [0, 0, 0, 1]])
        photo, channels = replace(photo, pixels=rgba, icc_profile=None), 4
    with replacing(path) as stream:
        if name == "PNG":
            _write_png(stream, photo)
        elif name == "TIFF" and photo.pixels.dtype == np.uint16:
            _write_deep_tiff(stream, photo)
        else:
            _write_with_pillow(stream, photo, name, quality)


def _write_deep_tiff(stream: BinaryIO, photo: Photo) -> None:
    """Pillow has no 16-bit colour and tifffile no EXIF, so Pillow adds a second list of tags."""
    channels = photo.pixels.shape[2]
    tifffile.imwrite(
        stream,
        photo.pixels[..., 0] if channels == 1 else photo.pixels,
        photometric="rgb" if channels > 2 else "minisblack",
        extrasamples=["unassalpha"] if channels == 4 else None,
        iccprofile=photo.icc_profile,
        compression="zlib",
        tile=TIFF_TILE,  # Pillow would move the offsets of strips
        byteorder="<",
        metadata=None,
        software=False,
    )
    stream.seek(0)
    header = stream.read(8)
    tags = TiffImagePlugin.ImageFileDirectory_v2(header)
    stream.seek(tags.next)
    tags.load(stream)
    tags.update({**tags, **photo.exif})  # it writes only those that have been set
    end = stream.seek(0, os.SEEK_END)
    place = stream.seek(end + end % 2)
    stream.write(tags.tobytes(place))
    stream.seek(0)
    stream.write(header[:4] + place.to_bytes(4, "little"))


def _write_with_pillow(stream: BinaryIO, photo: Photo, name: str, quality: int) -> None:
    pixels = to_8_bit(photo.pixels)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    lossy = {"quality": quality, "subsampling": 0} if name in ("JPEG", "WEBP") else {}
    exif = photo.exif.tobytes() if photo.exif else b""
    # WebP stores grey as RGB, which a grey profile does not describe.
    profile = None if name == "WEBP" and pixels.shape[2] < 3 else photo.icc_profile
    chunks = PngImagePlugin.PngInfo()
    for kind, data in photo.png_colour.items():
        chunks.add(kind, data)
    image.save(stream, name, exif=exif, icc_profile=profile, pnginfo=chunks, **lossy)


@contextmanager
def _as_bgr(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """Swapped in place and back again, since a large result has no room for a copy."""
    if pixels.shape[2] < 3:
        yield pixels
        return
    code = cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
    pixels = np.require(pixels, requirements=["C", "W"])

    def swap() -> None:
        for top in range(0, len(pixels), SWAP_ROWS):
            pixels[top : top + SWAP_ROWS] = cv2.cvtColor(pixels[top : top + SWAP_ROWS], code)

    swap()
    try:
        yield pixels
    finally:
        swap()


def _write_png(stream: BinaryIO, photo: Photo) -> None:
    """OpenCV writes 16 bits and is several times as fast, but has no grey with alpha."""
    channels = photo.pixels.shape[2]
    if channels == 2:
        _write_with_pillow(stream, photo, "PNG", DEFAULT_QUALITY)
        return
    metadata = {}
    if photo.exif:
        metadata[cv2.IMAGE_METADATA_EXIF] = photo.exif.tobytes().removeprefix(b"Exif\0\0")
    if photo.icc_profile:
        metadata[cv2.IMAGE_METADATA_ICCP] = photo.icc_profile
    blocks = [np.frombuffer(block, np.uint8) for block in metadata.values()]
    with _as_bgr(photo.pixels) as pixels:
        done, encoded = cv2.imencodeWithMetadata(".png", pixels, list(metadata), blocks)
    if not done:
        raise PixelenvError("the image cannot be encoded as PNG")
    stream.write(encoded[:PNG_HEADER_BYTES].data)
    for name, data in photo.png_colour.items():
        PngImagePlugin.putchunk(stream, name, data)
    stream.write(encoded[PNG_HEADER_BYTES:].data)
