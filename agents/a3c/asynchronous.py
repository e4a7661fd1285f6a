"""A3C (Mnih et al. 2016): workers apply their gradients to one network, and none waits."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from multiprocessing.sharedctypes import RawArray
from typing import Any

import cv2
import torch

from pixelenv.agents.a3c.shared_model import SharedModel
from pixelenv.agents.a3c.update import Learner
from pixelenv.agents.a3c.workers import spawned
from pixelenv.agents.common.setup import Setup
from pixelenv.agents.common.validation import PolicyModel
from pixelenv.agents.runs.budget import Budget, Progress
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.runs.job import Job
from pixelenv.agents.runs.monitor import Metrics, Monitor
from pixelenv.errors import Diverged, PixelenvError
from pixelenv.hardware import choose_device, cores, threads, threads_for_each
from pixelenv.images.crops import Pair

MOST_WORKERS = 8
GPU_WORKERS = 2
REPORT_SECONDS = 0.25


@dataclass
class WorkerState:
    """What each worker is sent. The last four are shared memory."""

    setup: Setup
    config: A3CConfig
    device: torch.device
    start: Progress
    budget: Budget
    memory: Any
    """The weights and Adam's state."""
    updates: Any
    """A count for each worker, which writes only its own."""
    decisions: Any
    stop: Any

    def total_updates(self) -> int:
        return self.start.updates + sum(self.updates)

    def is_over_for(self, worker: int) -> bool:
        if self.config.updates is None:
            return self.must_stop()
        # Shared out beforehand, so that the total is exact without a lock.
        quota = len(range(worker, self.config.updates - self.start.updates, len(self.updates)))
        return self.must_stop() or self.updates[worker] >= quota

    def must_stop(self) -> bool:
        return bool(self.stop[0]) or self.budget.used(self.total_updates()) >= 1


def work(worker: int, state: WorkerState, report: Callable[[Metrics], None]) -> None:
    torch.set_num_threads(state.config.threads or threads_for_each(len(state.updates)))
    cv2.setNumThreads(1)
    device = choose_device(state.device)
    state.setup.to(device)
    shared = _shared_model(state.setup, state.config, state.memory)
    learner, reported = Learner(state.setup, shared, worker, device), 0.0
    while not state.is_over_for(worker):
        number = state.start.updates + state.updates[worker]
        if not learner.compute_gradients(number, state.total_updates(), state.must_stop):
            break
        learner.apply_gradients(state.budget.rate(state.total_updates()))
        state.updates[worker] += 1
        state.decisions[worker] = learner.decisions
        if time.monotonic() - reported > REPORT_SECONDS:
            report(learner.metrics)
            reported = time.monotonic()


def train_asynchronously(job: Job[A3CConfig], setup: Setup, held_out: Sequence[Pair]) -> None:
    """This process starts the workers, and then validates, logs and saves."""
    config, progress, device = job.config, job.progress, job.device
    usual = min(cores(), MOST_WORKERS) if device.type == "cpu" else GPU_WORKERS
    workers = config.workers or usual
    here = torch.device("cpu")  # a context on the GPU would take memory from the workers
    setup.to(here)
    setup.crops.truths.share()
    memory, stop = RawArray("f", SharedModel.size(setup.modules())), RawArray("b", 1)
    counts = RawArray("q", workers), RawArray("q", workers)
    shared = _shared_model(setup, config, memory)
    shared.start(job.optimiser_state)
    model = PolicyModel(setup, shared.optimiser_state, held_out, here)
    monitor = Monitor(job, model, {"workers": workers})
    state = WorkerState(
        setup, config, device, replace(progress), monitor.budget, memory, *counts, stop
    )

    def catch_up() -> None:
        progress.updates = state.total_updates()
        progress.pixel_steps = state.start.pixel_steps + sum(state.decisions)
        shared.pull()

    def halt() -> None:
        stop[0] = 1

    arrays = [memory, *counts, stop, setup.crops.truths.buffer]
    with monitor.watching():
        try:
            with threads(1), spawned(workers, work, state, arrays, halt) as pool:
                while pool.members:
                    for metrics in pool.reports(REPORT_SECONDS):
                        monitor.record(metrics)
                    catch_up()
                    if monitor.should_stop:
                        halt()
                    monitor.tick()
        except Diverged:
            raise
        except PixelenvError as error:
            if monitor.signalled is None:  # else the signal was sent to the workers too
                raise PixelenvError(f"{error}. Go on with --resume {job.run}") from error
        finally:
            catch_up()


def _shared_model(setup: Setup, config: A3CConfig, memory: Any) -> SharedModel:
    return SharedModel(setup.modules(), config, torch.frombuffer(memory, dtype=torch.float32))
