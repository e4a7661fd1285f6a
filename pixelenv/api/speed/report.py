"""Running the cases one after another, and watching their memory."""

import json as json_format
import multiprocessing
import platform
import tempfile
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch

from pixelenv.actions.plugins import LOADED
from pixelenv.agents.policies.lookup import load_policy
from pixelenv.api.speed.cases import Case, Setting, all_cases, policy_cases
from pixelenv.atomic import write_text
from pixelenv.errors import PixelenvError
from pixelenv.hardware import choose_device, cores
from pixelenv.terminal import print_table, progress_bar

SAMPLE_SECONDS = 0.1


def report_speed(
    only: tuple[str, ...],
    policy: tuple[str, ...],
    large: bool,
    seconds: float,
    data: Path | None,
    vgg: str,
    json: Path | None,
    device: str | None,
) -> None:
    chosen = choose_device(device)
    for name in policy:
        load_policy(name)  # a mistyped one stops it before any timing
    cases = list(policy_cases(policy) if policy else all_cases(large))
    cases = [case for case in cases if not only or any(word in case.name for word in only)]
    if not cases:
        raise PixelenvError(f"no case has {' or '.join(only)} in its name")
    rows = []
    with progress_bar("timing", len(cases)) as show:
        for index, case in enumerate(cases):
            show(index, case.name)
            with tempfile.TemporaryDirectory() as scratch:
                setting = Setting(Path(scratch), str(chosen), seconds, data, vgg, LOADED)
                rows.append(_measured(case, setting))
    hardware = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else platform.machine()
    machine = f"{hardware}, {cores()} cores, torch {torch.__version__}"
    lines = [
        (row["case"], f"{row['figure']:,.2f} {row['unit']}", f"{row['peak_mb']:.0f}")
        if "figure" in row
        else (row["case"], "not run", "")
        for row in rows
    ]
    print_table(machine, ("case", "speed", "peak MB"), lines)
    for row in rows:
        if "error" in row:
            print(f"{row['case']}: {row['error']}")
    if json:
        write_text(json, json_format.dumps({"machine": machine, "results": rows}, indent=2) + "\n")


def _measured(case: Case, setting: Setting) -> dict[str, Any]:
    peak = 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        future = pool.submit(case, setting)
        while not wait([future], SAMPLE_SECONDS).done:
            peak = max(peak, _resident_bytes(shell_only=case.runs_a_command))
    try:
        figure, unit = future.result()
    except PixelenvError as error:
        return {"case": case.name, "error": str(error)}
    return {"case": case.name, "figure": figure, "unit": unit, "peak_mb": peak / 1e6}


def _resident_bytes(shell_only: bool) -> int:
    """Of all the case's processes, or just those of the command that it runs. Pages that several
    share count for each, so this errs high."""
    total = 0
    for case in psutil.Process().children():
        with suppress(psutil.Error):
            if "resource_tracker" not in " ".join(case.cmdline()):
                processes = case.children(recursive=True) + [case] * (not shell_only)
                total += sum(process.memory_info().rss for process in processes)
    return total
