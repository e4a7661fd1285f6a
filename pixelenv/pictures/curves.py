"""The files of `pixelenv compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from pixelenv.atomic import write_text
from pixelenv.pictures.figures import PLOT_INCHES, data_address, new_figure, save_figure, write_page
from pixelenv.scoring.formats import REPORT_PAGE, REPORT_TABLES, WRITERS, Table, as_csv
from pixelenv.scoring.groups import Axis, Group, score_table, settings_table

VECTORS = ("svg", "pdf")
CURVES = "curves.csv"
FIGURES = [f"{axis}.{kind}" for axis in get_args(Axis) for kind in VECTORS]
FILES = [REPORT_PAGE, *REPORT_TABLES, CURVES, *FIGURES]
LINE_STYLES = ("-", "--", "-.", ":")


def write_comparison(groups: Sequence[Group], folder: Path) -> None:
    scores = score_table(groups)
    for name, kind in REPORT_TABLES.items():
        write_text(folder / name, WRITERS[kind](scores))
    points = [
        {"group": group.name, "run": run.name, "updates": updates, "seconds": seconds, "psnr": psnr}
        for group in groups
        for run in group.runs
        for updates, seconds, psnr in zip(run.updates, run.seconds, run.psnr, strict=True)
    ]
    write_text(folder / CURVES, as_csv(Table("", points, (), 0)))
    write_page(
        "curves.html",
        folder / REPORT_PAGE,
        caption=scores.caption,
        files=FILES[1:],
        scores=scores,
        settings=settings_table(groups),
        plots={axis: _draw_curves(groups, axis, folder) for axis in get_args(Axis)},
    )


def _draw_curves(groups: Sequence[Group], axis: Axis, folder: Path) -> str:
    with new_figure(PLOT_INCHES, 2.8 + 0.18 * len(groups)) as figure:
        axes, curves = figure.subplots(), [group.curve(axis) for group in groups]
        for index, (places, means, _) in enumerate(curves):
            axes.plot(places, means, LINE_STYLES[index % 4], marker="o", ms=3, markevery=[-1])
        axes.margins(y=0.25)
        axes.set(xlabel=axis, ylabel="validation PSNR (dB)", ylim=axes.get_ylim())
        for line, (places, means, margins) in zip(axes.lines, curves, strict=True):
            if margins is not None:
                band = means - margins, means + margins
                axes.fill_between(places, *band, color=line.get_color(), alpha=0.2, linewidth=0)
        figure.legend(axes.lines, [group.name for group in groups], loc="outside lower center")
        for kind in VECTORS:
            save_figure(figure, folder / f"{axis}.{kind}")
        return data_address(figure)
