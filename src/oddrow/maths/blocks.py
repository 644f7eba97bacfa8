"""Running a function of rows in blocks, so that a row gets the same result in any company."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from oddrow.maths.arrays import TILE
from oddrow.threads import in_parallel

_BLOCK_VALUES = 300_000  # more would leave the cache, and with fewer the threads wait for each other's Python
_FEWEST_TILES, _MOST_TILES = 12, 256  # in a block; what a method computes for a row does not follow its width alone
_REUSED_BYTES = 2**24


def in_blocks(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """`function` on column-major blocks of whole tiles, on all cores."""
    # An odd number of tiles, or the columns of a block would compete for the same lines of the cache.
    step = TILE * (min(max(_BLOCK_VALUES // (TILE * rows.shape[1]), _FEWEST_TILES), _MOST_TILES) | 1)
    if len(rows) > step:
        _reuse_freed_memory()

    def run(start: int) -> np.ndarray:
        part = rows[start : start + step]
        block = np.empty((max(math.ceil(len(part) / TILE), 1) * TILE, rows.shape[1]), rows.dtype, order="F")
        block[: len(part)] = part
        block[len(part) :] = part[-1:] if len(part) else 0  # a row of zeros would be odd, and odd rows take longer
        with np.errstate(over="ignore"):  # a value near 1e308 overflows on its way to being clamped
            return function(block)[: len(part)]

    return np.concatenate(in_parallel(run, range(0, max(len(rows), 1), step)))


@cache
def _reuse_freed_memory() -> None:
    """glibc hands freed memory back to the system, and faults it in again for the next block, a third of the time.

    It stops doing so for amounts up to twice the largest array that it has seen freed.
    """
    np.empty(_REUSED_BYTES, np.uint8)
