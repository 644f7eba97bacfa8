"""A row as one value for each column, and the bins that those values fall in."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from oddrow.maths.arrays import Array, clip, namespace, product
from oddrow.maths.layers import Standardiser
from oddrow.maths.params import Params, single_precision
from oddrow.maths.robust import typical_deviation
from oddrow.methods.detector.settings import BINS_IN_ALL, FEWEST_BINS, KNEE, MARGIN, MOST_BINS, TINY
from oddrow.methods.scaling import InputKinds


class Reading(NamedTuple):
    softened: Array  # (n, inputs): the numbers with their long tails drawn in, then the categories' flags
    bins: Array  # (n, columns), as whole floats


class Columns(Params, frozen=True):
    """A category counts as the number of its value, from the commonest on."""

    numbering: Annotated[Array | None, "category_flags categories"]
    in_knees: Standardiser
    to_bins: Standardiser
    size: int  # bins for each column

    def __call__(self, rows: Array) -> Reading:
        xp, offsets = namespace(rows), self.in_knees(_values(rows, self.numbering))
        bins = xp.floor(clip(self.to_bins(_squashed(offsets)), 0, self.size - 1))
        if self.numbering is None:
            return Reading(xp.asinh(offsets), bins)
        numbers = rows.shape[1] - self.numbering.shape[0]
        return Reading(xp.concat([xp.asinh(offsets[:, :numbers]), rows[:, numbers:]], axis=1), bins)

    @classmethod
    def fit(cls, rows: np.ndarray, kinds: InputKinds) -> Self:
        groups = kinds.groups[kinds.is_flag]
        numbering = (groups * groups.cumsum(axis=0)).astype(np.float32) if len(groups) else None
        values = _values(rows, numbering)
        median, typical = typical_deviation(values)
        in_knees = Standardiser(median, 1 / (KNEE * np.where(typical > 0, np.maximum(typical, TINY**2), 1)))
        squashed = _squashed(in_knees(values))
        size = int(np.clip(BINS_IN_ALL // values.shape[1], FEWEST_BINS, MOST_BINS))
        # A constant gets the middle bin.
        extent = np.maximum(np.ptp(squashed, axis=0), TINY) / (1 - 2 * MARGIN)
        start = (squashed.min(axis=0) + squashed.max(axis=0) - extent) / 2
        return single_precision(cls(numbering, in_knees, Standardiser(start, size / extent), size))


def _values(rows: Array, numbering: Array | None) -> Array:
    if numbering is None:
        return rows
    numbers = rows.shape[1] - numbering.shape[0]
    return namespace(rows).concat([rows[:, :numbers], product(rows[:, numbers:], numbering)], axis=1)


def _squashed(offsets: Array) -> Array:
    """Into (−1, 1). Unlike asinh, these steps round alike on every machine, so a value never changes its bin."""
    xp = namespace(offsets)
    sizes = xp.abs(offsets)
    return offsets / (sizes + xp.sqrt(sizes + 1))
