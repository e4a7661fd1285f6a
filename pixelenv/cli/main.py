"""Finding the command, and turning what goes wrong into one line and an exit status."""

import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn, Union

import tyro

import pixelenv
from pixelenv.cli.command import Command
from pixelenv.cli.inspecting import Actions, Analyze, Benchmark, Compare, Speed, Visualize
from pixelenv.cli.training import TrainA3C, TrainBackbone, TrainPPO
from pixelenv.cli.upscaling import Export, Upscale
from pixelenv.errors import Interrupted, PixelenvError, one_line

GROUPS = {"train": "Train a policy or a backbone."}


def _one_of(**commands: Any) -> Any:
    named = (
        Annotated[kind, tyro.conf.subcommand(name, description=GROUPS.get(name))]
        for name, kind in commands.items()
    )
    return Union[tuple(named)]  # noqa: UP007


def _without_no_flags(kind: type) -> Any:
    """Only training has --no-FLAG, to undo what a preset sets."""
    return Annotated[kind, tyro.conf.FlagCreatePairsOff]


TRAIN = _one_of(a3c=TrainA3C, ppo=TrainPPO, backbone=TrainBackbone)
COMMANDS = _one_of(
    upscale=_without_no_flags(Upscale),
    train=TRAIN,
    visualize=_without_no_flags(Visualize),
    benchmark=_without_no_flags(Benchmark),
    compare=_without_no_flags(Compare),
    analyze=_without_no_flags(Analyze),
    actions=_without_no_flags(Actions),
    export=_without_no_flags(Export),
    speed=_without_no_flags(Speed),
)


def parse(arguments: Sequence[str]) -> Command:
    """Exits with status 2, and tyro's message, if they are not a command."""
    description = f"{pixelenv.__doc__} `pixelenv --version` gives its release."
    return tyro.cli(COMMANDS, prog="pixelenv", description=description, args=arguments)


def run(arguments: list[str]) -> int:
    if arguments == ["--version"]:
        print(f"pixelenv {pixelenv.__version__}")
        return 0
    command = parse(arguments)
    if command.plugin:
        from pixelenv.actions.plugins import load_plugins  # it needs torch, which `--help` does not

        load_plugins(command.plugin)
    return command.run(arguments) or 0


def exit_status(arguments: Sequence[str]) -> int:
    try:
        return run(list(arguments))
    except Interrupted as stop:
        print(f"pixelenv: {stop}", file=sys.stderr)
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        print("pixelenv: stopped", file=sys.stderr)
        return 128 + signal.SIGINT
    except Exception as error:
        # By name, since importing torch would slow `--help`.
        is_expected = isinstance(error, PixelenvError | OSError | MemoryError)
        is_expected |= type(error).__name__ == "OutOfMemoryError"
        if not is_expected or os.environ.get("PIXELENV_TRACEBACK"):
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
    if "triton" not in sys.modules:  # it would report its frozen objects as leaks
        gc.freeze()  # or the last collection walks all of torch, for a third of a second
    sys.exit(status)
