"""`compare`."""

import os
from collections.abc import Sequence
from pathlib import Path

from pixelenv.agents.runs.history import read_group
from pixelenv.errors import PixelenvError
from pixelenv.images.sources import Location
from pixelenv.outputs import claiming
from pixelenv.pictures.curves import FILES, write_comparison
from pixelenv.scoring.formats import Row, Table
from pixelenv.scoring.groups import score_table, settings_table


class Comparison(list[Row]):
    """A row for each group, and the tables that show them."""

    def __init__(self, scores: Table, settings: Table) -> None:
        super().__init__(scores.rows)
        self.scores, self.settings = scores, settings


def compare(
    groups: Location | Sequence[Location], report: Location | None = None, overwrite: bool = False
) -> Comparison:
    """Compares folders of runs that differ in their seed, each against the first, and returns a
    row for each. `report` is a folder for the page, the tables and the figures."""
    listed = [groups] if isinstance(groups, str | os.PathLike) else groups
    folders = [Path(folder).expanduser() for folder in listed]
    if not folders:
        raise PixelenvError("name a folder of runs (before any flag)")
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise PixelenvError("a group is named twice")
    names = [folder.resolve().name for folder in folders]
    read = [
        read_group(folder, name if names.count(name) == 1 else str(folder))
        for folder, name in zip(folders, names, strict=True)
    ]
    if report is not None:
        out = Path(report).expanduser()
        with claiming([out / name for name in FILES], [], overwrite):
            write_comparison(read, out)
    return Comparison(score_table(read), settings_table(read))
