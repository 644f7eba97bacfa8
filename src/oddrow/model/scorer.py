"""From cells to scores, in blocks that give a row the same score in any company."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from oddrow.maths.arrays import TILE, Array, Params, map_arrays
from oddrow.methods import SCORES, Score
from oddrow.methods.features import encode
from oddrow.tables.schema import fingerprints
from oddrow.threads import in_parallel

_BLOCK_CELLS = 150_000  # keeps a block's intermediate arrays in the cache


def in_blocks(function: Callable[[np.ndarray], np.ndarray], cells: np.ndarray) -> np.ndarray:
    """`function` on column-major blocks of whole tiles, on all cores."""
    # An odd number of tiles, or the columns of a block would compete for the same lines of the cache.
    step = TILE * (min(max(_BLOCK_CELLS // (TILE * cells.shape[1]), 12), 128) | 1)

    def run(start: int) -> np.ndarray:
        rows = cells[start : start + step]
        block = np.zeros((max(TILE, -(-len(rows) // TILE) * TILE), cells.shape[1]), cells.dtype, order="F")
        block[: len(rows)] = rows
        with np.errstate(over="ignore"):  # a cell near 1e308 overflows on its way to being clamped
            return function(block)[: len(rows)]

    return np.concatenate(in_parallel(run, range(0, max(len(cells), 1), step)))


@dataclass(frozen=True)
class Scorer:
    """score = gain · (the method's score + novelty_weight · novelty) + shift."""

    method: str
    features: Params
    params: Params
    novelty_weight: float = 0.0
    gain: float = 1.0
    shift: float = 0.0

    def forward(self, cells: Array) -> Array:
        features, novelty = encode(self.features, cells)
        return self.gain * (SCORES[self.method](self.params, features) + self.novelty_weight * novelty) + self.shift

    def scores(self, cells: np.ndarray) -> np.ndarray:
        return in_blocks(self.forward, cells).astype(float)

    def measure(self, function: Score, cells: np.ndarray) -> np.ndarray:
        """Another function of the method's parameters and the rows' features."""
        return in_blocks(lambda block: function(self.params, encode(self.features, block)[0]), cells)

    def converted(self, convert: Callable[[Array], Array]) -> "Scorer":
        """The same scorer on another array library."""
        return replace(self, features=map_arrays(convert, self.features), params=map_arrays(convert, self.params))


def folds_of(cells: np.ndarray, count: int) -> np.ndarray:
    """Each row's fold follows from its content, so equal rows share one, in any chunk."""
    return (fingerprints(cells) % np.uint64(count)).astype(int)


def out_of_fold(scorers: tuple[Scorer, ...], cells: np.ndarray) -> np.ndarray:
    """Each row's score from the one scorer that was fitted without it."""
    folds, scores = folds_of(cells, len(scorers)), np.empty(len(cells))
    for fold, scorer in enumerate(scorers):
        scores[folds == fold] = scorer.scores(cells[folds == fold])
    return scores
