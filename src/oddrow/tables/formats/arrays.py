"""NumPy's .npy and .npz files."""

import io

import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.tables.formats.indexed import indexed_source
from oddrow.tables.packing import Stream
from oddrow.tables.series import from_columns, from_matrix
from oddrow.tables.source import ReadOptions, Source


def open_npy(stream: Stream, options: ReadOptions) -> Source:
    array = np.load(stream.path, mmap_mode="r") if stream.path else np.load(io.BytesIO(stream.whole()))
    return _of_arrays(stream.name, {"": array}, options)


def open_npz(name: str, content: bytes, options: ReadOptions) -> Source:
    return _of_arrays(name, dict(np.load(io.BytesIO(content))), options)


def _of_arrays(name: str, arrays: dict[str, np.ndarray], options: ReadOptions) -> Source:
    """One matrix gives c1, c2, ...; a vector beside it, such as `y`, gives a column of that name."""
    if any(array.ndim not in (1, 2) for array in arrays.values()) or len({len(a) for a in arrays.values()}) != 1:
        raise InputError(f"{name}: expected matrices and vectors with the same number of rows")
    matrices = sum(array.ndim == 2 and array.shape[1] > 1 for array in arrays.values())

    def rows(start: int, count: int) -> pl.DataFrame:
        parts = []
        for key, whole in arrays.items():
            array = np.array(whole[start : start + count])
            if array.dtype.names:
                parts.append(from_columns(array.dtype.names, [array[field] for field in array.dtype.names]))
            elif array.ndim == 1 or array.shape[1] == 1:
                parts.append(from_columns([key], [array.ravel()]))
            else:
                parts.append(from_matrix(array).select(pl.all().name.prefix(f"{key}." if matrices > 1 else "")))
        return pl.DataFrame([column for part in parts for column in part])

    return indexed_source(name, len(next(iter(arrays.values()))), rows, options)
