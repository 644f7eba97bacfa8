"""The columns of a table as decided at fit, and their cells as one matrix of numbers."""

import datetime
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from oddrow.errors import InputError, counted, listed, quoted, warn
from oddrow.tables import frames
from oddrow.tables.cells import TRUTHS, category_key, number_of, text_of
from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.names import positions

Role = Literal["number", "boolean", "category", "ignored"]
Place = Callable[[int], str]

UNSEEN = -1.0  # the cell of a category, or of a word among booleans, that training never showed
_ENOUGH_TO_JUDGE = 20


def row_number(row: int) -> str:
    return f"row {row + 1:,}"


@dataclass(frozen=True)
class Column:
    """`values` and `counts` list a category's values, commonest first; `is_complete` says that none was cut."""

    name: str
    role: Role
    remark: str = ""
    unit: str = ""
    values: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()
    is_complete: bool = True

    @cached_property
    def total(self) -> int:
        return sum(self.counts)

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {category_key(value): float(code) for code, value in enumerate(self.values)}

    def read(self, cell: object) -> float | None:
        """A number, NaN for a blank, a category's code, or None for a stray word among numbers."""
        if self.role == "category":
            return self._codes.get(category_key(cell), UNSEEN)
        if isinstance(cell, datetime.timedelta):
            return cell.total_seconds()
        number = number_of(cell, self.unit)
        if number is None and self.role == "boolean":
            return TRUTHS.get(text_of(cell).casefold(), UNSEEN)
        return number

    def read_all(self, cells: pl.Series) -> np.ndarray:
        """`read` on each distinct cell; strays come back as NaN."""
        if cells.dtype == pl.Categorical:
            cells = cells.cast(pl.String)
        distinct = cells.unique()
        numbers = pl.Series([self.read(cell) for cell in distinct.to_list()], dtype=pl.Float64)
        return cells.replace_strict(distinct, numbers, return_dtype=pl.Float64).to_numpy()


@dataclass(frozen=True)
class Schema:
    """`columns` are in the table's order; `order` picks the features from them, numbers before categories."""

    columns: tuple[Column, ...]
    order: tuple[int, ...]
    has_names: bool = True

    @cached_property
    def features(self) -> tuple[Column, ...]:
        return tuple(self.columns[position] for position in self.order)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def categories(self) -> tuple[Column, ...]:
        return tuple(column for column in self.features if column.role == "category")

    @property
    def number_count(self) -> int:
        return len(self.features) - len(self.categories)

    def locate(self, present: Sequence[str], named: bool = True, sparse: bool = False) -> list[int | None]:
        """Each feature's position among `present`. In a `sparse` table an absent column is blank."""
        everywhere = positions(self.names, tuple(present))
        found = [everywhere[position] for position in self.order]
        if not named or (not self.has_names and None in found):
            if len(present) != len(self.columns):
                raise InputError(
                    f"X has {len(present)} features, but Oddrow is expecting {len(self.columns)} features as input"
                )
            return list(self.order)
        missing = sorted(position for position in self.order if everywhere[position] is None)
        if missing and not (sparse and len(missing) < len(found)):
            names = listed(self.names[position] for position in missing)
            raise InputError(f"the table lacks {counted(len(missing), 'column')} that the model needs: {names}")
        return found

    def cells(self, table: Any) -> np.ndarray:
        """Rows by features, from any kind of table that Python users have."""
        named, sparse = frames.has_names(table), frames.is_records(table)
        if isinstance(table, np.ndarray) and table.dtype.kind in "biuf" and not self.categories:
            matrix = frames.as_matrix(table)
            if matrix.dtype != object:
                return matrix[:, np.array(self.locate([""] * matrix.shape[1], named=False))].astype(float, copy=False)
        if (few := frames.few_rows(table)) is not None:
            pairs = list(zip(self.features, self.locate(few[0], named, sparse), strict=True))
            rows = [[column.read(None if at is None else row[at]) for column, at in pairs] for row in few[1]]
            if not any(None in row for row in rows):
                return np.array(rows, dtype=float).reshape(len(rows), len(pairs))
        return self.cells_of(self.select_from(table))

    def select_from(self, table: Any) -> pl.DataFrame:
        frame = frames.flattened(frames.as_frame(table))
        return DecimalMarks().apply(self.select(frame, frames.has_names(table), frames.is_records(table)))

    def select(self, frame: pl.DataFrame, named: bool = True, sparse: bool = False) -> pl.DataFrame:
        """The features of a flat frame, in order and under their training names."""
        present, blank = frame.get_columns(), pl.Series(dtype=pl.String).extend_constant(None, frame.height)
        found = zip(self.features, self.locate(frame.columns, named, sparse), strict=True)
        return pl.DataFrame({column.name: blank if at is None else present[at] for column, at in found})

    def cells_of(self, selected: pl.DataFrame, place: Place = row_number) -> np.ndarray:
        cells = np.empty(selected.shape, order="F")
        originals = selected.get_columns()
        numbers = plain_numbers(selected[:, : self.number_count]).get_columns() if self.number_count else []
        for at, column in enumerate(self.features):
            if column.role == "category":
                cells[:, at] = column.read_all(originals[at])
                continue
            cells[:, at] = numbers[at].to_numpy()
            if numbers[at].null_count() > originals[at].null_count():
                rows = (numbers[at].is_null() & originals[at].is_not_null()).arg_true().to_numpy()
                cells[rows, at] = column.read_all(originals[at].gather(rows))
                _report_strays(column, originals[at], rows[np.isnan(cells[rows, at])], place)
        return cells

    def without_singletons(self, cells: np.ndarray) -> np.ndarray:
        """Training cells as they would look had each row been left out: a value seen once is unseen."""
        cells = cells.copy(order="F")
        for at, column in enumerate(self.categories, self.number_count):
            cells[cells[:, at] >= sum(count > 1 for count in column.counts), at] = UNSEEN
        return cells


def plain_numbers(frame: pl.DataFrame) -> pl.DataFrame:
    """The fast path: whatever Polars can read as a number, and null for the rest."""
    if pl.Categorical in frame.dtypes:
        frame = frame.with_columns(pl.col(pl.Categorical).cast(pl.String))
    return frame.select(pl.all().cast(pl.Float64, strict=False))


def _report_strays(column: Column, cells: pl.Series, unread: np.ndarray, place: Place) -> None:
    candidates = cells.gather(unread).cast(pl.String)
    words = [cell for cell in candidates.unique().to_list() if column.read(cell) is None]
    rows = unread[candidates.is_in(words).to_numpy()]
    if not len(rows):
        return
    row = int(rows[0])
    first = f"{place(row)}: {quoted(cells[row])} in column {quoted(column.name)} is not a number"
    if len(rows) >= max(_ENOUGH_TO_JUDGE, math.ceil(len(cells) / 2)):
        raise InputError(f"{first}, nor are most cells of that column, which the model reads as numbers")
    more = f", as were {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
    warn(f"{first}; it was read as blank{more}")


def fingerprints(cells: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row, the same on every machine."""
    hashes = np.zeros(len(cells), np.uint64)
    for column in cells.T:
        # Dropping the last bits forgives the digits that a spreadsheet rounds away.
        bits = (np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64) + np.uint64(2**15)) >> np.uint64(16)
        hashes = (hashes ^ bits) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        hashes ^= hashes >> np.uint64(29)
    return hashes
