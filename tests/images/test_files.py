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

import pixelenv
from pixelenv import PixelenvError
from pixelenv.images.opening import read_header
from pixelenv.images.reading import Photo, read_photo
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
    lossy = {} if suffix == "tif" else {"quality": 100}
    Image.fromarray(photo[:24, :40]).save(path, exif=exif, **lossy)
    shown = Image.fromarray(photo[:24, :40])
    shown.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(shown), float)
    read, header = read_photo(path), read_header(path)
    assert (header.height, header.width) == expected.shape[:2]
    assert np.abs(read.pixels - expected).mean() < 3
    assert 274 not in read.metadata.exif


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK", "I;16"])
def test_an_uncompressed_tiff_on_its_side(photo, mode):
    image = Image.fromarray(photo[:24, :40, 0]).convert(mode)
    image.save("plain.tif")
    image.save("side.tif", tiffinfo={274: 6})
    plain, side = (read_photo(Path(name)).pixels for name in ("plain.tif", "side.tif"))
    assert np.array_equal(side, np.rot90(plain, -1))


DEEP = np.arange(4 * 6 * 3, dtype=np.uint16).reshape(4, 6, 3) * 600
THIRD = np.full((4, 6, 1), 65535 // 3, np.uint16)


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize(
    ("stored", "options", "shown"),
    [
        (DEEP, {}, DEEP),
        (DEEP, {"byteorder": ">", "compression": "zlib", "predictor": True}, DEEP),
        (DEEP.transpose(2, 0, 1), {"planarconfig": "separate"}, DEEP),
        (np.dstack([DEEP, THIRD]), {"extrasamples": ["unspecified"]}, DEEP),
        (np.dstack([DEEP // 3, THIRD]), {"extrasamples": ["assocalpha"]}, np.dstack([DEEP, THIRD])),
        (DEEP[..., 0], {"photometric": "miniswhite"}, 65535 - DEEP[..., :1]),
    ],
    ids=["plain", "packed", "planes", "selection", "premultiplied", "inverted"],
)
def test_each_layout_of_a_deep_tiff(stored, options, shown, orientation):
    turn = [(274, "H", 1, orientation)]
    tifffile.imwrite("a.tif", stored, extratags=turn, **{"photometric": "rgb"} | options)
    upright = np.rot90(shown, {1: 0, 3: 2, 6: -1}[orientation])
    assert np.array_equal(read_photo(Path("a.tif")).pixels, upright)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm", "planes.tif", "grey.png"])
@given(st.floats(0, 0.95))
def test_a_cut_off_deep_file_is_refused(name, share):
    pixels, path = (
        np.random.default_rng(0).integers(65535, size=(40, 40, 3), dtype="u2"),
        Path(name),
    )
    if name == "planes.tif":
        layout = {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}
        tifffile.imwrite(name, pixels.transpose(2, 0, 1), **layout)
    else:
        cv2.imwrite(name, pixels[..., 0] if "grey" in name else pixels)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(PixelenvError, match=name):
        read_photo(path)


def test_every_ordinary_file_reads_as_opencv_reads_it(shared):
    paths = [p for p in (shared / "data/formats").rglob("*.*") if p.suffix != ".txt"]
    assert len(paths) > 100
    for path in paths:
        pixels = read_photo(path).pixels
        colour = pixels[..., [0, 0, 0]] if pixels.shape[2] < 3 else pixels[..., :3]
        expected = cv2.imread(str(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)[..., ::-1]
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


@pytest.mark.parametrize(("kind", "shape"), [(b"P6 1 1", (1, 1, 3)), (b"P5 3 1", (1, 3, 1))])
def test_twelve_bits_are_stretched_to_sixteen(kind, shape):
    Path("a.ppm").write_bytes(kind + b" 4095\n" + struct.pack(">3H", 4095, 0, 1365))
    assert np.array_equal(read_photo(Path("a.ppm")).pixels, np.reshape([65535, 0, 21845], shape))


def grey_press():
    """An ICC profile whose paper is white, and whose coloured inks print a grey of L* 50."""
    ramp = bytes(range(256))
    identity = struct.pack(">9i", *np.eye(3, dtype=int).ravel() << 16)
    corners = bytes([255, 128, 128, 0, 128, 128] + [128, 128, 128, 0, 128, 128] * 7)
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def test_cmyk_is_read_through_its_profile():
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save("a.jpg", icc_profile=grey_press())
    photo = read_photo(Path("a.jpg"))
    assert np.abs(photo.pixels - 119.0).max() <= 2  # L* 50 in sRGB
    assert photo.metadata.colour.icc_profile is None


def test_cmyk_becomes_the_colour_it_shows():
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save("a.jpg")
    assert np.abs(read_photo(Path("a.jpg")).pixels - np.array([255, 0, 0])).max() <= 2


def test_a_phones_heic_opens_upright(root, photo):
    path = root / "tests/fixtures/images/on-its-side.heic"
    read, header = read_photo(path), read_header(path)
    assert np.abs(read.pixels - np.rot90(photo[:64, :96], -1).astype(float)).mean() < 3
    assert (header.height, header.width, read.metadata.exif[271]) == (96, 64, "Camera Co")
    assert "HEIF" not in Image.OPEN


@pytest.mark.parametrize("kind", ["heic", "avif"])
def test_ten_bits_are_kept(root, photo, kind):
    path = root / "tests/fixtures/images/hdr.heic" if kind == "heic" else Path("a.avif")
    if kind == "avif":
        samples = (photo[:64, :96, ::-1] * (1023 / 255)).round().astype(np.uint16)
        cv2.imwrite(str(path), samples, [cv2.IMWRITE_AVIF_DEPTH, 10])
    read = read_photo(path)
    assert np.abs(read.pixels / 257 - photo[:64, :96]).mean() < 3
    assert len(np.unique(read.pixels)) > 256
    assert read.metadata.colour.is_hdr == (kind == "heic")


@pytest.mark.parametrize(
    ("dtype", "bands", "cause"),
    [
        ("u2", 4, "neither colour nor alpha"),
        ("u1", 5, "neither colour nor alpha"),
        ("u2", 9, "9 bands of uint16"),
        ("f4", 3, "3 bands of float32"),
        ("f4", 1, "no fixed range"),
        ("i1", 1, "no fixed range"),
        ("i2", 1, "no fixed range"),
    ],
)
def test_samples_that_cannot_be_kept_are_named(dtype, bands, cause):
    extra = ["unspecified"] * max(bands - 3, 0)
    layout = (
        {"photometric": "rgb", "extrasamples": extra, "planarconfig": "contig"} if bands > 1 else {}
    )
    tifffile.imwrite("a.tif", np.ones((8, 8, bands), dtype).squeeze(), **layout)
    assert cause in pixelenv.upscale("a.tif", 2, "bicubic", out="b.tif").failed[Path("a.tif")]


def test_a_tiffs_smaller_copies_are_not_pages(photo):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(photo, compression="zlib")
        file.write(photo[::2, ::2], subfiletype=1)
    assert np.array_equal(read_photo(Path("a.tif")).pixels, photo)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_pillows_limit_is_neither_changed_nor_in_the_way(photo, monkeypatch, suffix):
    Image.fromarray(photo).save(f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert pixelenv.upscale(f"a.{suffix}", 2, "bicubic", out=f"b.{suffix}").written
    assert Image.MAX_IMAGE_PIXELS == 100


def test_importing_leaves_pillow_and_the_warnings_alone(python):
    state = "print(Image.MAX_IMAGE_PIXELS, 'Bomb' in str(warnings.filters))"
    code = (
        f"import warnings; from PIL import Image; {state}; import pixelenv.images.writing; {state}"
    )
    before, after = python("-c", code).splitlines()
    assert before == after


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_pillow_image_is_as_its_file(photo, mode):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(photo[:16, :24]).convert(mode).save("a.jpg", exif=exif)
    opened, named = (pixelenv.upscale(a, 2, "bicubic") for a in (Image.open("a.jpg"), "a.jpg"))
    assert np.array_equal(opened, named)


@pytest.mark.parametrize(("low", "high"), [(-0.5, 0.5), (-1, 1), (-0.2, 0.2), (0, 255)])
def test_floats_of_another_range_are_refused(low, high):
    with pytest.raises(PixelenvError, match="from 0 to 1"):
        pixelenv.upscale(np.linspace(low, high, 64).reshape(8, 8), 2, "bicubic")


def test_floats_may_overshoot_a_little():
    assert pixelenv.upscale(np.linspace(-0.05, 1.05, 64).reshape(8, 8), 1, "keep").min() == 0
