"""What counts of the training rows say about single cells, and about pairs of cells.

Each bin holds a few signs of oddness, worked out at the fit. Scoring only looks them up.

Among unchecked rows, one that is alone in its bin may be an anomaly, and must not vouch for itself or for its like.
There, a bin with up to `doubted` rows counts as no better than an empty one.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np

from oddrow.maths.arrays import Array, look_up_rows, namespace, product
from oddrow.maths.params import Params, single_precision
from oddrow.methods.detector.settings import HALF_ROW, NEARBY, PAIR_BINS, PAIRS, TINY

CELL_SIGNS = ("low value", "new value", "thin stretch", "rare zero")
PAIR_SIGNS = ("seldom pair", "unexpected pair")


class Signs(Params, frozen=True):
    """A histogram for each column, or for each pair of columns."""

    table: Annotated[Array, "bins signs"]  # of all histograms, end to end
    starts: Annotated[Array, "histograms"]

    def __call__(self, bins: Array) -> Array:
        """From (n, histograms) to (histograms, n, signs)."""
        return look_up_rows(self.table, bins + self.starts, self.starts.shape[0])

    def holds(self, histograms: int, size: int) -> bool:
        return len(self.table) == histograms * size and np.array_equal(self.starts, size * np.arange(histograms))


class FittedSigns(NamedTuple):
    for_later_rows: Signs
    for_own_rows: Signs  # which do not count themselves


class Pairing(Params, frozen=True):
    """From the bins of columns to the squares of a coarse grid over each chosen pair."""

    coarsening: float
    to_squares: Annotated[Array, "columns pairs"]

    def __call__(self, bins: Array) -> Array:
        return product(namespace(bins).floor(bins * self.coarsening), self.to_squares)

    @classmethod
    def fit(cls, ranks: np.ndarray, size: int) -> Self:
        """The pairs whose ranks go together most. A lone column is paired with itself."""
        centred = ranks - ranks.mean(axis=0)
        centred /= np.linalg.norm(centred, axis=0) + TINY
        first, second = np.triu_indices(ranks.shape[1], k=min(1, ranks.shape[1] - 1))
        chosen = np.argsort(-np.abs(centred.T @ centred)[first, second], kind="stable")[:PAIRS]
        columns = np.arange(ranks.shape[1])[:, None]
        to_squares = PAIR_BINS * (columns == first[chosen]) + (columns == second[chosen])
        return single_precision(cls(PAIR_BINS / size, to_squares.astype(float)))


def ranks_from(cell_signs: Array) -> Array:
    """The share of the training rows below each cell; (n, columns)."""
    return namespace(cell_signs).exp(-cell_signs[:, :, CELL_SIGNS.index("low value")]).mT


def fit_cell_signs(bins: np.ndarray, size: int, is_zero: np.ndarray, doubted: int) -> FittedSigns:
    """`is_zero` marks the cells that are 0 in a column with nothing below 0."""
    rows, counts = len(bins), _histograms(bins, size)
    reach = max(round(NEARBY * size), 1)
    # The margins keep one column's rows from counting as near to the next column's bins.
    nearby = np.convolve(counts.ravel(), np.bartlett(2 * reach + 1), "same").reshape(counts.shape)
    below = np.maximum(counts.cumsum(axis=1) - counts / 2, doubted / 2)
    low = -np.log((below + HALF_ROW) / (rows + 1))
    rare_zero = _histograms(bins, size, is_zero) / np.maximum(counts, 1) * np.log((rows + 1) / (counts + 1))

    def signs(own: int) -> Signs:
        in_bin, near_bin = np.maximum(counts - own, doubted), np.maximum(nearby - own, doubted)
        new = (in_bin == doubted) * _seldomness(counts, counts, in_bin)
        return _signs_of(low, new, _seldomness(counts, nearby, near_bin), rare_zero)

    return FittedSigns(signs(own=0), signs(own=1))


def fit_pair_signs(squares: np.ndarray, doubted: int) -> FittedSigns:
    counts = _histograms(squares, PAIR_BINS**2)
    grids = counts.reshape(-1, PAIR_BINS, PAIR_BINS)
    if_unrelated = (grids.sum(axis=2, keepdims=True) * grids.sum(axis=1, keepdims=True)).reshape(counts.shape)

    def signs(own: int) -> Signs:
        in_square = np.maximum(counts - own, doubted)
        shortfall = (if_unrelated / len(squares) + HALF_ROW) / (in_square + HALF_ROW)
        return _signs_of(_seldomness(counts, counts, in_square), np.log(shortfall))

    return FittedSigns(signs(own=0), signs(own=1))


def _histograms(bins: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(histograms, size)."""
    places = bins.T.astype(int) + size * np.arange(bins.shape[1])[:, None]
    flat_weights = None if weights is None else weights.T.ravel()
    return np.bincount(places.ravel(), flat_weights, size * len(places)).reshape(-1, size)


def _seldomness(counts: np.ndarray, crowds: np.ndarray, company: np.ndarray) -> np.ndarray:
    """For a row with `company` in each bin, −log of the share of the training rows that had no more in that histogram.

    A training row's company is its bin's crowd, less itself. So an empty bin is a surprise in a column of five values,
    and none in a column whose every value is new.
    """
    rows, histograms = counts[0].sum(), np.arange(len(counts))[:, None]
    apart, is_filled = 2 * (rows + 1) * histograms, counts > 0  # so that one sort serves all histograms
    in_training = (crowds - 1 + apart)[is_filled]
    order = np.argsort(in_training)
    rows_up_to = np.r_[0, counts[is_filled][order].cumsum()]
    as_lonely = rows_up_to[np.searchsorted(in_training[order], company + apart + TINY)] - rows * histograms
    return -np.log((as_lonely + HALF_ROW) / (rows + 1))


def _signs_of(*signs: np.ndarray) -> Signs:
    histograms, size = signs[0].shape
    table = np.stack(signs, axis=2).reshape(histograms * size, len(signs))
    return single_precision(Signs(table, np.arange(histograms, dtype=float) * size))
