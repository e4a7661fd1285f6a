"""Training as a separate process, with things going wrong around it."""

import multiprocessing
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbclient
import nbformat
import psutil
import pytest

import pixelenv
from pixelenv import PixelenvError
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.runs.run import Run
from pixelenv.checkpoint import read_checkpoint

# Leaves a file for each process that plays, and saves often, so that a kill may land in a save.
WITNESS = """
import os, pathlib, pixelenv
from pixelenv.agents.runs import monitor
monitor.SAVE_SECONDS = 0.05

@pixelenv.register_action("witness")
def witness(image):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    return image
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def players():
    return [int(path.stem) for path in Path().glob("*.pid")]


def saved_updates():
    run = Run(Path("run"))
    return read_checkpoint(run.latest).header["progress"]["updates"] if run.latest.exists() else 0


def alive(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(running, processes))


@pytest.fixture
def start(quick_flags):
    Path("witness.py").write_text(WITNESS)
    started = []

    def call(*flags, launcher=(), env=None):
        place = (
            ["--resume", "run"]
            if Path("run/config.yaml").exists()
            else [*quick_flags, "--actions", "keep", "witness", "--out", "run"]
        )
        command = [
            sys.executable,
            *launcher,
            "-m",
            "pixelenv",
            "train",
            "a3c",
            "--plugin",
            "witness.py",
            *place,
            *map(str, flags),
        ]
        started.append(
            psutil.Popen(
                command,
                stderr=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                text=True,
                start_new_session=True,
                env=env,
            )
        )
        return started[-1]

    yield call
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def resumes(start, **options):
    total = saved_updates() + 3
    process = start("--updates", total, **options)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert saved_updates() == total
    assert not list(Path("run").glob(".*"))


@pytest.mark.parametrize(
    ("target", "number", "status"),
    [
        ("group", signal.SIGINT, 130),
        pytest.param("group", signal.SIGTERM, 143, marks=pytest.mark.slow),
        pytest.param("parent", signal.SIGTERM, 143, marks=pytest.mark.slow),
        pytest.param("parent", signal.SIGKILL, -9, marks=pytest.mark.slow),
        pytest.param("worker", signal.SIGKILL, 1, marks=pytest.mark.slow),
    ],
)
def test_a_signal_leaves_a_checkpoint_and_no_process(start, target, number, status):
    parent = start("--workers", 2, "--minutes", 5)
    wait_until(lambda: len(players()) >= 2 and saved_updates())
    children = parent.children(recursive=True)
    worker = next(pid for pid in players() if pid != parent.pid)
    os.kill({"group": -parent.pid, "parent": parent.pid, "worker": worker}[target], number)
    errors = parent.communicate()[1]
    assert parent.returncode == status
    if status > 0:
        assert errors.count("\n") == 1
        assert "--resume run" in errors
    assert (f"(process {worker}) was killed by SIGKILL" in errors) == (target == "worker")
    wait_until(lambda: not alive(children))
    resumes(start)


def test_a_run_has_one_trainer_at_a_time(start):
    start("--workers", 1, "--minutes", 5)
    wait_until(saved_updates)
    settings = Path("run/config.yaml").read_text()
    pixelenv.register_action("witness", lambda image: image)
    with pytest.raises(PixelenvError, match="another process is training run"):
        pixelenv.train(resume="run", minutes=10)
    assert Path("run/config.yaml").read_text() == settings


def test_runs_that_start_together_never_share_a_folder():
    assert Run.new(None, "a3c") != Run.new(None, "a3c")
    first, second = Run.new("run", "a3c"), Run.new("run", "a3c")
    with first.writing(A3CConfig(seed=1)):
        pass
    with pytest.raises(PixelenvError, match="already holds a run"), second.writing(A3CConfig()):
        pass
    assert int(first.stored_settings()["seed"]) == 1


def test_a_pools_worker_is_told_why_it_cannot_train(quick, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    with pytest.raises(PixelenvError, match="ProcessPoolExecutor"):
        pixelenv.train(**quick, updates=1, out="run")


@pytest.mark.slow
def test_a_notebook_trains_two_workers_after_a_large_convolution(quick):
    cells = [
        "import pixelenv, torch; torch.set_num_threads(2)",
        "torch.nn.Conv2d(64, 64, 3)(torch.rand(1, 64, 256, 256))",
        "def darken(image):\n    return image * 0.98",
        f"settings = {quick | {'data': str(quick['data'])}} | dict(actions=['espcn', darken])",
        "pixelenv.train(**settings, workers=2, updates=6, out='run')",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, timeout=200)
    assert saved_updates() == 6


def test_a_worker_that_raises_is_named(quick):
    def fails_later(image, calls=[]):  # noqa: B006
        calls.append(1)
        return image if len(calls) < 30 else 1 / 0

    with pytest.raises(
        PixelenvError, match=r"worker \d failed: the action 'fails_later' failed: Zero"
    ):
        pixelenv.train(
            **quick | {"actions": ["keep", fails_later]}, workers=2, minutes=5, out="run"
        )
    assert saved_updates() >= 5
    assert not multiprocessing.active_children()


def test_a_full_disk_spares_the_last_checkpoint(run, monkeypatch, tmp_path):
    def full(_):
        raise OSError(28, os.strerror(28))

    checkpoint, path = read_checkpoint(run), tmp_path / "latest.safetensors"
    checkpoint.write(path)
    checkpoint.header["task"]["scale"] = 2
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(PixelenvError, match=r"cannot write .*latest.safetensors: No space"):
        checkpoint.write(path)
    assert read_checkpoint(path).header["task"]["scale"] == 4
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.slow
def test_two_ranks_agree_and_resume_after_one_is_killed(start):
    def torchrun():
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        address = ["--master-addr", "127.0.0.1", "--master-port", str(port)]
        loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
        return {
            "launcher": ["-m", "torch.distributed.run", "--nproc-per-node", "2", *address],
            "env": os.environ | loopback,
        }

    launcher = start("--minutes", 5, **torchrun())
    wait_until(lambda: len(players()) == 2 and saved_updates())
    ranks = launcher.children()
    next(rank for rank in ranks if rank.environ().get("RANK") == "1").kill()
    launcher.communicate()
    assert launcher.returncode != 0
    assert not alive(ranks)
    resumes(start, **torchrun())
    first, second = Run(Path("run")).summary["weights_sha256"]
    assert first == second


@pytest.mark.slow
def test_resumes_after_twenty_kills_at_random_moments(start):
    moments, shared_memory = random.Random(0), set(Path("/dev/shm").glob("*"))
    for _ in range(20):
        before, parent = saved_updates(), start("--workers", 2, "--minutes", 60)
        time.sleep(moments.uniform(1, 8))
        assert parent.poll() is None, parent.communicate()[1]
        children = parent.children(recursive=True)
        os.kill(
            moments.choice([parent.pid, -parent.pid, *(child.pid for child in children[1:])]),
            signal.SIGKILL,
        )
        parent.communicate()
        wait_until(lambda children=children: not alive(children))
        assert saved_updates() >= before
    assert saved_updates() > 0
    resumes(start)
    assert set(Path("/dev/shm").glob("*")) <= shared_memory
