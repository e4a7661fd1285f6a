import csv
import io
import json
import shutil
from collections import Counter
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pytest
import torch
from PIL import Image

import pixelenv
from pixelenv import PixelenvError
from pixelenv.scoring import formats, measuring, tables
from pixelenv.scoring.memory import PeakMemory
from pixelenv.upscaling import tile_scene


class Always:
    def __init__(self, *actions):
        self.actions = actions

    def act(self, observation):
        return torch.zeros_like(observation.current[:, 0]).long()


def test_bicubic_on_set5(shared, cli):
    status, output, _ = cli(
        "benchmark",
        shared / "data/Set5",
        "--policy",
        "bicubic",
        "--scale",
        2,
        3,
        4,
        "--json",
        "a.json",
    )
    rows = json.loads(Path("a.json").read_text())["results"]
    assert status == 0
    assert "Protocol: standard" in output
    assert [row["psnr"] for row in rows] == pytest.approx([33.678, 30.404, 28.431], abs=0.002)
    assert [row["ssim"] for row in rows] == pytest.approx([0.9304, 0.8690, 0.8113], abs=2e-4)


def test_three_plane_and_paired_folders(shared):
    data = shared / "data"
    [row] = pixelenv.benchmark(data / "Set5", "bicubic", protocol="three-plane")
    assert row["psnr"] == pytest.approx(31.34, abs=0.01)
    [row] = pixelenv.benchmark(data / "Set5", "bicubic", 3, inputs=data / "Set5_matlab_lr/x3")
    assert (row["degradation"], row["psnr"]) == ("paired", pytest.approx(30.404, abs=0.002))


def test_a_pair_of_the_wrong_sizes_is_refused():
    for folder, side in (("truths", 128), ("inputs", 63)):
        Path(folder).mkdir()
        Image.new("RGB", (side, side)).save(f"{folder}/a.png")
    with pytest.raises(PixelenvError, match=r"inputs.a.png is 63x63 and truths.a.png is 128x128"):
        pixelenv.benchmark("truths", "bicubic", 2, inputs="inputs")


def test_identical_images_give_valid_json(photos):
    rows = pixelenv.benchmark(photos, ["bicubic", "keep"], 1, baseline="bicubic")
    parsed = json.loads(formats.as_json(tables.table_of(rows)), parse_constant=pytest.fail)[
        "results"
    ]
    assert (parsed[1]["psnr"], parsed[1]["ssim"], parsed[1]["p"]) == (100, pytest.approx(1), 1)


def test_mixed_has_five_rows_and_one_best_action_for_their_mean(photos):
    networks = ["edsr-lite", "edsr-lite-robust"]
    rows = pixelenv.benchmark(photos, [Always(*networks), *networks], degradation="mixed")
    table = {(row["policy"], row["degradation"]): row for row in rows}
    conditions = ["clean", "blur:0.4", "jpeg:90", "jpeg:50", "noise:15"]
    assert table["Always", "mean"]["psnr"] == pytest.approx(
        fmean(table["Always", c]["psnr"] for c in conditions)
    )
    for condition in [*conditions, "mean"]:
        best = max(table[name, condition]["psnr"] for name in networks)
        ours = table["Always", condition]
        assert table["best-single-action", condition]["psnr"] == best
        assert ours["gain"] == pytest.approx(ours["psnr"] - best)
    assert [table["best-single-action", c]["action"] for c in ("clean", "noise:15")] == networks


def test_shared_outputs_are_computed_once_and_timed_for_each(photos, monkeypatch):
    now, calls = [0.0], Counter()
    for module in (measuring, tile_scene):
        monkeypatch.setattr(module, "clock", lambda device: now[0])

    @pixelenv.register_action("slow", reads="base", cost=1)
    def slow(image):
        now[0] += 7
        calls["slow"] += 1
        return image

    rows = pixelenv.benchmark(photos, ["slow", Always("slow"), "bicubic"])
    assert [row["seconds"] for row in rows[:3]] == [7, 7, 0]
    assert calls["slow"] == 6 + 2  # and once for each of the two, untimed, to measure memory


def test_costs_count_only_the_networks_that_ran(photos):
    row = pixelenv.benchmark(photos, Always("espcn", "edsr-lite"))[0]
    per_input_pixel = 3 * 25 * 64 + 64 * 9 * 32 + 32 * 9 * 48
    assert row["gmac"] == pytest.approx(per_input_pixel * 16 * 20 / 1e9)
    assert row["parameters"] == pixelenv.load_policy("espcn").actions[0].parameters


def test_peak_memory_follows_what_is_alive():
    with PeakMemory() as memory:
        for _ in range(5):
            torch.ones(1000).view(10, 100).add(1)
    assert memory.peak == 8000


def test_the_oracle_leads_and_random_trails(photos):
    rows = pixelenv.benchmark(photos / "0.png", ["greedy-oracle", "random"])
    assert rows[0]["gain"] > 0.5 > 0 > rows[1]["gain"]


def test_patches_are_counted_and_named(photos):
    rows = pixelenv.benchmark(photos, ["bicubic", "espcn"], baseline="bicubic", patch=24)
    assert (rows[1]["pairs"], rows[1]["over"]) == (6 * 2 * 3, "24x24 patches")
    assert rows[1]["ci_low"] < rows[1]["difference"] < rows[1]["ci_high"]


@pytest.mark.slow
def test_runs_that_differ_by_seed_get_a_mean_and_a_spread(run, quick, photos):
    other = pixelenv.train("a3c", **quick, workers=2, updates=21, seed=1)
    rows = [row for row in pixelenv.benchmark(photos, [run, other]) if row["degradation"] == "mean"]
    assert [row["policy"] for row in rows[:3]] == [str(run), str(other), f"{run} (2 seeds)"]
    scores = [row["psnr"] for row in rows[:2]]
    assert (rows[2]["psnr"], rows[2]["psnr_spread"]) == pytest.approx(
        (fmean(scores), stdev(scores))
    )


def test_names_stay_text(photos, cli):
    name = r"=1+2 <img src=x onerror=a> $\input{x}_% [red]|"
    shutil.copytree(photos, name)
    Image.fromarray(np.eye(40, dtype=np.uint8) * 200).save(Path(name) / r"$\oops$ <b>.png")
    status, output, _ = cli("benchmark", name, "--policy", "bicubic", "espcn", "--report", "report")
    read = {suffix: Path(f"report/results.{suffix}").read_text() for suffix in ("csv", "tex", "md")}
    page = Path("report/index.html").read_text()
    assert status == 0
    assert name in output
    assert next(csv.DictReader(io.StringIO(read["csv"])))["dataset"] == f"'{name}"
    assert r"\$\textbackslash{}input\{x\}\_\% {[}red{]}\textbar{}" in read["tex"]
    assert r"\<img src=x onerror=a\>" in read["md"]
    assert "&lt;img src=x" in page
    assert page.count("<img") == 4
