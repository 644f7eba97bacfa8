"""A sample in time order, from which a timeline is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from oddrow.columns.instants import DAY
from oddrow.context.keys import BLANK, joint, keys_of

_FEW_ROWS = 20
_ANY_LULL = 90 * DAY  # for a table too short to tell


@dataclass(frozen=True)
class SortedRows:
    """A sample in time order. It holds the share `sampled` of the table."""

    frame: pl.DataFrame
    times: np.ndarray
    sampled: float

    @classmethod
    def of(cls, table: pl.DataFrame, times: np.ndarray, sampled: float) -> SortedRows:
        """Without the rows that have no time."""
        order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        return cls(table[order], times[order], sampled)

    def entities(self, by: Sequence[str]) -> np.ndarray:
        keys = np.array([keys_of(self.frame[name]) for name in by], np.uint64).reshape(len(by), len(self.times))
        return joint(keys.T, tuple(range(len(by))))

    def neighbours(self, by: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of rows that follow each other for one entity."""
        entities = self.entities(by)
        order = np.argsort(entities, kind="stable")
        is_same = (entities[order[1:]] == entities[order[:-1]]) & (entities[order[1:]] != BLANK)
        return order[:-1][is_same], order[1:][is_same]

    def gaps(self, by: Sequence[str]) -> np.ndarray:
        earlier, later = self.neighbours(by)
        return self.times[later] - self.times[earlier]

    @property
    def lull(self) -> float:
        """How long a few rows can take to come, even at a quiet time."""
        lulls = self.times[_FEW_ROWS:] - self.times[:-_FEW_ROWS]
        return float(np.quantile(lulls, 0.99)) * self.sampled if len(lulls) else _ANY_LULL

    @cached_property
    def resolution(self) -> float:
        steps = np.diff(np.unique(self.times))
        return max(float(steps.min(initial=DAY)), 1e-6)
