"""What both kinds of habits supply, and the stretches of time on which they are fitted and tried."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from oddrow.columns.codec import Expected
from oddrow.context.windows import Context
from oddrow.maths.params import Params

STRETCHES = 4  # more would leave too few rows in each to show how stretches differ

CellOf = Callable[[str, int], object]  # from a column's name and a row


class Remark(NamedTuple):
    """One thing that is unusual about a row's context."""

    kind: str  # alike for rows with like reasons
    text: str
    column: str  # most to blame
    value: str  # of the measure
    expected: Expected
    is_strong: bool = True  # a weak one is told only for want of any other reason


class Trace(NamedTuple):
    """A measure over some rows, for a chart."""

    title: str
    values: np.ndarray
    low: np.ndarray  # the usual range
    high: np.ndarray


class Lesson(NamedTuple):
    """The rows that habits are fitted on."""

    context: Context
    stretches: np.ndarray  # each row's, from 0
    may_teach: np.ndarray  # not a labelled anomaly, nor taken for one
    is_vouched: np.ndarray  # a user confirmed it, so every fit learns it
    is_typical: np.ndarray  # a sample in which a flood has no more rows than a busy entity
    for_own_rows: bool
    is_clean: bool  # the user says that all ordinary rows are normal

    def of_rows(self, rows: np.ndarray) -> Lesson:
        context, stretches, may_teach, is_vouched, is_typical = (field[rows] for field in self[:-2])
        return Lesson(context, stretches, may_teach, is_vouched, is_typical, self.for_own_rows, self.is_clean)

    def trials(self, is_forward: bool, margin: float = 0.0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each stretch: the rows to learn from, and its own.

        With `is_forward` those are the earlier stretches, as later rows will have them; otherwise, and for the first,
        all the others. Rows within `margin` seconds of a stretch do not teach it, as the half of an attack before its
        edge would excuse the half after.
        """
        for stretch in range(STRETCHES):
            is_own = self.stretches == stretch
            times = self.context["time"]
            own = times[is_own & np.isfinite(times)]
            is_apart = ~is_own & ~(
                (times > own.min(initial=np.inf) - margin) & (times < own.max(initial=-np.inf) + margin)
            )
            earlier = [is_apart & (self.stretches < stretch)] if is_forward else []
            choices = [*earlier, is_apart, ~is_own, np.ones_like(is_own)]
            teachers = next(rows for choice in choices if (rows := choice & self.may_teach).sum() > 1)
            yield teachers | self.is_vouched, is_own


class Habits(Params, frozen=True):
    """Turns measures into signals, which are 0 or more. All methods take the windows that made the measures."""

    power: ClassVar[float]  # signals add up as this norm

    @classmethod
    def fit(cls, windows: Any, lesson: Lesson) -> tuple[Self, np.ndarray]:
        """And the signals of the lesson's rows, each by habits that were learnt without its stretch."""
        raise NotImplementedError

    def signals(self, windows: Any, context: Context) -> np.ndarray:
        """(rows, signals)."""
        raise NotImplementedError

    def remarks(self, windows: Any, context: Context, cell_of: CellOf) -> list[list[Remark]]:
        """For each row, the strongest first. A row may have none, or just one that is weak."""
        raise NotImplementedError

    def suspects(self, windows: Any, lesson: Lesson, signals: np.ndarray) -> np.ndarray:
        """The lesson's rows that stand so far out that they are taken for anomalies."""
        raise NotImplementedError

    def subjects(self, windows: Any, context: Context, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, entities): whether each entity is part of what is unusual. And for each row, whether that is clear."""
        return np.ones((len(context), len(windows.by)), bool), np.ones(len(context), bool)

    def trace(self, windows: Any, context: Context, peak: int) -> tuple[np.ndarray, Trace]:
        """What is most unusual at the row `peak`: the rows that it is also measured on, and its course over them."""
        raise NotImplementedError


def stretches_of(times: np.ndarray, is_typical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times that cut the typical rows into equal stretches, and each row's stretch."""
    known = times[is_typical & np.isfinite(times)]
    edges = np.quantile(known if len(known) else [0.0], np.arange(1, STRETCHES) / STRETCHES, method="lower")
    return edges, np.searchsorted(edges, times)
