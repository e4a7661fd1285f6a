"""A benchmark as one page: its table, box plots, quality against time, crops and error maps."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.ticker import LogFormatter

from pixelenv.images.tensors import LUMA
from pixelenv.pictures.figures import data_address, new_figure, show, write_page
from pixelenv.scoring import tables
from pixelenv.scoring.benchmark import Results, Row, label
from pixelenv.scoring.measuring import Measured

MARKERS = "osD^vP*X"
ERROR_LEVELS = 60


def write_report(results: Results, path: Path) -> Path:
    sections = []
    for place, group in groupby(
        results, lambda row: (row["dataset"], row["scale"], row["degradation"])
    ):
        figures = [_plots(list(group))]
        if samples := results.samples.get(place):
            figures += [_crops(samples, image) for image in next(iter(samples.values())).samples]
        sections.append({"title": "{} x{}, {}".format(*place), "figures": figures})
    heads, lines = tables.cells(results)
    values = {
        "caption": tables.caption(results),
        "heads": heads,
        "lines": lines,
        "sections": sections,
    }
    return write_page("report.html", path, **values)


def _short(name: str) -> str:
    return name if len(name) <= 40 else "…" + name[-39:]


def _plots(rows: Sequence[Row]) -> str:
    names = [_short(label(row)) for row in rows]
    scores = np.array([row["psnr_per_image"] for row in rows])
    with new_figure(12, max(2.8, 0.35 * len(rows) + 1)) as figure:
        absolute, relative, speed = figure.subplots(1, 3)
        # Images differ far more than policies do, so the paired differences say more.
        for axes, values in ((absolute, scores), (relative, scores - scores[0])):
            axes.boxplot(
                values.T, orientation="horizontal", widths=0.6, flierprops={"markersize": 3}
            )
            axes.invert_yaxis()
        absolute.set(yticklabels=names, xlabel="PSNR of each image (dB)")
        relative.set(yticklabels=[], xlabel=f"less that of {names[0]} (dB)")
        relative.axvline(0, color="#999999", linewidth=0.6)
        for index, (name, row) in enumerate(zip(names, rows, strict=True)):
            speed.plot(
                row["seconds"] * 1e3,
                row["psnr"],
                MARKERS[index % len(MARKERS)],
                fillstyle="none",
                label=name,
            )
        speed.set(xscale="log", xlabel="time for one image (ms)", ylabel="mean PSNR (dB)")
        speed.xaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())
        speed.legend(speed.lines, names, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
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
