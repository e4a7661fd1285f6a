"""Progress bars and tables."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

UNLIMITED_WIDTH = 10_000


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float, str], None]]:
    """Yields `show(completed, note)`. It draws only on a terminal or in a notebook."""
    console = Console(stderr=True)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), "left")
    note = TextColumn("{task.fields[note]}", markup=False)
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, note, console=console, disable=hidden, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=total, note="")
        yield lambda completed, note: bar.update(task, completed=completed, note=note)


def print_table(
    title: str, heads: Sequence[str], rows: Sequence[Sequence[str]], text: int = 1
) -> None:
    """The first `text` columns align left. Cells stay plain text, and are never cut short."""
    console = Console(markup=False, emoji=False, highlight=False, width=UNLIMITED_WIDTH)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, head in enumerate(heads):
        table.add_column(head, justify="left" if index < text else "right")
    for row in rows:
        table.add_row(*row)
    console.print(title, table, sep="\n")
