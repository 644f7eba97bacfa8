"""Polars columns from arrays and lists, and frames made flat. Files and tables in memory both come through here."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.tables import limits
from oddrow.tables.cells import text_of
from oddrow.tables.decimals import LOOKS_GROUPED
from oddrow.tables.names import distinct, numbered

_LOOKS_GROUPED = re.compile(f"-?{LOOKS_GROUPED}")
LARGEST_EXACT = 2**53  # whole number that a float holds
_UUID_BYTES = 16
_FEW_CELLS = 100


def from_columns(names: Sequence[object], columns: Sequence[Any]) -> pl.DataFrame:
    limits.check(len(names), limits.COLUMNS, "the number of columns", "columns")
    if len({len(column) for column in columns}) > 1:
        raise InputError("the columns have different lengths")
    return pl.DataFrame(dict(zip(distinct(map(str, names)), map(as_series, columns), strict=True)))


def from_matrix(matrix: np.ndarray) -> pl.DataFrame:
    return from_columns(numbered(matrix.shape[1]), list(np.ascontiguousarray(matrix.T)))


def as_series(values: Any) -> pl.Series:
    """From an array, or any sequence of cells."""
    if isinstance(values, pl.Series):
        return values
    kind = values.dtype.kind if isinstance(values, np.ndarray) else "O"
    if kind == "c":
        raise InputError("Complex data not supported")
    if kind in "biuf":
        return pl.Series(np.asarray(values, dtype=np.float64 if kind == "f" else values.dtype.newbyteorder("=")))
    if kind == "m":
        return pl.Series(values.astype("m8[us]"))
    return _of_cells(values)


def _of_cells(values: Iterable[object]) -> pl.Series:
    """Floats stay numbers, as a decimal comma must never apply to them. Among text, they are spelled past doubt."""
    cells = values.tolist() if isinstance(values, np.ndarray) and values.dtype.kind in "OU" else list(values)
    kinds = set(map(type, cells))
    if any(issubclass(kind, timedelta) for kind in kinds):
        return _of_cells(cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in cells)
    if any(issubclass(kind, float | np.floating) for kind in kinds) and all(map(_fits_a_float, cells)):
        return pl.Series(np.array(cells, float), nan_to_null=True)
    if not kinds <= {str, NoneType}:
        cells = [cell if cell is None or type(cell) is str else _spelled(cell) for cell in cells]
    return pl.Series(cells, dtype=pl.String)


def _fits_a_float(cell: object) -> bool:
    if isinstance(cell, int | np.integer):
        return not isinstance(cell, bool) and abs(int(cell)) <= LARGEST_EXACT
    return cell is None or isinstance(cell, float | np.floating)


def _spelled(cell: object) -> str:
    if not isinstance(cell, float | np.floating):
        return text_of(cell)
    text = repr(float(cell))
    return text + "0" if _LOOKS_GROUPED.fullmatch(text) else text


def as_lists(items: pl.Series, sizes: Sequence[int]) -> pl.Series:
    """The items in order, so many to each list."""
    counts = pl.lit(pl.Series(sizes, dtype=pl.Int64))
    return pl.select(pl.lit(items.implode()).list.slice(counts.cum_sum() - counts, counts)).to_series()


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Only numbers and text: a struct becomes a column for each field, a duration its seconds."""
    if all(dtype == pl.String or dtype.is_numeric() for dtype in frame.dtypes):
        return frame
    columns = [leaf for column in frame for leaf in _leaves(column)]
    return pl.DataFrame(dict(zip(distinct(column.name for column in columns), columns, strict=True)))


def _leaves(column: pl.Series) -> list[pl.Series]:
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
        return [leaf for field in fields for leaf in _leaves(field)]
    if dtype == pl.Duration:
        return [column.dt.total_microseconds() / 1e6]
    if isinstance(dtype, pl.Enum | pl.Categorical):
        return [column.cast(pl.String).cast(pl.Categorical)]
    return [column if dtype.is_numeric() else as_text(column)]


def as_text(column: pl.Series) -> pl.Series:
    """As models read it."""
    dtype = column.dtype
    if dtype.is_nested():
        return _spelled_each(column, _as_json)
    return _spelled_each(column, text_of) if dtype in (pl.Object, pl.Binary, pl.Duration) else column.cast(pl.String)


def as_written(column: pl.Series) -> pl.Series:
    """As text for an output, which must lose no byte."""
    return _spelled_each(column, _bytes_as_text) if column.dtype == pl.Binary else as_text(column)


def _spelled_each(column: pl.Series, spell: Callable[[Any], str]) -> pl.Series:
    """Once for each distinct cell, where Polars can tell them."""
    filled = column.is_not_null().arg_true()
    cells, copies = column.gather(filled), np.arange(len(filled))
    if len(cells) > _FEW_CELLS and isinstance(column.dtype, pl.List | pl.Struct):
        rows = pl.DataFrame({"cell": cells}).with_row_index().select(pl.col("index").first().over("cell"))
        firsts, copies = np.unique(rows.to_series().to_numpy(), return_inverse=True)
        cells = cells.gather(firsts)
    texts = pl.Series(list(map(spell, cells.to_list())), dtype=pl.String).gather(copies)
    return pl.Series(column.name, dtype=pl.String).clear(len(column)).scatter(filled, texts)


def _bytes_as_text(cell: bytes) -> str:
    """Their own text if they are one. Other bytes are in hex, and sixteen as a UUID."""
    text = cell.decode(errors="replace")
    if "\ufffd" not in text and "".join(text.split()).isprintable():
        return text
    return str(UUID(bytes=cell)) if len(cell) == _UUID_BYTES else f"0x{cell.hex()}"


def _as_json(cell: object) -> str:
    return _ENCODER.encode(_without_absent(cell))


def _without_absent(cell: object) -> object:
    """An object in a column has a null for each key that only other rows have."""
    if isinstance(cell, dict):
        return {_json_key(key): _without_absent(value) for key, value in cell.items() if value is not None}
    return list(map(_without_absent, cell)) if isinstance(cell, list) else cell


def _json_key(key: object) -> str:
    return _bytes_as_text(key) if isinstance(key, bytes) else str(key)


_ENCODER = json.JSONEncoder(default=_json_key, ensure_ascii=False)
