"""The end of a table: the empty rows that spreadsheets leave there, and a row of totals that proves to be one."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from oddrow.tables.account import Account, Aside
from oddrow.tables.cells import text_of
from oddrow.tables.source import Chunk, Source

_TOTALS = {"total", "totals", "sum", "grand total", "summe", "gesamt", "totale", "totaal"}
_FLOAT_ERROR = 1e-9  # of a sum, relative
_FEWEST_PARTS = 2  # that are not zero; a copy of one number proves nothing


def without_empty_end(chunks: Iterable[Chunk], account: Account) -> Iterator[Chunk]:
    """A row of bare separators is a row to score, unless only such rows follow."""
    held: list[Chunk] = []
    for chunk in chunks:
        frame, end = chunk.frame, chunk.frame.height
        if not any(frame.row(-1)):
            filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
            end = int(filled[-1]) + 1 if len(filled) else 0
        if end:
            yield from held
            held = []
            yield chunk.part(slice(end))
        if end < frame.height:
            held.append(chunk.part(slice(end, None)))
    for chunk in held:
        for line in chunk.lines.tolist():
            account.set_aside(Aside.EMPTY_END, line)


def without_totals(source: Source, account: Account) -> Iterator[Chunk]:
    """Without a last row that calls itself a total, and holds the sum of a column."""
    sums, held, is_live = _Sums(), None, source.is_live
    for chunk in source.chunks(account):
        if held is not None:
            yield held
        held = None
        # Summing is slow, so a file is read again in the rare case that needs it. A pipe cannot be.
        if is_live:
            sums.add(chunk.values)
        if _is_called_total(chunk.values.row(-1)) and (not is_live or sums.end_with(chunk.values[-1])):
            chunk, held = chunk.part(slice(-1)), chunk.part(slice(-1, None))
        if chunk.frame.height:
            yield chunk
    if held is None:
        return
    if not is_live:
        for chunk in source.chunks(Account.quiet(account.source)):
            sums.add(chunk.values)
    if sums.end_with(held.values):
        account.set_aside(Aside.TOTALS, int(held.lines[0]))
    else:
        yield held


def _is_called_total(row: Iterable[object]) -> bool:
    first = next(filter(None, map(text_of, row)), "")
    return first.casefold().rstrip(":") in _TOTALS


class _Sums:
    """Of each column. Small frames wait, as one row of a live stream costs as much to add as thousands."""

    _WAITING_FRAMES, _WAITING_ROWS = 256, 10_000

    def __init__(self) -> None:
        self.sums: dict[str, float] = {}
        self.parts: Counter[str] = Counter()
        self.waiting: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        self.waiting.append(rows)
        if len(self.waiting) >= self._WAITING_FRAMES or rows.height * len(self.waiting) >= self._WAITING_ROWS:
            self._catch_up()

    def end_with(self, last: pl.DataFrame) -> bool:
        """Whether a cell of the row that was added last is the sum of those above it."""
        self._catch_up()
        for column in last:
            (total,), parts = _amounts(column), self.parts[column.name] - 1
            # Each part was rounded to the digits that the total shows.
            decimals = len(text_of(column[0]).partition(".")[2])
            rounding = np.sqrt(max(parts, 0)) / 10**decimals if decimals else 0.0
            miss = abs(self.sums[column.name] - 2 * total)
            if total and parts >= _FEWEST_PARTS and miss <= rounding + _FLOAT_ERROR * abs(total):
                return True
        return False

    def _catch_up(self) -> None:
        if not self.waiting:
            return
        for column in pl.concat(self.waiting, how="diagonal_relaxed"):
            amounts = _amounts(column)
            self.sums[column.name] = self.sums.get(column.name, 0.0) + float(amounts.sum())
            self.parts[column.name] += int((amounts != 0).sum())
        self.waiting = []


def _amounts(column: pl.Series) -> pl.Series:
    """Zero where a cell is none."""
    if not column.dtype.is_numeric():
        column = (
            column.cast(pl.String).str.strip_chars(" $€£¥)").str.replace_many(["($", "(", "-$"], ["-"], leftmost=True)
        )
    return column.cast(pl.Float64, strict=False).fill_nan(0).fill_null(0)
