import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixelenv


@pytest.fixture
def examples(root):
    return root / "examples"


def test_random_agent(python, examples):
    lines = python(examples / "random_agent.py").splitlines()
    assert len(lines) == 5
    assert lines[-1].endswith("(8, 60, 60)")


@pytest.mark.parametrize("script", ["training_loop.py", "sb3_ppo.py"])
@pytest.mark.slow
def test_the_learners_beat_bicubic(python, examples, script):
    assert float(re.search(r"gain over bicubic: (\S+)", python(examples / script))[1]) > 0.5


@pytest.mark.slow
def test_effort_curve(python, examples, photos):
    lines = python(examples / "effort_curve.py", "curve.png", photos / "0.png").splitlines()
    assert lines[0].endswith("effort 1: 1.00 of the time, +0.000 dB")
    assert Image.open("curve.png").width > 500


@pytest.mark.slow
def test_finetune(python, examples, photos):
    assert (
        len(re.findall(r"\d\d\.\d\d dB", python(examples / "finetune.py", photos, photos, 0.02)))
        == 2
    )


@pytest.mark.parametrize("trainer", ["a3c", "ppo"])
def test_plug_ins_work_in_every_command(cli, examples, quick_flags, photos, trainer):
    plugins = ("--plugin", examples / "new_action.py", "--plugin", examples / "own_network.py")
    own = ("--actions", "darken", "bilateral", "residual", "--network", "small")
    for command in (
        ("train", trainer, *quick_flags, *own, "--updates", 2, "--out", "run"),
        ("upscale", photos / "0.png", "--out", "big.png", "--policy", "run"),
        ("visualize", photos / "0.png", "--out", "maps", "--policy", "run"),
        ("benchmark", photos, "--policy", "run", "bilateral", "--degradation", "clean"),
    ):
        status, output, errors = cli(*command, *plugins)
        assert status == 0, errors
    assert "best single action" in output
    assert np.load("maps/maps.npz")["names"].tolist() == ["darken", "bilateral", "residual"]


@pytest.mark.slow
def test_an_installed_packages_action_reaches_the_workers(python, examples, quick_flags, cli):
    source = shutil.copytree(examples / "plugin_package", "source")
    python(
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-build-isolation",
        "--target",
        "site",
        f"./{source}",
    )
    installed = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    flags = ("--actions", "keep", "median", "--updates", 2, "--out", "run")
    assert "2 updates" in python(
        "-m", "pixelenv", "train", "a3c", *quick_flags, *flags, env=installed
    )
    assert "'median' (from package pixelenv-median)" in cli("export", "run", "--out", "a.onnx")[2]


def test_onnx_runs_with_no_torch(python, examples, photos):
    pixelenv.export("espcn", "model.onnx")
    Path("torch.py").write_text("raise ImportError")
    without = os.environ | {"PYTHONPATH": str(Path.cwd())}
    python(
        examples / "onnx_without_torch.py", "model.onnx", photos / "0.png", "big.png", env=without
    )
    expected = pixelenv.upscale(photos / "0.png", 4, "espcn")
    assert np.abs(np.asarray(Image.open("big.png"), float) - expected).mean() < 0.3
