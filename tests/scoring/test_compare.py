import csv
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pixelenv
from pixelenv import PixelenvError
from pixelenv.scoring.groups import Group, History, score_table


def group_of(name, scores, bicubic=20.0):
    runs = [History(name, [0, 10], [0, 1], [20, score], bicubic, True) for score in scores]
    return Group(name, {}, runs)


@pytest.fixture(scope="module")
def settings(photos):
    sizes = {"crop": 8, "batch": 2, "validation_crops": 2, "updates": 4, "validate_every": 2}
    return {"name": "espcn", "scale": 2, "data": photos, "device": "cpu", **sizes}


@pytest.fixture(scope="module")
def groups(tmp_path_factory, settings):
    folder = tmp_path_factory.mktemp("groups")
    pixelenv.train("backbone", **settings, seeds=[0, 1, 2], out=folder / "usual")
    pixelenv.train("backbone", **settings, lr=1e-5, seeds=[0, 1], out=folder / "=<b>50%")
    return folder / "usual", folder / "=<b>50%"


def test_hand_worked_interval_and_test():
    first, second = score_table([group_of("a", [21, 22, 23]), group_of("b", [24, 25, 26])]).rows
    # From a table of Student's t: 4.303 at 2 degrees of freedom, and 2.776 at 4.
    assert first["margin"] == pytest.approx(4.303 / 3**0.5, abs=1e-3)
    assert second["ci_low"] == pytest.approx(3 - 2.776 * (2 / 3) ** 0.5, abs=1e-3)
    assert second["p"] == pytest.approx(0.0213, abs=1e-4)


@given(*[st.lists(st.integers(2000, 3000), min_size=3, max_size=6, unique=True)] * 2)
def test_the_interval_leaves_out_zero_when_the_test_says_so(first, second):
    row = score_table([group_of("a", first), group_of("b", second)]).rows[1]
    assert row["ci_low"] < row["difference"] < row["ci_high"]
    assert (row["p"] < 0.05) == (row["ci_low"] * row["ci_high"] > 0)


def test_scores_on_other_crops_are_not_compared():
    table = score_table([group_of("a", [21, 22, 23]), group_of("b", [24, 25, 26], bicubic=23)])
    assert "difference" not in table.rows[1] and "b was validated on other crops" in table.caption


def test_a_curve_keeps_to_what_every_seed_covers():
    runs = [History("", [0, n], [0, 1], [20, 20 + n], 20, True) for n in (10, 30)]
    places, means, margins = Group("", {}, runs).curve("updates")
    assert (places[-1], means[-1], margins[-1]) == pytest.approx((10, 30, 0))


def test_the_report(groups, cli):
    status, output, _ = cli("compare", *groups, "--report", "report")
    assert status == 0 and "=<b>50% has too few seeds" in output and "1e-05" in output
    assert "not finished" not in output
    with Path("report/curves.csv").open() as file:
        points = list(csv.DictReader(file))
    assert [point["updates"] for point in points] == ["2", "4"] * 5
    assert points[-1]["group"] == "'=<b>50%"
    [row] = pixelenv.compare(groups[0])
    assert row["psnr_per_seed"] == [float(point["psnr"]) for point in points[1:6:2]]
    assert len(set(row["psnr_per_seed"])) == 3
    assert "<b>" not in Path("report/index.html").read_text()
    assert r"50\%" in Path("report/results.tex").read_text()
    assert Path("report/updates.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in Path("report/seconds.svg").read_text()


def test_a_group_holds_one_setting_and_each_seed_once(groups):
    shutil.copytree(groups[0], "mixed")
    shutil.copytree(groups[0] / "seed-0", "mixed/copy")
    with pytest.raises(PixelenvError, match="same seed"):
        pixelenv.compare("mixed")
    shutil.copytree(groups[1] / "seed-0", "mixed/another")
    with pytest.raises(PixelenvError, match="differ in lr"):
        pixelenv.compare("mixed")


def test_resuming_a_group_adds_seeds_with_its_settings(groups):
    shutil.copytree(groups[1], "group")
    before = Path("group/seed-0/latest.safetensors").read_bytes()
    runs = pixelenv.train("backbone", resume="group", seeds=[0, 1, 5], device="cpu")
    assert [run.path.name for run in runs] == ["seed-0", "seed-1", "seed-5"]
    assert runs[0].latest.read_bytes() == before
    assert pixelenv.compare("group")[0]["seeds"] == 3


def test_seeds_are_all_checked_before_any_trains(groups, settings):
    with pytest.raises(PixelenvError, match="already holds a run"):
        pixelenv.train("backbone", **settings, seeds=[7, 0], out=groups[0])
    assert not (groups[0] / "seed-7").exists()
