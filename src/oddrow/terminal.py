"""Notes and progress on standard error, and user text made safe to show."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

# C0 and C1 controls, and the marks that reverse the direction of text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Advance = Callable[[int, str], None]


def inert(text: str) -> str:
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def note(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)


def show(lines: Iterable[str]) -> None:
    print("\n".join(map(inert, lines)), flush=True)


def tabulated(titles: Sequence[str], rows: Iterable[Sequence[str]], alignments: str) -> list[str]:
    """Aligned lines. On a terminal the last column wraps. `alignments` has '<' or '>' for each column."""
    table = [list(map(inert, row)) for row in [titles, *rows]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)][:-1]
    lines = []
    for row in table:
        start = "".join(f"{cell:{side}{width}}  " for cell, side, width in zip(row, alignments, widths, strict=False))
        room = max(shutil.get_terminal_size().columns - len(start), 30)
        first, *rest = (textwrap.wrap(row[-1], room) if sys.stdout.isatty() else None) or [row[-1]]
        lines += [(start + first).rstrip(), *(" " * len(start) + line for line in rest)]
    return lines


@contextmanager
def progress(title: str, total: int | None, show: bool = True) -> Iterator[Advance]:
    """A bar on a terminal, and nothing elsewhere. Yields `advance(amount, detail)`."""
    if not (show and sys.stderr.isatty()):
        yield lambda amount, detail: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

    clock = TimeRemainingColumn() if total else TimeElapsedColumn()
    columns = TextColumn(title, markup=False), BarColumn(), TextColumn("{task.description}"), clock
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda amount, detail: bar.update(task, advance=amount, description=detail)
