"""Spawned processes that start from any program, and never outlive it.

They share no lock or queue, which a killed worker could leave held, and no named memory.
"""

import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import cloudpickle

from pixelenv.actions.action import Action
from pixelenv.actions.lookup import SHIPPED_PREFIX, find_action
from pixelenv.actions.plugins import LOADED, load_plugins
from pixelenv.actions.registry import REGISTERED
from pixelenv.errors import Diverged, PixelenvError, one_line

GRACE_SECONDS = 10

Work = Callable[[int, Any, Callable[[Any], None]], None]
"""(the worker's number, the job, a function that sends a report to the parent)."""


@dataclass
class Failure:
    message: str
    trace: str


class _JobPickler(cloudpickle.CloudPickler):
    """A notebook's functions and lambdas travel by value. What a worker can load for itself goes
    by name, and shared memory by its place in `shared`."""

    def __init__(self, stream: io.BytesIO, shared: Sequence[object]) -> None:
        super().__init__(stream)
        self.places = {id(memory): place for place, memory in enumerate(shared)}

    def persistent_id(self, value: object) -> int | None:
        return self.places.get(id(value))

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Action) and value.origin != "script":  # noqa: SIM102
            if REGISTERED.get(value.name) is value:
                return find_action, (SHIPPED_PREFIX + value.name,)
        return super().reducer_override(value)


class WorkerPool:
    def __init__(self) -> None:
        self.members: dict[Any, BaseProcess] = {}
        """Those that have not ended, by their pipes, whose class differs on Windows."""

    def reports(self, timeout: float) -> Iterator[Any]:
        """What has arrived. Raises, naming the worker, if one failed or was killed."""
        ready = wait(list(self.members), timeout)
        for connection, process in [each for each in self.members.items() if each[0] in ready]:
            try:
                report = connection.recv()
            except EOFError, OSError:
                process.join()
                del self.members[connection]
                connection.close()
                if process.exitcode:
                    raise PixelenvError(_cause_of_death(process)) from None
                continue
            if isinstance(report, Diverged):
                raise report
            if isinstance(report, Failure):
                cause = RuntimeError(report.trace)
                raise PixelenvError(f"{process.name} failed: {report.message}") from cause
            yield report


def _cause_of_death(process: BaseProcess) -> str:
    code = process.exitcode or 0
    how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
    return f"{process.name} (process {process.pid}) {how}"


@contextmanager
def spawned(
    count: int, work: Work, job: Any, shared: Sequence[object], stop: Callable[[], None]
) -> Iterator[WorkerPool]:
    """Runs `work` in `count` processes. `shared` lists the shared arrays that `job` refers to.

    On the way out it calls `stop`, and kills those that do not heed it.
    """
    if multiprocessing.current_process().daemon:
        raise PixelenvError(
            "a daemonic process, such as multiprocessing.Pool's, may not start workers: "
            "use concurrent.futures.ProcessPoolExecutor"
        )
    payload = io.BytesIO()
    try:
        _JobPickler(payload, shared).dump((work, job))
    except (pickle.PicklingError, TypeError) as error:
        raise PixelenvError(
            f"an action, network or degradation cannot be sent to the workers ({one_line(error)}): "
            "define it in a plug-in file, or register it with lazy=True"
        ) from error
    context, pool = multiprocessing.get_context("spawn"), WorkerPool()
    try:
        for number in range(count):
            ours, theirs = context.Pipe()
            arguments = (number, theirs, list(LOADED), shared)
            process = context.Process(
                target=_main, args=arguments, name=f"worker {number}", daemon=True
            )
            with _main_module_hidden():
                process.start()
            theirs.close()
            pool.members[ours] = process
        for connection in pool.members:  # after all have started, so they import side by side
            with suppress(OSError):  # `reports` names one that has died
                connection.send_bytes(payload.getbuffer())
        yield pool
    finally:
        stop()
        for connection, member in pool.members.items():
            member.join(GRACE_SECONDS)
            member.kill()
            member.join()
            connection.close()


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """Or each worker would run the user's script again, up to and including its call to train."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _main(
    number: int, connection: Connection, plugins: list[Path], shared: Sequence[object]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all, and the parent decides
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return shared[place]

    try:
        payload = connection.recv_bytes()
        load_plugins(plugins)
        work, job = Unpickler(io.BytesIO(payload)).load()
        work(number, job, connection.send)
    except Exception as error:
        with suppress(OSError):
            failure = Failure(one_line(error), traceback.format_exc())
            connection.send(error if isinstance(error, Diverged) else failure)
    sys.stdout.flush()
    os._exit(0)  # unloading torch takes a second or more, which would count as training


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
