"""Reading a whole column quickly with a function that reads one cell."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from oddrow.errors import InputError, blaming, quoted, warn

Read = Callable[[object], float | None]
Place = Callable[[int], str]  # from a row's position to where its user would look for it

_ENOUGH_TO_JUDGE = 20  # stray words, before a column that is half words is refused


def read_distinct(cells: pl.Series, read: Read) -> np.ndarray:
    """`read` once for each distinct cell. None comes back as NaN."""
    cells = _without_categories(cells)
    distinct = cells.unique()
    with blaming(f"column {quoted(cells.name)}"):
        numbers = pl.Series([read(cell) for cell in distinct.to_list()], dtype=pl.Float64)
    return cells.replace_strict(distinct, numbers, return_dtype=pl.Float64).to_numpy()


def plain_numbers(cells: pl.Series) -> pl.Series:
    """Whatever Polars can read as a number, and null for the rest."""
    return _without_categories(cells).cast(pl.Float64, strict=False)


def read_numbers(cells: pl.Series, plain: pl.Series, read: Read) -> tuple[np.ndarray, np.ndarray]:
    """The `plain` numbers, with `read` for the other cells; and the rows of those others."""
    if plain.null_count() == cells.null_count():
        return plain.to_numpy(), np.zeros(0, int)
    numbers = plain.to_numpy(writable=True)
    others = (plain.is_null() & cells.is_not_null()).arg_true().to_numpy()
    numbers[others] = read_distinct(cells.gather(others), read)
    return numbers, others


def report_strays(
    cells: pl.Series, unread: np.ndarray, is_stray: Callable[[str], bool], kind: str, place: Place
) -> None:
    """Warn of the cells among the `unread` rows that are not blanks, or refuse a column that is mostly such."""
    if not len(unread):
        return
    candidates = cells.gather(unread).cast(pl.String)
    words = list(filter(is_stray, candidates.unique().to_list()))
    if not len(rows := unread[candidates.is_in(words).to_numpy()] if words else unread[:0]):
        return
    row = int(rows[0])
    first = f"{place(row)}: {quoted(cells[row])} in column {quoted(cells.name)} is not a {kind}"
    if len(rows) >= max(_ENOUGH_TO_JUDGE, math.ceil(len(cells) / 2)):
        raise InputError(f"{first}, nor are most cells of that column, which the model reads as {kind}s")
    more = f", as were {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
    warn(f"{first}; it was read as blank{more}")


def count_values(cells: pl.Series) -> pl.DataFrame:
    counts = cells.rename("value").value_counts(name="count")
    return counts.cast({"value": pl.String, "count": pl.Int64})


def commonest(counts: pl.DataFrame, most: int) -> pl.DataFrame:
    return counts.lazy().sort("count", "value", descending=[True, False]).head(most).collect()  # sorts only the top


def _without_categories(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if cells.dtype == pl.Categorical else cells
