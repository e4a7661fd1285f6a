"""`benchmark`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from pixelenv.agents.policies.lookup import PolicyLike, load_policy
from pixelenv.agents.runs.run import Run
from pixelenv.atomic import write_text
from pixelenv.errors import PixelenvError
from pixelenv.hardware import Precision, choose_device
from pixelenv.images.degrade import Degradation, family_of
from pixelenv.images.pairing import find_partners, find_truths
from pixelenv.images.sources import Location
from pixelenv.outputs import claiming
from pixelenv.perception.lpips import shared_lpips
from pixelenv.perception.vgg import VGGDistance
from pixelenv.scoring.benchmark import Results, run_benchmark
from pixelenv.scoring.formats import REPORT_PAGE, REPORT_TABLES, WRITERS
from pixelenv.scoring.measuring import Bench, Dataset, Distance
from pixelenv.scoring.metrics import find_protocol
from pixelenv.scoring.tables import table_of
from pixelenv.task.policy import Player


def benchmark(
    data: Location | Sequence[Location],
    policies: PolicyLike | Sequence[PolicyLike] = ("bicubic", "photo"),
    scale: int | Sequence[int] = 4,
    degradation: str | Degradation | Sequence[str | Degradation] | None = None,
    *,
    inputs: Location | Sequence[Location] | None = None,
    protocol: str | None = None,
    as_upscaled: bool = False,
    baseline: PolicyLike | None = None,
    patch: int | None = None,
    vgg: str | None = None,
    lpips: bool = False,
    effort: float | None = None,
    precision: Precision = "fast",
    seed: int = 0,
    report: Location | None = None,
    json: Location | None = None,
    csv: Location | None = None,
    markdown: Location | None = None,
    latex: Location | None = None,
    overwrite: bool = False,
    device: str | torch.device | None = None,
) -> Results:
    """Scores policies on folders of true images, and returns a list of rows, each a dict.

    The arguments are the flags of `pixelenv benchmark`; docs/benchmarking.md explains the rows.
    """
    folders, wanted, scales = _listed(data), _listed(policies), _listed(scale)
    partners = _listed(inputs) if inputs else [None] * len(folders)
    if not folders:
        raise PixelenvError("name a folder of true images (before any flag), or `embedded`")
    if not (wanted and scales):
        raise PixelenvError("a benchmark needs a policy and a scale")
    if len(partners) != len(folders):
        raise PixelenvError(
            f"there are {len(folders)} folders of truths but {len(partners)} of inputs"
        )
    if inputs and degradation:
        raise PixelenvError("paired inputs are scored as they are, so they take no degradation")
    if patch is not None and (patch < 8 or baseline is None):
        raise PixelenvError("a patch is 8 pixels or more, and is for the test against a baseline")
    if seed < 0:
        raise PixelenvError(f"the seed must be 0 or more, not {seed}")
    chosen = choose_device(device)
    players = {each: _named(wanted, each) for each in scales}
    datasets = {each: list(_datasets(folders, partners, each)) for each in scales}
    distances: dict[str, Distance] = {"vgg": VGGDistance(vgg).to(chosen)} if vgg else {}
    distances |= {"lpips": shared_lpips()} if lpips else {}
    first = players[scales[0]]
    has_grey_policy = any(player.task.channels == 1 for player in first.values())
    scoring = find_protocol(protocol or ("grey" if has_grey_policy else "standard"))
    bench = Bench(scoring, chosen, precision, effort, patch, seed, distances, as_upscaled)
    degradations = _listed(degradation or ("clean" if inputs else _trained_on(first.values())))
    against = None if baseline is None else _name(baseline, scales[0])
    asked = {"json": json, "csv": csv, "markdown": markdown, "latex": latex}
    tables = [(Path(path).expanduser(), kind) for kind, path in asked.items() if path]
    pages = [Path(report).expanduser() / REPORT_PAGE] if report else []
    tables += [
        (page.with_name(name), kind) for page in pages for name, kind in REPORT_TABLES.items()
    ]
    tables = list(dict.fromkeys(tables))
    images = (path for each in datasets[scales[0]] for path in [*each.truths, *(each.inputs or [])])
    with claiming([*pages, *(path for path, _ in tables)], [*images, *wanted], overwrite):
        results = run_benchmark(
            bench, datasets, players, degradations, against, _seed_groups(first)
        )
        for path, kind in tables:
            write_text(path, WRITERS[kind](table_of(results)))
        for page in pages:
            from pixelenv.pictures.report import write_report  # matplotlib is slow to import

            write_report(results, page)
    return results


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _name(policy: PolicyLike, scale: int) -> str:
    return (
        os.fspath(policy)
        if isinstance(policy, str | os.PathLike)
        else load_policy(policy, scale).name
    )


def _named(policies: Sequence[PolicyLike], scale: int) -> dict[str, Player]:
    players: dict[str, Player] = {}
    for policy in policies:
        name = _name(policy, scale)
        if name in players:
            name = f"{name} #{len(players) + 1}"
        players[name] = load_policy(policy, scale)
    return players


def _datasets(
    folders: Sequence[Location], partners: Sequence[Location | None], scale: int
) -> Iterable[Dataset]:
    names = [Path(folder).absolute().name for folder in folders]
    for folder, name, partner in zip(folders, names, partners, strict=True):
        truths = find_truths(folder, partner, scale)
        inputs = None if partner is None else find_partners(truths, partner, scale)
        yield Dataset(name if names.count(name) == 1 else os.fspath(folder), truths, inputs)


def _trained_on(players: Iterable[Player]) -> str | Degradation:
    spec = next((player.task.degradation for player in players if player.task.degradation), "clean")
    return family_of(spec) if isinstance(spec, str) else spec


def _seed_groups(players: Mapping[str, Player]) -> dict[str, list[str]]:
    """The run folders whose settings differ only in the seed."""
    groups: dict[str, list[str]] = {}
    for name in players:
        if (run := Run(Path(name))).config.is_file():
            groups.setdefault(repr(run.stored_settings() | {"seed": None}), []).append(name)
    return {
        f"{names[0]} ({len(names)} seeds)": names for names in groups.values() if len(names) > 1
    }
