"""The same learner under torchrun: each rank has its own crops; all apply the mean gradient."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
import torch.distributed as dist
from torch import Tensor

from pixelenv.agents.a3c.shared_model import SharedModel
from pixelenv.agents.a3c.update import Learner
from pixelenv.agents.common.setup import Setup
from pixelenv.agents.common.validation import PolicyModel
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.runs.job import Job
from pixelenv.agents.runs.monitor import Monitor
from pixelenv.agents.runs.run import Run
from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import rank_and_world, threads
from pixelenv.images.crops import Pair


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if dist.is_initialized():
        yield
        return
    if device.type == "cuda":
        ranks, cards = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
        if ranks > cards:
            raise PixelenvError(
                f"each of the {ranks} ranks needs its own GPU, and there are {cards}"
            )
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
        dist.barrier()
    finally:
        dist.destroy_process_group()


def train_distributed(job: Job[A3CConfig], setup: Setup, held_out: Sequence[Pair]) -> None:
    """Rank 0 alone validates and writes the run, and tells the others the rate and when to stop."""
    config, progress, device = job.config, job.progress, job.device
    rank, world = rank_and_world()
    setup.to(device)
    memory = torch.zeros(SharedModel.size(setup.modules()), device=device)
    shared = SharedModel(setup.modules(), config, memory)
    shared.start(job.optimiser_state)
    learner, earlier_steps = Learner(setup, shared, rank, device), progress.pixel_steps
    with process_group(device), threads(config.threads or torch.get_num_threads()):
        dist.broadcast(memory, 0)
        shared.pull()
        model = PolicyModel(setup, shared.optimiser_state, held_out, device)
        monitor = Monitor(job, model, {"ranks": world})
        with monitor.watching() if rank == 0 else nullcontext():
            while True:
                orders = memory.new_tensor(
                    [monitor.should_stop, monitor.budget.rate(progress.updates)]
                )
                with _naming_a_lost_rank(job.run):
                    dist.broadcast(orders, 0)
                stop, rate = orders.tolist()
                if stop:
                    break
                learner.compute_gradients(progress.updates, progress.updates)
                with _naming_a_lost_rank(job.run):
                    _average_gradients(shared.own, world)
                learner.apply_gradients(rate)
                shared.pull()
                progress.updates += 1
                progress.pixel_steps = earlier_steps + learner.decisions * world
                if rank == 0:
                    monitor.record(learner.metrics)
                    monitor.tick()
            if monitor.signalled is None:
                monitor.extras["weights_sha256"] = _fingerprints(shared.weights, world)


@contextmanager
def _naming_a_lost_rank(run: Run) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        message = f"lost touch with another rank ({one_line(error)}): go on with --resume {run}"
        raise PixelenvError(message) from error


def _average_gradients(parameters: Sequence[Tensor], world: int) -> None:
    """In one message, with a count of the ranks that have a gradient for each parameter."""
    present = parameters[0].new_tensor([p.grad is not None for p in parameters])
    pieces = [(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters]
    message = torch.cat([present, *pieces])
    dist.all_reduce(message)
    present, *pieces = (message / world).split([len(parameters), *map(len, pieces)])
    for parameter, piece, anywhere in zip(parameters, pieces, present.tolist(), strict=True):
        parameter.grad = piece.view_as(parameter) if anywhere else None


def _fingerprints(weights: Sequence[Tensor], world: int) -> list[str]:
    flat = torch.cat([weight.flatten() for weight in weights])
    digest = flat.new_tensor(list(hashlib.sha256(flat.cpu().numpy().tobytes()).digest()))
    digests = [torch.empty_like(digest) for _ in range(world)]
    dist.all_gather(digests, digest)
    return [bytes(each.int().tolist()).hex() for each in digests]
