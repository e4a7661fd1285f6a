"""The pages, in a real browser."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import ImageColor

import pixelenv
from pixelenv.actions.lookup import find_action

sync_api = pytest.importorskip("playwright.sync_api")
OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
OFFLINE += " --disable-component-update --disable-sync"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
HEIGHT, WIDTH = 32, 48


class Stripes:
    """In step s, row r takes action (r + s) % 3."""

    name = "</script><script>document.title = 'broken'</script>"
    actions = ("minus-one", "espcn", "plus-one")

    def act(self, observation):
        count, _, height, width = observation.current.shape
        return ((torch.arange(height) + observation.step) % 3)[:, None].expand(count, -1, width)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if (program := next(filter(None, map(shutil.which, names)), None)) is None:
        pytest.skip("needs Chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE.split())


@pytest.fixture(scope="module")
def files(tmp_path_factory, photo):
    out = tmp_path_factory.mktemp("maps")
    return pixelenv.visualize(photo[:HEIGHT, :WIDTH], out, Stripes(), 2, "noise:25/clean")


@pytest.fixture
def opened(browser):
    errors, pages = [], []

    def call(path, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(Path(path).absolute().as_uri())
        page.evaluate("typeof ready === 'undefined' || ready")
        return page

    yield call
    for page in pages:
        page.close()
    assert not errors


def place_of(page, pane, column, row):
    """Where a pixel's middle is on the screen, while the whole image is in view."""
    box = page.locator(pane).bounding_box()
    size = min(box["width"] / WIDTH, box["height"] / HEIGHT)
    return (
        box["x"] + box["width"] / 2 + (column + 0.5 - WIDTH / 2) * size,
        box["y"] + box["height"] / 2 + (row + 0.5 - HEIGHT / 2) * size,
    )


def colour_at(page, pane, x, y):
    script = """(pane, [x, y]) => {
      const box = pane.getBoundingClientRect();
      return [...pane.getContext("2d").getImageData(x - box.left, y - box.top, 1, 1).data];
    }"""
    return page.locator(pane).evaluate(script, [x, y])[:3]


def pointed_at(page, x, y):
    page.mouse.move(x, y)
    return list(map(int, re.findall(r"\d+", page.inner_text("#pixel"))))


def drag(page, x, y, right, down):
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + right, y + down, steps=3)
    page.mouse.up()


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_clicked_pixel_stays_pinned_and_tells_its_history(opened, files):
    assert not re.search(r"(src|href)=\"|https?:", files["page"].read_text())
    page, arrays = opened(files["page"]), np.load(files["arrays"])
    assert page.title().startswith(Stripes.name)
    unmarked = page.locator("#image").screenshot()
    page.mouse.click(*place_of(page, "#map", 3, 4))
    assert pointed_at(page, *place_of(page, "#map", 30, 20)) == [4, 3]
    assert page.locator("#image").screenshot() != unmarked
    heads, *lines = (line.split("\t") for line in page.locator("#history tr").all_inner_texts())
    steps, names, rewards, regrets, _ = zip(*lines, strict=True)
    assert heads == ["step", "action", "reward", "regret", "entropy"]
    assert steps == tuple("12345")
    assert names == ("espcn", "plus-one", "minus-one", "espcn", "plus-one")
    assert list(map(float, rewards)) == pytest.approx(arrays["rewards"][:, 4, 3], rel=0.06)
    assert list(map(float, regrets)) == pytest.approx(arrays["regret"][:, 4, 3], rel=0.06)
    assert page.locator("#chances td:last-child").all_inner_texts() == ["0%", "0%", "100%"]


def test_the_keys_pin_pan_and_zoom(opened, files):
    page = opened(files["page"])
    page.focus("#map")
    for key in ("Enter", "Shift+ArrowRight", "Shift+ArrowUp"):
        page.keyboard.press(key)
    assert page.inner_text("#pixel") == "Row 15, column 25 (pinned)"
    middle, edge = (place_of(page, "#map", column, 16) for column in (24, 44))
    for key in ("Escape", "+"):
        page.keyboard.press(key)
    assert pointed_at(page, *edge) == [16, 34]
    for key in ["ArrowDown"] * 3:
        page.keyboard.press(key)
    assert pointed_at(page, *middle)[0] > 18
    page.keyboard.press("0")
    assert pointed_at(page, *edge) == [16, 44]


def test_the_mouse_zooms_about_the_pointer_and_both_panes_follow(opened, files):
    page = opened(files["page"])
    here, there, twin = (
        place_of(page, *each) for each in (("#map", 36, 8), ("#map", 20, 8), ("#image", 20, 8))
    )
    page.mouse.move(*here)
    page.mouse.wheel(0, -300)
    page.wait_for_function("view.zoom > 1")
    assert pointed_at(page, *there) == pointed_at(page, *twin) == [8, 28]
    page.mouse.dblclick(*here)
    page.keyboard.press("Escape")
    assert (pointed_at(page, *here), pointed_at(page, *there)) == ([8, 36], [8, 32])
    drag(page, *here, there[0] - here[0], 0)
    assert pointed_at(page, *there) == pointed_at(page, *twin) == [8, 36]


def test_the_wipe_is_a_thin_line_in_view_with_named_sides(opened, files, photo):
    page = opened(files["page"])
    page.select_option("#before", "truth")
    assert (page.inner_text("#left"), page.inner_text("#right")) == ("truth", "after step 5")
    left, beside_the_split = (place_of(page, "#image", column, 4) for column in (3, 22))
    assert colour_at(page, "#image", *left) == photo[4, 3].tolist()
    assert colour_at(page, "#image", *beside_the_split) != photo[4, 22].tolist()
    page.mouse.dblclick(*place_of(page, "#image", 40, 20))
    page.mouse.dblclick(*place_of(page, "#image", 40, 20))
    box, y = page.locator("#image").bounding_box(), left[1]
    line = box["x"] + 0.35 * box["width"]
    drag(page, line, y, 100, 0)
    is_white = [min(colour_at(page, "#image", line + x, y)) > 240 for x in (0, 96, 100, 104)]
    assert is_white == [False, False, True, False]


def test_each_map_shows_the_last_step_on_a_scale(opened, files):
    page, rewards = opened(files["page"]), np.load(files["arrays"])["rewards"][4]
    espcn = ImageColor.getrgb(find_action("espcn").colour)
    assert tuple(colour_at(page, "#map", *place_of(page, "#map", 3, 3))) == espcn
    page.select_option("#layer", "reward")
    assert float(page.inner_text("#high")) == pytest.approx(
        np.percentile(abs(rewards), 99), rel=0.06
    )
    row, column = np.unravel_index(rewards.argmax(), rewards.shape)
    red, green, blue = colour_at(page, "#map", *place_of(page, "#map", column, row))
    assert blue > red > green and blue < 200  # deep purple
    page.select_option("#layer", label="probability of espcn")
    sure, never = (sum(colour_at(page, "#map", *place_of(page, "#map", 3, y))) for y in (3, 4))
    assert sure > 600 and never < 20


def test_fingers_pin_and_pinch_on_a_phone(opened, files):
    page = opened(files["page"], **PHONE)
    assert fits_the_screen(page)
    for control, result in (("#before", "#image"), ("#layer", "#map")):
        above, below = (page.locator(each).bounding_box()["y"] for each in (control, result))
        assert 0 < below - above < 50
    (x, y), far = (place_of(page, "#map", column, 10) for column in (10, 30))
    page.touchscreen.tap(x, y)
    assert page.inner_text("#pixel") == "Row 10, column 10 (pinned)"
    fingers = page.context.new_cdp_session(page)
    for kind, gap in (("touchStart", 50), ("touchMove", 100), ("touchEnd", None)):
        points = [{"x": x, "y": y}, {"x": x + gap, "y": y}] if gap else []
        fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.touchscreen.tap(*far)
    assert page.inner_text("#pixel") == "Row 10, column 20 (pinned)"


def test_the_report_links_its_tables_and_tests_the_best(opened, photos):
    pixelenv.register_action("twin", find_action("espcn").function, reads="input")
    policies = ["bicubic", "espcn", "twin"]
    pixelenv.benchmark(photos, policies, report="six", precision="float32")
    page = opened("six/index.html", **PHONE)
    assert fits_the_screen(page)
    links = [link.get_attribute("href") for link in page.locator("a").all()]
    assert len(links) == 4 and all(Path("six", link).is_file() for link in links)
    assert page.locator("td:first-child").all_inner_texts() == [
        "bicubic",
        "espcn (best)",
        "twin (tie)",
    ]
    # Better on all of six images: 2 / 2**6.
    assert re.search(r"espcn leads bicubic .* p = 0.031", page.inner_text("body"))
    pixelenv.benchmark(photos / "0.png", policies, report="one")
    assert "too few images for a test" in opened("one/index.html").inner_text("body")
