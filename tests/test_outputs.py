from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixelenv
from pixelenv import atomic

COMMANDS = {
    "out/index.html": "visualize a.png --policy bicubic --out out",
    "out/results.csv": "benchmark a.png --policy bicubic --report out",
    "out/table.md": "benchmark a.png --policy bicubic --markdown out/table.md",
    "out/analysis.json": "analyze espcn a.png --out out",
    "out/model.onnx": "export keep --out out/model.onnx",
}


@pytest.fixture(autouse=True)
def image(photo, isolated):
    Path("out").mkdir()
    Image.fromarray(photo[:32, :32]).save("a.png")


@pytest.mark.parametrize(("name", "command"), COMMANDS.items())
def test_only_our_own_output_is_replaced_unasked(cli, name, command):
    path = Path(name)
    path.write_text("mine")
    status, _, errors = cli(*command.split())
    assert (status, name in errors, list(path.parent.iterdir())) == (1, True, [path])
    assert path.read_text() == "mine"
    assert cli(*command.split(), "--overwrite")[0] == cli(*command.split())[0] == 0
    path.write_bytes(edited := path.read_bytes() + b"a note")
    assert (cli(*command.split())[0], path.read_bytes()) == (1, edited)


@pytest.mark.parametrize(
    "command",
    [
        "visualize out/sheet.png --policy bicubic --out out",
        "benchmark out --policy bicubic --csv link.png",
        "upscale link.png --policy bicubic --out out/sheet.png",
    ],
)
def test_an_input_is_never_replaced(cli, caplog, command):
    before = Path("a.png").rename("out/sheet.png").read_bytes()
    Path("link.png").symlink_to("out/sheet.png")
    status, _, errors = cli(*command.split(), "--overwrite")
    assert (status, Path("link.png").read_bytes()) == (1, before)
    assert "would replace an input" in errors + caplog.text


def test_a_file_that_a_reader_holds_for_a_moment_is_still_replaced(monkeypatch):
    rename, refusals = Path.replace, [PermissionError()] * 2

    def as_on_windows(self, target):
        if refusals:
            raise refusals.pop()
        return rename(self, target)

    monkeypatch.setattr(atomic, "WAITS", (0, 0))
    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert atomic.write_text(Path("a.txt"), "new").read_text() == "new"


def erased(photo, secret):
    image = np.dstack([photo[:64, :64], np.full((64, 64), 255, np.uint8)])
    image[16:48, 16:48] = (*secret, 0)
    return image


@pytest.mark.parametrize("as_is", [False, True])
def test_what_alpha_hides_is_not_drawn(photo, as_is):
    drawn = []
    for secret in ((255, 0, 0), (0, 0, 255)):
        paths = pixelenv.visualize(erased(photo, secret), "out", "espcn", 2, as_is=as_is)
        drawn.append([paths[part].read_bytes() for part in ("sheet", "page", "animation")])
    assert drawn[0] == drawn[1]


def test_what_alpha_hides_is_not_scored(photo):
    Image.fromarray(image := erased(photo, (255, 0, 0))).save("a.png")
    [row] = pixelenv.benchmark("a.png", "keep", 1, lambda x, *_: x + 4, protocol="rgb")
    assert row["psnr"] == pytest.approx(20 * np.log10(255 / 4))

    def spoil_the_middle(truth, *_):
        spoilt = truth + 4
        spoilt[image[..., 3] == 0] = 0
        return spoilt

    [again] = pixelenv.benchmark("a.png", "keep", 1, spoil_the_middle, protocol="rgb")
    assert again["psnr"] == row["psnr"]


def test_a_flat_image_is_left_out_of_the_mean(cli):
    [alone] = pixelenv.benchmark(".", "bicubic")
    Image.new("RGB", (32, 32), "teal").save("flat.png")
    [row] = pixelenv.benchmark(".", "bicubic")
    assert (row["psnr"], row["images"], row["left_out"]) == (alone["psnr"], 1, 1)
    assert "1 flat image" in cli("benchmark", ".", "--policy", "bicubic")[1]
