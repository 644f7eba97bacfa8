"""Guarded arithmetic against the array API, so that one function serves JAX, NumPy and ONNX."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

Array = Any

TILE = 16  # rows; in a larger tile, AVX2 kernels round a row differently by its place
EPSILON = 1e-12


# NumPy without the Python wrappers of these functions, which on a single row cost more than the work.
_NUMPY = SimpleNamespace(
    **vars(np)
    | {
        "astype": np.ndarray.astype,
        "reshape": np.ndarray.reshape,
        "max": partial(np.maximum.reduce, axis=None),
        "min": partial(np.minimum.reduce, axis=None),
        "sum": partial(np.add.reduce, axis=None),
        "linalg": np.linalg,
    }
)


def namespace(array: Array) -> Any:
    return _NUMPY if type(array) is np.ndarray else array.__array_namespace__()


def product(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, for (n, d) and (d, k).

    BLAS sums in an order that depends on the shape. Multiplying in tiles of one shape gives a
    row the same float32 bits whether it comes alone, padded to a tile, or among thousands.
    """
    if not isinstance(rows, np.ndarray) or len(rows) % TILE or rows.size == 0:
        return rows @ matrix
    # Column-major in and out: NumPy's loops then run along the rows, which is the long way.
    columns, tiles = np.ascontiguousarray(rows.T), len(rows) // TILE
    if tiles == 1:
        return (matrix.T @ columns).T
    result = np.empty((matrix.shape[1], len(rows)), np.result_type(rows, matrix))
    tiled, tiled_result = (array.reshape(len(array), tiles, TILE).transpose(1, 0, 2) for array in (columns, result))
    np.matmul(matrix.T, tiled, out=tiled_result)
    return result.T


def row_sum(rows: Array) -> Array:
    if isinstance(rows, np.ndarray):
        rows = np.asfortranarray(rows)  # one order of summation, for the same reason as in `product`
    return namespace(rows).sum(rows, axis=1, dtype=rows.dtype)


def squared_norm(rows: Array) -> Array:
    return row_sum(rows * rows)


def sums_of_squares(stack: Array) -> Array:
    """Along the middle axis of (k, d, n)."""
    if isinstance(stack, np.ndarray):
        return np.einsum("kdn,kdn->kn", stack, stack)
    return namespace(stack).sum(stack * stack, axis=1, dtype=stack.dtype)


def norm(rows: Array) -> Array:
    """Epsilon sits inside the root, so the gradient at zero is finite."""
    return namespace(rows).sqrt(squared_norm(rows) + EPSILON)


def log_sum_exp(rows: Array) -> Array:
    xp = namespace(rows)
    peak = xp.max(rows, axis=1)
    return peak + xp.log(row_sum(xp.exp(rows - peak[:, None])))


def softmax(rows: Array) -> Array:
    return namespace(rows).exp(rows - log_sum_exp(rows)[:, None])


def softplus(values: Array) -> Array:
    xp = namespace(values)
    return (values + xp.abs(values)) / 2 + xp.log(1 + xp.exp(-xp.abs(values)))


def sigmoid(values: Array) -> Array:
    return (1 + namespace(values).tanh(values / 2)) / 2


def clip(values: Array, low: float, high: float) -> Array:
    return values.clip(low, high) if isinstance(values, np.ndarray) else namespace(values).clip(values, low, high)


def clamp(values: Array, bound: float) -> Array:
    return clip(values, -bound, bound)


def columns_at(rows: Array, positions: Array) -> Array:
    # NumPy's `take` would turn a column-major block row-major.
    return rows[:, positions] if isinstance(rows, np.ndarray) else namespace(rows).take(rows, positions, axis=1)


def look_up_rows(table: Array, indices: Array, width: int | None = None) -> Array:
    """`table[indices.T]` for an (n, k) matrix of whole floats: (k, n), then any further axes of the table.

    `width` is k, for an array whose width ONNX can lose track of.
    """
    if isinstance(indices, np.ndarray):
        return table.take(indices.T.astype(np.int64), axis=0)
    xp = namespace(indices)
    flat = xp.reshape(xp.astype(indices, xp.int64).mT, (-1,))
    return xp.reshape(xp.take(table, flat, axis=0), (width or indices.shape[1], -1, *table.shape[1:]))


def look_up(table: Array, indices: Array) -> Array:
    """`table[indices]` for a vector and an (n, k) matrix of whole floats."""
    return look_up_rows(table, indices).mT


def row_maxima(values: np.ndarray, is_wanted: np.ndarray, of_cells: Callable[[Array, np.ndarray], Array]) -> np.ndarray:
    """Each row's largest result, or 0, computed for the wanted cells alone.

    `of_cells(cells, columns)` takes them as one row, with the column that each came from.
    """
    result = np.zeros(len(values))
    if is_wanted.any():
        columns, rows = np.divmod(np.flatnonzero(is_wanted.T), len(values))
        np.maximum.at(result, rows, of_cells(values[rows, columns][None], columns)[0])
    return result
