"""How often each value of a category comes, in the rows of one fit.

A training row has always seen its own value, which a later row has not. So each figure is also given as a training
row would find it had it been left out. Without that, a value seen once is a case that no training or calibration
row ever shows, and the false-alarm rate does not hold.
"""

from functools import cached_property

import numpy as np

from oddrow.columns.codec import Feature

# In logs a value comes in a burst, as a connection's id does, and never again.
_BURST_SHARE, _LONGEST_BURST = 0.003, 12
_OFTEN_NEW = 0.02  # with this many passing values for each row, a new one is just another of them
_FEWEST_TOLD_APART = 3  # rows; where values are often new, rarer ones are all alike
_BY_CHANCE = 4.0  # values that are equally likely still differ this much in their counts
_NEIGHBOUR_SHARE = 0.25  # of an hour's rows, lent to the hours beside it, as clocks change in summer


class Frequencies:
    """Every array is by code + 1, so the unseen value comes first."""

    def __init__(self, category: Feature, codes: np.ndarray) -> None:
        self.rows = np.bincount(codes.astype(int) + 1, minlength=len(category.counts) + 1)
        self.counts = self.rows.astype(float)
        self.counts[0] = 0  # values too rare to be remembered
        ring = self.counts[1 : 1 + category.ring]
        ring += _NEIGHBOUR_SHARE * (np.roll(ring, 1) + np.roll(ring, -1))
        self._own_counts = np.maximum(self.counts - 1, 0)
        self._is_fault = np.isin(np.arange(len(self.rows)) - 1, category.faults)
        self._burst = float(np.clip(_BURST_SHARE * len(codes), 1, _LONGEST_BURST))

    @cached_property
    def as_rare(self) -> np.ndarray:
        """How many training rows had a value at most as common."""
        return self._rows_up_to(self.counts)

    @cached_property
    def own_as_rare(self) -> np.ndarray:
        """A fault is no rare value, and must not make rare values look common."""
        return np.where(self._is_fault, self.rows.sum(), np.maximum(self._rows_up_to(self._own_counts) - 1, 0))

    def rarity(self, is_own: bool) -> np.ndarray:
        """The log of how much rarer than a typical row's each value is, and 0 where chance explains it."""
        least = max(self._burst, _FEWEST_TOLD_APART) if self.is_often_new else 0.5
        typical = self._own_counts[self._order][np.searchsorted(np.cumsum(self.rows[self._order]), self.rows.sum() / 2)]
        counts = np.maximum(self._own_counts if is_own else self.counts, least)
        return np.maximum(np.log(max(typical, least) / counts / _BY_CHANCE), 0)

    @property
    def is_often_new(self) -> bool:
        return bool(self._passing >= _OFTEN_NEW * self.rows.sum())

    @cached_property
    def _passing(self) -> int:
        """How many values came once, or in one burst."""
        return int(self.rows[0] + ((self.rows > 0) & (self.counts <= self._burst) & ~self._is_fault)[1:].sum())

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self._own_counts, kind="stable")

    def _rows_up_to(self, counts: np.ndarray) -> np.ndarray:
        totals = np.r_[0, np.cumsum((self.rows * ~self._is_fault)[self._order])]
        return np.maximum(totals[np.searchsorted(self._own_counts[self._order], counts, "right")], self._passing)
