"""A run: the folder that training writes. See docs/formats.md."""

import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pixelenv.agents.runs.config import TrainConfig
from pixelenv.agents.runs.presets import config_yaml, read_preset
from pixelenv.atomic import PARTIAL, write_text
from pixelenv.checkpoint import BEST, LATEST, Checkpoint, read_checkpoint
from pixelenv.errors import PixelenvError

LOCK = ".lock"


@dataclass(frozen=True)
class Run:
    """Usable wherever a policy or a path is."""

    path: Path
    is_new: bool = field(default=False, compare=False, repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def best(self) -> Path:
        return self.path / BEST

    @property
    def latest(self) -> Path:
        return self.path / LATEST

    @property
    def picture(self) -> Path:
        return self.path / "actions.png"

    @property
    def summary(self) -> dict[str, Any]:
        return json.loads((self.path / "summary.json").read_bytes())

    @classmethod
    def new(cls, out: str | os.PathLike[str] | None, kind: str) -> Run:
        """A place for a run. Nothing is written until `writing`."""
        # The random part is for runs that a script starts in the same second.
        default = f"runs/{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        run = cls(Path(default if out is None else out).expanduser(), is_new=True)
        run._check_unused()
        return run

    def _check_unused(self) -> None:
        if self.config.exists():
            raise PixelenvError(f"{self} already holds a run: go on with --resume {self}")
        if self.path.exists() and not self.path.is_dir():
            raise PixelenvError(f"{self} is a file, and a run needs a folder")
        if any(path.suffix != PARTIAL and path.name != LOCK for path in self.path.glob("*")):
            raise PixelenvError(f"{self} is not empty: choose a new folder for the run")

    def stored_settings(self) -> dict[str, Any]:
        if not self.config.is_file():
            raise PixelenvError(f"{self.path} is not a run folder: it has no config.yaml")
        return read_preset(self.config)

    def last_checkpoint(self) -> Checkpoint | None:
        stored = [path for path in (self.latest, self.best) if path.exists()]
        return read_checkpoint(stored[0]) if stored else None

    @contextmanager
    def writing(self, config: TrainConfig) -> Iterator[None]:
        """One trainer at a time. The system frees the lock of one that is killed."""
        lock = FileLock(self.path / LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise PixelenvError(f"another process is training {self}") from None
        try:
            if self.is_new:
                self._check_unused()
            write_text(self.config, config_yaml(config))
            for leftover in self.path.glob(f".*{PARTIAL}"):
                leftover.unlink()
            yield
        finally:
            lock.release()
            (self.path / LOCK).unlink(missing_ok=True)

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_text(self.path / "summary.json", json.dumps(summary, indent=2) + "\n")
