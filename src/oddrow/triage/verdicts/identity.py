"""Knowing a row again by its cells, wherever it now stands and however its table was saved.

Verdict files hold these fingerprints, so they must be the same on every machine and in every release.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from oddrow.context.keys import BLANK, keys_of, mixed
from oddrow.tables.names import name_key, positions
from oddrow.tables.series import LARGEST_EXACT, as_text

_OF_NUMBERS = np.uint64(1)  # added to a number's bits, so that 0 is not a blank
_ROWS_AT_ONCE = 100_000  # hashing a cell takes some hundred bytes for a moment


def fingerprints_of(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> np.ndarray:
    """Of a few rows of text."""
    keys = _cell_keys(pl.Series([cell for row in rows for cell in row], dtype=pl.String))
    return _parts(keys.reshape(len(rows), len(columns)), _name_keys(columns)).sum(axis=1, dtype=np.uint64)


@dataclass
class RowIndex:
    """The fingerprints of a flat table's rows, over whichever columns are asked for. An absent column is blank."""

    values: pl.DataFrame
    _distinct: dict[tuple[str, ...], tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def distinct(self, columns: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The sorted fingerprints that occur, and which of them each row has."""
        if columns not in self._distinct:
            total = np.zeros(self.values.height, np.uint64)
            for place, name in zip(positions(columns, tuple(self.values.columns)), _name_keys(columns), strict=True):
                if place is not None:
                    total += _parts(_column_keys(self.values.to_series(place)), name)
            self._distinct[columns] = np.unique(total, return_inverse=True)
        return self._distinct[columns]

    def fingerprints(self, columns: tuple[str, ...]) -> np.ndarray:
        distinct, which = self.distinct(columns)
        return distinct[which]


def _parts(cells: np.ndarray, names: np.ndarray) -> np.ndarray:
    """A row's fingerprint is the sum of these, so the order of its columns does not matter."""
    return np.where(cells == BLANK, BLANK, mixed(cells + names))


def _name_keys(columns: Sequence[str]) -> np.ndarray:
    return keys_of(pl.Series([f"column {name_key(name)}" for name in columns], dtype=pl.String))


def _column_keys(cells: pl.Series) -> np.ndarray:
    if cells.dtype != pl.Categorical:
        starts = range(0, max(len(cells), 1), _ROWS_AT_ONCE)
        return np.concatenate([_cell_keys(cells.slice(start, _ROWS_AT_ONCE)) for start in starts])
    # A flood repeats its cells, and each needs its key only once.
    values = cells.unique()
    codes, codes_of_values = ((one.to_physical() + 1).fill_null(0).to_numpy() for one in (cells, values))
    by_code = np.zeros(codes_of_values.max(initial=0) + 1, np.uint64)
    by_code[codes_of_values] = _column_keys(values.cast(pl.String))
    return by_code[codes]


def _cell_keys(cells: pl.Series) -> np.ndarray:
    """Equal for '1.50' and 1.5. A long code stays text, as a float would lose its last digits."""
    texts = as_text(cells)
    numbers = texts.str.strip_chars().cast(pl.Float64, strict=False).to_numpy() + 0.0  # which makes -0 into 0
    keys = mixed(numbers.view(np.uint64) + _OF_NUMBERS)
    is_text = ~(np.abs(numbers) < LARGEST_EXACT)
    if is_text.any():
        keys[is_text] = keys_of(texts.filter(is_text))
    return keys
