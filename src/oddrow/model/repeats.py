"""The rows of a scanned table that were entered twice. They are known by their cells, so any chunk finds its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl


def row_hashes(rows: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Equal for equal cells under these names, within one run. An absent column is blank."""
    cells = (pl.col(name) if name in rows.columns else pl.lit(None).alias(name) for name in names)
    return rows.with_columns(cell.cast(pl.String) for cell in cells).select(names).hash_rows()


@dataclass(frozen=True)
class Repeats:
    names: tuple[str, ...]  # of the columns that were hashed, identifiers included
    reasons: dict[int, str]  # by a row's hash

    def among(self, rows: pl.DataFrame) -> dict[int, str]:
        """The reason of each such row, by its position."""
        hashes = row_hashes(rows, self.names).to_numpy()
        found = np.flatnonzero(np.isin(hashes, np.array(list(self.reasons), np.uint64)))
        return {row: self.reasons[int(hashes[row])] for row in found.tolist()}
