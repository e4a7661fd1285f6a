"""A benchmark's rows for the terminal, and as JSON, CSV, Markdown and LaTeX. Names stay text."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from itertools import groupby

from pixelenv.scoring.benchmark import Row, label
from pixelenv.scoring.metrics import PROTOCOLS
from pixelenv.terminal import print_table

TEXT_COLUMNS = 4
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX |= {
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
}


def _psnr(row: Row) -> str:
    return f"{row['psnr']:.3f}" + (f" ± {row['psnr_spread']:.3f}" if "psnr_spread" in row else "")


# The head, the key without which the cell is empty, and how to write it.
COLUMNS: list[tuple[str, str, Callable[[Row], str] | str]] = [
    ("dataset", "dataset", "{}"),
    ("scale", "scale", "x{}"),
    ("degradation", "degradation", "{}"),
    ("policy", "policy", label),
    ("PSNR", "psnr", _psnr),
    ("SSIM", "ssim", "{:.4f}"),
    ("gain", "gain", "{:+.3f}"),
    ("VGG", "vgg", "{:.4f}"),
    ("LPIPS", "lpips", "{:.4f}"),
    ("vs baseline", "difference", "{:+.3f}"),
    ("95% CI", "ci_low", lambda row: f"{row['ci_low']:+.3f} to {row['ci_high']:+.3f}"),
    ("p", "p", "{:.2g}"),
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


def cells(rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """The heads and the rows, without the columns that no row has."""
    columns = [column for column in COLUMNS if any(row.get(column[1]) is not None for row in rows)]

    def cell(row: Row, key: str, form: Callable[[Row], str] | str) -> str:
        if row.get(key) is None:
            return ""
        return form.format(row[key]) if isinstance(form, str) else form(row)

    heads = [head for head, *_ in columns]
    return heads, [[cell(row, key, form) for _, key, form in columns] for row in rows]


def print_results(rows: Sequence[Row]) -> None:
    heads, lines = cells(rows)
    shown = []
    for _, group in groupby(lines, lambda line: line[:3]):
        first, *others = group
        shown += [first, *(["", "", "", *line[3:]] for line in others)]
    print_table(caption(rows), heads, shown, TEXT_COLUMNS)


def as_json(rows: Sequence[Row]) -> str:
    return json.dumps({"results": rows}, indent=2, allow_nan=False) + "\n"


def as_csv(rows: Sequence[Row]) -> str:
    def inert(value: object) -> object:  # a spreadsheet would run these as formulas
        is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
        return f"'{value}" if is_formula else value

    keys = dict.fromkeys(
        key for row in rows for key, value in row.items() if not isinstance(value, list)
    )
    stream = io.StringIO()
    csv.writer(stream).writerows([keys, *([inert(row.get(key)) for key in keys] for row in rows)])
    return stream.getvalue()


def as_markdown(rows: Sequence[Row]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text).replace("\n", " ")

    heads, lines = cells(rows)
    rule = ["---"] * TEXT_COLUMNS + ["--:"] * (len(heads) - TEXT_COLUMNS)
    table = [f"| {' | '.join(map(escaped, line))} |" for line in (heads, rule, *lines)]
    return "\n".join([escaped(caption(rows)), "", *table, ""])


def as_latex(rows: Sequence[Row]) -> str:
    def escaped(text: str) -> str:
        return "".join(LATEX.get(letter, letter) for letter in text)

    heads, lines = cells(rows)
    head, *body = (" & ".join(map(escaped, line)) + r" \\" for line in (heads, *lines))
    alignment = "l" * TEXT_COLUMNS + "r" * (len(heads) - TEXT_COLUMNS)
    opening = [
        r"\begin{table}",
        rf"\caption{{{escaped(caption(rows))}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
    ]
    closing = [r"\hline", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join([*opening, r"\hline", head, r"\hline", *body, *closing])


WRITERS = {"json": as_json, "csv": as_csv, "markdown": as_markdown, "latex": as_latex}
REPORT_PAGE = "index.html"
REPORT_TABLES = {"results.json": "json", "results.csv": "csv", "results.md": "markdown"}
REPORT_TABLES |= {"results.tex": "latex"}
