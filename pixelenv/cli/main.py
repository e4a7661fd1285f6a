"""Finding the command, and turning what goes wrong into one line and an exit status."""

import gc
import io
import logging
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import NoReturn

import tyro

import pixelenv
from pixelenv.cli.command import Command
from pixelenv.cli.inspecting import Actions, Analyze, Benchmark, Speed, Visualize
from pixelenv.cli.training import TrainA3C, TrainBackbone, TrainPPO
from pixelenv.cli.upscaling import Export, Upscale
from pixelenv.errors import Interrupted, PixelenvError, one_line, unknown

COMMANDS: dict[str, type[Command]] = {
    "upscale": Upscale,
    "train a3c": TrainA3C,
    "train ppo": TrainPPO,
    "train backbone": TrainBackbone,
    "visualize": Visualize,
    "benchmark": Benchmark,
    "analyze": Analyze,
    "actions": Actions,
    "export": Export,
    "speed": Speed,
}


def overview() -> str:
    lines = [
        f"  {name:16}{(kind.__doc__ or '').splitlines()[0]}" for name, kind in COMMANDS.items()
    ]
    closing = "`pixelenv COMMAND --help` gives a command's flags and an example."
    return "\n".join(
        [
            "usage: pixelenv COMMAND ... | --version",
            "",
            str(pixelenv.__doc__),
            "",
            *lines,
            "",
            closing,
        ]
    )


def parse(name: str, flags: list[str]) -> Command:
    kind, complaint = COMMANDS[name], io.StringIO()
    # Training has --no-FLAG too, to undo what a preset sets.
    style = () if name.startswith("train") else (tyro.conf.FlagCreatePairsOff,)
    try:
        with redirect_stderr(complaint):
            return tyro.cli(kind, prog=f"pixelenv {name}", args=kind.completed(flags), config=style)
    except SystemExit as stop:
        if not stop.code:
            raise
        unboxed = re.sub(
            r"\x1b\[[\d;]*m|[\u2500-\u257f]", " ", complaint.getvalue().partition("\n")[2]
        )
        raise PixelenvError(" ".join(unboxed.split())) from None


def run(arguments: Sequence[str]) -> int:
    words = 2 if arguments[:1] == ["train"] else 1
    name, flags = " ".join(arguments[:words]), list(arguments[words:])
    if name == "--version":
        print(f"pixelenv {pixelenv.__version__}")
        return 0
    if name.removeprefix("train").strip() in ("", "-h", "--help", "help"):
        print(overview())
        return 2 if name in ("", "train") else 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command = parse(name, flags)
    if command.plugin:
        from pixelenv.task.plugins import load_plugins  # it needs torch, which `--help` does not

        load_plugins(command.plugin)
    return command.run(flags) or 0


def exit_status(arguments: Sequence[str]) -> int:
    try:
        return run(list(arguments))
    except Interrupted as stop:
        print(f"pixelenv: {stop}", file=sys.stderr)
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        print("pixelenv: stopped", file=sys.stderr)
        return 128 + signal.SIGINT
    except (PixelenvError, OSError, MemoryError) as error:
        if os.environ.get("PIXELENV_TRACEBACK"):
            raise
        print(f"pixelenv: {one_line(error)}", file=sys.stderr)
        return 1


class _AboveTheBar(logging.Handler):
    """Looks standard error up each time, as the progress bar swaps it for its own."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"pixelenv: {record.getMessage()}", file=sys.stderr)


def main() -> NoReturn:
    logging.getLogger("pixelenv").addHandler(_AboveTheBar())
    # A broken image gets our one line, without the decoders' own.
    warnings.filterwarnings("ignore", module="PIL")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are removed
    status = exit_status(sys.argv[1:])
    gc.freeze()  # or the last collection walks all of torch, for a third of a second
    sys.exit(status)
