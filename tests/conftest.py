import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import settings
from PIL import Image
from safetensors.torch import save_file

import pixelenv
from pixelenv.actions import plugins, stored
from pixelenv.actions.registry import REGISTERED
from pixelenv.agents.a3c.shared_model import SharedModel
from pixelenv.agents.a3c.update import Learner
from pixelenv.agents.common.setup import prepare
from pixelenv.agents.networks import registry as networks
from pixelenv.agents.runs.budget import Progress
from pixelenv.agents.runs.job import Job
from pixelenv.agents.runs.presets import make_config
from pixelenv.agents.runs.run import Run
from pixelenv.cli.main import exit_status
from pixelenv.images.reading import read_rgb
from pixelenv.images.sources import embedded
from pixelenv.task.task import make_task

ROOT = Path(__file__).parents[1]
VGG_LAYERS = {0: (64, 3), 2: (64, 64), 5: (128, 64), 7: (128, 128)}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:  # each has one core, for its subprocesses too
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test works in its own folder from the same seed, and what it registers ends with it."""
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    np.random.seed(0)
    actions, loaded = dict(REGISTERED), list(plugins.LOADED)
    yield
    REGISTERED.clear()
    REGISTERED.update(actions)
    plugins.LOADED[:] = loaded
    networks._REGISTERED.clear()
    stored._STORED_HERE.clear()


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the data sets in ../shared")
    return folder


@pytest.fixture(scope="session")
def photo():
    """A 192x256 part of a held-out photo."""
    return read_rgb(embedded(["chelsea.png"])[0])[60:252, 100:356].copy()


@pytest.fixture(scope="session")
def photos(tmp_path_factory, photo):
    """A folder of six 64x80 images."""
    folder = tmp_path_factory.mktemp("photos")
    for index in range(6):
        top, left = index // 3 * 96, index % 3 * 85
        Image.fromarray(photo[top : top + 64, left : left + 80]).save(folder / f"{index}.png")
    return folder


@pytest.fixture(scope="session")
def quick(photos):
    """Settings for a run of a few seconds."""
    sizes = {"crop": 8, "batch": 2, "validation_crops": 4}
    return {"data": photos, "actions": ["keep", "plus-one", "espcn"], "device": "cpu", **sizes}


@pytest.fixture(scope="session")
def quick_flags(quick):
    words = (
        [f"--{k.replace('_', '-')}", *(v if isinstance(v, list) else [v])] for k, v in quick.items()
    )
    return [str(word) for flag in words for word in flag]


@pytest.fixture(scope="session")
def run(tmp_path_factory, quick):
    out = tmp_path_factory.mktemp("runs") / "small"
    return pixelenv.train("a3c", **quick, workers=2, updates=21, out=out)


@pytest.fixture
def learner_for(quick):
    """One A3C worker, in this process."""

    def call(**settings):
        config = make_config("a3c", {k: v for k, v in (quick | settings).items() if k != "device"})
        task, device = make_task(**config.task_settings()), torch.device("cpu")
        setup, _ = prepare(Job(Run(Path("unused")), config, task, device, Progress()))
        shared = SharedModel(
            setup.modules(), config, torch.zeros(SharedModel.size(setup.modules()))
        )
        shared.start({})
        return Learner(setup, shared, 0, device)

    return call


@pytest.fixture(scope="session")
def vgg_shaped():
    """Random weights, for the tests that need only their shape."""
    generator, weights = torch.Generator().manual_seed(0), {}
    for index, shape in VGG_LAYERS.items():
        weights[f"features.{index}.weight"] = torch.randn(*shape, 3, 3, generator=generator) / 20
        weights[f"features.{index}.bias"] = torch.zeros(shape[0])
    return weights


@pytest.fixture
def vgg_file(vgg_shaped):
    save_file(vgg_shaped, "vgg.safetensors")
    return "vgg.safetensors"


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives (status, output, errors)."""

    def call(*arguments):
        try:
            status = exit_status([str(argument) for argument in arguments])
        except SystemExit as stop:  # help, or flags that do not parse
            status = stop.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def python():
    """Runs Python in a new process, which must succeed, and gives its output."""

    def call(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=500, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return call
