"""Starting or resuming a run of any trainer."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any, overload

import torch

from pixelenv.actions.action import Action
from pixelenv.actions.lookup import find_actions
from pixelenv.agents.backbone.starting import starting_action
from pixelenv.agents.networks.mixer import suits_mixer
from pixelenv.agents.networks.registry import network_name
from pixelenv.agents.policies.lookup import policy_checkpoint
from pixelenv.agents.runs.budget import Budget, Progress
from pixelenv.agents.runs.config import A3CConfig, BackboneConfig, PolicyConfig, TrainConfig
from pixelenv.agents.runs.job import Job
from pixelenv.agents.runs.presets import make_config, overridden, read_preset
from pixelenv.agents.runs.run import Run
from pixelenv.checkpoint import Checkpoint
from pixelenv.errors import PixelenvError
from pixelenv.hardware import choose_device, rank_and_world
from pixelenv.images.sources import Location
from pixelenv.task.task import Task, as_text, make_task

# Each is imported when it is used: Stable-Baselines3 takes seconds.
TRAINERS = {
    "a3c": "a3c.trainer:train_a3c",
    "ppo": "ppo.trainer:train_ppo",
    "backbone": "backbone.trainer:train_backbone",
}
GPU_BATCH = 64
FIXED_IN_TASK = ("actions", "scale", "steps", "channels", "clip", "base")
FIXED_IN_CONFIG = ("network", "finetune", "name", "options", "optimizer", "init", "freeze")
"""The weights or the optimiser's state depend on these, so a resumed run cannot change them."""

Settings = dict[str, Any]


class Finished(PixelenvError):
    """A run has no budget left to resume with."""


@overload
def train(kind: str = "a3c", *, seeds: None = None, **settings: Any) -> Run: ...
@overload
def train(kind: str = "a3c", *, seeds: Sequence[int], **settings: Any) -> list[Run]: ...
def train(
    kind: str = "a3c",
    *,
    config: Location | None = None,
    out: Location | None = None,
    resume: Location | None = None,
    seeds: Sequence[int] | None = None,
    device: str | torch.device | None = None,
    **settings: Any,
) -> Run | list[Run]:
    """Trains with `a3c`, `ppo` or `backbone`, and returns the run.

    `settings` are the command's flags, and override the preset `config`. `actions` may hold
    functions and modules, `network` may be a module or its class, and `degradation` and `reward`
    may be functions. With `seeds` it trains `out/seed-0` and so on in turn, and returns a list.
    """
    chosen = choose_device(device)
    if rank_and_world()[1] > 1 and kind != "a3c":
        raise PixelenvError(f"`train {kind}` runs in one process: only a3c runs under torchrun")
    texts, objects = _as_text_and_objects(settings)
    asked = overridden(read_preset(config) if config else {}, texts)
    if seeds is not None:
        if "seed" in settings:
            raise PixelenvError("give --seed or --seeds, not both")
        return _train_seeds(kind, seeds, out, resume, asked, objects, chosen)
    if resume:
        return _run(_resumed_job(kind, Run(Path(resume).expanduser()), out, asked, objects, chosen))
    return _run(_new_job(kind, out, asked, objects, chosen))


def _train_seeds(
    kind: str,
    seeds: Sequence[int],
    out: Location | None,
    resume: Location | None,
    asked: Settings,
    objects: Settings,
    device: torch.device,
) -> list[Run]:
    """Resuming a group finishes the runs that it has, and adds the others with their settings."""
    if not seeds or len(set(seeds)) < len(seeds):
        raise PixelenvError("--seeds needs one or more different numbers")
    if resume and out is not None:
        raise PixelenvError("a resumed group stays in its folder, so it takes no --out")
    folder = Path(resume or out or Run.new(None, kind)).expanduser()
    if Run(folder).config.exists():
        raise PixelenvError(f"{folder} holds one run, and a group needs a folder of its own")
    runs, inherited = {seed: Run(folder / f"seed-{seed}") for seed in seeds}, {}
    if resume:
        if (sibling := min(folder.glob("seed-*/config.yaml"), default=None)) is None:
            raise PixelenvError(f"{folder} holds no runs of `train --seeds`")
        inherited = read_preset(sibling)
    begun = {run for run in runs.values() if resume and run.config.exists()}
    for seed, run in runs.items():  # before the first trains for an hour
        make_config(kind, overridden(inherited, asked | {"seed": seed}))
        if run not in begun:
            Run.new(run, kind)
    for seed, run in runs.items():
        if run not in begun:
            _run(
                _new_job(kind, run, overridden(inherited, asked | {"seed": seed}), objects, device)
            )
            continue
        with suppress(Finished):
            _run(_resumed_job(kind, run, None, asked | {"seed": seed}, objects, device))
    return list(runs.values())


def _run(job: Job[TrainConfig]) -> Run:
    job.task.check_has_functions()
    module, _, function = TRAINERS[job.config.kind].partition(":")
    trainer: Callable[[Job[Any]], None]
    trainer = getattr(import_module(f"pixelenv.agents.{module}"), function)
    trainer(job)
    return job.run


def _new_job(
    kind: str, out: Location | None, asked: Settings, objects: Settings, device: torch.device
) -> Job[TrainConfig]:
    defaults: Settings = {"batch": GPU_BATCH} if device.type == "cuda" else {}
    config, known = make_config(kind, overridden(defaults, asked)), tuple[Action, ...]()
    if isinstance(config, PolicyConfig) and config.init:
        # What is not asked for is as in the policy that training starts from.
        start = policy_checkpoint(config.init, config.scale)
        task = Task.from_checkpoint(start, _offered(objects))
        inherited = task.settings() | {"network": start.header["network"], "inputs": None}
        if "inputs" in asked:
            inherited["degradation"] = None
        asked, known = overridden(inherited, asked), task.actions
        config = make_config(kind, overridden(defaults, asked))
    # The other ranks write nothing, and may look after rank 0 has made the folder.
    run = Run.new(out, kind) if rank_and_world()[0] == 0 else Run(Path(out or ""))
    task = _task_for(_with_absolute_paths(config), objects, known)
    if _takes_mixer(config, task, asked):
        config = make_config(kind, reduce(overridden, [defaults, asked], read_preset("mixer")))
    return Job(run, _with_absolute_paths(config), task, device, Progress())


def _takes_mixer(config: TrainConfig, task: Task, asked: Settings) -> bool:
    if not isinstance(config, A3CConfig):
        return False
    if "network" in asked:
        return config.network == "mixer"
    return (
        suits_mixer(task) and config.estimate_weight > 0 and not (config.finetune or config.freeze)
    )


def _resumed_job(
    kind: str,
    run: Run,
    out: Location | None,
    asked: Settings,
    objects: Settings,
    device: torch.device,
) -> Job[TrainConfig]:
    if out is not None and Path(out).expanduser().resolve() != run.path.resolve():
        raise PixelenvError("a resumed run stays in its folder: to branch off, use --init")
    stored = run.stored_settings()
    before = make_config(kind, stored)
    config = _with_absolute_paths(make_config(kind, overridden(stored, asked)))
    checkpoint = run.last_checkpoint()
    if checkpoint is None:  # it was stopped before it had saved anything
        return Job(run, config, _task_for(config, objects, ()), device, Progress())

    old = Task.from_checkpoint(checkpoint, _offered(objects))
    kept = {} if "actions" in asked else {"actions": old.actions}
    new = _task_for(config, objects | kept, old.actions)
    changes = {
        name: values for name, values in old.differences(new).items() if name in FIXED_IN_TASK
    }
    changes |= {n: (getattr(before, n, None), getattr(config, n, None)) for n in FIXED_IN_CONFIG}
    if isinstance(config, BackboneConfig):  # its task has only the first of its scales
        changes["scale"] = (before.scales, config.scales)
    for name, (was, wanted) in changes.items():
        if was != wanted:
            raise PixelenvError(
                f"{run} has {name} {was}, which --resume cannot change: start a new run with --init"
            )
    task = replace(new, actions=old.actions)
    return Job(run, config, task, device, _progress_of(checkpoint, config), checkpoint)


def _task_for(config: TrainConfig, objects: Settings, known: tuple[Action, ...]) -> Task:
    """A name that one of the `known` actions has means that one, with the weights that it has."""
    values = config.task_settings() | objects
    if isinstance(config, BackboneConfig):
        action = known[0] if known else starting_action(config)
        for scale in config.scale:
            action.check_scale(scale)
        values |= {"actions": [action], "scale": config.scale[0], "steps": 1}
    else:
        values["actions"] = find_actions(values["actions"], known)
    return make_task(**values)


def _progress_of(checkpoint: Checkpoint, config: TrainConfig) -> Progress:
    progress = Progress(**checkpoint.header["progress"])
    if Budget(config, progress.seconds).used(progress.updates) >= 1:
        raise Finished(
            f"the run has already made {progress.updates} updates in "
            f"{progress.seconds / 60:.1f} minutes: give a larger total with --updates or --minutes"
        )
    return progress


def _as_text_and_objects(settings: Settings) -> tuple[Settings, Settings]:
    """All settings as config.yaml holds them, and apart from that those that were given as code."""
    texts = {name: _path_as_text(value) for name, value in settings.items()}
    objects = {n: settings[n] for n in ("degradation", "reward") if callable(settings.get(n))}
    texts |= {name: as_text(function) for name, function in objects.items()}
    if "network" in settings:
        texts["network"] = network_name(settings["network"])
    if isinstance(settings.get("actions"), list | tuple):
        given = list(map(_path_as_text, settings["actions"]))
        if not all(isinstance(each, str) for each in given):
            objects["actions"] = find_actions(given)
            named = zip(given, objects["actions"], strict=True)
            given = [each if isinstance(each, str) else action.name for each, action in named]
        texts["actions"] = given
    return texts, objects


def _path_as_text(value: object) -> Any:
    """Absolute, so that a folder called `fast` is not taken for the shipped policy."""
    return str(Path(value).expanduser().absolute()) if isinstance(value, os.PathLike) else value


def _offered(objects: Settings) -> tuple[Action, ...]:
    return objects.get("actions", ())


def _with_absolute_paths(config: TrainConfig) -> TrainConfig:
    """So that the run resumes from any working folder."""
    values = {field.name: getattr(config, field.name) for field in fields(config)}
    paths: Settings = {
        k: v.expanduser().absolute() for k, v in values.items() if isinstance(v, Path)
    }
    if Path(values.get("vgg", "")).is_file():
        paths["vgg"] = str(Path(values["vgg"]).absolute())
    return replace(config, **paths)
