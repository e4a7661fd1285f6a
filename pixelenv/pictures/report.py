"""A benchmark as one page: its table, box plots, quality against time, crops and error maps."""

from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
from matplotlib.ticker import LogFormatter

from pixelenv.images.tensors import LUMA
from pixelenv.pictures.figures import PLOT_INCHES, data_address, new_figure, show, write_page
from pixelenv.scoring import tables
from pixelenv.scoring.benchmark import Results, label
from pixelenv.scoring.formats import REPORT_TABLES, Row, Table
from pixelenv.scoring.measuring import Measured
from pixelenv.scoring.statistics import CONFIDENCE, FEWEST_PAIRS, paired_comparison

MARKERS = "osD^vP*X"
ERROR_LEVELS = 60


def write_report(results: Results, path: Path) -> Path:
    sections = []
    for place, group in groupby(
        results, lambda row: (row["dataset"], row["scale"], row["degradation"])
    ):
        rows, samples = list(group), results.samples.get(place)
        images = next(iter(samples.values())).samples if samples else []
        verdict, marks = _standings(rows)
        section = {
            "title": "{} x{}, {}".format(*place),
            "verdict": verdict,
            "table": Table("", rows, tables.COLUMNS[tables.TEXT_COLUMNS - 1 :], 1),
            "marks": marks,
            "plots": [_differences(rows), _speeds(rows)],
            "crops": [_crops(samples, image) for image in images if samples],
        }
        sections.append(section)
    values = {"caption": tables.caption(results), "files": REPORT_TABLES, "sections": sections}
    return write_page("report.html", path, **values)


def _standings(rows: Sequence[Row]) -> tuple[str, list[str]]:
    """A sentence on the best against the runner-up, and `best`, `tie` or nothing for each row."""
    ranked = sorted(rows, key=lambda row: -row["psnr"])
    best, images = ranked[0], ranked[0]["images"]

    def test(row: Row) -> Row:
        return paired_comparison(best["psnr_per_image"], row["psnr_per_image"])

    def ties(row: Row) -> bool:
        is_equal = round(test(row)["difference"], 3) == 0
        return is_equal or (images >= FEWEST_PAIRS and test(row)["p"] > 1 - CONFIDENCE)

    marks = ["best" if row is best else "tie" if ties(row) else "" for row in rows]
    # A policy that is also listed as the best single action is no rival to itself.
    second = next((row for row in ranked if row["psnr_per_image"] != best["psnr_per_image"]), None)
    if second is None:
        return "", marks
    result = test(second)
    lead = f"{label(best)} leads {label(second)} by {result['difference']:.3f} dB"
    if images < FEWEST_PAIRS:
        return f"{lead}. There are too few images for a test: it needs {FEWEST_PAIRS}.", marks
    figures = "95% interval {ci_low:+.3f} to {ci_high:+.3f}, Wilcoxon p = {p:.2g}".format(**result)
    return f"{lead} ({figures}).{' That may be chance.' * ties(second)}", marks


def _short(name: str) -> str:
    return name if len(name) <= 40 else "…" + name[-39:]


def _differences(rows: Sequence[Row]) -> str:
    """Images differ far more than policies do, so the paired differences say most."""
    names = [_short(label(row)) for row in rows]
    scores = np.array([row["psnr_per_image"] for row in rows])
    with new_figure(PLOT_INCHES, max(2.6, 0.3 * len(rows) + 1)) as figure:
        axes = figure.subplots()
        axes.boxplot(
            (scores - scores[0]).T,
            orientation="horizontal",
            widths=0.6,
            flierprops={"markersize": 3},
        )
        axes.invert_yaxis()
        axes.set(yticklabels=names, xlabel="each image's PSNR, less the first row's (dB)")
        axes.axvline(0, color="#999999", linewidth=0.6)
        return data_address(figure)


def _speeds(rows: Sequence[Row]) -> str:
    with new_figure(PLOT_INCHES, 2.6 + 0.18 * len(rows)) as figure:
        axes = figure.subplots()
        for row, marker in zip(rows, cycle(MARKERS)):
            axes.plot(row["seconds"] * 1e3, row["psnr"], marker, fillstyle="none")
        axes.set(xscale="log", xlabel="time for one image (ms)", ylabel="mean PSNR (dB)")
        axes.xaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())
        figure.legend(axes.lines, [_short(label(row)) for row in rows], loc="outside lower center")
        return data_address(figure)


def _crops(measured: Mapping[str, Measured], image: str) -> str:
    with new_figure(1.7 * (len(measured) + 1) + 0.8, 3.9) as figure:
        grid = figure.subplots(2, len(measured) + 1)
        for column, (name, each) in enumerate(measured.items(), 1):
            crop, truth = each.samples[image]
            show(grid[0, column], crop, _short(name).replace(" (", "\n("))
            error = np.abs(((crop.astype(float) - truth) * LUMA).sum(2))
            drawn = show(grid[1, column], error, cmap="magma", vmin=0, vmax=ERROR_LEVELS)
        show(grid[0, 0], truth, f"truth\n{_short(image)}")
        grid[1, 0].set_axis_off()
        figure.colorbar(drawn, ax=grid[1, -1], label="luma error (levels)")
        return data_address(figure)
