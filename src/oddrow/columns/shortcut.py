"""Features without building a frame, which costs far more than scoring a row or a small matrix does.

It takes only cells that read the same in any company, and leaves all else to `Schema.encode`.
A test holds the two equal.
"""

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe

from oddrow.columns.number import Number
from oddrow.columns.schema import Schema
from oddrow.tables import frames
from oddrow.tables.names import distinct

_FEW_ROWS = 8
_SMALL_MATRIX = 8_000_000  # cells; a larger one is read in chunks
_PLAIN_TYPES = (float, int, NoneType, np.integer, np.float32, np.bool_)


def plain_features(schema: Schema, table: Any, decimal: str | None) -> np.ndarray | None:
    """None if the table must go the general way. `decimal` is the model's mark."""
    if type(table) is np.ndarray:
        return _of_matrix(schema, table)
    if (few := _few_rows(table)) is None:
        return None
    names, rows = few
    places = schema.locate(distinct(map(str, names)), is_sparse=isinstance(table, Mapping))
    features = [[0.0] * len(schema.features) for _ in rows]
    for row, cells in zip(features, rows, strict=True):
        for column, place, slots in zip(schema.used, places, schema.slots, strict=True):
            cell = None if place is None else cells[place]
            values = column.encode_cell(cell) if _is_plain(cell, decimal) else None
            if values is None:
                return None
            for part, slot in enumerate(slots):
                row[slot] = values[part]
    return np.array(features).reshape(len(rows), len(schema.features))


def _of_matrix(schema: Schema, matrix: np.ndarray) -> np.ndarray | None:
    is_small = matrix.ndim == 2 and 0 < matrix.size <= _SMALL_MATRIX
    if not (is_small and matrix.dtype.kind in "iuf" and all(isinstance(column, Number) for column in schema.used)):
        return None
    return matrix[:, np.array(schema.locate([""] * matrix.shape[1], has_names=False))].astype(float, copy=False)


def _few_rows(table: Any) -> tuple[Sequence[object], Sequence[Sequence[object]]] | None:
    """Names and rows of a very short, flat table."""
    if is_pandas_dataframe(table) and len(table) <= _FEW_ROWS:
        return table.columns.tolist(), table.to_numpy(object).tolist()
    if isinstance(table, pl.DataFrame) and table.height <= _FEW_ROWS:
        return None if any(dtype.is_nested() for dtype in table.dtypes) else (table.columns, table.rows())
    if isinstance(table, Mapping) and frames.is_records(table):
        return list(table), [list(table.values())]
    return None


def _is_plain(cell: object, decimal: str | None) -> bool:
    if isinstance(cell, str):
        # Whether a mark splits off decimals or thousands can depend on the other cells.
        return "," not in cell and not (decimal == "," and "." in cell)
    return isinstance(cell, _PLAIN_TYPES)
