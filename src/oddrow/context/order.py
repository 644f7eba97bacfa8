"""Whether a table is near enough to time order to be taken as it comes, and the order of one that is not."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

_LOOKED_AT = 50_000  # times, evenly spaced
_WITNESSES = 9  # rows whose median is the table's clock, which a wild time then cannot move
_LATE, _LATE_IF_BRIEF = 3600.0, 0.1  # seconds, or this share of the table's span; Zeek's rows are seldom later
_MOST_LATE = 0.05  # of the rows
_NEWEST_FIRST = 4  # times as many steps back as forward


@dataclass
class OrderCheck:
    """Takes a table's times in parts. Its answer does not depend on how they are cut."""

    _times: np.ndarray = field(default_factory=lambda: np.zeros(0))
    _seen: int = 0
    _step: int = 1

    def add(self, times: np.ndarray) -> None:
        times = times[np.isfinite(times)]
        self._times = np.r_[self._times, times[-self._seen % self._step :: self._step]]
        self._seen += len(times)
        while len(self._times) > _LOOKED_AT:
            self._times, self._step = self._times[::2], 2 * self._step

    @property
    def is_in_order(self) -> bool:
        """Whether few rows come much later than their time."""
        if len(times := self._times) < 2:
            return True
        usual = pl.Series(times).rolling_median(_WITNESSES, min_samples=1, center=True).to_numpy()
        late = min(_LATE, _LATE_IF_BRIEF * np.ptp(np.quantile(times, [0.05, 0.95], method="nearest")))
        return bool((np.maximum.accumulate(usual) - times > late).mean() <= _MOST_LATE)


def is_in_order(parts: Iterable[np.ndarray]) -> bool:
    check = OrderCheck()
    for times in parts:
        check.add(times)
    return check.is_in_order


def time_order(times: np.ndarray) -> np.ndarray:
    """Rows of one time keep their order, reversed if the newest come first. A blank stays with its neighbour."""
    rows, steps = np.arange(len(times)), np.diff(times[np.isfinite(times)])
    if (steps < 0).sum() > _NEWEST_FIRST * (steps > 0).sum():
        rows = rows[::-1]
    filled = pl.Series(times[rows], nan_to_null=True).forward_fill().fill_null(-np.inf).to_numpy()
    return rows[np.argsort(filled, kind="stable")]
