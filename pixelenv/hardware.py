"""Which device to compute on, and in what precision."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Literal

import torch

from pixelenv.errors import PixelenvError

Precision = Literal["fast", "float32"]

DEVICES = "cpu, cuda, cuda:N or mps"

_precision: ContextVar[Precision] = ContextVar("precision", default="fast")

if hasattr(os, "register_at_fork"):
    # A forked child has none of OpenMP's threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA if there is any. Under torchrun each rank has its own GPU."""
    _reuse_freed_memory()
    # Asks the driver without starting CUDA, which a process could no longer use once it has forked.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    if name is None or name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise PixelenvError(f"unknown device '{name}': use {DEVICES}") from None
    if device.type == "cpu":
        return device
    if device.type == "mps":
        if not torch.backends.mps.is_available():
            raise PixelenvError("MPS is not available: it needs a Mac with Apple's own chip")
        return torch.device("mps", 0)  # as its tensors name it
    if device.type != "cuda":
        raise PixelenvError(f"device '{name}' is not supported: use {DEVICES}")
    if not torch.cuda.is_available():
        raise PixelenvError("CUDA is not available: there is no GPU, or torch is a CPU build")
    count = torch.cuda.device_count()
    if device.index is None:
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % count)
    if device.index >= count:
        raise PixelenvError(f"there is no {device}: this machine has {count} GPUs")
    return device


def move(module: torch.nn.Module, device: torch.device) -> None:
    """Cheap if it is there already, which `to` is not."""
    held = next(chain(module.parameters(), module.buffers()), None)
    if held is not None and held.device != device:
        with torch.inference_mode(False):
            module.to(device)


def rank_and_world() -> tuple[int, int]:
    """This process's place among those that torchrun started: (0, 1) without it."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def cores() -> int:
    """Those that this process may use, by its affinity and its container's quota."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):  # the quota is `max` if there is none
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        count = min(count, math.ceil(int(quota) / int(period)))
    return count


def threads_for_each(processes: int) -> int:
    """An even share of the cores, and no more than OMP_NUM_THREADS allows."""
    allowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return max(min(cores() // processes, int(allowed) if allowed.isdecimal() else cores()), 1)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Torch's own random numbers follow this seed within the block, and the caller's after it."""
    cards = [device] if device and device.type != "cpu" else []
    with torch.random.fork_rng(cards, device_type=cards[0].type if cards else "cpu"):
        (torch.manual_seed if cards else torch.default_generator.manual_seed)(seed)
        yield


@contextmanager
def precision(value: Precision) -> Iterator[None]:
    """Within this block, `float32` turns bfloat16 and int8 off, and TF32 too, in which torch
    runs float32 convolutions on a GPU by default."""
    token, cudnn = _precision.set(value), torch.backends.cudnn
    had_tf32 = value == "float32" and torch.cuda.is_available() and cudnn.allow_tf32
    if had_tf32:
        cudnn.allow_tf32 = False
    try:
        yield
    finally:
        if had_tf32:
            cudnn.allow_tf32 = True
        _precision.reset(token)


def wants_speed() -> bool:
    return _precision.get() == "fast"


def reduced_precision(device: torch.device) -> AbstractContextManager[object]:
    """bfloat16 for convolutions, on hardware that has it. Emulated, it is slower than float32."""
    enabled = wants_speed() and _has_bfloat16(device.type)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


@cache
def _has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@cache
def _reuse_freed_memory() -> None:
    """By default glibc maps each large tensor afresh, and page faults take a third of the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 512 << 20)
