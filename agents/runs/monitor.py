"""What happens around the updates: progress, logs, validation, checkpoints and signals."""

import math
import signal
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Protocol

import numpy as np
from torch import Tensor, nn

from pixelenv.agents.runs.budget import Budget
from pixelenv.agents.runs.config import TrainConfig
from pixelenv.agents.runs.event_file import EventFile
from pixelenv.agents.runs.job import Job
from pixelenv.checkpoint import Checkpoint, grouped, read_checkpoint
from pixelenv.errors import Diverged, Interrupted
from pixelenv.terminal import progress_bar

LOG_SECONDS = 2.0
SAVE_SECONDS = 10.0
VALIDATE_SECONDS = 15.0
VALIDATION_SHARE = 0.05
MOST_GROWTH = 100
"""Weights that have grown by this factor since the last checkpoint have diverged."""

Metrics = dict[str, float]


@dataclass
class Validation:
    objective: float
    psnr: dict[str, float]
    """The trained model's, first, and what it is compared with."""
    picture: np.ndarray | None = None
    one_off_seconds: float = 0.0
    """Time that later validations will not need again."""


class Model(Protocol):
    """What is being trained."""

    def modules(self) -> list[nn.Module]: ...
    def checkpoint(self) -> Checkpoint: ...
    def load(self, checkpoint: Checkpoint) -> None: ...
    def optimiser_state(self) -> dict[str, Tensor]: ...
    def validate(self) -> Validation: ...


@dataclass
class Monitor:
    """Within `watching`, a trainer keeps the job's progress current and calls `tick` often."""

    job: Job[TrainConfig]
    model: Model
    extras: dict[str, Any] = field(default_factory=dict)
    """More for the summary."""
    signalled: int | None = None

    def __post_init__(self) -> None:
        self.run, self.config, self.progress = self.job.run, self.job.config, self.job.progress
        self.budget = Budget(self.config, self.progress.seconds)
        self._pending: dict[str, list[float]] = defaultdict(list)
        now = self.progress.seconds
        self._logged, self._saved, self._validated = now, now, now
        self._logged_steps, self._validation_seconds = self.progress.pixel_steps, 0.0
        self._validated_updates = self.progress.updates
        self._weight_size = self._root_mean_square()
        self._note = ""

    @property
    def should_stop(self) -> bool:
        """The last validation counts in the run's minutes too."""
        used = self.budget.used(self.progress.updates, self._validation_seconds)
        return self.signalled is not None or used >= 1

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Saves unless training has diverged, and validates first if the block ends well."""
        with (
            self._catching_signals(),
            self.run.writing(self.config),
            progress_bar("training", 1.0) as self._show,
        ):
            self._events = EventFile(self.run.path, self.progress.updates)
            if self.job.resumed:
                self._rescore_best()
            elif self.config.init:  # so that the best is never worse than what it began as
                self.progress.starting_psnr = next(iter(self.validate().psnr.values()))
            try:
                yield
                self._log()
                if self.signalled is None:
                    self.validate()
            except Diverged:
                raise
            except BaseException:
                self._save()
                raise
            self._save()
        if self.signalled is not None:
            done = f"stopped after {self.progress.updates} updates"
            raise Interrupted(f"{done}: go on with --resume {self.run}", self.signalled)

    def record(self, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._pending[name].append(value)

    def tick(self) -> None:
        now, updates = self.budget.elapsed(), self.progress.updates
        self._show(min(self.budget.used(updates), 1), self._note)
        if now - self._logged >= LOG_SECONDS:
            self._log()
        if every := self.config.validate_every:
            is_due = updates // every > self._validated_updates // every
        else:
            pause = max(VALIDATE_SECONDS, self._validation_seconds / VALIDATION_SHARE)
            is_due = now - self._validated >= pause
        if is_due and not self.should_stop:
            self.validate()
            self._save()
        elif now - self._saved >= SAVE_SECONDS:
            self._save()

    def _log(self) -> None:
        now, progress = self.budget.elapsed(), self.progress
        speed = (progress.pixel_steps - self._logged_steps) / max(now - self._logged, 1e-9)
        self.record({"speed/pixel_steps_per_second": speed})
        self._events.scalars({k: fmean(v) for k, v in self._pending.items()}, progress.updates)
        self._pending.clear()
        self._logged, self._logged_steps = now, progress.pixel_steps

    def validate(self) -> Validation:
        started, progress = self.budget.elapsed(), self.progress
        self._check_weights()
        result = self.model.validate()
        if math.isnan(result.objective):
            raise Diverged("the validation score is not a number")
        scores = {"validation/objective": result.objective, "validation/seconds": started}
        for name, psnr in result.psnr.items():
            scores[f"validation/psnr_{name.partition(' (')[0].replace(' ', '_')}"] = psnr
        self._events.scalars(scores, progress.updates)
        if result.picture is not None:
            self._events.image("actions", result.picture, progress.updates)
        if progress.best is None or result.objective >= progress.best:
            progress.best, progress.best_psnr = result.objective, result.psnr
            self._checkpoint().write(self.run.best)
        self._note = f"{next(iter(result.psnr.values())):.2f} dB"
        self._validated, self._validated_updates = self.budget.elapsed(), progress.updates
        self._validation_seconds = self._validated - started - result.one_off_seconds
        return result

    def _rescore_best(self) -> None:
        """A resumed run may have other data or another reward, so its old score means nothing."""
        self.progress.best = None
        if not self.run.best.exists():
            return
        best, latest = read_checkpoint(self.run.best), self.model.checkpoint()
        latest.tensors = {name: tensor.clone() for name, tensor in latest.tensors.items()}
        self.model.load(best)
        result, rewritten = self.model.validate(), self.model.checkpoint()
        self.progress.best, self.progress.best_psnr = result.objective, result.psnr
        scores = {"best": result.objective, "best_psnr": result.psnr}
        rewritten.header["progress"] = best.header.get("progress", {}) | scores
        rewritten.write(self.run.best)
        self.model.load(latest)

    def _root_mean_square(self) -> float:
        weights = [w.detach() for module in self.model.modules() for w in module.parameters()]
        total = sum(weight.cpu().double().square().sum().item() for weight in weights)
        return math.sqrt(total / max(sum(weight.numel() for weight in weights), 1))

    def _check_weights(self) -> None:
        size = self._root_mean_square()
        if not size <= MOST_GROWTH * max(self._weight_size, 1):
            raise Diverged(f"its weights have grown to {size:.2g}")
        self._weight_size = size

    def _checkpoint(self) -> Checkpoint:
        self.progress.seconds = self.budget.elapsed()
        checkpoint = self.model.checkpoint()
        checkpoint.header["progress"] = asdict(self.progress)
        return checkpoint

    def _save(self) -> None:
        self._check_weights()
        checkpoint, progress = self._checkpoint(), self.progress
        checkpoint.tensors |= grouped("optimiser", self.model.optimiser_state())
        checkpoint.write(self.run.latest)
        start = {} if progress.starting_psnr is None else {"at the start": progress.starting_psnr}
        self.run.write_summary(
            {
                "updates": progress.updates,
                "seconds": progress.seconds,
                "pixel_steps": progress.pixel_steps,
                "pixel_steps_per_second": progress.pixel_steps / max(progress.seconds, 1e-9),
                "learning_rate_factor": self.budget.rate(progress.updates),
                "validation_psnr": progress.best_psnr | start,
                **self.extras,
            }
        )
        self._saved = self.budget.elapsed()

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """The first asks for a stop between updates; a second stops at once."""

        def handle(number: int, _: object) -> None:
            if self.signalled is not None:
                raise KeyboardInterrupt
            self.signalled = number

        in_main = threading.current_thread() is threading.main_thread()
        caught = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, handle) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
