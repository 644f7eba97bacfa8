"""What the hour of the day, or of the week, adds to a level."""

from typing import Annotated, Self

import numpy as np

from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

_HOUR, _DAY = 3600.0, 24  # in seconds, and in hours
_CYCLES = (_DAY, 7 * _DAY)
_FEWEST_CYCLES = 2


class Rhythm(Params, frozen=True):
    additions: Annotated[Array, "hours columns"]
    phase: float  # how far into its hour a reading comes, on average

    @classmethod
    def fit(cls, levels: np.ndarray, times: np.ndarray) -> Self:
        """The daily pattern, and then the weekly one in what that leaves. Each counts as far as it repeats."""
        additions, is_timed = np.zeros((1, levels.shape[1])), np.isfinite(times)
        if not is_timed.any():
            return cls(additions, 0.0)
        hours, places, sizes = np.unique(times[is_timed] // _HOUR, return_inverse=True, return_counts=True)
        means = _sums(levels[is_timed] - levels.mean(axis=0), places, len(hours)) / sizes[:, None]
        for cycle in _CYCLES:
            slots = (hours % cycle).astype(int)
            counts = np.bincount(slots, minlength=cycle)[:, None]
            freedom = len(hours) - np.count_nonzero(counts)
            if len(np.unique(hours // _DAY)) <= _FEWEST_CYCLES * cycle / _DAY or not freedom:
                break
            pattern = _sums(means, slots, cycle) / np.maximum(counts, 1)
            chance = np.square(means - pattern[slots]).sum(axis=0) / freedom / np.maximum(counts, 1)
            strength = np.maximum((np.square(pattern) - chance)[counts[:, 0] > 0].mean(axis=0), 0)
            pattern *= strength / np.maximum(strength + chance, np.finfo(float).tiny)
            means, additions = means - pattern[slots], np.tile(additions, (cycle // len(additions), 1)) + pattern
        # Hours without readings, as most are in a daily series, take their neighbours' values.
        every, seen = np.arange(len(additions)), np.unique(hours % len(additions)).astype(int)
        filled = np.array(
            [np.interp(every, seen, column[seen], period=len(every)) for column in additions.T], np.float32
        )
        return cls(filled.T, float(np.mean(times[is_timed] / _HOUR % 1)))

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """(rows, columns). From hour to hour it runs straight. A blank time gets 0."""
        count = len(self.additions)
        hours = np.nan_to_num(times / _HOUR - self.phase) % count
        before, past = hours.astype(int) % count, (hours % 1)[:, None]
        between = self.additions[before] * (1 - past) + self.additions[(before + 1) % count] * past
        return between * np.isfinite(times)[:, None]


def _sums(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    return np.array([np.bincount(groups, column, count) for column in values.T]).T
