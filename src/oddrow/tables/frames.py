"""Tables from pandas, Polars, Arrow and NumPy as Polars frames, and results back in the caller's kind."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.tables import limits
from oddrow.tables.cells import text_of
from oddrow.tables.names import distinct, numbered

FEW_ROWS = 8  # up to here, reading cell by cell is faster than building a frame
_PART_CELLS = 8_000_000


def is_from(library: str, table: object) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(table).__mro__)


def is_mapping(table: object) -> TypeGuard[Mapping[Any, Any]]:
    return isinstance(table, Mapping) and not is_from("scipy", table)  # one kind of sparse matrix is a dict


def is_records(table: object) -> bool:
    """A dict of single values, or a list of dicts: rows as JSON has them."""
    if is_mapping(table):
        return not any(isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) for cell in table.values())
    return isinstance(table, list) and bool(table) and isinstance(table[0], Mapping)


def has_names(table: object) -> bool:
    return is_mapping(table) or isinstance(table, pl.LazyFrame) or hasattr(table, "columns") or is_records(table)


def as_frame(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        frame = table.lazy().collect()
    elif is_records(table):
        records = [table] if isinstance(table, Mapping) else table
        keys = dict.fromkeys(key for record in records for key in record)
        frame = from_columns(list(keys), [[record.get(key) for record in records] for key in keys])
    elif is_mapping(table):
        frame = from_columns(list(table), list(table.values()))
    elif is_from("pandas", table) and table.ndim == 2:
        frame = from_columns(list(table.columns), [column for _, column in table.items()])
    elif has_names(table) and hasattr(table, "__arrow_c_stream__"):
        frame = pl.DataFrame(table)
    else:
        array = as_matrix(table)
        frame = from_columns(numbered(array.shape[1]), list(array.T))
    names = distinct(frame.columns)
    return frame if names == frame.columns else frame.rename(dict(zip(frame.columns, names, strict=True)))


def from_columns(names: Sequence[object], columns: Sequence[Any]) -> pl.DataFrame:
    limits.check(len(names), limits.COLUMNS, "the number of columns", "columns")
    if len({len(column) for column in columns}) > 1:
        raise InputError("the columns have different lengths")
    return pl.DataFrame(dict(zip(distinct(map(str, names)), map(as_series, columns), strict=True)))


def as_matrix(table: Any) -> np.ndarray:
    """The messages keep the wording that scikit-learn's users, and its checks, look for."""
    if is_from("scipy", table):
        raise InputError("sparse input is not supported; pass table.toarray()")
    if isinstance(table, str) or hasattr(table, "__fspath__"):
        raise InputError("expected a table, not a file name; read the file with oddrow.read_table")
    if isinstance(table, np.ma.MaskedArray):
        table = np.where(table.mask, np.array(None), table.data)
    array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"expected a table of rows and columns, got a {array.ndim}D array. "
            "Reshape your data with reshape(-1, 1) for one column or reshape(1, -1) for one row"
        )
    if array.shape[1] == 0:
        raise InputError(f"found 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return array


def as_series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "c":
        raise InputError("Complex data not supported")
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(np.asarray(values, dtype=np.float64 if dtype.kind == "f" else dtype.newbyteorder("=")))
    kind = getattr(dtype, "kind", "O")
    if kind == "m":
        return pl.Series(np.asarray(values) / np.timedelta64(1, "s"))
    if is_from("pandas", values):
        if kind in "iuf":
            return pl.Series(values.to_numpy(np.float64, na_value=np.nan))
        if getattr(dtype, "storage", None) == "pyarrow":
            return pl.Series(values.array.__arrow_array__())
        if dtype != np.dtype(object):
            codes, uniques = values.factorize()
            series = as_series([*uniques, None]).gather(codes)
            return series.cast(pl.Categorical) if str(dtype) == "category" else series
    return pl.Series([None if cell is None else text_of(cell) for cell in values], dtype=pl.String)


def few_rows(table: Any) -> tuple[list[str], list[Sequence[Any]]] | None:
    """Names and rows of a very short, flat table; None for any other."""
    if isinstance(table, Mapping):
        is_flat = is_records(table) and not any(isinstance(cell, Mapping) for cell in table.values())
        return (list(map(str, table)), [list(table.values())]) if is_flat else None
    if isinstance(table, pl.DataFrame) and table.height <= FEW_ROWS:
        is_flat = not any(dtype.is_nested() for dtype in table.dtypes)
        return (table.columns, list(table.rows())) if is_flat else None
    if is_from("pandas", table) and table.ndim == 2 and len(table) <= FEW_ROWS:
        return distinct(map(str, table.columns.tolist())), table.to_numpy(object).tolist()
    return None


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
    if not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration)):
        return column.cast(pl.String)

    def spell(cell: object) -> str:
        return json.dumps(cell, default=str, ensure_ascii=False) if column.dtype.is_nested() else text_of(cell)

    return pl.Series(column.name, [None if c is None else spell(c) for c in column.to_list()], pl.String)


def like(table: Any, values: np.ndarray, names: Sequence[str]) -> Any:
    """`values` in the same kind of table as `table`."""
    if is_from("pandas", table):
        headings = table.columns if table.shape[1] == len(names) else names
        return sys.modules["pandas"].DataFrame(values, index=table.index, columns=headings)
    if not has_names(table):
        return values
    frame = pl.DataFrame(values, schema=list(names), orient="row")
    return frame.to_arrow() if is_from("pyarrow", table) else frame


def in_parts(table: Any) -> Iterator[Any]:
    """Slices of a long table, so that its cells are never all held as float64 at once."""
    shape: tuple[int, ...] = getattr(table, "shape", (0,))
    can_slice = isinstance(table, np.ndarray | pl.DataFrame) or is_from("pandas", table) or is_from("pyarrow", table)
    if len(shape) != 2 or not can_slice or shape[0] * shape[1] <= _PART_CELLS:
        yield table
        return
    step = max(_PART_CELLS // shape[1], 4096)
    for start in range(0, shape[0], step):
        yield (table.iloc if is_from("pandas", table) else table)[start : start + step]


def first_rows(table: Any) -> Any:
    """Enough of a table to tell its columns."""
    return table.head(1) if isinstance(table, pl.DataFrame) or is_from("pandas", table) else next(in_parts(table))


def row_count(table: Any) -> int:
    return len(table) if has_names(table) else len(as_matrix(table))
