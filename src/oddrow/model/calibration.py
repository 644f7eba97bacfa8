"""p-values and thresholds from the scores of normal rows that the scorer was not fitted on."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec.structs import replace

from oddrow.errors import InputError, option
from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

USUAL_RATE = 0.01
_KNOTS = 1024
_SLACK = 3e-5  # so that rounding on another machine cannot lift a crowd of ties over the threshold


def check_rate(rate: float) -> None:
    if not (isinstance(rate, int | float | np.floating) and 0 < rate < 1):
        name = option("false_alarm_rate", "--false-alarm-rate")
        raise InputError(f"{name} must lie between 0 and 1, as 0.01 does for 1%; got {rate!r}")


class Calibration(Params, frozen=True, dict=True):
    knots: Annotated[Array, "knots"]  # rising scores
    above: Annotated[Array, "knots"]  # how many calibration scores lie over each
    count: int
    is_estimate: bool  # the rows were judged to be normal, not known to be
    rate: float  # of false alarms, as asked for

    @classmethod
    def of(cls, scores: np.ndarray, rate: float, is_estimate: bool) -> Self:
        ordered = np.sort(scores)
        # Ranks are kept densely at the top, where thresholds fall. Between knots p-values err upward.
        spaced = np.r_[np.geomspace(1, len(ordered), _KNOTS), np.linspace(1, len(ordered), _KNOTS // 4)]
        knots = np.unique(ordered if len(ordered) <= _KNOTS else ordered[-spaced.round().astype(int)])
        above = len(ordered) - np.searchsorted(ordered, knots, side="right")
        slack = _SLACK * (np.abs(knots) + np.median(np.abs(ordered)))
        if rate * (len(ordered) + 1) < 1 and len(knots) > 1 and above[-2] == 1:
            slack[-1] *= -1  # too few rows for the rate: the cut is at the largest score, and includes it
        return cls(np.maximum.accumulate(knots + slack), above, len(ordered), is_estimate, float(rate))

    def at(self, rate: float) -> Self:
        check_rate(rate)
        return replace(self, rate=float(rate))

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """(1 + calibration scores at least as high) / (1 + their count)."""
        passed = np.searchsorted(self.knots, scores, side="left")
        return (1 + np.where(passed, self.above[passed - 1], self.count)) / (1 + self.count)

    @property
    def rate_that_holds(self) -> float:
        return max(self.rate, 1 / (1 + self.count))

    @cached_property
    def threshold(self) -> float:
        """Rows that score above it are flagged."""
        return float(self.knots[np.argmax((1 + self.above) / (1 + self.count) <= self.rate_that_holds)])

    @property
    def shortfall(self) -> str | None:
        if self.rate_that_holds == self.rate:
            return None
        return (
            f"{self.count:,} calibration rows are too few for a false-alarm rate of {percent(self.rate)}; "
            f"the rate that holds is {percent(self.rate_that_holds)}"
        )

    def is_consistent(self) -> bool:
        are_counts = ((self.above >= 0) & (self.above <= self.count)).all()
        return bool(0 < self.rate < 1 and (np.diff(self.knots) >= 0).all() and are_counts)


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.3g}'):g}%"
