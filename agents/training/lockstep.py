"""The same learner under torchrun: each rank has its own crops; all apply the mean gradient."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
import torch.distributed as dist
from torch import Tensor

from pixelenv.agents.runs.budget import Progress
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.runs.monitor import Monitor
from pixelenv.agents.runs.run import Run
from pixelenv.agents.training.central import Central
from pixelenv.agents.training.learner import Learner
from pixelenv.agents.training.setup import Setup
from pixelenv.agents.training.validator import PolicyTrainee
from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import rank_and_world
from pixelenv.images.crops import Pair


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if dist.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
        dist.barrier()
    finally:
        dist.destroy_process_group()


def train_in_lockstep(
    run: Run,
    setup: Setup,
    held_out: Sequence[Pair],
    progress: Progress,
    optimiser_state: dict[str, Tensor],
    device: torch.device,
) -> None:
    """Rank 0 alone validates and writes the run, and tells the others the rate and when to stop."""
    config = setup.config
    assert isinstance(config, A3CConfig)
    rank, world = rank_and_world()
    learner = Learner(setup, rank, device)
    memory = torch.zeros(Central.size(setup.modules()), device=device)
    # Before the group exists: the first optimiser imports parts of torch that would keep the
    # group alive, and gloo's threads then abort the process as it exits.
    central = Central(setup.modules(), config, memory)
    central.start(optimiser_state)
    with process_group(device):
        dist.broadcast(memory, 0)
        central.pull()
        trainee = PolicyTrainee(setup, central.adam, held_out, device)
        monitor = Monitor(run, config, trainee, progress, {"ranks": world})
        with monitor.watching() if rank == 0 else nullcontext():
            while True:
                orders = memory.new_tensor(
                    [monitor.should_stop, monitor.budget.rate(progress.updates)]
                )
                with _naming_a_lost_rank(run):
                    dist.broadcast(orders, 0)
                stop, rate = orders.tolist()
                if stop or (result := learner.backward(progress.updates)) is None:
                    break
                with _naming_a_lost_rank(run):
                    _average_gradients(central.own, world)
                central.push(rate)
                central.pull()
                progress.updates += 1
                progress.pixel_steps += result[0] * world
                if rank == 0:
                    monitor.record(result[1] | {"train/learning_rate": config.lr * rate})
                    monitor.tick()
            if monitor.signalled is None:
                monitor.extras["weights_sha256"] = _fingerprints(central.weights, world)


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
