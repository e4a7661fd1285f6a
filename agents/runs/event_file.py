"""A run's TensorBoard log."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from pixelenv.errors import PixelenvError


class EventFile:
    """Written in the caller's thread. `SummaryWriter` has its own, which on a full disk prints a
    traceback and leaves the caller waiting."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self.path = folder / f"events.out.tfevents.{time.time_ns() // 1000}.{os.getpid()}"
        self._write(file_version="brain.Event:2")
        if first_step:  # hides what a killed run logged after its last checkpoint
            self._write(step=first_step + 1, session_log=SessionLog(status=SessionLog.START))

    def scalars(self, values: dict[str, float], step: int) -> None:
        merged = summary.Summary(
            value=[summary.Summary.Value(tag=tag, simple_value=v) for tag, v in values.items()]
        )
        self._write(step=step, summary=merged)

    def image(self, tag: str, pixels: np.ndarray, step: int) -> None:
        self._write(step=step, summary=summary.image(tag, pixels, dataformats="HWC"))

    def _write(self, **fields: Any) -> None:
        try:
            with self.path.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
        except OSError as error:
            raise PixelenvError(f"cannot write {self.path}: {error.strerror}") from None
