"""What every command has."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import tyro


@dataclass(frozen=True, kw_only=True)
class Command:
    device: str | None = None
    """cpu, cuda, cuda:N or mps. Default: the best present."""
    plugin: tyro.conf.UseAppendAction[tuple[Path, ...]] = ()
    """A Python file that registers actions or networks. Repeat it for several."""

    def run(self, flags: list[str]) -> int | None:
        """Returns the exit status."""
        raise NotImplementedError

    def arguments(self, *left_out: str) -> dict[str, Any]:
        """The fields, for the function of the same name."""
        names = (field.name for field in fields(self))
        return {name: getattr(self, name) for name in names if name not in ("plugin", *left_out)}
