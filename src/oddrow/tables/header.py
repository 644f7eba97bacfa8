"""Finding where a table starts among title rows, whether its first row holds names, and its last row totals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from oddrow.errors import InputError, counted, warn
from oddrow.tables import limits
from oddrow.tables.cells import TRUTHS, is_blank, split_unit, text_of, tidy
from oddrow.tables.names import name_key, numbered
from oddrow.tables.source import ReadOptions

LOOKED_AT = 200  # rows
_TOTALS = {"total", "totals", "sum", "grand total", "summe", "gesamt", "totale", "totaal"}
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    headings: list[str]
    first_data_row: int


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if _filled(row) and not row[0].startswith("#"))
    return max(widths, key=lambda width: (widths[width] * min(width, 2), width), default=len(rows[0]) if rows else 0)


def repeats_names(row: Row, keys: set[str]) -> bool:
    """Whether most of the row's cells are among the names with these keys."""
    cells = [name_key(cell) for cell in row if cell.strip()]
    named = len(keys.intersection(cell for cell in cells if not _is_numeric(cell)))
    return named > min(len(cells), len(keys)) / 2 and (named > 1 or len(row) == 1 or len(keys) == 1)


def find_header(rows: Sequence[Row], source: str, options: ReadOptions) -> Header:
    if not any(map(_filled, rows)):
        raise InputError(f"{source} is empty")
    width = usual_width(rows)
    limits.check(width, limits.COLUMNS, f"{source}: the number of columns", "columns")
    expected = options.expected.names if options.expected else ()
    numeric = _numeric_columns([row for row in rows if len(row) == width], width)

    def is_wordy(row: Row) -> bool:
        return not any(_is_numeric(row[at]) for at in numeric if at < len(row))

    def is_title(row: Row) -> bool:
        if not _filled(row) or (len(row) != width and row[0].startswith("#")):
            return True
        return _filled(row) <= (width + 1) // 2 and (
            len(row) < width - 1 or (width > 2 and is_wordy(row)) or len(row) == 1 < width
        )

    keys = set(map(name_key, expected))
    named = (at for at, row in enumerate(rows[:30]) if keys and repeats_names(row, keys))
    known_at = None if options.header is False else next(named, None)
    start = next((at for at, row in enumerate(rows[:30]) if not is_title(row)), 0) if known_at is None else known_at
    first, body = rows[start], [row for row in rows[start + 1 :] if len(row) == width]
    has_header = options.header
    if has_header is None:
        has_header = known_at is not None or _looks_like_names(first, body, numeric, bool(expected))
    if has_header:
        headings, end = [*first, *[""] * (width - len(first))], start + 1
        if len(first) == width - 1 and any(row[-1].strip() for row in body):
            headings = ["", *first]  # R writes no name above its row names
        if end < len(rows) and numeric and _is_units(rows[end], numeric):
            end += 1
    else:
        # Without a header a thin row may be data, so only rows of another width count as titles.
        start = end = next((at for at, row in enumerate(rows) if len(row) == width), 0)
        headings = list(expected) if len(expected) == width else numbered(width)
    if skipped := sum(_filled(row) > 0 for row in rows[:end]) - has_header:
        warn(f"{source}: skipped {counted(skipped, 'line')} of titles or units above the data")
    return Header(headings, end)


def ends_with_totals(rows: pl.DataFrame) -> bool:
    """Whether the last row both calls itself a total and holds one."""
    first = next(filter(None, map(text_of, rows.row(-1))), "") if rows.height > 3 else ""
    if first.casefold().rstrip(":") not in _TOTALS:
        return False
    columns = (column.cast(pl.String).cast(pl.Float64, strict=False).fill_null(0).to_numpy() for column in rows)
    # At least, and not exactly: earlier chunks count towards it too.
    return any(column[-1] >= 0.999 * column[:-1].sum() > column[:-1].max() for column in columns)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_numeric(cell: str) -> bool:
    digits = split_unit(tidy(cell))[0].lower().replace("e-", "", 1).replace("e+", "", 1).strip("()+-−")
    return digits.translate(dict.fromkeys(map(ord, ".,' "))).replace("e", "", 1).isdigit() and digits[0] != "e"


def _numeric_columns(rows: Sequence[Row], width: int) -> list[int]:
    def is_numeric(at: int) -> bool:
        cells = [row[at] for row in rows[1:][-12:] if not is_blank(row[at])]
        return 2 * sum(map(_is_numeric, cells)) > len(cells)

    return list(filter(is_numeric, range(width)))


def _is_units(row: Row, numeric: Sequence[int]) -> bool:
    cells = [row[at] for at in numeric if at < len(row)]
    words = [cell for cell in cells if not is_blank(cell) and tidy(cell).casefold() not in (*TRUTHS, "inf", "infinity")]
    has_only_dashes = len(cells) < len(row) and _filled(row) == cells.count("-") == len(cells) > 1
    return has_only_dashes or (len(words) > 1 and not any(map(_is_numeric, cells)))


def _looks_like_names(first: Row, body: Sequence[Row], numeric: Sequence[int], has_fallback: bool) -> bool:
    body = [row for row in body if row[1:] != first[1:] or len(row) == 1]  # joined files repeat their header
    if not body:
        return not has_fallback and not any(map(_is_numeric, first))
    votes = 0.0
    above_numbers = []
    for at, cell in enumerate(first[: len(body[0])]):
        below = [row[at] for row in body]
        if is_blank(cell):
            continue
        if cell in below:
            votes -= 1
        elif at not in numeric:
            votes += 1 if len(set(below)) <= len(below) / 2 else 0.1
        elif _is_numeric(cell):
            above_numbers.append(tidy(cell))
        else:
            votes += 2
    # Names can be numbers too: years, wavelengths, or the 0, 1, 2 that pandas writes.
    if len(above_numbers) > 1 and all(cell.isdecimal() and len(cell) < 9 for cell in above_numbers):
        steps = {after - before for before, after in pairwise(map(int, above_numbers))}
        is_series = len(steps) == 1 and steps != {0} and len(above_numbers) > 3
        is_count = steps == {1} and (above_numbers[0] == "0" or len(above_numbers[0]) == 4)
        if is_series or is_count:
            return votes >= 0
    is_counted = len(first) > 2 and [tidy(cell) for cell in first] == list(map(str, range(len(first))))
    return is_counted or votes - 0.5 * len(above_numbers) > 0
