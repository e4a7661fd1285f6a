"""What is timed. Each case runs in a process of its own, and gives (figure, unit)."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

import pixelenv
from pixelenv.actions.plugins import load_plugins
from pixelenv.agents.runs.run import Run
from pixelenv.errors import PixelenvError
from pixelenv.images.reading import read_rgb
from pixelenv.images.resize import crop_to_multiple, shrink
from pixelenv.images.sources import embedded
from pixelenv.sr_backbones.catalogue import BACKBONES

LIGHT_ACTIONS = ["keep", "minus-one", "plus-one", "sharpen", "espcn"]
STEP_RATE = "M pixel-steps/s"
ENVS = (("single", 1, 60), ("vector", 16, 60), ("vector", 4, 256), ("sb3", 16, 60))
TRAINERS = (
    "a3c",
    "a3c --finetune",
    "a3c --config paper --no-finetune --accumulate 1",
    "ppo",
    "backbone espcn",
)
COMMANDS = (
    "benchmark embedded --policy bicubic espcn fast",
    "visualize embedded:astronaut --policy fast",
    "analyze edsr-lite",
)

Timing = tuple[float, str]


@dataclass
class Setting:
    scratch: Path
    device: str
    seconds: float
    data: Path | None
    vgg: str
    plugins: list[Path]

    def shell(self, *arguments: object) -> None:
        command = [sys.executable, "-m", "pixelenv", *map(str, arguments), "--device", self.device]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise PixelenvError(done.stderr.strip().removeprefix("pixelenv: "))


def typical_seconds(call: Callable[[], object], budget: float = 3.0) -> float:
    """The median of repeated calls, after one to warm up. A very long call is timed once, cold."""
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < budget and len(times) < 200):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
        if times[0] > 5 * budget:
            return times[0]
    return statistics.median(times[1:])


def detailed_photo(height: int, width: int) -> np.ndarray:
    """A clean, sharp photo, mirrored outwards to any size."""
    photo = shrink(crop_to_multiple(read_rgb(embedded(["coffee.png"])[0]), 2), 2)
    return np.pad(photo, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()


def start_up(setting: Setting) -> Timing:
    return 1e3 * typical_seconds(partial(setting.shell, "train", "a3c", "--help"), 1), "ms"


def env_steps(setting: Setting, interface: str, count: int, size: int) -> Timing:
    """Random actions, drawn beforehand: Gymnasium's sampler is not ours to time."""
    options: dict[str, Any] = {
        "actions": LIGHT_ACTIONS,
        "size": size,
        "data": setting.data,
        "device": setting.device,
    }
    actions = np.random.default_rng(0).integers(len(LIGHT_ACTIONS), size=(5, count, size, size))
    env: Any
    if interface == "sb3":
        from pixelenv.agents.sb3 import PixelVecEnv

        env, actions = PixelVecEnv(count, **options), actions.reshape(5, count, -1)
    elif interface == "vector":
        env = gymnasium.make_vec(pixelenv.ENV_ID, count, **options)
    else:
        env, actions = gymnasium.make(pixelenv.ENV_ID, **options), actions[:, 0]
    env.reset()

    def episode() -> None:
        for action in actions:
            env.step(action)
        if interface != "sb3":
            env.reset()

    return actions.size / typical_seconds(episode) / 1e6, STEP_RATE


def training(setting: Setting, *flags: object) -> Timing:
    data = ["--data", setting.data] if setting.data else []
    vgg = ["--vgg", setting.vgg] if "--finetune" in flags else []
    run = Run(setting.scratch / "run")
    setting.shell("train", *flags, *data, *vgg, "--out", run, "--minutes", setting.seconds / 60)
    unit = "M pixels/s" if "backbone" in flags else STEP_RATE
    return run.summary["pixel_steps_per_second"] / 1e6, unit


def first_update(setting: Setting, images: int) -> Timing:
    """The whole of a run of one update, with its validation and its picture."""
    folder = setting.scratch
    Image.fromarray(detailed_photo(600, 800)).save(first := folder / "0.jpg")
    for index in range(1, images):
        first.with_stem(str(index)).hardlink_to(first)
    brief = ["--updates", 1, "--validation-crops", 8]
    started = time.perf_counter()
    setting.shell("train", "a3c", "--data", folder, *brief, "--out", folder / "run")
    return time.perf_counter() - started, "s"


def upscale_array(setting: Setting, policy: str, height: int, width: int, **options: Any) -> Timing:
    photo, player = detailed_photo(height, width), pixelenv.load_policy(policy)
    call = partial(pixelenv.upscale, photo, 4, player, device=setting.device, **options)
    return 1e3 * typical_seconds(call), "ms"


def upscale_shell(setting: Setting, policy: str, height: int, width: int, files: int) -> Timing:
    (folder := setting.scratch / "in").mkdir()
    for index in range(files):
        Image.fromarray(detailed_photo(height, width)).save(folder / f"{index}.png")
    flags = ["--policy", policy, "--out", setting.scratch / "out", "--overwrite"]
    return typical_seconds(partial(setting.shell, "upscale", folder, *flags)), "s"


def command(setting: Setting, *arguments: object) -> Timing:
    out = [] if arguments[0] == "benchmark" else ["--out", setting.scratch]
    return typical_seconds(partial(setting.shell, *arguments, *out), 2), "s"


class Case:
    def __init__(
        self, name: str, function: Callable[..., Timing], *arguments: object, **options: object
    ) -> None:
        self.name, self._function, self._arguments = name, partial(function, **options), arguments
        self.runs_a_command = function not in (env_steps, upscale_array)

    def __call__(self, setting: Setting) -> Timing:
        load_plugins(setting.plugins)
        return self._function(setting, *self._arguments)


def policy_cases(policies: Iterable[str]) -> Iterator[Case]:
    return (Case(f"upscale: {name}, 320x180", upscale_array, name, 180, 320) for name in policies)


def all_cases(large: bool) -> Iterator[Case]:
    yield Case("start-up: train a3c --help", start_up)
    for interface, count, size in ENVS:
        yield Case(f"env: {interface}, {count} of {size}x{size}", env_steps, interface, count, size)
    for flags in TRAINERS:
        yield Case(f"train {flags}", training, *flags.split())
    for images in (50, 5000)[: 1 + large]:
        yield Case(f"one update on {images} images", first_update, images)
    yield from policy_cases(["photo", "fast", "seven", *BACKBONES])
    for effort in (0.25, 1):
        name = f"upscale: photo at effort {effort}, 320x180"
        yield Case(name, upscale_array, "photo", 180, 320, effort=effort)
    for name in ("fast", "photo"):
        for width, height in ((64, 64), (1200, 900), (4000, 3000))[: 2 + large]:
            yield Case(f"upscale: {name}, {width}x{height}", upscale_array, name, height, width)
    for count in (1, 20):
        name = f"shell upscale: photo, {count} of 320x180"
        yield Case(name, upscale_shell, "photo", 180, 320, count)
    if large:
        yield Case("shell upscale: fast, 1 of 4000x3000", upscale_shell, "fast", 3000, 4000, 1)
    for line in COMMANDS:
        yield Case(line, command, *line.split())
