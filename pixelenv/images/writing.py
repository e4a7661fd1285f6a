"""Arrays to image files, with as much of their metadata as each format has a place for."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
import tifffile
from PIL import Image, PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from pixelenv.atomic import replacing
from pixelenv.errors import PixelenvError, unknown
from pixelenv.images.colour import fits
from pixelenv.images.metadata import IPTC_RESOURCE, Metadata, Tags
from pixelenv.images.opening import Header
from pixelenv.images.reading import Photo, to_8_bit

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
FORMATS |= {".tif": "TIFF", ".tiff": "TIFF"}
LONGEST_SIDE = {"PNG": 1_000_000, "JPEG": 65_500, "WEBP": 16_383, "TIFF": 1_000_000}
DEFAULT_QUALITY = 95
SWAP_ROWS = 64
TIFF_TILE = (256, 256)
PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk
JPEG_SEGMENT_BYTES = 65_500
TEXT_TAGS = {"Copyright": Tag.Copyright, "Author": Tag.Artist, "Description": Tag.ImageDescription}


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


def check_colour(path: Path, metadata: Metadata) -> None:
    if metadata.colour.is_hdr and format_of(path) != "PNG":
        raise PixelenvError(f"{path}: {format_of(path)} cannot mark the image as HDR: use png")


def write_photo(path: Path, photo: Photo, quality: int = DEFAULT_QUALITY) -> list[str]:
    """Returns what the format had no place for, in words."""
    height, width, channels = photo.pixels.shape
    check_writable(path, Header(height, width, channels in (2, 4)))
    name, pixels, metadata, lost = format_of(path), photo.pixels, photo.metadata, list[str]()
    if pixels.dtype == np.uint16 and name in ("JPEG", "WEBP"):
        pixels, lost = to_8_bit(pixels), ["all but 8 bits of each sample"]
    if channels == 2 and pixels.dtype == np.uint16:  # OpenCV and Pillow know it only as RGBA
        pixels = np.ascontiguousarray(pixels[..., [0, 0, 0, 1]])
    profile = metadata.colour.icc_profile if name == "PNG" else metadata.colour.as_profile()
    if profile and not fits(profile, is_grey=pixels.shape[2] < 3 and name != "WEBP"):
        profile, lost = None, [*lost, "its colour profile"]
    if metadata.geotiff and name != "TIFF":
        lost.append("its georeference")
    with replacing(path) as stream:
        if name == "PNG":
            _write_png(stream, pixels, metadata, profile)
        elif name == "TIFF":
            _write_tiff(stream, pixels, metadata, profile)
        else:
            lost += _write_lossy(stream, pixels, metadata, profile, name, quality)
    return lost


def _picture(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _exif_bytes(tags: Tags) -> bytes:
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes() if tags else b""


def _all_in_exif(metadata: Metadata) -> Tags:
    """For the formats that have no text chunks, and may have no density."""
    tags, text = dict(metadata.exif), dict(metadata.text)
    if metadata.dpi:
        across, down = metadata.dpi
        tags |= {Tag.XResolution: across, Tag.YResolution: down, Tag.ResolutionUnit: 2}
    for key in text.keys() & TEXT_TAGS.keys():
        if TEXT_TAGS[key] not in tags and text[key].isascii():
            tags[TEXT_TAGS[key]] = text.pop(key)
    if text:
        lines = "\n".join(f"{key}: {value}" for key, value in text.items())
        comment = {Tag.UserComment: b"UNICODE\0" + lines.encode("utf-16-be", "replace")}
        tags[Tag.ExifOffset] = comment | tags.get(Tag.ExifOffset, {})
    return tags


def _write_lossy(
    stream: BinaryIO,
    pixels: np.ndarray,
    metadata: Metadata,
    profile: bytes | None,
    name: str,
    quality: int,
) -> list[str]:
    blocks, options, lost = {"xmp": metadata.xmp or b""}, dict[str, Any](), list[str]()
    if name == "JPEG":
        text = dict(metadata.text)
        blocks |= {"comment": text.pop("Comment", "").encode(), "extra": metadata.iptc or b""}
        metadata = replace(metadata, text=text)
        for key in [key for key, block in blocks.items() if len(block) > JPEG_SEGMENT_BYTES]:
            blocks[key], lost = b"", [*lost, "metadata that is too long for JPEG"]
        blocks["extra"] = blocks["extra"] and _photoshop_segment(blocks["extra"])
        if metadata.dpi and max(metadata.dpi) < 1 << 16:
            options["dpi"] = metadata.dpi
    elif metadata.iptc:
        lost.append("its IPTC record")
    options |= {"exif": _exif_bytes(_all_in_exif(metadata)), "icc_profile": profile}
    _picture(pixels).save(stream, name, quality=quality, subsampling=0, **blocks, **options)
    return lost


def _photoshop_segment(iptc: bytes) -> bytes:
    resource = struct.pack(">4sH2xI", b"8BIM", IPTC_RESOURCE, len(iptc)) + iptc
    body = b"Photoshop 3.0\0" + resource + bytes(len(iptc) % 2)
    return struct.pack(">2sH", b"\xff\xed", len(body) + 2) + body


def _write_tiff(
    stream: BinaryIO, pixels: np.ndarray, metadata: Metadata, profile: bytes | None
) -> None:
    """Pillow has no 16-bit colour and tifffile no EXIF, so Pillow adds a second list of tags."""
    channels = pixels.shape[2]
    tifffile.imwrite(
        stream,
        pixels[..., 0] if channels == 1 else pixels,
        photometric="rgb" if channels > 2 else "minisblack",
        extrasamples=["unassalpha"] if channels in (2, 4) else None,
        iccprofile=profile,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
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
    blocks = {Tag.XMLPacket: metadata.xmp, Tag.IPTCNAA: metadata.iptc}
    added = _all_in_exif(metadata) | metadata.geotiff | {k: v for k, v in blocks.items() if v}
    tags.update({**tags, **added})  # it writes only those that have been set
    end = stream.seek(0, os.SEEK_END)
    place = stream.seek(end + end % 2)
    stream.write(tags.tobytes(place))
    stream.seek(0)
    stream.write(header[:4] + place.to_bytes(4, "little"))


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


def _write_png(
    stream: BinaryIO, pixels: np.ndarray, metadata: Metadata, profile: bytes | None
) -> None:
    """OpenCV writes 16 bits and is several times as fast, but has no grey with alpha."""
    if pixels.shape[2] == 2:
        _picture(pixels).save(whole := io.BytesIO(), "PNG")
        encoded = whole.getbuffer()
    else:
        with _as_bgr(pixels) as swapped:
            done, array = cv2.imencode(".png", swapped)
        if not done:
            raise PixelenvError("the image cannot be encoded as PNG")
        encoded = array.data
    stream.write(encoded[:PNG_HEADER_BYTES])
    for name, data in _png_chunks(metadata, profile):
        PngImagePlugin.putchunk(stream, name, data)
    stream.write(encoded[PNG_HEADER_BYTES:])


def _png_chunks(metadata: Metadata, profile: bytes | None) -> list[tuple[bytes, bytes]]:
    """Pillow's, taken from an image of one pixel."""
    info, text = PngImagePlugin.PngInfo(), dict(metadata.text)
    if metadata.iptc:  # as ImageMagick and ExifTool store it
        text["Raw profile type iptc"] = f"\niptc\n{len(metadata.iptc):8}\n{metadata.iptc.hex()}\n"
    for key, value in text.items():
        info.add_text(key, value)
    if metadata.xmp:
        info.add_itxt("XML:com.adobe.xmp", metadata.xmp)
    options = {"exif": _exif_bytes(metadata.exif), "icc_profile": profile, "dpi": metadata.dpi}
    written = PngImagePlugin.getchunks(Image.new("L", (1, 1)), pnginfo=info, **options)
    described = [chunk[:2] for chunk in written if chunk[0] not in (b"IHDR", b"IDAT", b"IEND")]
    return [*metadata.colour.png_chunks.items(), *described]
