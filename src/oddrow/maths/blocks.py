"""Running a function of rows in blocks, so that a row gets the same result in any company."""

from collections.abc import Callable

import numpy as np

from oddrow.maths.arrays import TILE
from oddrow.threads import in_parallel

_BLOCK_VALUES = 150_000  # keeps a block's intermediate arrays in the cache


def in_blocks(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """`function` on column-major blocks of whole tiles, on all cores."""
    # An odd number of tiles, or the columns of a block would compete for the same lines of the cache.
    step = TILE * (min(max(_BLOCK_VALUES // (TILE * rows.shape[1]), 12), 128) | 1)

    def run(start: int) -> np.ndarray:
        part = rows[start : start + step]
        block = np.zeros((max(TILE, -(-len(part) // TILE) * TILE), rows.shape[1]), rows.dtype, order="F")
        block[: len(part)] = part
        with np.errstate(over="ignore"):  # a value near 1e308 overflows on its way to being clamped
            return function(block)[: len(part)]

    return np.concatenate(in_parallel(run, range(0, max(len(rows), 1), step)))
