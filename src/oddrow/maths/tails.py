"""How far beyond the rest of its column a value lies, in deviations of a normal distribution.

Each side of a column is taken to be a shifted log-normal, through three of its quantiles. That spans light tails
(ages) and heavy ones (payments), and the few most extreme values play no part, so errors cannot stretch it.
"""

from statistics import NormalDist
from typing import Annotated, Self

import numpy as np

from oddrow.maths.arrays import Array, clamp, namespace
from oddrow.maths.params import Params
from oddrow.maths.robust import finite

EDGE_SHARE, _EDGE_RANK = 0.003, 4  # the edge has this share of the values at or beyond it, and at least so many
_EDGE_OF_SIDE = 0.03  # and at most this share of its side's
_SPAN = 2.0  # deviations, from the innermost of the three quantiles to the edge
_FEWEST_VALUES = 12  # on one side; with fewer, its tail is taken to be heavy
_LEAST_BEND, _HEAVY_BEND, _MOST_BEND = 0.05, 1.0, 1.5
_LEAST_SLOPE = 0.45  # of the interquartile range, so that a step past the short side of a skewed column is not far
_BEND_NOISE = 1.5  # over the root of a side's count: about the bend that chance gives a normal tail
# Errors are few, lie far out, and leave a gap below them.
_ERROR_SHARE, _ERROR_COUNT, _ERROR_SHARE_IF_SHORT = 0.02, 20, 0.06
_ERROR_DEPTH, _ERROR_GAP = 4.5, 2.0  # deviations
_FINEST, _LARGEST = 1e-140, 1e300

_deviations_at = np.vectorize(lambda share: -NormalDist().inv_cdf(share), otypes=[float])
_share_beyond = np.vectorize(lambda deviations: NormalDist().cdf(-deviations), otypes=[float])


def deviations_at(share: float) -> float:
    """The point of a standard normal distribution that has this share above it."""
    return float(_deviations_at(share))


class Tail(Params, frozen=True):
    """The upper side of each column."""

    edge: Annotated[Array, "columns"]
    depth: Annotated[Array, "columns"]  # of the edge, in deviations
    slope: Annotated[Array, "columns"]  # the size of one deviation at the edge
    bend: Annotated[Array, "columns"]  # each further one is exp(bend) times as large

    def __call__(self, values: Array) -> Array:
        """0 up to the edge, and for a blank."""
        xp = namespace(values)
        is_beyond = values > self.edge
        excess = clamp(xp.where(is_beyond, values - self.edge, 0.0) / self.slope, _LARGEST)
        return xp.where(is_beyond, self.depth + xp.log(1 + self.bend * excess) / self.bend, 0.0)

    def of_columns(self, columns: np.ndarray) -> Self:
        return type(self)(self.edge[columns], self.depth[columns], self.slope[columns], self.bend[columns])

    def value_at(self, deviations: Array) -> np.ndarray:
        return self.edge + self.slope * np.expm1(self.bend * np.maximum(deviations - self.depth, 0)) / self.bend

    def is_consistent(self) -> bool:
        return bool((self.slope > 0).all() and (self.bend > 0).all())


class Tails(Params, frozen=True):
    upper: Tail
    lower: Tail  # of the negated values

    def __call__(self, values: Array) -> Array:
        return self.upper(values) + self.lower(-values)

    def of_columns(self, columns: np.ndarray) -> Self:
        return type(self)(self.upper.of_columns(columns), self.lower.of_columns(columns))

    def inside(self, deviations: Array) -> tuple[np.ndarray, np.ndarray]:
        """A range in which not even rounding puts a value this far out."""
        return self.ends(deviations - 1e-6)

    def ends(self, deviations: Array) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest values that are no further out than this."""
        return -self.lower.value_at(deviations), self.upper.value_at(deviations)

    @classmethod
    def fit(cls, values: np.ndarray, may_hold_errors: bool, edge_share: float = EDGE_SHARE) -> Self:
        """For the columns of a matrix, with NaN for a blank."""
        ordered = np.sort(finite(values).T, axis=1)  # blanks go last
        step = _resolution(ordered)
        sides = [_Side(ordered, step, sign, edge_share) for sign in (1, -1)]
        tails = []
        for side, other in (sides, sides[::-1]):
            # Refunds are as wild as payments, though they are too few to show it.
            crosses_zero = (side.median < 0) & (side.median + side.distances(np.full(len(step), 2)) > 0)
            side.least_bend = np.where(crosses_zero, other.tail(other.edge_rank).bend, _LEAST_BEND)
            if may_hold_errors:
                side.drop_errors()
            tails.append(side.tail(side.edge_rank))
        return cls(*tails)


def _resolution(ordered: np.ndarray) -> np.ndarray:
    """The smallest step of each column, without which ties would make a tail look as if it had ended."""
    gaps = np.diff(ordered, axis=1)
    smallest = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    own_size = np.fmax(np.abs(ordered[:, 0]), 1.0)  # for a constant
    return np.maximum(np.where(np.isfinite(smallest), smallest, own_size), _FINEST)


class _Side:
    """The values on one side of each column's median, by rank: 1 is the farthest."""

    def __init__(self, ordered: np.ndarray, step: np.ndarray, sign: int, edge_share: float) -> None:
        """`ordered` has a row for each column, with blanks last. `sign` is 1 for the upper side, else −1."""
        self.ordered, self.step, self.sign, self.edge_share = ordered, step, sign, edge_share
        self.filled = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1), 1)
        low, lower, middle, upper, high = (self._quantile(share) for share in (0, 0.25, 0.5, 0.75, 1))
        self.median = sign * middle
        self.count = np.count_nonzero(sign * ordered > self.median[:, None], axis=1)
        self.dropped = np.zeros(len(ordered), int)  # errors, which `count` leaves out
        self.least_bend = np.full(len(ordered), _LEAST_BEND)
        self.least_slope = _LEAST_SLOPE * (upper - lower)
        self.spare_unit = np.maximum(high - low, step)  # for a side without values

    def _quantile(self, share: float) -> np.ndarray:
        return np.nan_to_num(self.ordered[np.arange(len(self.ordered)), (share * (self.filled - 1)).astype(int)])

    @property
    def edge_rank(self) -> np.ndarray:
        """In a column that is mostly 0, the edge must still lie among the larger of its few other values."""
        return np.maximum(_EDGE_RANK, np.minimum(self.edge_share * self.filled, _EDGE_OF_SIDE * self.count))

    def distances(self, ranks: np.ndarray) -> np.ndarray:
        """From the median, for (k, columns) or (columns,) ranks."""
        skipped = np.clip(np.round(ranks).astype(int), 1, np.maximum(self.count, 1)) - 1 + self.dropped
        at = self.filled - 1 - skipped if self.sign > 0 else skipped
        return np.nan_to_num(self.sign * self.ordered[np.arange(len(self.ordered)), at] - self.median)

    def tail(self, edge_rank: np.ndarray) -> Tail:
        """Through three values, `half` deviations apart. The ratio of the two steps between them gives the bend."""
        count, is_empty = np.maximum(self.count, 1), self.count == 0
        rank = np.minimum(np.round(edge_rank), np.ceil(count / 2))
        depth, start = (_deviations_at(np.minimum(at / (self.filled + 1), 0.5)) for at in (rank, count))
        depth = np.minimum(depth, deviations_at(self.edge_share))  # where a side is empty, or nearly
        half = np.clip(depth - start, 0.1, _SPAN) / 2
        inner, middle = self.distances(_share_beyond(np.array([depth - 2 * half, depth - half])) * (self.filled + 1))
        outer, step = self.distances(rank) * ~is_empty, np.where(is_empty, self.spare_unit, self.step)
        growth = (np.maximum(outer - middle, 0) + step) / (np.maximum(middle - inner, 0) + step)
        bend = np.clip(np.log(growth) / half - _BEND_NOISE / np.sqrt(count), _LEAST_BEND, _MOST_BEND)
        slope = (outer - middle) * bend / -np.expm1(-bend * half)
        is_thin = self.count < _FEWEST_VALUES
        least = np.maximum.reduce([step, outer / np.maximum(depth, 1) / 2, self.least_slope])
        slope = np.maximum(np.where(is_thin, outer * _HEAVY_BEND, slope), least)
        bend = np.maximum(np.where(is_thin, _HEAVY_BEND, bend), self.least_bend)
        return Tail(self.median + outer, depth, slope, bend)

    def drop_errors(self) -> None:
        """More errors than the edge's rank would pass for a tail, so those beyond a wide gap are left out first."""
        if_short = np.minimum(_ERROR_COUNT, _ERROR_SHARE_IF_SHORT * self.filled)
        most = np.minimum(np.maximum(_ERROR_SHARE * self.filled, if_short), self.count // 4).astype(int)
        if not most.any():
            return
        rough, ranks = self.tail(most + 1), np.arange(1, most.max() + 2)[:, None]
        with np.errstate(over="ignore"):
            depths = np.maximum(rough(self.median + self.distances(ranks)), rough.depth)
        is_cut = (depths[:-1] > _ERROR_DEPTH) & (depths[:-1] - depths[1:] > _ERROR_GAP) & (ranks[:-1] <= most)
        self.dropped = (is_cut * ranks[:-1]).max(axis=0)
        self.count = self.count - self.dropped
