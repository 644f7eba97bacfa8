"""The kinds of table that Python users have: into Polars, and results back in the caller's kind.

Narwhals tells the kinds apart, and converts all but pandas's, which may hold mixed objects or repeat a name.
"""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series, is_pyarrow_table

from oddrow.errors import InputError
from oddrow.tables.names import distinct
from oddrow.tables.series import as_series, from_columns, from_matrix


def is_sparse_matrix(table: object) -> bool:
    return hasattr(table, "tocsr")


def is_records(table: Any) -> bool:
    """A dict of single values, or a list of dicts: rows as JSON has them."""
    if _is_dict(table):
        return not any(isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) for cell in table.values())
    return isinstance(table, list) and bool(table) and isinstance(table[0], Mapping)


def _is_dict(table: object) -> bool:
    return isinstance(table, Mapping) and not is_sparse_matrix(table)  # one kind of sparse matrix is a dict


def sliceable(table: Any) -> Any:
    """A pandas or Polars frame, or a dense or sparse matrix: something with a `shape`, for `rows_of`."""
    if is_pandas_like_dataframe(table):
        return table
    if is_records(table):
        records = [table] if isinstance(table, Mapping) else table
        keys = dict.fromkeys(key for record in records for key in record)
        return from_columns(list(keys), [[record.get(key) for record in records] for key in keys])
    if _is_dict(table):
        return from_columns(list(table), list(map(column_of, table.values())))
    try:
        frame = nw.from_native(table, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError("two of the table's columns have the same name; rename one") from error
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect("polars")
    if isinstance(frame, nw.DataFrame):
        return frame.to_polars()
    if hasattr(table, "columns") and hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    return _as_matrix(table)


def is_frame(table: object) -> bool:
    """Whether a `sliceable` table has names for its columns."""
    return isinstance(table, pl.DataFrame) or is_pandas_like_dataframe(table)


def rows_of(table: Any, rows: slice) -> pl.DataFrame:
    """Part of a `sliceable` table, with distinct names."""
    if isinstance(table, pl.DataFrame):
        return table[rows].rename(dict(zip(table.columns, distinct(table.columns), strict=True)))
    if is_pandas_like_dataframe(table):
        return from_columns(list(table.columns), [_from_pandas(column) for _, column in table.iloc[rows].items()])
    return from_matrix(table[rows].toarray() if is_sparse_matrix(table) else table[rows])


def column_of(values: Any) -> pl.Series:
    return _from_pandas(values) if is_pandas_like_series(values) else as_series(values)


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if dtype.kind == "m" or (isinstance(dtype, np.dtype) and dtype.kind != "M"):
        return as_series(column.to_numpy())
    if dtype.kind in "iuf":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    codes, uniques = column.factorize()
    series = as_series([*uniques, None]).gather(codes)
    return series.cast(pl.String).cast(pl.Categorical) if str(dtype) == "category" else series


def _as_matrix(table: Any) -> Any:
    """The messages keep the wording that scikit-learn's users, and its checks, look for."""
    if isinstance(table, str) or hasattr(table, "__fspath__"):
        raise InputError("expected a table, not a file name; read the file with oddrow.read_table")
    if isinstance(table, np.ma.MaskedArray):
        table = np.where(table.mask, np.array(None), table.data)
    if not is_sparse_matrix(table):
        table = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
    if table.ndim != 2:
        raise InputError(
            f"expected a table of rows and columns, got a {table.ndim}D array. "
            "Reshape your data with reshape(-1, 1) for one column or reshape(1, -1) for one row"
        )
    if table.shape[1] == 0:
        raise InputError(f"found 0 feature(s) (shape={table.shape}) while a minimum of 1 is required.")
    return table.tocsr() if is_sparse_matrix(table) else table


def like(table: Any, values: np.ndarray, names: list[str]) -> Any:
    """A matrix as the kind of frame that `table` is, with its index."""
    if is_pandas_like_dataframe(table):
        library = nw.get_native_namespace(table.iloc[:, :0])
        return library.DataFrame(values, table.index, table.columns if table.shape[1] == len(names) else names)
    frame = pl.DataFrame(values, schema=names, orient="row")
    return frame.to_arrow() if is_pyarrow_table(table) else frame


def example_of(table: Any) -> Any:
    """Just enough of a table for `as_kind_of`."""
    if is_pandas_like_dataframe(table):
        return table.iloc[:0, :0].copy()
    return table.select([]) if is_pyarrow_table(table) else None


def as_kind_of(table: Any, frame: pl.DataFrame) -> Any:
    """A new table of results: pandas for pandas, Arrow for Arrow, and otherwise Polars."""
    if is_pandas_like_dataframe(table):
        return nw.get_native_namespace(table.iloc[:, :0]).DataFrame({one.name: one.to_numpy() for one in frame})
    return frame.to_arrow() if is_pyarrow_table(table) else frame


def beside(table: Any, rows: Any, added: pl.DataFrame) -> Any:
    """`table` with more columns. A matrix has no place for names, so `rows`, its `sliceable` form, becomes a frame."""
    if is_pandas_like_dataframe(table):
        return table.assign(**{column.name: column.to_numpy() for column in added})
    if is_records(table):
        return [{**record, **more} for record, more in zip(table, added.iter_rows(named=True), strict=True)]
    if _is_dict(table):
        return {**table, **added.to_dict(as_series=False)}
    if is_pyarrow_table(table):
        columns = [nw.new_series(column.name, column.to_arrow(), backend="pyarrow") for column in added]
        return nw.from_native(table).with_columns(columns).to_native()
    frame = (rows if isinstance(rows, pl.DataFrame) else rows_of(rows, slice(None))).hstack(added)
    return frame.lazy() if isinstance(table, pl.LazyFrame) else frame
