"""Reading groups of runs back from their folders."""

from dataclasses import asdict
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

from pixelenv.agents.runs.budget import Budget
from pixelenv.agents.runs.config import TrainConfig
from pixelenv.agents.runs.presets import make_config
from pixelenv.agents.runs.run import Run
from pixelenv.errors import PixelenvError
from pixelenv.scoring.groups import Group, History


def read_group(folder: Path, name: str) -> Group:
    """A folder of runs, or one run."""
    if not folder.is_dir():
        raise PixelenvError(f"{folder}: no such folder")
    places = [folder] if Run(folder).config.is_file() else sorted(folder.iterdir())
    configs = {run: _config_of(run) for run in map(Run, places) if run.config.is_file()}
    if not configs:
        raise PixelenvError(f"{folder} holds no runs: make some with `train --seeds`")
    settings = {run: {"trainer": c.kind} | asdict(c) for run, c in configs.items()}
    (first, shared), seeds = next(iter(settings.items())), dict[int, Run]()
    for run, own in settings.items():
        if unlike := [key for key in own if key != "seed" and own[key] != shared.get(key)]:
            raise PixelenvError(
                f"{first} and {run} differ in {unlike[0]}, and a group's runs may differ only "
                "in their seed: name them as two groups"
            )
        if (twin := seeds.setdefault(configs[run].seed, run)) is not run:
            raise PixelenvError(f"{twin} and {run} have the same seed, so they count as one run")
    del shared["seed"]
    return Group(name, shared, [_history(run, config) for run, config in configs.items()])


def _config_of(run: Run) -> TrainConfig:
    stored = run.stored_settings()
    return make_config(stored.get("trainer", "a3c"), stored)


def _history(run: Run, config: TrainConfig) -> History:
    events = EventAccumulator(str(run.path), {SCALARS: 0}).Reload()

    def by_update(name: str) -> dict[float, float]:
        tag = f"validation/{name}"
        logged = events.Scalars(tag) if tag in events.Tags()[SCALARS] else []
        return {event.step: event.value for event in logged}

    psnr, seconds = by_update("psnr_policy") or by_update("psnr_backbone"), by_update("seconds")
    if not psnr:
        raise PixelenvError(f"the log of {run} has no validation yet")
    updates = sorted(psnr)
    times, scores = ([series[each] for each in updates] for series in (seconds, psnr))
    # A run in minutes stops early by the time that its last validation needs.
    is_finished = Budget(config, times[-1]).used(int(updates[-1])) > (
        0.99 if config.updates else 0.8
    )
    bicubic = by_update("psnr_bicubic")[updates[-1]]
    return History(str(run), updates, times, scores, bicubic, is_finished)
