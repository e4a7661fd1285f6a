"""Starting or resuming a run of any trainer."""

import os
from dataclasses import fields, replace
from functools import reduce
from pathlib import Path
from typing import Any

import torch

from pixelenv.agents.networks.registry import network_name
from pixelenv.agents.runs.config import A3CConfig, BackboneConfig, PolicyConfig, TrainConfig
from pixelenv.agents.runs.monitor import stored_progress
from pixelenv.agents.runs.presets import make_config, overridden, read_preset
from pixelenv.agents.runs.run import Run
from pixelenv.agents.training.a3c import train_a3c
from pixelenv.agents.training.lockstep import train_in_lockstep
from pixelenv.agents.training.setup import prepare
from pixelenv.errors import PixelenvError
from pixelenv.hardware import choose_device, rank_and_world
from pixelenv.images.degrade import name_of
from pixelenv.images.sources import Location
from pixelenv.task.action import Action
from pixelenv.task.lookup import as_action

GPU_BATCH = 64
FIXED = ("scale", "actions", "network", "base", "finetune", "name", "options", "optimizer", "init")
"""The checkpoint depends on these, so a resumed run cannot change them."""


def train(
    kind: str = "a3c",
    *,
    config: Location | None = None,
    out: Location | None = None,
    resume: Location | None = None,
    device: str | torch.device | None = None,
    **settings: Any,
) -> Run:
    """Trains with `a3c`, `ppo` or `backbone`, and returns the run.

    `settings` are the command's flags, and override the preset `config`. `actions` may hold
    functions and modules, `network` may be a module or its class, and `degradation` a function.
    """
    chosen = choose_device(device)
    actions = _named_actions(settings)
    degradation = settings["degradation"] if callable(settings.get("degradation")) else None
    if degradation:
        settings["degradation"] = name_of(degradation)
    if "network" in settings:
        settings["network"] = network_name(settings["network"])
    settings = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in settings.items()}
    layers = [read_preset(config) if config else {}, settings]
    run, resolved = (
        _resumed(kind, out, layers, resume) if resume else _new(kind, out, layers, chosen)
    )
    checkpoint = run.last_checkpoint() if resume else None
    progress = stored_progress(checkpoint, resolved)
    optimiser_state = checkpoint.group("optimiser") if checkpoint else {}
    under_torchrun = rank_and_world()[1] > 1
    if under_torchrun and kind != "a3c":
        raise PixelenvError(f"`train {kind}` runs in one process: only a3c runs under torchrun")

    if isinstance(resolved, BackboneConfig):
        from pixelenv.agents.training.backbone import train_backbone

        train_backbone(run, resolved, checkpoint, progress, degradation, chosen)
        return run
    assert isinstance(resolved, PolicyConfig)
    setup, held_out = prepare(resolved, checkpoint, actions, degradation)
    if isinstance(resolved, A3CConfig):
        trainer = train_in_lockstep if under_torchrun else train_a3c
    else:
        from pixelenv.agents.training.ppo import train_ppo as trainer  # SB3 is slow to import
    trainer(run, setup, held_out.pairs, progress, optimiser_state, chosen)
    if rank_and_world()[0] == 0:
        from pixelenv.agents.training.portrait import draw_portrait

        draw_portrait(run, setup, held_out.image, chosen)
    return run


def _new(
    kind: str, out: Location | None, layers: list[dict[str, Any]], device: torch.device
) -> tuple[Run, TrainConfig]:
    defaults = {"batch": GPU_BATCH} if device.type == "cuda" else {}
    config = make_config(kind, reduce(overridden, layers, defaults))
    # The other ranks write nothing, and may look after rank 0 has made the folder.
    run = Run.new(out, kind) if rank_and_world()[0] == 0 else Run(Path(out or ""))
    return run, _with_absolute_paths(config)


def _resumed(
    kind: str, out: Location | None, layers: list[dict[str, Any]], resume: Location
) -> tuple[Run, TrainConfig]:
    run = Run(Path(resume).expanduser())
    if out is not None and Path(out).expanduser().resolve() != run.path.resolve():
        raise PixelenvError("a resumed run stays in its folder: to branch off, use --init")
    stored = run.stored_settings()
    values = reduce(overridden, layers, stored)
    before, config = make_config(kind, stored), _with_absolute_paths(make_config(kind, values))
    for name in FIXED:
        if getattr(before, name, None) != getattr(config, name, None):
            raise PixelenvError(
                f"{run} has {name} {getattr(before, name)}, which --resume cannot change"
            )
    return run, config


def _with_absolute_paths(config: TrainConfig) -> TrainConfig:
    """So that the run resumes from any working folder."""
    values = {field.name: getattr(config, field.name) for field in fields(config)}
    paths: dict[str, Any] = {
        k: v.expanduser().absolute() for k, v in values.items() if isinstance(v, Path)
    }
    if Path(values.get("vgg", "")).is_file():
        paths["vgg"] = str(Path(values["vgg"]).absolute())
    return replace(config, **paths)


def _named_actions(settings: dict[str, Any]) -> list[Any] | None:
    """Leaves names in the settings, and returns the actions as they were given."""
    if "actions" not in settings or isinstance(settings["actions"], str):
        return None
    actions = [as_action(action) for action in settings["actions"]]
    settings["actions"] = [a.name if isinstance(a, Action) else os.fspath(a) for a in actions]
    return actions
