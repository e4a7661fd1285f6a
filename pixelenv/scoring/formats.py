"""Any table as JSON, CSV, Markdown or LaTeX. Names stay text."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
Column = tuple[str, str, Callable[[Row], str] | str]
"""The head, the key without which the cell is empty, and how to write it."""

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX |= {
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
}


@dataclass
class Table:
    caption: str
    rows: Sequence[Row]
    columns: Sequence[Column]
    text_columns: int
    """So many come first, and align left."""

    def __post_init__(self) -> None:
        rows = self.rows
        self.columns = [c for c in self.columns if any(row.get(c[1]) is not None for row in rows)]

    @property
    def heads(self) -> list[str]:
        return [head for head, *_ in self.columns]

    @property
    def lines(self) -> list[list[str]]:
        def cell(row: Row, key: str, form: Callable[[Row], str] | str) -> str:
            if row.get(key) is None:
                return ""
            return form.format(row[key]) if isinstance(form, str) else form(row)

        return [[cell(row, key, form) for _, key, form in self.columns] for row in self.rows]


def as_json(table: Table) -> str:
    return json.dumps({"results": table.rows}, indent=2, allow_nan=False) + "\n"


def as_csv(table: Table) -> str:
    def inert(value: object) -> object:  # a spreadsheet would run these as formulas
        is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
        return f"'{value}" if is_formula else value

    keys = dict.fromkeys(
        key for row in table.rows for key, value in row.items() if not isinstance(value, list)
    )
    stream = io.StringIO()
    csv.writer(stream).writerows(
        [keys, *([inert(row.get(key)) for key in keys] for row in table.rows)]
    )
    return stream.getvalue()


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text).replace("\n", " ")

    heads, lines, text = table.heads, table.lines, table.text_columns
    rule = ["---"] * text + ["--:"] * (len(heads) - text)
    body = [f"| {' | '.join(map(escaped, line))} |" for line in (heads, rule, *lines)]
    return "\n".join([escaped(table.caption), "", *body, ""])


def as_latex(table: Table) -> str:
    def escaped(text: str) -> str:
        return "".join(LATEX.get(letter, letter) for letter in text)

    heads, lines, text = table.heads, table.lines, table.text_columns
    head, *body = (" & ".join(map(escaped, line)) + r" \\" for line in (heads, *lines))
    alignment = "l" * text + "r" * (len(heads) - text)
    opening = [
        r"\begin{table}",
        rf"\caption{{{escaped(table.caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
    ]
    closing = [r"\hline", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join([*opening, r"\hline", head, r"\hline", *body, *closing])


WRITERS = {"json": as_json, "csv": as_csv, "markdown": as_markdown, "latex": as_latex}
REPORT_PAGE = "index.html"
REPORT_TABLES = {"results.json": "json", "results.csv": "csv", "results.md": "markdown"}
REPORT_TABLES |= {"results.tex": "latex"}
