"""What is timed. Each case runs in a process of its own, and gives (figure, unit)."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

import pixelenv
from pixelenv.errors import PixelenvError
from pixelenv.images.reading import read_rgb
from pixelenv.images.resize import crop_to_multiple, shrink
from pixelenv.images.sources import EMBEDDED_TRAINING, embedded
from pixelenv.sr_backbones.catalogue import BACKBONES

LIGHT_ACTIONS = ["keep", "minus-one", "plus-one", "sharpen", "espcn"]
STEP_RATE = "M pixel-steps/s"

Timing = tuple[float, str]


@dataclass
class Setting:
    scratch: Path
    device: str
    seconds: float
    data: Path | None
    vgg: str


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
    photo = shrink(crop_to_multiple(read_rgb(embedded(["motorcycle_left.png"])[0]), 2), 2)
    return np.pad(photo, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()


def shell(*arguments: object) -> None:
    command = [sys.executable, "-m", "pixelenv", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise PixelenvError(done.stderr.strip().removeprefix("pixelenv: "))


def start_up(setting: Setting) -> Timing:
    return 1e3 * typical_seconds(partial(shell, "train", "a3c", "--help"), 1), "ms"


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
    place = ["--out", setting.scratch / "run", "--device", setting.device]
    shell("train", *flags, *data, *vgg, *place, "--minutes", setting.seconds / 60)
    summary = json.loads((setting.scratch / "run/summary.json").read_bytes())
    return summary[
        "pixel_steps_per_second"
    ] / 1e6, "M pixels/s" if "backbone" in flags else STEP_RATE


def first_update(setting: Setting, images: int) -> Timing:
    """The whole of a run of one update, with its validation and its picture."""
    photo = detailed_photo(600, 800)
    Image.fromarray(photo).save(first := setting.scratch / "0.jpg")
    for index in range(1, images):
        first.with_stem(str(index)).hardlink_to(first)
    flags = [
        "--data",
        setting.scratch,
        "--updates",
        1,
        "--validation-crops",
        8,
        "--device",
        setting.device,
    ]
    started = time.perf_counter()
    shell("train", "a3c", *flags, "--out", setting.scratch / "run")
    return time.perf_counter() - started, "s"


def upscale_array(setting: Setting, policy: str, height: int, width: int, **options: Any) -> Timing:
    photo = detailed_photo(height, width)
    return 1e3 * typical_seconds(
        lambda: pixelenv.upscale(photo, 4, policy, device=setting.device, **options)
    ), "ms"


def upscale_shell(setting: Setting, policy: str, height: int, width: int, files: int) -> Timing:
    (folder := setting.scratch / "in").mkdir()
    for index in range(files):
        Image.fromarray(detailed_photo(height, width)).save(folder / f"{index}.png")
    flags = [
        "--policy",
        policy,
        "--out",
        setting.scratch / "out",
        "--overwrite",
        "--device",
        setting.device,
    ]
    return typical_seconds(partial(shell, "upscale", folder, *flags)), "s"


def command(setting: Setting, *arguments: object) -> Timing:
    out = [] if arguments[0] == "benchmark" else ["--out", setting.scratch]
    return typical_seconds(partial(shell, *arguments, *out, "--device", setting.device), 2), "s"


def cases(large: bool) -> Iterator[tuple[str, Callable[[Setting], Timing]]]:
    def case(
        function: Callable[..., Timing], *arguments: object, **options: object
    ) -> Callable[[Setting], Timing]:
        return lambda setting: function(setting, *arguments, **options)

    yield "start-up: train a3c --help", start_up
    for interface, count, size in (
        ("single", 1, 60),
        ("vector", 16, 60),
        ("vector", 4, 256),
        ("sb3", 16, 60),
    ):
        yield f"env: {interface}, {count} of {size}x{size}", case(env_steps, interface, count, size)
    for flags in (
        "a3c",
        "a3c --finetune",
        "a3c --config paper --no-finetune --accumulate 1",
        "ppo",
        "backbone espcn",
    ):
        yield f"train {flags}", case(training, *flags.split())
    for images in (50, 5000)[: 1 + large]:
        yield f"one update on {images} images", case(first_update, images)
    for name in ("photo", "fast", "seven", *BACKBONES):
        yield f"upscale: {name}, 320x180", case(upscale_array, name, 180, 320)
    yield (
        "upscale: photo at effort 0.25, 320x180",
        case(upscale_array, "photo", 180, 320, effort=0.25),
    )
    for name in ("fast", "photo"):
        for width, height in ((64, 64), (1200, 900), (4000, 3000))[: 2 + large]:
            yield f"upscale: {name}, {width}x{height}", case(upscale_array, name, height, width)
    for files in (1, 20):
        yield (
            f"shell upscale: photo, {files} of 320x180",
            case(upscale_shell, "photo", 180, 320, files),
        )
    if large:
        yield "shell upscale: fast, 1 of 4000x3000", case(upscale_shell, "fast", 3000, 4000, 1)
    photos = embedded(EMBEDDED_TRAINING[:1])
    yield (
        "benchmark: bicubic, espcn and fast, 2 images",
        case(command, "benchmark", "embedded", "--policy", "bicubic", "espcn", "fast"),
    )
    yield "visualize: fast, 512x512", case(command, "visualize", *photos, "--policy", "fast")
    yield "analyze: edsr-lite", case(command, "analyze", "edsr-lite")
