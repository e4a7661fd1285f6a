import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import torch
from PIL import Image, ImageColor

import pixelenv
from pixelenv import PixelenvError
from pixelenv.actions.lookup import find_action
from pixelenv.pictures.analysis import diffusion_index, power_spectrum, receptive_field


class Stripes:
    """In step s, row r takes action (r + s) % 3."""

    name = "</script><script>document.title = 'broken'</script>"
    actions = ("minus-one", "espcn", "plus-one")

    def act(self, observation):
        count, _, height, width = observation.current.shape
        return ((torch.arange(height) + observation.step) % 3)[:, None].expand(count, -1, width)


DRIVER = """<script>ready.then(() => {
  const set = (id, value) => { $(id).value = value; $(id).dispatchEvent(new Event("input")); };
  const at = (id, x, y) => [...$(id).getContext("2d").getImageData(x, y, 1, 1).data].slice(0, 3);
  const seen = { title: document.title, fitted: $("map").clientWidth };
  set("step", 2); seen.map = at("map", 3, 4); seen.status = $("status").textContent;
  set("before", "truth"); set("wipe", 100); seen.before = at("image", 3, 4);
  set("wipe", 0); seen.after = at("image", 3, 4);
  set("zoom", 1); seen.zoomed = $("map").clientWidth;
  const box = $("map").getBoundingClientRect();
  const clientX = box.left + box.width * 3.5 / 48, clientY = box.top + box.height * 4.5 / 32;
  $("map").dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
  seen.pixel = $("pixel").textContent;
  seen.history = [...$("history").children].map(line => line.textContent);
  document.body.textContent = "SEEN" + encodeURIComponent(JSON.stringify(seen));
});</script>"""


def test_the_arrays_tell_the_episode(photo):
    files = pixelenv.visualize(photo[:32, :48], "out", Stripes(), 2, "noise:5")
    arrays = np.load(files["arrays"])
    assert arrays["actions"][:, 4, 0].tolist() == [1, 2, 0, 1, 2]
    assert arrays["shares"][0].tolist() == [11 / 32, 11 / 32, 10 / 32]
    assert (arrays["rewards"].shape, arrays["psnr"].shape) == ((5, 32, 48), (6,))
    animation = Image.open(files["animation"])
    animation.seek(5)
    for picture in (animation, Image.open(files["sheet"])):
        colours = {colour for _, colour in picture.convert("RGB").getcolors(1 << 24)}
        assert {ImageColor.getrgb(find_action(name).colour) for name in Stripes.actions} <= colours


@pytest.mark.parametrize("size", [(1, 1), (4, 200)])
def test_an_input_as_it_is_has_no_rewards(photo, size):
    files = pixelenv.visualize(photo[: size[0], : size[1]], "out", "espcn", 2, as_is=True)
    assert set(np.load(files["arrays"])) == {"actions", "names", "shares"}


def test_the_page_in_a_browser(photo, tmp_path):
    browser = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if browser is None:
        pytest.skip("needs Chromium")
    page = pixelenv.visualize(photo[:32, :48], "out", Stripes(), 2, "noise:25")["page"].read_text()
    assert not re.search(r"(src|href)=\"|https?:", page)
    Path("driven.html").write_text(page.replace("</body>", DRIVER + "</body>"))
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    quiet += " --disable-component-update --disable-sync"
    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags = [
        "--headless",
        *quiet.split(),
        *root,
        f"--user-data-dir={tmp_path}/profile",
        "--virtual-time-budget=20000",
        "--dump-dom",
    ]
    dumped = subprocess.run(
        [browser, *flags, (tmp_path / "driven.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    seen = json.loads(unquote(re.search(r"SEEN(%7B[^<]*)", dumped.stdout)[1]))
    assert seen["title"].startswith(Stripes.name)
    assert tuple(seen["map"]) == ImageColor.getrgb(find_action("plus-one").colour)
    assert seen["status"].startswith("2: ")
    assert seen["before"] == photo[4, 3].tolist() != seen["after"]
    assert seen["zoomed"] == pytest.approx(2 * seen["fitted"], rel=0.1)
    assert seen["pixel"] == "Row 4, column 3"
    assert seen["history"] == ["espcn", "plus-one", "minus-one", "espcn", "plus-one"]


def test_espcns_receptive_field_is_nine_pixels_wide():
    field = receptive_field(find_action("espcn"), torch.rand(1, 3, 21, 21), 2)
    assert np.flatnonzero(field.any(0)).tolist() == list(range(6, 15))


def test_hand_worked_diffusion_indices():
    assert diffusion_index(np.ones((5, 5))) == pytest.approx(100)
    assert diffusion_index(np.array([0, 0, 0, 7])) == pytest.approx(25)


def test_a_waves_spectrum_peaks_at_its_frequency():
    wave = torch.cos(torch.arange(16) * 2 * torch.pi * 3 / 16).expand(2, 16, 16)
    assert np.argwhere(power_spectrum(wave) > 1).tolist() == [[8, 5], [8, 11]]


@pytest.mark.slow
def test_attention_draws_on_more_pixels_than_three_convolutions(photo):
    image = photo[:64, :64]
    results = {name: pixelenv.analyze(name, image, name, 2) for name in ("espcn", "drfan", "srcnn")}
    assert results["drfan"]["diffusion_index"] > results["espcn"]["diffusion_index"]
    assert np.load("srcnn/analysis.npz")["power_spectrum"].shape == (64, 64)
    pixelenv.analyze("drfan", image, "last", 2, layer="body.0.gab")
    assert np.load("last/analysis.npz")["power_spectrum"].shape == (32, 32)
    with pytest.raises(PixelenvError, match="did you mean 'body'"):
        pixelenv.analyze("espcn", image, "out", layer="bdy")
