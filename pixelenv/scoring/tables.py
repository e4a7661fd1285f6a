"""A benchmark's rows as a table."""

from collections.abc import Sequence
from itertools import groupby

from pixelenv.scoring.benchmark import label
from pixelenv.scoring.formats import Column, Row, Table
from pixelenv.scoring.metrics import PROTOCOLS
from pixelenv.terminal import print_table

TEXT_COLUMNS = 4


def _psnr(row: Row) -> str:
    return f"{row['psnr']:.3f}" + (f" ± {row['psnr_spread']:.3f}" if "psnr_spread" in row else "")


TEST_COLUMNS: list[Column] = [
    ("vs baseline", "difference", "{:+.3f}"),
    ("95% CI", "ci_low", lambda row: f"{row['ci_low']:+.3f} to {row['ci_high']:+.3f}"),
    ("p", "p", "{:.2g}"),
]
COLUMNS: list[Column] = [
    ("dataset", "dataset", "{}"),
    ("scale", "scale", "x{}"),
    ("degradation", "degradation", "{}"),
    ("policy", "policy", label),
    ("PSNR", "psnr", _psnr),
    ("SSIM", "ssim", "{:.4f}"),
    ("gain", "gain", "{:+.3f}"),
    ("VGG", "vgg", "{:.4f}"),
    ("LPIPS", "lpips", "{:.4f}"),
    *TEST_COLUMNS,
    ("K params", "parameters", lambda row: f"{row['parameters'] / 1e3:.0f}"),
    ("GMAC", "gmac", "{:.1f}"),
    ("ms", "seconds", lambda row: f"{row['seconds'] * 1e3:.1f}"),
    ("peak MB", "peak_mb", "{:.0f}"),
]


def caption(rows: Sequence[Row]) -> str:
    protocol = PROTOCOLS[rows[0]["protocol"]]
    text = f"Protocol: {protocol.name} ({protocol.description}). Costs are for one image."
    for dataset, count in {row["dataset"]: row["left_out"] for row in rows}.items():
        if count:
            text += f"\nLeft out of {dataset}: {count} flat image{'s' * (count > 1)}."
    if any(row["gain"] is not None for row in rows):
        text += "\nGain: dB over the policy's best single action."
    if tested := next((row for row in rows if "baseline" in row), None):
        text += "\nAgainst {baseline}: paired Wilcoxon test and t interval over {over}.".format(
            **tested
        )
    return text


def table_of(rows: Sequence[Row]) -> Table:
    return Table(caption(rows), rows, COLUMNS, TEXT_COLUMNS)


def print_results(rows: Sequence[Row]) -> None:
    table, shown = table_of(rows), []
    for _, group in groupby(table.lines, lambda line: line[:3]):
        first, *others = group
        shown += [first, *(["", "", "", *line[3:]] for line in others)]
    print_table(table.caption, table.heads, shown, TEXT_COLUMNS)
