"""Putting measures of any unit on one scale: a value that one row in exp(s) exceeds has surprise s."""

from itertools import pairwise
from typing import Annotated, Self

import numpy as np

from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

# Further out, rows that may hold anomalies cannot tell how rare a value is.
_SHARES = np.array([1, 0.75, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01])
_TAIL_FROM = 4  # the knot from which the tail takes its slope


class Surprise(Params, frozen=True):
    knots: Annotated[Array, "measures knots"]
    levels: Annotated[Array, "knots"]
    slopes: Annotated[Array, "measures"]  # past the last knot, the rise in a measure for each unit of surprise
    bend: float = 20.0  # of surprise past the last knot, after which it grows as a logarithm

    @classmethod
    def fit(cls, values: np.ndarray, least_slope: float) -> Self:
        """With `least_slope`, a measure that hardly varied in training must still move by that much for a unit."""
        levels = -np.log(_SHARES)
        floor = least_slope * levels
        knots = np.maximum.accumulate(np.quantile(values, 1 - _SHARES, axis=0).T - floor, axis=1) + floor
        return cls(knots, levels, (knots[:, -1] - knots[:, _TAIL_FROM]) / (levels[-1] - levels[_TAIL_FROM]))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(rows, measures), in and out."""
        result = np.empty(values.shape[::-1], values.dtype)
        for line, column, knots, slope in zip(result, values.T, self.knots, self.slopes.tolist(), strict=True):
            # A sum of ramps, which is several times quicker than np.interp.
            line[:] = self.bend * np.log1p(np.maximum(column - float(knots[-1]), 0) / (slope * self.bend))
            for (low, high), rise in zip(pairwise(knots.tolist()), np.diff(self.levels).tolist(), strict=True):
                line += (np.minimum(np.maximum(column, low), high) - low) * (rise / (high - low))
        return result.T

    def is_consistent(self) -> bool:
        return bool((self.slopes > 0).all() and (np.diff(self.knots) > 0).all() and self.bend > 0)
