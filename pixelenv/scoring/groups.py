"""Groups of runs that differ only in their seed, and what can be said between groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np

from pixelenv.scoring.formats import Column, Row, Table
from pixelenv.scoring.statistics import FEWEST_SEEDS, margin_of_error, unpaired_comparison
from pixelenv.scoring.tables import TEST_COLUMNS

Axis = Literal["updates", "seconds"]
CURVE_POINTS = 60
SAME_CROPS_DB = 0.005
COLUMNS: list[Column] = [
    ("group", "group", "{}"),
    ("seeds", "seeds", "{}"),
    ("PSNR", "psnr", "{:.3f}"),
    ("95% margin", "margin", "± {:.3f}"),
    *TEST_COLUMNS,
    ("updates", "updates", "{:.0f}"),
    ("seconds", "seconds", "{:.0f}"),
]


@dataclass
class History:
    """One run's validations."""

    name: str
    updates: list[float]
    seconds: list[float]
    psnr: list[float]
    bicubic: float
    """On the same crops, so it tells whether two runs were scored alike."""
    is_finished: bool


@dataclass
class Group:
    name: str
    settings: dict[str, Any]
    runs: list[History]

    @property
    def scores(self) -> list[float]:
        """The last of each run. The best would reward the runs that were validated most often."""
        return [run.psnr[-1] for run in self.runs]

    def curve(self, axis: Axis) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Places, means and margins, over the stretch that all its runs cover."""
        places = [getattr(run, axis) for run in self.runs]
        end = min(each[-1] for each in places)
        grid = np.unique(np.linspace(min(max(each[0] for each in places), end), end, CURVE_POINTS))
        scores = [np.interp(grid, getattr(run, axis), run.psnr) for run in self.runs]
        return grid, np.mean(scores, axis=0), margin_of_error(scores) if len(scores) > 1 else None


def score_table(groups: Sequence[Group]) -> Table:
    """Each group against the first."""
    first, rows = groups[0], []
    notes = [
        "The last validation PSNR, as a mean over seeds. "
        f"Each group is tested against {first.name} by Welch's t-test."
    ]
    for group in groups:
        row: Row = {
            "group": group.name,
            "seeds": len(group.runs),
            "psnr": fmean(group.scores),
            "margin": float(margin_of_error(group.scores)) if len(group.runs) > 1 else None,
            "updates": fmean(run.updates[-1] for run in group.runs),
            "seconds": fmean(run.seconds[-1] for run in group.runs),
            "psnr_per_seed": group.scores,
        }
        if abs(group.runs[0].bicubic - first.runs[0].bicubic) > SAME_CROPS_DB:
            notes.append(f"{group.name} was validated on other crops, so it is not compared.")
        elif group is not first:
            row |= unpaired_comparison(group.scores, first.scores)
        if len(group.runs) < FEWEST_SEEDS:
            notes.append(f"{group.name} has too few seeds for a test: that needs {FEWEST_SEEDS}.")
        notes += [f"{run.name} has not finished." for run in group.runs if not run.is_finished]
        rows.append(row)
    if sum(row.get("p") is not None for row in rows) > 1:
        notes.append("The p-values are not corrected for there being several tests.")
    return Table("\n".join(notes), rows, COLUMNS, 1)


def settings_table(groups: Sequence[Group]) -> Table:
    """A row for each setting that two groups both have, and differ in."""
    rows = []
    for name in dict.fromkeys(name for group in groups for name in group.settings):
        values = {
            f"group {index}": _as_text(group.settings[name])
            for index, group in enumerate(groups)
            if name in group.settings
        }
        if len(set(values.values())) > 1:
            rows.append({"setting": name} | values)
    columns: list[Column] = [(g.name, f"group {index}", "{}") for index, g in enumerate(groups)]
    return Table("Settings that differ", rows, [("setting", "setting", "{}"), *columns], 1)


def _as_text(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
