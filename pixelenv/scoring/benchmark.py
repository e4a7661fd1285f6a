"""From measurements to the rows of a benchmark. docs/benchmarking.md lists their keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from statistics import fmean, stdev

import numpy as np

from pixelenv.actions.action import Action
from pixelenv.errors import PixelenvError, unknown
from pixelenv.images.degrade import CONDITIONS, Degradation, conditions, name_of, parse_degradation
from pixelenv.scoring.formats import Row
from pixelenv.scoring.measuring import PAIRED, Bench, Dataset, Measured
from pixelenv.scoring.statistics import paired_comparison
from pixelenv.task.policy import Player, SingleAction
from pixelenv.task.task import Task
from pixelenv.terminal import progress_bar

BEST_SINGLE = "best-single-action"
MEAN = "mean"


class Results(list[Row]):
    """The rows, which also keep some crops for the report."""

    def __init__(self) -> None:
        super().__init__()
        self.samples: dict[tuple[str, int, str], dict[str, Measured]] = {}
        """By (dataset, scale, degradation), then by the row's label."""


@dataclass
class Entry:
    """A row to be: one player, or several runs that differ by their seed."""

    policy: str
    measured: list[Measured]
    parameters: int
    extras: Row = field(default_factory=dict)
    rival: Entry | None = None
    """Its best single action."""

    def mean(self, figure: str) -> list[float]:
        """For each image or patch, over the conditions or runs."""
        return np.mean([getattr(each, figure) for each in self.measured], axis=0).tolist()

    @property
    def psnr(self) -> float:
        return fmean(self.mean("psnr"))


def label(row: Row) -> str:
    return (
        f"best single action ({row['action']})" if row["policy"] == BEST_SINGLE else row["policy"]
    )


def run_benchmark(
    bench: Bench,
    datasets: Mapping[int, Sequence[Dataset]],
    players: Mapping[int, Mapping[str, Player]],
    degradations: Sequence[str | Degradation],
    baseline: str | None = None,
    seed_groups: Mapping[str, Sequence[str]] | None = None,
) -> Results:
    """`datasets` and `players` are by scale. `seed_groups` names the policies to average."""
    for named in players.values():
        known = [*named, *([BEST_SINGLE] if any(p.has_choice for p in named.values()) else [])]
        if baseline is not None and baseline not in known:
            raise unknown("baseline", baseline, known, "It must be among the policies.")
    specs = list({name_of(c): c for spec in degradations for c in conditions(spec)}.values())
    for spec in specs:
        parse_degradation(spec)
    views = {name_of(spec): [name_of(spec)] for spec in specs}
    families = [name for name in CONDITIONS if name in degradations]
    means = {MEAN if len(families) == 1 else f"{MEAN} of {name}": name for name in families}
    views |= {view: list(CONDITIONS[name]) for view, name in means.items()}

    results, done = Results(), count(1)
    total = sum(
        len(d.truths) * (1 if d.inputs else len(specs)) for each in datasets.values() for d in each
    )
    with progress_bar("scoring", total) as show:
        for scale, named in players.items():
            singles = _single_actions(named)
            everyone = list(dict.fromkeys(chain(named.values(), *singles.values())))
            for dataset in datasets[scale]:
                asked = [PAIRED] if dataset.inputs else specs
                measured = bench.measure(
                    dataset, scale, asked, everyone, lambda: show(next(done), "")
                )
                for view, parts in ({PAIRED: [PAIRED]} if dataset.inputs else views).items():
                    found = {
                        player: [measured[player, part] for part in parts] for player in everyone
                    }
                    entries = _entries(named, singles, found, seed_groups or {})
                    place = {"dataset": dataset.name, "degradation": view, "scale": scale}
                    rows = [_row(entry, place, entries, baseline, bench) for entry in entries]
                    results += rows
                    if view not in means:
                        results.samples[dataset.name, scale, view] = {
                            label(row): entry.measured[0]
                            for row, entry in zip(rows, entries, strict=True)
                            if "runs" not in row
                        }
    return results


def _single_actions(named: Mapping[str, Player]) -> dict[Player, list[Player]]:
    """Each choosing player's actions, alone. Those that several have are scored once."""

    def key(action: Action, task: Task) -> object:
        return action, task.base, task.channels, task.clip

    alone = {key(p.actions[0], p.task): p for p in named.values() if isinstance(p, SingleAction)}
    return {
        player: [
            alone.setdefault(key(action, player.task), SingleAction(action, player.task))
            for action in player.actions
        ]
        for player in named.values()
        if player.has_choice
    }


def _entries(
    named: Mapping[str, Player],
    singles: Mapping[Player, Sequence[Player]],
    found: Mapping[Player, list[Measured]],
    seed_groups: Mapping[str, Sequence[str]],
) -> list[Entry]:
    def entry_of(policy: str, player: Player) -> Entry:
        ran = set().union(*(measured.ran for measured in found[player]))
        return Entry(policy, found[player], player.parameters + sum(a.parameters for a in ran))

    entries = {policy: entry_of(policy, player) for policy, player in named.items()}
    rivals: dict[Player, Entry] = {}
    for policy, player in named.items():
        if player in singles:
            best = max(singles[player], key=lambda single: entry_of(BEST_SINGLE, single).psnr)
            rival = entries[policy].rival = rivals.setdefault(best, entry_of(BEST_SINGLE, best))
            rival.extras = {
                "action": best.actions[0].name,
                "of": [*rival.extras.get("of", []), policy],
            }
    groups = []
    for name, members in seed_groups.items():
        runs = [entries[member] for member in members]
        extras = {"runs": list(members), "psnr_spread": stdev(run.psnr for run in runs)}
        measured = [each for run in runs for each in run.measured]
        rival = Entry(BEST_SINGLE, [m for run in runs if run.rival for m in run.rival.measured], 0)
        groups.append(
            Entry(
                name,
                measured,
                max(run.parameters for run in runs),
                extras,
                rival if rival.measured else None,
            )
        )
    return [*entries.values(), *groups, *rivals.values()]


def _row(
    entry: Entry, place: Row, entries: Sequence[Entry], baseline: str | None, bench: Bench
) -> Row:
    similarities = [value for each in entry.measured for value in each.ssim if value is not None]
    row = {
        "policy": entry.policy,
        **place,
        "protocol": bench.protocol.name,
        "images": len(entry.measured[0].psnr),
        "left_out": entry.measured[0].left_out,
        "psnr": entry.psnr,
        "ssim": fmean(similarities) if similarities else None,
        "gain": entry.psnr - entry.rival.psnr if entry.rival else None,
        "seconds": fmean(entry.mean("seconds")),
        "parameters": entry.parameters,
        "gmac": fmean(entry.mean("multiply_adds")) / 1e9,
        "peak_mb": (max(each.peak_bytes for each in entry.measured) + 4 * entry.parameters) / 1e6,
        **entry.extras,
    }
    for name in bench.distances:
        row[name] = fmean(value for each in entry.measured for value in each.distances[name])
    against = (
        entry.rival
        if baseline == BEST_SINGLE
        else next((e for e in entries if e.policy == baseline), None)
    )
    if against and against is not entry:
        figure, unit = (
            ("patch_psnr", f"{bench.patch}x{bench.patch} patches")
            if bench.patch
            else ("psnr", "images")
        )
        if not entry.mean(figure):
            raise PixelenvError(f"no image of {place['dataset']} is large enough for {unit}")
        row |= {
            "baseline": baseline,
            "over": unit,
            **paired_comparison(entry.mean(figure), against.mean(figure)),
        }
    return row | {"psnr_per_image": entry.mean("psnr")}
