"""Reading a whole column quickly with a function that reads one cell."""

from collections.abc import Callable

import numpy as np
import polars as pl

from oddrow.errors import blaming, quoted

Read = Callable[[object], float | None]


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


def count_values(cells: pl.Series) -> pl.DataFrame:
    counts = cells.rename("value").value_counts(name="count")
    return counts.cast({"value": pl.String, "count": pl.Int64})


def commonest(counts: pl.DataFrame, most: int) -> pl.DataFrame:
    return counts.sort("count", "value", descending=[True, False]).head(most)


def _without_categories(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if cells.dtype == pl.Categorical else cells
