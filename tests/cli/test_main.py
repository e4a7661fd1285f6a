import json
from pathlib import Path

import pytest
import torch

import pixelenv
from pixelenv.agents.runs.run import Run

COMMANDS = ["upscale", "train a3c", "train ppo", "train backbone", "visualize", "benchmark"]
COMMANDS += ["analyze", "actions", "export", "speed"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(cli, name):
    assert name.split()[0] in cli("--help")[1]
    status, output, _ = cli(*name.split(), "--help")
    assert (status, f"Example: pixelenv {name}" in output) == (0, True)


def test_help_imports_no_torch(python):
    code = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))"
    code += "; import pixelenv.__main__"
    assert python("-c", code, "train", "a3c", "--help").endswith("False\n")


def test_version(cli):
    assert cli("--version")[1] == f"pixelenv {pixelenv.__version__}\n"


def test_flags_override_a_preset_and_the_run_ends_with_a_table(cli, quick_flags):
    Path("mine.yaml").write_text(
        "lr: 1e-4\ndiscount: 0.1\nminutes: 9\nrelative: false\nfinetune: true"
    )
    flags = (
        "--config",
        "mine.yaml",
        "--discount=0.5",
        "--updates",
        1,
        "--no-finetune",
        "--out",
        "run",
    )
    status, output, _ = cli("train", "a3c", *quick_flags, *flags)
    stored = Run(Path("run")).stored_settings()
    assert status == 0
    assert [stored[key] for key in ("lr", "discount", "minutes", "relative", "finetune")] == [
        "0.0001",
        "0.5",
        None,
        False,
        False,
    ]
    assert all(
        part in output for part in ("bicubic", "best single action", "policy", "actions.png")
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train a3c --data nowhere", "nowhere: no such file or folder"),
        ("train a3c --data .", "holds no images"),
        ("train a3c --actions kep", "did you mean 'keep'"),
        ("train a3c --minutes 0", "minutes should be greater than 0"),
        ("train a3c --minutes 1 --updates 1", "not both"),
        ("train a3c --degradation fog", "unknown degradation"),
        ("train a3c --config papre", "did you mean 'paper'"),
        ("train a3c --resume .", "not a run folder"),
        ("train a3c --plugin missing.py", "missing.py"),
        ("train a3c --batch 60000 --crop 100", "pixels"),
        ("train ppo --network router", "a3c only"),
        ("train backbone", "name the network"),
        ("upscale embedded:coins --out a.png --policy seven --scale 1", "not at x1"),
        ("upscale embedded:coins --out a.png --policy greedy-oracle", "needs the true image"),
        ("upscale embedded:coins --out a.gif", "output format"),
        ("upscale embedded:coins --out a.png --effort 2", "from 0 to 1"),
        ("upscale embedded --out a.png", "name a folder"),
        ("benchmark embedded --policy espcn --baseline vdsr", "among the policies"),
        ("visualize embedded:coins --out maps --crop 900 0 5 5", "outside"),
        ("analyze keep --out maps", "not a torch network"),
        ("export espcn --out a.bin", ".onnx"),
        ("upscale embedded:coins -o a.png --tile 2", "8 or more"),
        ("benchmark --policy espcn embedded", "before any flag"),
        ("speed --policy espnc", "did you mean"),
        pytest.param(
            "upscale embedded:coins --out a.png --device cuda",
            "CUDA is not available",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, command, cause):
    status, output, errors = cli(*command.split())
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert cause in errors
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("command", "cause"),
    [("upscal", "upscale"), ("upscale a.png", "--out"), ("train a3c --minuets 1", "--minuets")],
)
def test_flags_that_do_not_parse_are_named(cli, command, cause):
    status, _, errors = cli(*command.split())
    assert (status, cause in errors) == (2, True)


def test_speed_reports_a_figure_and_the_memory(cli):
    assert cli("speed", "--only", "fast, 64x64", "--json", "speed.json")[0] == 0
    [row] = json.loads(Path("speed.json").read_text())["results"]
    assert (row["case"], row["unit"]) == ("upscale: fast, 64x64", "ms")
    assert min(row["figure"], row["peak_mb"]) > 0


def test_speed_times_a_plug_ins_action(cli):
    Path("mine.py").write_text("import pixelenv; pixelenv.register_action('half', lambda x: x / 2)")
    assert cli("speed", "--plugin", "mine.py", "--policy", "half", "--json", "speed.json")[0] == 0
    [row] = json.loads(Path("speed.json").read_text())["results"]
    assert (row["case"], row["figure"] > 0) == ("upscale: half, 320x180", True)
