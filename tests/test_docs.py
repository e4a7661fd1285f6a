"""Runs each page's `sh` and `python` blocks in order, with the training cut short."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

import pixelenv
from pixelenv.actions import int8
from pixelenv.api.training import train
from pixelenv.cli.command import Command
from pixelenv.cli.main import parse
from pixelenv.images import sources

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "sr_backbones/MODEL_CARD.md", *sorted(ROOT.glob("docs/*.md"))]
SLOW_PAGES = ("denoising.md", "actions.md", "training.md", "benchmarking.md")
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.M | re.S)


def name_of(page):
    return page.name


@pytest.fixture
def brief_training(monkeypatch, vgg_file):
    def briefly(kind="a3c", **settings):
        settings |= {"minutes": None, "updates": 2 if "resume" in settings else 1}
        settings |= {"batch": 1, "crop": 8, "validation_crops": 1}
        return train(kind, **settings | ({"workers": 1, "vgg": vgg_file} if kind == "a3c" else {}))

    monkeypatch.setattr(pixelenv, "train", briefly, raising=False)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=pytest.mark.slow if page.name in SLOW_PAGES else [])
        for page in PAGES
        if BLOCK.search(page.read_text("utf-8"))
    ],
    ids=name_of,
)
def test_commands_and_snippets_run(page, cli, photo, brief_training, monkeypatch):
    int8._calibration_images()  # cached now, while the embedded photos are the real ones
    Path("embedded photos").mkdir()
    for name in sources.EMBEDDED_TRAINING + sources.EMBEDDED_VALIDATION:  # small ones, for speed
        Image.fromarray(photo[:64, :64]).save(f"embedded photos/{name}")
    monkeypatch.setattr(sources, "PHOTOS", Path("embedded photos").absolute())
    Path("photos").mkdir()
    for index, name in enumerate(("photo.png", "photos/a.png", "photos/b.jpg")):
        Image.fromarray(photo[index * 60 :][:64, :64]).save(name)
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if saved_as := re.match(r"# (\S+\.(py|yaml))\n", code):
            Path(saved_as[1]).write_text(code)
        elif language == "python":
            exec(code, {"__name__": "snippet"})
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                status, _, errors = cli(*arguments)
                assert (program, status) == ("pixelenv", 0), f"{line}: {errors}"


def test_the_commands_behind_the_figures_parse():
    """They need data sets and minutes, so they are not run."""
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    quoted = re.findall(r"`pixelenv\s+((?:train\s+)?(?!train)[a-z3]+\s+[^`]+)`", text)
    assert len(quoted) > 5
    for line in quoted:
        assert isinstance(parse(shlex.split(line)), Command), line


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)#?([^):]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            heads = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
            assert anchor in [head.lower().replace(",", "").replace(" ", "-") for head in heads]
