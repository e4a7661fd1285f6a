"""What `--resume` and `--init` keep, compare and refuse."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import pixelenv
from pixelenv import PixelenvError
from pixelenv.actions import stored
from pixelenv.agents.common.data import Data
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.runs.run import Run
from pixelenv.checkpoint import read_checkpoint
from pixelenv.hardware import threads_for_each

# PPO trains in this process, so it is the quicker way to test what both trainers share.
ONE = {"updates": 1, "device": "cpu"}


@pytest.fixture
def copied(run):
    return Run(Path(shutil.copytree(run.path, "run")))


def weights(source):
    return read_checkpoint(source).group("network")


def test_without_its_latest_checkpoint_a_run_goes_on_from_its_best(copied):
    copied.latest.unlink()
    before = read_checkpoint(copied.best)
    pixelenv.train(resume=copied, updates=22, workers=1, lr=1e-6)
    assert (
        read_checkpoint(copied.best).header["progress"]["best"]
        >= before.header["progress"]["best"] - 1e-4
    )
    assert torch.allclose(
        weights(copied.latest)["gates.weight"], before.group("network")["gates.weight"], atol=1e-4
    )


def test_with_another_degradation_and_reward_the_best_is_scored_again(quick):
    run = pixelenv.train("ppo", **quick | ONE, degradation="clean")
    clean = run.summary["validation_psnr"]
    pixelenv.train("ppo", resume=run, updates=2, degradation="noise:40", reward="rgb")
    assert run.summary["validation_psnr"]["bicubic"] < clean["bicubic"] - 3
    for path in (run.best, run.latest):
        header = read_checkpoint(path).header
        assert (header["task"]["degradation"], header["task"]["reward"]) == ("noise:40", "rgb")
        assert header["progress"]["best_psnr"] == run.summary["validation_psnr"]
    assert run.stored_settings()["degradation"] == "noise:40"


@pytest.mark.parametrize(
    "change", [{"steps": 3}, {"channels": 1}, {"actions": ["espcn", "keep", "plus-one"]}], ids=str
)
def test_what_the_weights_depend_on_cannot_change(copied, change):
    with pytest.raises(PixelenvError, match=f"has {next(iter(change))} .* cannot change"):
        pixelenv.train(resume=copied, updates=30, **change)


def test_a_diverged_state_never_replaces_the_last_good_one(copied):
    before = weights(copied.latest)
    with pytest.raises(PixelenvError, match="diverged"):
        pixelenv.train(resume=copied, updates=22, workers=1, lr=1e9)
    assert all(torch.equal(before[name], each) for name, each in weights(copied.latest).items())
    pixelenv.train(resume=copied, updates=22, lr=1e-3)
    assert (weights(copied.latest)["gates.weight"] - before["gates.weight"]).abs().max() < 0.01


@pytest.mark.parametrize("shipped", ["fast", "seven"])
def test_init_brings_its_network_and_task_and_matches_outputs_by_action(photos, photo, shipped):
    original = pixelenv.load_policy(shipped)
    names = [action.name for action in original.actions]
    small = {"data": photos, "crop": 8, "batch": 1, "validation_crops": 1, "workers": 1}
    run = pixelenv.train(init=shipped, actions=names[::-1], lr=1e-9, **small, **ONE)
    assert pixelenv.load_policy(run).network_name == original.network_name
    ours, theirs = (pixelenv.upscale(photo[:24, :24], 4, each) for each in (run, shipped))
    assert np.abs(ours - theirs.astype(float)).mean() < 0.02


def test_init_brings_tuned_backbones_and_may_add_steps_and_actions(quick):
    tuning = {"finetune": True, "vgg_weight": 0, "pixel_weight": 1, "workers": 1}
    first = pixelenv.train(**quick | ONE, **tuning, steps=2, base="bilinear")
    settings = quick | {"actions": ["sharpen", "espcn", "espcn@0.5"]}
    second = pixelenv.train("ppo", **settings | ONE, init=first, steps=4)
    tuned, policy = pixelenv.load_policy(first).actions[2], pixelenv.load_policy(second)
    assert (policy.task.base, policy.task.steps) == ("bilinear", 4)
    for action in policy.actions[1:]:
        assert torch.equal(action.module.head.weight, tuned.module.head.weight)
    shipped = pixelenv.load_policy("espcn").actions[0]
    assert not torch.equal(tuned.module.head.weight, shipped.module.head.weight)


def test_a_closure_is_never_swapped_for_another_of_its_name(quick, photo):
    def make(factor):
        def dim(image):
            return image * factor

        return dim

    run = pixelenv.train("ppo", **quick | ONE | {"actions": [make(0.5)]}, steps=1, scale=1)
    pixelenv.train("ppo", **quick | ONE | {"actions": [make(0.9)]})
    assert np.abs(pixelenv.upscale(photo, 1, run) - photo / 2).max() <= 0.5
    stored._STORED_HERE.clear()  # as in another process
    pixelenv.register_action("dim", make(0.9))
    with pytest.raises(PixelenvError, match="'dim' does not do what it did"):
        pixelenv.load_policy(run, 1)


def test_a_run_with_a_shipped_name_is_never_taken_for_it(copied):
    copied.path.rename("fast")
    with pytest.raises(PixelenvError, match=r"write \./fast or shipped:fast"):
        pixelenv.load_policy("fast")
    names = [pixelenv.load_policy(each).network_name for each in ("./fast", Path("fast"))]
    assert names == ["mixer", "mixer"]
    assert "router" in pixelenv.load_policy("shipped:fast").network_name


def test_a_run_whose_degradation_was_a_function_says_what_to_pass(quick, photos):
    def corners(truth, scale, rng):
        return truth[::scale, ::scale]

    run = pixelenv.train("ppo", **quick | ONE, degradation=corners)
    with pytest.raises(PixelenvError, match="pass degradation=corners"):
        pixelenv.benchmark(photos, run)
    with pytest.raises(PixelenvError, match="pass degradation=corners"):
        pixelenv.train("ppo", resume=run, updates=2)
    assert pixelenv.train("ppo", resume=run, updates=2, degradation=corners).summary["updates"] == 2


def test_validation_images_and_runs_inside_the_data_are_never_trained_on(photos, run):
    data = Path(shutil.copytree(photos, "dd"))
    shutil.copytree(run.path, data / "run")
    (data / "val").mkdir()
    (data / "0.png").rename(data / "val/0.png")
    Path("link").symlink_to(data / "val")
    for validation in ("dd/../dd/val", "link"):
        opened = Data.open(A3CConfig(data=data, validation=Path(validation)), 8, 4)
        assert [path.name for path in opened.training.paths] == [f"{n}.png" for n in range(1, 6)]


def test_a_cut_off_file_is_not_the_one_held_out(photos, caplog):
    data = Path(shutil.copytree(photos, "data"))
    (data / "3.png").write_bytes((data / "3.png").read_bytes()[:2000])
    opened = Data.open(A3CConfig(data=data), 8, 4)
    assert (len(opened.training), opened.validation.paths) == (4, [data / "4.png"])
    assert ["3.png" in line for line in caplog.messages] == [True]


@pytest.mark.slow
def test_dropout_follows_the_seed_and_masked_actions_are_never_taken(quick, photo):
    class Masking(torch.nn.Conv2d):
        def __init__(self, actions):
            super().__init__(10, actions + 1, 1)

        def forward(self, observation):
            out = super().forward(torch.nn.functional.dropout(observation, 0.5, self.training))
            mask = torch.tensor([0, -torch.inf, 0])[:, None, None]
            return out[:, 1:] + mask, out[:, 0]

    runs = [pixelenv.train(**quick, network=Masking, workers=1, updates=3) for _ in range(2)]
    runs.append(pixelenv.train("ppo", **quick, network=Masking, updates=3))
    first, second, _ = (weights(run.latest)["module.weight"] for run in runs)
    assert torch.equal(first, second)
    for run in runs[1:]:
        assert (
            1 not in np.load(pixelenv.visualize(photo[:32, :32], "maps", run)["arrays"])["actions"]
        )


def test_the_entropy_weight_follows_the_runs_updates_and_not_a_workers(learner_for):
    learner = learner_for()
    for own_number in (0, 125):
        learner.compute_gradients(own_number, total_updates=1000)
        weight = -learner.metrics["loss/entropy"] / learner.metrics["train/entropy"]
        assert weight == pytest.approx(0.002 + 0.04 / 2)


@pytest.mark.parametrize(
    ("variable", "workers", "expected"), [("1", 1, 1), ("", 2, 4), ("16", 3, 2)]
)
def test_threads_honour_the_variable_and_the_cores(monkeypatch, variable, workers, expected):
    monkeypatch.setattr("pixelenv.hardware.cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads_for_each(workers) == expected


def test_the_closing_table_has_the_starting_weights(cli, photos):
    flags = ("--init", "espcn", "--data", photos, "--crop", 8, "--updates", 1, "--out", "run")
    assert "at the start" in cli("train", "backbone", "espcn", *flags)[1]
    scores = json.loads(Path("run/summary.json").read_text())["validation_psnr"]
    assert scores["backbone"] >= scores["at the start"] > scores["bicubic"]


@pytest.mark.parametrize("failing", ["os.fsync", "pixelenv.agents.runs.event_file.RecordWriter"])
def test_a_full_disk_gets_one_line_that_names_the_path(cli, quick_flags, monkeypatch, failing):
    def full(_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(failing, full)
    status, _, errors = cli("train", "ppo", *quick_flags, "--updates", 1, "--out", "run")
    assert (status, errors.count("\n")) == (1, 1)
    assert errors.startswith(f"pixelenv: cannot write run{os.sep}")
    assert "No space left" in errors


@pytest.mark.parametrize(
    ("trainer", "task"),
    [
        pytest.param("a3c", {"steps": 3}, marks=pytest.mark.slow),
        ("a3c", {"steps": 10, "channels": 1}),
        ("ppo", {"steps": 10, "clip": False}),
    ],
    ids=str,
)
def test_another_task_trains_resumes_scores_draws_and_upscales(quick, photos, photo, trainer, task):
    def absolute(before, after, truth):
        return ((truth - before).abs() - (truth - after).abs()).sum(1)

    settings = quick | task | {"actions": ["keep", "espcn@0.5"], "reward": absolute}
    run = pixelenv.train(trainer, **settings | ONE, **{"workers": 1} if trainer == "a3c" else {})
    with pytest.raises(PixelenvError, match="pass reward=absolute"):
        pixelenv.train(trainer, resume=run, updates=2)
    summary = pixelenv.train(trainer, resume=run, updates=2, reward=absolute).summary
    assert summary["pixel_steps"] == 2 * 2 * 32 * 32 * task["steps"]
    ours, single = pixelenv.benchmark(photos, run, degradation="clean")
    assert (single["action"], ours["psnr"] > 25) == ("espcn@0.5", True)
    assert ours["protocol"] == ("grey" if "channels" in task else "standard")
    arrays = np.load(pixelenv.visualize(photo[:32, :32], "maps", run, reward=absolute)["arrays"])
    assert arrays["actions"].shape == arrays["rewards"].shape == (task["steps"], 32, 32)
    large = pixelenv.upscale(photo[:16, :16], 4, run)
    assert np.allclose(large.mean((0, 1)), photo[:16, :16].mean((0, 1)), atol=2)


def test_a_policy_learns_from_real_pairs(photos):
    Path("inputs").mkdir()
    for path in photos.iterdir():
        Image.open(path).point(lambda level: level - 3).save(f"inputs/{path.name}")
    nudges = {"actions": ["minus-one", "keep", "plus-one"], "steps": 3, "scale": 1}
    run = pixelenv.train(data=photos, inputs="inputs", **nudges, crop=16, workers=1, updates=60)
    assert pixelenv.benchmark(photos, run, 1, inputs="inputs")[0]["gain"] > 6
