"""What happens around the updates: progress, logs, validation, checkpoints and signals."""

import signal
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Protocol

import numpy as np
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from pixelenv.agents.runs.budget import Budget, Progress
from pixelenv.agents.runs.config import TrainConfig
from pixelenv.agents.runs.run import Run
from pixelenv.checkpoint import Checkpoint, grouped
from pixelenv.errors import Interrupted, PixelenvError
from pixelenv.terminal import progress_bar

LOG_SECONDS = 2.0
SAVE_SECONDS = 10.0
VALIDATE_SECONDS = 15.0
VALIDATION_SHARE = 0.05


@dataclass
class Validation:
    objective: float
    psnr: dict[str, float]
    """The trained model's, first, and what it is compared with."""
    picture: np.ndarray | None = None


class Trainee(Protocol):
    def checkpoint(self) -> Checkpoint: ...
    def optimiser_state(self) -> dict[str, Tensor]: ...
    def validate(self) -> Validation: ...


def stored_progress(checkpoint: Checkpoint | None, config: TrainConfig) -> Progress:
    progress = Progress(**checkpoint.header["progress"]) if checkpoint else Progress()
    if checkpoint and Budget(config, progress.seconds).used(progress.updates) >= 1:
        raise PixelenvError(
            f"the run has already made {progress.updates} updates in "
            f"{progress.seconds / 60:.1f} minutes: give a larger total with --updates or --minutes"
        )
    return progress


@dataclass
class Monitor:
    """Within `watching`, a trainer keeps `progress` current and calls `tick` often."""

    run: Run
    config: TrainConfig
    trainee: Trainee
    progress: Progress
    extras: dict[str, Any] = field(default_factory=dict)
    """More for the summary."""
    signalled: int | None = None

    def __post_init__(self) -> None:
        self.budget = Budget(self.config, self.progress.seconds)
        self._pending: dict[str, list[float]] = defaultdict(list)
        now = self.progress.seconds
        self._logged, self._saved, self._validated = now, now, now
        self._logged_steps, self._validation_seconds = self.progress.pixel_steps, 0.0
        self._note = ""

    @property
    def should_stop(self) -> bool:
        """The last validation counts in the run's minutes too."""
        used = self.budget.used(self.progress.updates, self._validation_seconds)
        return self.signalled is not None or used >= 1

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Saves however the block ends, and validates first if it ends well."""
        with self._catching_signals(), self.run.writing(self.config):
            # `purge_step` hides what a killed run logged after its last checkpoint.
            purge = self.progress.updates + 1 if self.progress.updates else None
            with (
                SummaryWriter(str(self.run.path), purge_step=purge) as self._writer,
                progress_bar("training", 1.0) as self._show,
            ):
                try:
                    yield
                    self._log()
                    if self.signalled is None:
                        self.validate()
                finally:
                    self._save()
        if self.signalled is not None:
            message = (
                f"stopped after {self.progress.updates} updates: go on with --resume {self.run}"
            )
            raise Interrupted(message, self.signalled)

    def record(self, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            self._pending[name].append(value)

    def tick(self) -> None:
        now = self.budget.elapsed()
        self._show(min(self.budget.used(self.progress.updates), 1), self._note)
        if now - self._logged >= LOG_SECONDS:
            self._log()
        pause = max(VALIDATE_SECONDS, self._validation_seconds / VALIDATION_SHARE)
        if now - self._validated >= pause and not self.should_stop:
            self.validate()
            self._save()
        elif now - self._saved >= SAVE_SECONDS:
            self._save()

    def _log(self) -> None:
        now, progress = self.budget.elapsed(), self.progress
        speed = (progress.pixel_steps - self._logged_steps) / max(now - self._logged, 1e-9)
        self.record({"speed/pixel_steps_per_second": speed})
        for name, values in self._pending.items():
            self._writer.add_scalar(name, fmean(values), progress.updates)
        self._pending.clear()
        self._logged, self._logged_steps = now, progress.pixel_steps

    def validate(self) -> None:
        started, progress = self.budget.elapsed(), self.progress
        result = self.trainee.validate()
        self._writer.add_scalar("validation/objective", result.objective, progress.updates)
        for name, psnr in result.psnr.items():
            tag = name.partition(" (")[0].replace(" ", "_")
            self._writer.add_scalar(f"validation/psnr_{tag}", psnr, progress.updates)
        if result.picture is not None:
            self._writer.add_image("actions", result.picture, progress.updates, dataformats="HWC")
        if progress.best is None or result.objective >= progress.best:
            progress.best, progress.best_psnr = result.objective, result.psnr
            self._checkpoint().write(self.run.best)
        self._note = f"{next(iter(result.psnr.values())):.2f} dB"
        self._validated = self.budget.elapsed()
        self._validation_seconds = self._validated - started

    def _checkpoint(self) -> Checkpoint:
        self.progress.seconds = self.budget.elapsed()
        checkpoint = self.trainee.checkpoint()
        checkpoint.header["progress"] = asdict(self.progress)
        return checkpoint

    def _save(self) -> None:
        checkpoint, progress = self._checkpoint(), self.progress
        checkpoint.tensors |= grouped("optimiser", self.trainee.optimiser_state())
        checkpoint.write(self.run.latest)
        self.run.write_summary(
            {
                "updates": progress.updates,
                "seconds": progress.seconds,
                "pixel_steps": progress.pixel_steps,
                "pixel_steps_per_second": progress.pixel_steps / max(progress.seconds, 1e-9),
                "learning_rate_factor": self.budget.rate(progress.updates),
                "validation_psnr": progress.best_psnr,
                **self.extras,
            }
        )
        self._writer.flush()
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
