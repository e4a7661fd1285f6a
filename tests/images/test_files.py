import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from pixelenv import PixelenvError
from pixelenv.images.reading import Photo, read_header, read_photo
from pixelenv.images.writing import write_photo


@given(
    st.sampled_from(["png", "tif"]),
    st.sampled_from([np.uint8, np.uint16]),
    st.integers(1, 4),
    st.integers(1, 6),
    st.integers(1, 6),
)
def test_lossless_formats_round_trip(suffix, dtype, channels, height, width):
    pixels = np.random.default_rng(0).integers(
        np.iinfo(dtype).max, size=(height, width, channels), dtype=dtype
    )
    path = Path(f"image.{suffix}")
    write_photo(path, Photo(pixels))
    found = read_photo(path).pixels
    assert found.dtype == dtype
    if (dtype, channels) == (np.uint16, 2):  # stored as RGBA
        pixels = pixels[..., [0, 0, 0, 1]]
    assert np.array_equal(found, pixels)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(photo, suffix, orientation):
    path, exif = Path(f"turned.{suffix}"), Image.Exif()
    exif[274] = orientation
    Image.fromarray(photo[:24, :40]).save(
        path, exif=exif, quality=100
    ) if suffix != "tif" else Image.fromarray(photo[:24, :40]).save(path, exif=exif)
    shown = Image.fromarray(photo[:24, :40])
    shown.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(shown), float)
    read, header = read_photo(path), read_header(path)
    assert (header.height, header.width) == expected.shape[:2]
    assert np.abs(read.pixels - expected).mean() < 3
    assert 274 not in read.exif


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_deep_tiff_is_turned_once_too(orientation):
    pixels = np.arange(4 * 6 * 3, dtype=np.uint16).reshape(4, 6, 3) * 500
    tifffile.imwrite("a.tif", pixels, photometric="rgb", extratags=[(274, "H", 1, orientation)])
    assert np.array_equal(
        read_photo(Path("a.tif")).pixels, np.rot90(pixels, {3: 2, 6: -1}[orientation])
    )


def test_every_ordinary_file_reads_as_opencv_reads_it(shared):
    paths = [p for p in (shared / "data/formats").rglob("*.*") if p.suffix != ".txt"]
    assert len(paths) > 100
    for path in paths:
        pixels = read_photo(path).pixels
        colour = pixels[..., [0, 0, 0]] if pixels.shape[2] < 3 else pixels[..., :3]
        expected = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
        if path.name == "hopper_orientation_6.webp":  # OpenCV does not turn a WebP
            expected = np.rot90(expected, -1)
        assert colour.dtype == expected.dtype, path
        assert np.abs(colour - expected.astype(float)).mean() < 1.5, path
        if path.name.startswith(("tb", "tm")):  # PngSuite's kinds of transparency
            assert pixels.shape[2] in (2, 4), path
            assert pixels[..., -1].min() == 0, path


def test_a_huge_image_is_refused_from_its_header():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    for side in (40_000, 900_000):
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
        Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
        with pytest.raises(PixelenvError, match="limit of 1,000,000,000 pixels"):
            read_photo(Path("huge.png"))


@pytest.mark.parametrize("suffix", ["gif", "tif", "webp", "png"])
def test_several_frames_get_a_message(suffix):
    frames = [Image.new("RGB", (8, 8), colour) for colour in ("red", "blue")]
    frames[0].save(f"a.{suffix}", save_all=True, append_images=frames[1:])
    with pytest.raises(PixelenvError, match="several frames"):
        read_photo(Path(f"a.{suffix}"))


def test_a_cameras_jpeg_with_a_preview_opens_as_its_photo():
    frames = [Image.new("RGB", size, "red") for size in ((32, 16), (8, 4))]
    frames[0].save("a.jpg", "MPO", save_all=True, append_images=frames[1:])
    assert read_photo(Path("a.jpg")).pixels.shape == (16, 32, 3)


@pytest.mark.parametrize(("name", "channels"), [("a.ppm", 3), ("a.pgm", 1)])
def test_a_deep_netpbm_file_keeps_its_depth(name, channels):
    pixels = np.arange(12 * channels, dtype=np.uint16).reshape(3, 4, channels) * 1001
    cv2.imwrite(name, pixels[..., ::-1])
    assert np.array_equal(read_photo(Path(name)).pixels, pixels)


def test_cmyk_becomes_the_colour_it_shows():
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save("a.jpg")
    assert np.abs(read_photo(Path("a.jpg")).pixels - np.array([255, 0, 0])).max() <= 2
