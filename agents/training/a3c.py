"""A3C (Mnih et al. 2016): workers apply their gradients to one network, and none waits."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.sharedctypes import RawArray
from typing import Any

import cv2
import torch
from torch import Tensor

from pixelenv.agents.runs.budget import Budget, Progress
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.runs.monitor import Monitor
from pixelenv.agents.runs.run import Run
from pixelenv.agents.training.central import Central
from pixelenv.agents.training.learner import Figures, Learner
from pixelenv.agents.training.setup import Setup
from pixelenv.agents.training.validator import PolicyTrainee
from pixelenv.agents.training.workers import spawned
from pixelenv.errors import PixelenvError
from pixelenv.hardware import choose_device, cores, threads
from pixelenv.images.crops import Pair

MOST_WORKERS = 8
GPU_WORKERS = 2
REPORT_SECONDS = 0.25


@dataclass
class Job:
    setup: Setup
    config: A3CConfig
    device: torch.device
    workers: int
    start: Progress
    budget: Budget
    memory: Any
    """Shared, like the three below: the weights and Adam's state."""
    updates: Any
    """Each worker writes only its own count."""
    decisions: Any
    stop: Any

    def total_updates(self) -> int:
        return self.start.updates + sum(self.updates)

    def central(self) -> Central:
        memory = torch.frombuffer(self.memory, dtype=torch.float32)
        return Central(self.setup.modules(), self.config, memory)

    def is_over_for(self, worker: int) -> bool:
        if self.config.updates is None:
            return self.must_stop()
        # Shared out beforehand, so that the total is exact without a lock.
        quota = len(range(worker, self.config.updates - self.start.updates, self.workers))
        return self.must_stop() or self.updates[worker] >= quota

    def must_stop(self) -> bool:
        return bool(self.stop[0]) or self.budget.used(self.total_updates()) >= 1


def work(worker: int, job: Job, report: Callable[[Figures], None]) -> None:
    torch.set_num_threads(job.config.threads or max(cores() // job.workers, 1))
    cv2.setNumThreads(1)
    learner = Learner(job.setup, worker, choose_device(job.device))
    central, reported = job.central(), 0.0
    first = -(-job.start.updates // job.workers)
    while not job.is_over_for(worker):
        central.pull()
        result = learner.backward(first + job.updates[worker], job.must_stop)
        if result is None:
            break
        rate = job.budget.rate(job.total_updates())
        central.push(rate)
        job.updates[worker] += 1
        job.decisions[worker] += result[0]
        if time.monotonic() - reported > REPORT_SECONDS:
            report(result[1] | {"train/learning_rate": job.config.lr * rate})
            reported = time.monotonic()


def train_a3c(
    run: Run,
    setup: Setup,
    held_out: Sequence[Pair],
    progress: Progress,
    optimiser_state: dict[str, Tensor],
    device: torch.device,
) -> None:
    config = setup.config
    assert isinstance(config, A3CConfig)
    workers = config.workers or (
        GPU_WORKERS if device.type == "cuda" else min(cores(), MOST_WORKERS)
    )
    setup.to(device)
    setup.crops.truths.share()
    memory, stop = RawArray("f", Central.size(setup.modules())), RawArray("b", 1)
    counts = RawArray("q", workers), RawArray("q", workers)
    central = Central(setup.modules(), config, torch.frombuffer(memory, dtype=torch.float32))
    central.start(optimiser_state)
    trainee = PolicyTrainee(setup, central.adam, held_out, device)
    monitor = Monitor(run, config, trainee, progress, {"workers": workers})
    job = Job(
        setup,
        config,
        device,
        workers,
        Progress(**vars(progress)),
        monitor.budget,
        memory,
        *counts,
        stop,
    )

    def catch_up() -> None:
        progress.updates = job.total_updates()
        progress.pixel_steps = job.start.pixel_steps + sum(job.decisions)
        central.pull()

    def halt() -> None:
        stop[0] = 1

    shared = [memory, *counts, stop, setup.crops.truths.buffer]
    with monitor.watching():
        try:
            with threads(1), spawned(workers, work, job, shared, halt) as team:
                while team.members:
                    for figures in team.reports(REPORT_SECONDS):
                        monitor.record(figures)
                    catch_up()
                    if monitor.should_stop:
                        halt()
                    monitor.tick()
        except PixelenvError as error:
            if monitor.signalled is None:  # else the signal was sent to the workers too
                raise PixelenvError(
                    f"{error}. The run is saved: go on with --resume {run}"
                ) from error
        finally:
            catch_up()
