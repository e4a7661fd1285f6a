import os
import shutil
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

import pixelenv
from pixelenv.images.colour import Colour
from pixelenv.images.metadata import Metadata
from pixelenv.images.reading import Photo, read_photo
from pixelenv.images.writing import write_photo

QUICK = ("--policy", "espcn", "--scale", 2)


def names(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()
    )


@pytest.fixture
def save(photo):
    def call(name, mode="RGB", **options):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo[:24, :32]).convert(mode).save(name, **options)
        return Path(name)

    return call


def test_an_untidy_folder(cli, save):
    for name in ("照片 é [1].PNG", "b.JPG", "my holiday/c.jpeg"):
        save(f"in/{name}")
    for name in ("notes.txt", ".DS_Store", "._a.png", "phone.HEIC"):
        Path("in", name).write_text("not an image")
    Path("in/empty.png").touch()
    Path("in/cut.jpg").write_bytes(Path("in/b.JPG").read_bytes()[:-150])
    status, output, _ = cli("upscale", "in", "--out", "big", *QUICK)
    assert (status, output) == (1, "3 written to big, 3 failed\n")
    assert names("big") == ["b.png", "my holiday/c.png", "照片 é [1].png"]


def test_each_broken_image_gets_one_line(save, caplog):
    Path("empty.png").touch()
    outcome = pixelenv.upscale(
        ["empty.png", "missing.png", save("good.png")], 2, "espcn", out="big"
    )
    assert caplog.messages == ["empty.png: it is empty", "missing.png: no such file"]
    assert outcome.written == [Path("big/good.png")]


def test_a_second_run_skips_what_is_finished(cli, save):
    save("in/a.png")
    cli("upscale", "in", "--out", "in/big", *QUICK)
    written = Path("in/big/a.png").stat().st_mtime_ns
    save("in/b.png")
    assert cli("upscale", "in", "--out", "in/big", *QUICK)[1].startswith(
        "1 written to in/big, 1 already"
    )
    assert names("in/big") == ["a.png", "b.png"]
    assert cli("upscale", "in", "--out", "in/big", "--policy", "espcn", "--scale", 3)[0] == 1
    assert Path("in/big/a.png").stat().st_mtime_ns == written
    assert cli("upscale", "in", "--out", "in/big", "--policy", "espcn", "--overwrite")[0] == 0
    assert Image.open("in/big/a.png").size == (128, 96)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
def test_only_the_same_job_counts_as_finished(save, suffix):
    def outcome(**changes):
        options = {"scale": 2, "policy": "adfsr", "out": f"big.{suffix}"} | changes
        result = pixelenv.upscale("a.png", **options)
        return len(result.written), len(result.skipped), len(result.failed)

    save("a.png", "LA" if suffix == "png" else "RGB")
    assert [outcome(), outcome()] == [(1, 0, 0), (0, 1, 0)]
    assert outcome(policy="espcn") == outcome(effort=0.5) == outcome(quality=50) == (0, 0, 1)
    os.utime(save("a.png", "L"), (0, 0))  # another picture of that name and size, and older
    assert outcome() == (0, 0, 1)


def test_weights_that_were_trained_further_make_another_result(save, run):
    policy = pixelenv.load_policy(run)
    assert pixelenv.upscale(save("a.png"), 4, policy, out="b.png").written
    assert pixelenv.upscale("a.png", 4, run, out="b.png").skipped
    policy.network.bias.data += 1
    assert "--overwrite" in pixelenv.upscale("a.png", 4, policy, out="b.png").failed[Path("a.png")]


def test_another_policy_of_ones_own_makes_another_result(save):
    class Keep:
        actions = ("keep", "plus-one")

        def act(self, observation):
            return observation.input[:, 0].long() * 0

    class Brighten(Keep):
        def act(self, observation):
            return super().act(observation) + 1

    assert pixelenv.upscale(save("a.png"), 2, Keep(), out="b.png").written
    assert pixelenv.upscale("a.png", 2, Keep(), out="b.png").skipped
    assert pixelenv.upscale("a.png", 2, Brighten(), out="b.png").failed


def test_edited_code_and_attributes_are_never_taken_for_finished(save):
    class Nudge:
        actions, choice = ("keep", "plus-one"), 0

        def act(self, observation):
            return observation.input[:, 0].long() * 0 + self.choice

    def outcome(policy, out):
        result = pixelenv.upscale("a.png", 2, policy, out=out)
        return len(result.written), len(result.skipped), len(result.failed)

    save("a.png")
    policy, gain = Nudge(), [0.5]
    pixelenv.register_action("dim", lambda image: image * gain[0])
    assert outcome(policy, "b.png") == outcome("dim", "c.png") == (1, 0, 0)
    assert outcome(policy, "b.png") == outcome("dim", "c.png") == (0, 1, 0)
    policy.choice, gain[0] = 1, 0.9
    assert outcome(policy, "b.png") == outcome("dim", "c.png") == (0, 0, 1)


@pytest.mark.parametrize("strip", [False, True])
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
def test_a_result_that_was_cut_off_is_not_finished(save, suffix, strip):
    call = partial(pixelenv.upscale, save("a.png"), 4, "bicubic", out=f"b.{suffix}", strip=strip)
    [result] = call().written
    whole = result.read_bytes()
    assert call().skipped
    result.write_bytes(whole[: len(whole) // 2])
    outcome = call()
    assert not outcome.skipped
    assert outcome.failed or result.read_bytes() == whole


def test_links_are_followed_once(save, caplog):
    save("in/a.png"), save("elsewhere/b.png")
    for link, target in (("more", "../elsewhere"), ("loop", "."), ("self.png", "self.png")):
        Path("in", link).symlink_to(target)
    outcome = pixelenv.upscale("in", 2, "bicubic", out="big")
    assert names("big") == ["a.png", "more/b.png"]
    assert (list(outcome.failed), len(caplog.messages)) == ([Path("in/self.png")], 2)


@pytest.mark.parametrize("strip", [False, True])
def test_our_own_results_are_not_inputs(save, strip):
    save("p/a.png")
    for out in ("p/big", "p/big3", "p/big"):
        pixelenv.upscale("p", 2, "bicubic", out=out, strip=strip)
    assert [n for n in names("p") if n.endswith("png")] == ["a.png", "big/a.png", "big3/a.png"]
    assert pixelenv.upscale("p/big", 2, "bicubic", out="again").written == [Path("again/a.png")]


def test_a_mistyped_format_makes_no_folder(cli, save):
    status, _, errors = cli("upscale", save("a.png"), "--out", "new.pgn", *QUICK)
    assert (status, "'.png'" in errors, Path("new.pgn").exists()) == (1, True, False)
    for folder in ("new.pgn/", "big.x4"):
        assert cli("upscale", "a.png", "--out", folder, *QUICK)[0] == 0
        assert names(folder) == ["a.png"]


def test_a_deep_tiff_keeps_its_date_place_and_profile(photo):
    exif, tags = Image.Exif(), ExifTags.Base
    exif[tags.Make], exif[tags.GPSInfo] = "Camera Co", {ExifTags.GPS.GPSLatitudeRef: "N"}
    exif[tags.ExifOffset] = {tags.DateTimeOriginal: "2020:01:02 03:04:05"}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    pixels = np.tile(photo, (2, 2, 1)).astype(np.uint16) * 250
    write_photo(Path("a.png"), Photo(pixels, Metadata(Colour(profile), dict(exif))))
    pixelenv.upscale("a.png", 1, "keep", out="b.tif")
    with tifffile.TiffFile("b.tif") as file:
        [page] = file.pages
        assert np.array_equal(page.asarray(), pixels)
        assert (page.tags["Make"].value, page.iccprofile) == ("Camera Co", profile)
        assert page.tags["ExifTag"].value["DateTimeOriginal"] == "2020:01:02 03:04:05"
        assert page.tags["GPSTag"].value["GPSLatitudeRef"] == "N"
    assert pixelenv.upscale("a.png", 1, "keep", out="b.tif").skipped


def test_nothing_is_overwritten_unasked(cli, save):
    originals = {
        path: path.read_bytes() for path in map(save, ("in/a.png", "in/a.jpg", "other/a.png"))
    }
    assert cli("upscale", "in", "--out", "big", *QUICK)[0] == 0
    assert names("big") == ["a.jpg.png", "a.png"]
    for inputs, out in ((["in/a.png"], "in/a.png"), (["in"], "in"), (["in/a.png"], "in")):
        assert cli("upscale", *inputs, "--out", out, "--overwrite", *QUICK)[0] == 1
    assert cli("upscale", "in/a.jpg", "--out", "other/a.png", *QUICK)[0] == 1
    assert (
        cli("upscale", "in/a.png", "other/a.png", "--out", "both", *QUICK)[1]
        == "1 written to both, 1 failed\n"
    )
    assert originals == {path: path.read_bytes() for path in originals}


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
def test_the_date_and_the_profile_are_kept(save, suffix):
    exif, tags = Image.Exif(), ExifTags.Base
    exif[tags.Make], exif[tags.Orientation] = "Camera Co", 6
    exif[tags.ExifOffset] = {tags.DateTimeOriginal: "2020:01:02 03:04:05"}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    pixelenv.upscale(save("a.jpg", exif=exif, icc_profile=profile), 2, "espcn", out=f"b.{suffix}")
    result = Image.open(f"b.{suffix}")
    kept = result.getexif()
    assert (result.size, kept.get(tags.Orientation, 1)) == ((48, 64), 1)
    assert kept[tags.Make] == "Camera Co"
    assert kept.get_ifd(tags.ExifOffset)[tags.DateTimeOriginal] == "2020:01:02 03:04:05"
    assert result.info["icc_profile"] == profile


@pytest.mark.parametrize(
    ("mode", "options", "result"),
    [("L", {}, "L"), ("LA", {}, "LA"), ("RGBA", {}, "RGBA"), ("P", {"transparency": 0}, "RGBA")],
)
def test_grey_and_alpha_are_kept(save, mode, options, result):
    pixelenv.upscale(save("a.png", mode, **options), 2, "espcn", out="b.png")
    assert Image.open("b.png").mode == result


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_depth_is_kept(photo, suffix):
    deep = photo[:20, :20].astype(np.uint16) * 250
    cv2.imwrite(f"a.{suffix}", deep)
    pixelenv.upscale(f"a.{suffix}", 1, "keep", out=f"b.{suffix}")
    assert np.array_equal(cv2.imread(f"b.{suffix}", cv2.IMREAD_UNCHANGED), deep)


def test_what_a_format_cannot_hold_is_refused_before_any_work(save):
    pixelenv.register_action("never", lambda image: pytest.fail("it ran"))
    Image.new("RGB", (4096, 2)).save("wide.png")
    for source, out, message in (
        (save("a.png", "RGBA"), "a.jpg", "alpha"),
        ("wide.png", "a.webp", "16,383"),
    ):
        assert message in pixelenv.upscale(source, 4, "never", out=out).failed[Path(source)]
        assert not Path(out).exists()


def test_quality_changes_a_jpeg(save):
    for quality in (30, 95):
        pixelenv.upscale(
            save("a.png"), 4, "espcn", out=f"q{quality}", format="jpg", quality=quality
        )
    assert Path("q30/a.jpg").stat().st_size < Path("q95/a.jpg").stat().st_size / 2


def test_a_failed_write_leaves_no_file(save, monkeypatch):
    def half_then_full(stream, *_):
        stream.write(b"half")
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("pixelenv.images.writing._write_png", half_then_full)
    assert (
        "No space left"
        in pixelenv.upscale(save("a.png"), 2, "espcn", out="big").failed[Path("a.png")]
    )
    assert names("big") == []


def test_ranks_share_the_work_out(photos, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in range(2):
        monkeypatch.setenv("RANK", str(rank))
        outcome = pixelenv.upscale(photos, 2, "espcn", out="big")
        assert (len(outcome.written), outcome.skipped) == (3, [])
    assert names("big") == names(photos)


@pytest.mark.slow
def test_every_ordinary_file_comes_out_looking_the_same(shared):
    formats = Path(shutil.copytree(shared / "data/formats", "formats"))
    outcome = pixelenv.upscale(formats, 2, "espcn", out="big")
    sources = [path for path in sorted(formats.rglob("*.*")) if path.suffix != ".txt"]
    assert outcome.failed == {}
    for source, target in zip(sources, outcome.written, strict=True):
        small, large = read_photo(source), read_photo(target)
        assert large.pixels.shape[:2] == tuple(2 * side for side in small.pixels.shape[:2])
        assert large.pixels.dtype == small.pixels.dtype, source
        assert large.metadata.colour == small.metadata.colour, source
        assert large.metadata.text == small.metadata.text, source
        if small.pixels.shape[2] in (1, 3) and small.pixels.shape[0] > 16:
            drift = np.abs(large.pixels.mean((0, 1)) - small.pixels.mean((0, 1))).max()
            assert drift < 0.03 * np.iinfo(small.pixels.dtype).max, source


@pytest.mark.slow
def test_twelve_megapixels_in_bounded_memory(photo, python):
    Image.fromarray(np.tile(photo, (16, 16, 1))[:3000, :4000]).save("a.jpg")
    code = "import pixelenv, resource; print(pixelenv.upscale('a.jpg', out='b.png').failed)"
    code += "; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    failed, kilobytes = python("-c", code).split()
    assert failed == "{}"
    assert int(kilobytes) * 1024 < 12_000 * 16_000 * 3 + 1.5e9
