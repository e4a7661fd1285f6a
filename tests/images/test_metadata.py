import io
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, IptcImagePlugin
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import PngInfo

import pixelenv
from pixelenv.images.colour import SRGB, rgb_profile

SUFFIXES = ["png", "jpg", "webp", "tif"]
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
 xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/"
 xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" tiff:Orientation="6"
 GPano:FullPanoWidthPixels="32"><dc:title>A cat</dc:title><tiff:ImageWidth>32</tiff:ImageWidth>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


@pytest.fixture
def doubled(photo):
    """Saves a photo with these options, upscales it, and opens the result."""

    def call(source, suffix, strip=False, **options):
        Image.fromarray(photo[:24, :32]).save(f"a.{source}", **options)
        outcome = pixelenv.upscale(f"a.{source}", 2, "bicubic", out=f"b.{suffix}", strip=strip)
        assert outcome.failed == {}
        return Image.open(f"b.{suffix}")

    return call


def exif_of(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif


def chunks(**named):
    info = PngInfo()
    for name, data in named.items():
        info.add(name.encode(), data)
    return info


def in_srgb(colour, profile):
    patch, srgb = Image.new("RGB", (1, 1), colour), ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(patch, io.BytesIO(profile), srgb, 1).getpixel((0, 0))


@pytest.mark.parametrize("source", ["png", "jpg", "tif"])
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_a_print_keeps_its_size(doubled, source, suffix):
    assert doubled(source, suffix, dpi=(300, 150)).info["dpi"] == pytest.approx((600, 300), abs=0.1)


@pytest.mark.parametrize("source", SUFFIXES)
def test_no_density_is_made_up(doubled, source):
    assert "dpi" not in doubled(source, "png", exif=exif_of({Tag.Make: "Camera Co"})).info


def test_exif_geometry_is_true_or_gone(doubled):
    proper = {Tag.FocalPlaneXResolution: 1000, Tag.FocalPlaneYResolution: 500, Tag.FNumber: 2}
    proper |= {Tag.ExifImageWidth: 32, 0x9214: (16, 12)}
    exif = exif_of({Tag.ExifOffset: proper, Tag.Orientation: 6})
    kept = doubled("jpg", "jpg", exif=exif).getexif().get_ifd(Tag.ExifOffset)
    del kept[0xA43B]  # our mark
    assert kept == {
        Tag.FocalPlaneXResolution: 1000,
        Tag.FocalPlaneYResolution: 2000,
        Tag.FNumber: 2,
    }


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_xmp_keeps_its_words_and_turns_the_picture_once(doubled, suffix):
    result = doubled("jpg", suffix, xmp=XMP)
    kept = result.info["xmp"]
    assert (result.size, b"A cat" in kept, b'WidthPixels="64"' in kept) == ((48, 64), True, True)
    assert b"Orientation" not in kept and b"ImageWidth" not in kept


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_text_is_kept(doubled, suffix):
    info, text = PngInfo(), {"parameters": "a red kite, 凧", "Copyright": "Example Studio"}
    for key, value in (text | {"exif:PixelXDimension": "32"}).items():
        info.add_text(key, value)
    result = doubled("png", suffix, pnginfo=info)
    if suffix == "png":
        assert result.text == text
    else:
        comment = result.getexif().get_ifd(Tag.ExifOffset)[Tag.UserComment]
        assert comment[8:].decode("utf-16-be") == "parameters: a red kite, 凧"
        assert result.getexif()[Tag.Copyright] == "Example Studio"


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_a_caption_is_kept(doubled, suffix):
    record = b"Photoshop 3.0\08BIM\4\4\0\0\0\0\0\x0a\x1c\2\x78\0\5A cat"
    result = doubled("jpg", suffix, extra=b"\xff\xed\0" + bytes([len(record) + 2]) + record)
    assert IptcImagePlugin.getiptcinfo(result) == {(2, 120): b"A cat"}


@pytest.mark.parametrize("is_point", [False, True])
@pytest.mark.parametrize("as_matrix", [False, True])
def test_a_map_covers_the_same_ground(photo, is_point, as_matrix):
    keys = (34735, "H", 12, (1, 1, 0, 2, 1025, 0, 1, 1 + is_point, 3072, 0, 1, 32631))
    matrix = (10, 0, 0, 500_000, 0, -10, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1)
    tied = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0, 0, 0, 500_000, 4e6, 0))]
    place = [(34264, "d", 16, matrix)] if as_matrix else tied
    tifffile.imwrite("a.tif", photo[:8, :8], extratags=[keys, *place])
    pixelenv.upscale("a.tif", 4, "bicubic", out="b.tif")
    with tifffile.TiffFile("b.tif") as file:
        tags, described = file.geotiff_metadata, file.pages[0].description
    if as_matrix:
        size, east = tags["ModelTransformation"][0][::3]
    else:
        size, (column, _, _, tie, *_) = tags["ModelPixelScale"][0], tags["ModelTiepoint"]
        east = tie - column * size
    # A point is the middle of its pixel: 5 m from the map's edge before, and 1.25 m after.
    assert (size, east) == (2.5, 500_000 - 3.75 * is_point)
    assert (tags["ProjectedCSTypeGeoKey"], described) == (32631, "")


def test_hdr_stays_marked_or_is_refused(doubled):
    doubled("png", "png", pnginfo=chunks(cICP=bytes([9, 16, 0, 1])))
    assert b"cICP\x09\x10\0\1" in Path("b.png").read_bytes()
    assert "HDR" in pixelenv.upscale("a.png", 2, "bicubic", out="b.jpg").failed[Path("a.png")]


def test_a_profile_made_from_srgbs_figures_changes_nothing():
    for colour in ((255, 0, 0), (10, 200, 90), (128, 128, 128)):
        assert in_srgb(colour, rgb_profile(SRGB, None)) == pytest.approx(colour, abs=1)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "marks",
    [
        {Tag.ExifOffset: {Tag.ColorSpace: 65535, Tag.ExifInteroperabilityOffset: {1: "R03"}}},
        {318: (0.313, 0.329), 319: (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)},
    ],
    ids=["index", "primaries"],
)
def test_a_cameras_adobe_rgb_gets_a_profile(doubled, suffix, marks):
    profile = doubled("jpg", suffix, strip=True, exif=exif_of(marks)).info["icc_profile"]
    assert in_srgb((219, 0, 0), profile) == pytest.approx((255, 0, 0), abs=1)  # sRGB's red


def test_a_pngs_gamma_and_gamut_reach_a_jpeg(doubled):
    linear = doubled("png", "jpg", pnginfo=chunks(gAMA=(100_000).to_bytes(4)))
    assert in_srgb((55, 55, 55), linear.info["icc_profile"]) == pytest.approx([128] * 3, abs=1)
    wide = doubled("png", "jpeg", pnginfo=chunks(cICP=bytes([12, 13, 0, 1])))
    assert in_srgb((234, 51, 35), wide.info["icc_profile"]) == pytest.approx((255, 0, 0), abs=4)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_strip_leaves_only_colour(doubled, suffix):
    exif = exif_of({Tag.Make: "Camera Co", Tag.GPSInfo: {1: "N"}})
    profile = rgb_profile(SRGB, 1.8)
    result = doubled("jpg", suffix, True, exif=exif, xmp=XMP, comment="home", icc_profile=profile)
    assert result.info["icc_profile"] == profile
    assert not {Tag.Make, Tag.GPSInfo, Tag.ExifOffset} & set(result.getexif())
    assert not any(word in Path(result.filename).read_bytes() for word in (b"A cat", b"home"))


def test_what_a_format_has_no_place_for_is_named(caplog):
    tifffile.imwrite("a.tif", np.ones((8, 8), "u2"), extratags=[(33550, "d", 3, (1, 1, 0))])
    assert pixelenv.upscale("a.tif", 2, "bicubic", out="b.jpg").written
    assert "8 bits" in caplog.text and "georeference" in caplog.text
