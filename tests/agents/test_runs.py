import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import pixelenv
from pixelenv import PixelenvError
from pixelenv.agents.common.validation import PolicyModel
from pixelenv.agents.runs.budget import Budget, Progress
from pixelenv.agents.runs.job import Job
from pixelenv.agents.runs.monitor import Monitor, Validation
from pixelenv.agents.runs.presets import config_yaml, make_config, overridden, read_preset
from pixelenv.agents.runs.run import Run
from pixelenv.checkpoint import FORMAT_VERSION, read_checkpoint

FIXTURES = Path(__file__).parents[1] / "fixtures"


def config_from(text):
    Path("preset.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return make_config("a3c", read_preset("preset.yaml"))


def rewritten(source, change):
    with safe_open(source, "pt") as file:
        metadata = file.metadata()
    tensors, header = load_file(source), json.loads(metadata["pixelenv"])
    change(tensors, header, metadata)
    save_file(tensors, "changed.safetensors", metadata | {"pixelenv": json.dumps(header)})
    return "changed.safetensors"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("trainer", ["a3c", "ppo", "backbone"])
def test_a_stored_run_of_each_format_version_opens_whole(version, trainer, photos):
    stored = shutil.copytree(FIXTURES / f"format-{version}" / trainer, "run")
    kept = np.load(FIXTURES / f"format-{version}" / "results.npz")
    result = pixelenv.upscale(kept["input"], 2, stored, precision="float32", device="cpu")
    assert np.abs(result - kept[trainer].astype(float)).mean() < 0.02
    updates = read_checkpoint(Path(stored, "latest.safetensors")).header["progress"]["updates"]
    workers = {"workers": 1} if trainer == "a3c" else {}
    resumed = pixelenv.train(trainer, resume=stored, updates=updates + 1, data=photos, **workers)
    assert resumed.summary["updates"] == updates + 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, h, m: m.update(format_version="3"), "format version 3.*upgrade"),
        (lambda t, h, m: m.pop("format_version"), "not a pixelenv checkpoint"),
        (
            lambda t, h, m: t["network/gates.weight"][0].fill_(torch.nan),
            "network/gates.weight holds NaN",
        ),
        (lambda t, h, m: t.pop("network/gates.weight"), "does not fit its network"),
        (lambda t, h, m: h["task"].pop("actions"), "not a readable checkpoint"),
        (lambda t, h, m: h["task"]["actions"][0].pop("name"), "not a readable checkpoint"),
        (lambda t, h, m: h["task"].update(scale=10**6), "not a readable checkpoint"),
        (lambda t, h, m: h["task"]["actions"][2].update(sha256="0"), "other weights of 'espcn'"),
        (
            lambda t, h, m: h["task"]["actions"][0].update(name="mine", origin="plugin mine.py"),
            r"'mine' \(from plugin mine.py\)",
        ),
    ],
)
def test_a_bad_checkpoint_stops(run, change, message):
    Path("mine.py").write_text("raise SystemExit('a checkpoint made this run')")
    with pytest.raises(PixelenvError, match=message):
        pixelenv.load_policy(rewritten(run.best, change))


def test_a_cut_off_mistyped_or_pickled_checkpoint_stops(run):
    Path("cut.safetensors").write_bytes(run.best.read_bytes()[:-100])
    torch.save({}, "pickled.pt")
    for policy in ("cut.safetensors", "pickled.pt", "runs/mistyped"):
        with pytest.raises(PixelenvError, match=policy):
            pixelenv.load_policy(policy)
    with pytest.raises(PixelenvError, match="is for x4, not for x2"):
        pixelenv.load_policy(run, 2)


def test_an_existing_run_is_never_replaced(run, quick):
    before = run.latest.read_bytes()
    for settings, message in (
        (quick | {"out": run}, "--resume"),
        (quick | {"out": run.path.parent}, "not empty"),
        ({"resume": run}, "already made 21 updates"),
        ({"resume": run, "scale": 2, "updates": 99}, "cannot change"),
    ):
        with pytest.raises(PixelenvError, match=message):
            pixelenv.train(**settings)
    assert run.latest.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_preset_as_people_save_it(encoding):
    config = config_from(
        "lr: 1e-3\r\nentropy-weight: .5  # é\r\nseed: 010\r\nfinetune: yes\r\n".encode(encoding)
    )
    assert (config.lr, config.entropy_weight, config.seed, config.finetune) == (1e-3, 0.5, 10, True)
    assert config_from(config_yaml(config)) == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("entropy_wieght: 1", "did you mean 'entropy_weight'"),
        ("lr: 0,001", "lr .*'0,001'"),
        ("lr: .nan", "lr"),
        ("minutes: 1:30", "minutes"),
        ("batch: 0", "batch should be greater than 0"),
        ("batch: yes", "batch cannot be true"),
        ("lr: 1\nlr: 2", "'lr' is given twice"),
        ("updates: 1\nminutes: 1", "not both"),
        ("", "is empty"),
        ("- a", "key: value"),
        ("plugin: [evil.py]", "unknown setting 'plugin'"),
        ("lr: !!python/object/apply:os.getpid []", "constructor"),
        ("a: &a [1]\nb: [*a, *a]", "aliases"),
        ("extends: preset.yaml", "loops"),
        ("trainer: ppo", "train ppo"),
        pytest.param("a: " + "[" * 5000, "nested", id="deep"),
        pytest.param("#" * 200_000, "limit", id="long"),
    ],
)
def test_a_bad_preset_is_named(text, message):
    with pytest.raises(PixelenvError, match=message):
        config_from(text)


def test_minutes_replace_a_presets_updates():
    config = make_config("a3c", overridden(read_preset("paper-x2"), {"minutes": 1}))
    assert (config.updates, config.minutes, config.network, config.scale) == (None, 1, "paper", 2)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [1, 1, 0.5]),
        ("steps", [1, 0.5, 0.25]),
        ("inverse", [1, 0.5, 0.25]),
        ("constant", [1, 1, 1]),
    ],
)
def test_schedules(schedule, expected):
    config = make_config(
        "a3c", {"schedule": schedule, "updates": 100, "milestones": [20, 50], "decay_updates": 20}
    )
    assert [Budget(config, 0).rate(updates) for updates in (0, 20, 60)] == pytest.approx(expected)


def test_a_folder_may_mix_grey_and_colour(quick, photo):
    Path("mixed").mkdir()
    for mode in ("L", "LA", "RGB", "RGBA", "P"):
        Image.fromarray(photo[:64, :64]).convert(mode).save(f"mixed/{mode}.png")
    run = pixelenv.train(**quick | {"data": "mixed"}, workers=1, updates=8)
    assert run.summary["updates"] == 8
    assert run.summary["validation_psnr"]["bicubic"] > 20


@pytest.mark.parametrize(("one_off", "stops"), [(0, True), (29, False)])
def test_only_the_time_that_validation_needs_again_is_held_back(
    learner_for, monkeypatch, one_off, stops
):
    """Of a minute, the first validation takes from 10 s to 40 s."""
    setup, now = learner_for(minutes=1).setup, [10]
    monkeypatch.setattr(Budget, "elapsed", lambda _: now[0])

    class Slow(PolicyModel):
        def validate(self):
            now[0] = 40
            return Validation(0, {"policy": 0}, one_off_seconds=one_off)

    cpu, pair = torch.device("cpu"), setup.crops.draw(np.random.default_rng(0))
    job = Job(Run(Path("run")), setup.config, setup.agent.task, cpu, Progress())
    monitor = Monitor(job, Slow(setup, dict, [pair], cpu))
    with monitor.watching():
        monitor.validate()
        assert monitor.should_stop == stops
