"""p-values and thresholds from the scores of normal rows that the scorer was not fitted on."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec.structs import replace

from oddrow.errors import InputError, option, warn
from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

USUAL_RATE = 0.01
_KNOTS = 1024
_SLACK = 3e-5  # so that rounding on another machine cannot lift a crowd of ties over the threshold
_TAIL_SHARE, _TAIL_ROWS = 0.02, 10  # the highest scores, which give the tail its scale
_TAIL_SHAPE = 0.1  # somewhat heavier than exponential; so few scores cannot settle it, and p-values should err upward
_FEWEST_FOR_TAIL = 99  # rows; with fewer, the tail is too loose to set a threshold by
_TAIL_FACTORS = 10 ** -(np.arange(1, 161) / 16)


def check_rate(rate: float) -> None:
    if not (isinstance(rate, int | float | np.floating) and 0 < rate < 1):
        name = option("false_alarm_rate", "--false-alarm-rate")
        raise InputError(f"{name} must lie between 0 and 1, as 0.01 does for 1%; got {rate!r}")


class Calibration(Params, frozen=True, dict=True):
    knots: Annotated[Array, "knots"]  # rising scores
    shares: Annotated[Array, "knots"]  # the p-value of a score over each
    count: int  # of calibration rows
    is_estimate: bool  # the rows were judged to be normal, not known to be
    rate: float  # of false alarms, as asked for

    @classmethod
    def of(cls, scores: np.ndarray, rate: float, is_estimate: bool, will_come_again: bool = False) -> Self:
        """A p-value is (1 + the scores at least as high) / (1 + their count), and past the highest, from their tail.

        In a scan the same scores `will_come_again`, and a row must not then count against itself.
        """
        ordered = np.sort(scores)
        # Ranks are kept densely at the top, where thresholds fall. Between knots p-values err upward.
        spaced = np.r_[np.geomspace(1, len(ordered), _KNOTS), np.linspace(1, len(ordered), _KNOTS // 4)]
        knots = np.unique(ordered if len(ordered) <= _KNOTS else ordered[-spaced.round().astype(int)])
        slack = _SLACK * (np.abs(knots) + np.median(np.abs(ordered)))
        shares = (1 + len(ordered) - np.searchsorted(ordered, knots, side="right")) / (1 + len(ordered))
        is_alone = np.searchsorted(ordered, knots + slack, "right") - np.searchsorted(ordered, knots - slack) == 1
        is_included = is_alone & will_come_again
        if len(ordered) < _FEWEST_FOR_TAIL and rate < shares[-1] and len(knots) > 1:
            is_included[-1] = is_alone[-1]  # too few rows for the rate: the cut is at the largest score
        excesses, factors = _tail_of(ordered)
        cuts = np.r_[np.where(is_included, knots - slack, knots + slack), knots[-1] + slack[-1] + excesses]
        shares = np.r_[shares, shares[-1] * factors]
        return cls(np.maximum.accumulate(cuts), shares, len(ordered), bool(is_estimate), float(rate))

    def at(self, rate: float) -> Self:
        check_rate(rate)
        return replace(self, rate=float(rate))

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        passed = np.searchsorted(self.knots, scores, side="left")
        return np.where(passed, self.shares[passed - 1], 1.0)

    @property
    def rate_that_holds(self) -> float:
        """Whatever the shape of the scores' tail."""
        return max(self.rate, 1 / (1 + self.count))

    @cached_property
    def threshold(self) -> float:
        """Rows that score above it are flagged."""
        return float(self.knots[np.argmax(self.shares <= max(self._rate_in_force, self.shares[-1]))])

    @property
    def _rate_in_force(self) -> float:
        return self.rate if self.count >= _FEWEST_FOR_TAIL else self.rate_that_holds

    @property
    def _highest(self) -> float:
        """Of the calibration scores."""
        return float(self.knots[np.argmax(self.shares <= 1 / (1 + self.count))])

    @property
    def shortfall(self) -> str | None:
        if self.rate_that_holds == self.rate:
            return None
        return (
            f"{self.count:,} calibration rows are too few for a false-alarm rate of {percent(self.rate)}; "
            f"the rate that holds is {percent(self.rate_that_holds)}"
            + (", and the threshold is set from a model of their tail" if self.threshold > self._highest else "")
        )

    def warn_of_shortfall(self) -> None:
        if self.shortfall:
            warn(self.shortfall)

    def is_consistent(self) -> bool:
        are_shares = len(self.shares) and ((self.shares > 0) & (self.shares <= 1)).all() and self.count > 0
        return bool(0 < self.rate < 1 and (np.diff(self.knots) >= 0).all() and are_shares)


def _tail_of(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distances past the highest score, and how many times rarer a score is there: a generalised Pareto tail."""
    top = ordered[-max(_TAIL_ROWS, round(_TAIL_SHARE * len(ordered))) :]
    if (mean_excess := float(np.mean(top - top[0]))) == 0:
        return np.zeros(0), np.zeros(0)
    scale = mean_excess * (1 - _TAIL_SHAPE) + _TAIL_SHAPE * (top[-1] - top[0])
    return scale * (_TAIL_FACTORS**-_TAIL_SHAPE - 1) / _TAIL_SHAPE, _TAIL_FACTORS


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.3g}'):g}%"
