"""A run: the folder that training writes. See docs/formats.md."""

import json
import os
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from pixelenv.agents.runs.config import TrainConfig
from pixelenv.agents.runs.presets import config_yaml, read_preset
from pixelenv.atomic import PARTIAL, write_text
from pixelenv.checkpoint import BEST, LATEST, Checkpoint, read_checkpoint
from pixelenv.errors import PixelenvError


@dataclass(frozen=True)
class Run:
    """Usable wherever a policy or a path is."""

    path: Path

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
    def new(cls, out: str | os.PathLike[str] | None, kind: str) -> "Run":
        """A place for a run. Nothing is written until `begin`."""
        if out is None:
            stem = f"runs/{kind}-{time.strftime('%Y%m%d-%H%M%S')}"
            names = (Path(f"{stem}-{n}" if n else stem) for n in count())
            return cls(next(path for path in names if not path.exists()))
        run = cls(Path(out).expanduser())
        if run.config.exists():
            raise PixelenvError(f"{out} already holds a run: go on with --resume {out}")
        if run.path.exists() and not run.path.is_dir():
            raise PixelenvError(f"{out} is a file, and a run needs a folder")
        if any(path.suffix != PARTIAL for path in run.path.glob("*")):
            raise PixelenvError(f"{out} is not empty: choose a new folder for the run")
        return run

    def stored_settings(self) -> dict[str, Any]:
        if not self.config.is_file():
            raise PixelenvError(f"{self.path} is not a run folder: it has no config.yaml")
        return read_preset(self.config)

    def last_checkpoint(self) -> Checkpoint | None:
        return read_checkpoint(self.latest) if self.latest.exists() else None

    def begin(self, config: TrainConfig) -> None:
        write_text(self.config, config_yaml(config))
        for leftover in self.path.glob(f".*{PARTIAL}"):
            leftover.unlink()

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_text(self.path / "summary.json", json.dumps(summary, indent=2) + "\n")
