"""A table in memory, and its labels, as the same chunks that files give."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series

from oddrow.errors import InputError, warn
from oddrow.tables import frames
from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.series import as_text, flattened
from oddrow.tables.source import Chunk, Dialect

_CHUNK_CELLS = 2_000_000  # as float64, few enough that the next chunk reuses their memory
_FEWEST_CHUNK_ROWS = 4096


class MemoryTable:
    """`decimal` is the mark of the model's training table, and `number` tells the partitions of one table apart."""

    name = "the table"
    is_live = False
    reads_ahead = False  # a chunk is large enough to keep all cores busy by itself

    def __init__(self, table: Any, y: Any = None, decimal: str | None = None, number: int = 0) -> None:
        self.rows, self.decimal, self.number = frames.sliceable(table), decimal, number
        self.has_names, self.is_records = frames.is_frame(self.rows), frames.is_records(table)
        self.labels = None if y is None else labels_for(table, y, self.rows.shape[0])

    @cached_property
    def dialect(self) -> Dialect:
        return Dialect(tuple(flattened(frames.rows_of(self.rows, slice(1))).columns))

    def chunks(self) -> Iterator[Chunk]:
        """At least one, even of no rows."""
        height, width = self.rows.shape
        step = max(_CHUNK_CELLS // max(width, 1), _FEWEST_CHUNK_ROWS)
        # An unclear cell is refused by the column that reads it. Here it may be in one that nothing reads.
        marks = DecimalMarks(assumed=self.decimal, refuses_unclear=False)
        for start in range(0, max(height, 1), step):
            frame = frames.rows_of(self.rows, slice(start, start + step))
            values = marks.apply(flattened(frame))
            yield Chunk(
                frame,
                values,
                source="",
                lines=np.arange(start + 1, start + 1 + frame.height),
                is_sparse=self.is_records,
                unit="row",
                position=(self.number, start),
                decimal=marks.usual,
                has_names=self.has_names,
                given_labels=None if self.labels is None else self.labels.slice(start, frame.height),
            )


def labels_for(table: Any, y: Any, rows: int) -> pl.Series:
    """`y` as text."""
    is_column = isinstance(y, pl.Series | list | tuple) or is_pandas_like_series(y)
    column = frames.column_of(y if is_column else np.asarray(y).ravel())
    if len(column) != rows:
        raise InputError(f"y has {len(column):,} labels for {rows:,} rows")
    _warn_of_shuffled_labels(table, y)
    return as_text(column)


def _warn_of_shuffled_labels(table: Any, y: Any) -> None:
    """Labels go by position, as in scikit-learn. pandas's users may expect them to go by index."""
    if not (is_pandas_like_dataframe(table) and (is_pandas_like_series(y) or is_pandas_like_dataframe(y))):
        return
    if not table.index.equals(y.index) and set(table.index) == set(y.index):
        warn("y has X's index in another order, but labels are matched by position; pass y.loc[X.index] to align them")
