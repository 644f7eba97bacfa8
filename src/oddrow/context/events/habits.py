"""From a log's measures to signals. Each kind of evidence is put on one scale by itself, for each entity and pair."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from oddrow.context.events.lines import leads_of, lines_of, spreads, strongest, subjects_of
from oddrow.context.events.norms import EventNorms, periods_of
from oddrow.context.events.telling import Telling
from oddrow.context.events.windows import LONG, MIDDLE, SHORT, EventWindows, Measure
from oddrow.context.habits import CellOf, Habits, Lesson, Remark, Trace, stretches_of
from oddrow.context.keys import joint, mixed
from oddrow.context.windows import Context
from oddrow.maths.arrays import Array
from oddrow.maths.surprise import Surprise

# On the scale of surprise. Failures and regularity come as logarithms of a ratio, so theirs also change the unit.
_WEIGHTS = {"rate": 0.8, "fan-out": 1.0, "first use": 0.7, "amount": 1.2, "failures": 4.0, "regularity": 18.0}
_OF_ACTOR, _OF_PARTNER = 1.5, 0.7  # times a pair's rate: a row is seldom to blame for how busy its partner is
_OF_PAIR_IN_SCAN = 1.4  # a scan has met more of the pairs than a model for later rows has
_LEAST_SLOPE = 0.2  # a measure must grow by a fifth for each unit of surprise, however steady it was in training
_FEWEST_KEPT, _BUSY = 10, 0.9  # rows of one entity in one period; and the quantile of such counts that is kept whole
_FAR = 10.0  # a row with signals so strong is taken for an anomaly
_MOSTLY_FAR = 0.5  # of an actor's rows in a period
_PLAINLY_OVER = 0.2  # the least excess that is put into words


def _by_period(windows: EventWindows, context: Context, who: tuple[int, ...]) -> np.ndarray:
    """A number for each row, which the rows of one entity in one period share."""
    cells = mixed(joint(context["keys"], who)) + periods_of(windows, context).view(np.uint64)
    return np.unique(cells, return_inverse=True)[1]


def typical_rows(windows: EventWindows, context: Context) -> np.ndarray:
    """Of each entity's rows in a period, no more are kept than a busy entity has."""
    chances = np.ones(len(context))
    for who in dict.fromkeys([windows.actor, *((at,) for at in range(len(windows.by)))]):
        groups = _by_period(windows, context, who)
        sizes = np.bincount(groups)
        chances = np.minimum(chances, max(_FEWEST_KEPT, np.quantile(sizes, _BUSY)) / sizes[groups])
    return mixed(context["rank"].view(np.uint64) + np.uint64(1)) / 2.0**64 < chances


class EventHabits(Habits, frozen=True, tag="events"):
    norms: tuple[EventNorms, ...]  # one, or in a scan one for each stretch
    edges: Annotated[Array, "edges"]  # the times between those stretches
    surprise: Surprise
    weights: Annotated[Array, "lines"]
    excused: tuple[str, ...]  # the kinds of evidence that an entity's own habit, or a pair's age, can make usual
    chance_regularity: float = 3.0  # what random gaps often reach
    clear_beat: float = 1.5  # past this excess a beat is certain, and being more exact adds little
    polling_seconds: float = 30.0  # a beat this quick counts half, as programs poll their servers so
    unevenness: float = 1.5  # the middle span's rate counts up to so many times what the short one's would give
    least_fan_out: float = 1.5
    least_amount: float = 0.05  # spreads above the median, below which all amounts are alike

    power: ClassVar[float] = 4.0

    @classmethod
    def fit(cls, windows: EventWindows, lesson: Lesson) -> tuple[Self, np.ndarray]:
        context, lines = lesson.context, lines_of(windows)
        weights = np.array([_weight(windows, line, lesson.for_own_rows) for line in lines])
        # A scan has no earlier days to show that a beat was always there, and a beacon may last the whole file.
        # Nor do failures become a habit, unless the user says that the rows are normal.
        excused: tuple[str, ...] = ("rate", "fan-out", "first use") + (() if lesson.for_own_rows else ("regularity",))
        excused += ("failures",) if lesson.is_clean else ()
        habits = cls((), np.zeros(0), Surprise.fit(np.zeros((1, len(lines))), _LEAST_SLOPE), weights, excused)
        excess, tried = np.zeros((len(lines), len(context)), np.float32), []
        for teachers, is_own in lesson.trials(is_forward=not lesson.for_own_rows, margin=windows.period):
            tried.append(EventNorms.fit(windows, context[teachers], lesson.is_vouched[teachers]))
            excess[:, is_own] = habits._excess(windows, tried[-1], context[is_own])
        surprise = Surprise.fit(excess[:, lesson.is_typical & lesson.may_teach].T, _LEAST_SLOPE)
        if lesson.for_own_rows:
            habits = replace(habits, norms=tuple(tried), edges=stretches_of(context["time"], lesson.is_typical)[0])
        else:
            final = EventNorms.fit(windows, context[lesson.may_teach], lesson.is_vouched[lesson.may_teach])
            habits = replace(habits, norms=(final,))
        habits = replace(habits, surprise=surprise)
        return habits, strongest(windows, habits._weighed(windows, excess))

    def signals(self, windows: EventWindows, context: Context) -> np.ndarray:
        return strongest(windows, self._weighed(windows, self._excesses(windows, context)))

    def suspects(self, windows: EventWindows, lesson: Lesson, signals: np.ndarray) -> np.ndarray:
        """And with such a row, the others of its pair in that period, as an attack's first rows look mild."""
        context = lesson.context
        is_far = np.linalg.norm(signals, self.power, axis=1) > _FAR

        def shares(who: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
            groups = _by_period(windows, context, who)
            return (np.bincount(groups, rows) / np.bincount(groups))[groups]

        is_spread = is_far & spreads(windows, leads_of(windows, signals))
        return (shares(windows.pair, is_far) > 0) | (shares(windows.actor, is_spread) > _MOSTLY_FAR)

    def subjects(self, windows: EventWindows, context: Context, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return subjects_of(windows, signals)

    def remarks(self, windows: EventWindows, context: Context, cell_of: CellOf) -> list[list[Remark]]:
        return self._telling(windows).remarks(context, cell_of)

    def trace(self, windows: EventWindows, context: Context, peak: int) -> tuple[np.ndarray, Trace]:
        return self._telling(windows).trace(context, peak)

    def _telling(self, windows: EventWindows) -> Telling:
        def strengths(context: Context) -> np.ndarray:
            excess = self._excesses(windows, context)
            return self._weighed(windows, excess) * (excess > _PLAINLY_OVER)

        return Telling(windows, strengths, self._by_stretch, self.excused)

    def _by_stretch(self, context: Context, function: Callable[[EventNorms, Context], np.ndarray]) -> np.ndarray:
        """`function` gives (anything, rows), for rows and the norms that judge them."""
        if len(self.norms) == 1:
            return function(self.norms[0], context)
        stretches = np.searchsorted(self.edges, context["time"])
        parts = [function(norms, context[stretches == at]) for at, norms in enumerate(self.norms)]
        return np.concatenate(parts, axis=1)[:, np.argsort(np.argsort(stretches, kind="stable"))]

    def _excesses(self, windows: EventWindows, context: Context) -> np.ndarray:
        return self._by_stretch(context, partial(self._excess, windows))

    def _excess(self, windows: EventWindows, norms: EventNorms, context: Context) -> np.ndarray:
        """(lines, rows): the log of how many times the usual each measure is."""
        keys, measures = np.asfortranarray(context["keys"]), np.ascontiguousarray(context["measures"].T)
        lines, actors, count = lines_of(windows), joint(keys, windows.actor), len(windows.measures) - 1
        excess = np.empty((len(lines), len(context)), np.float32)
        excess[:count] = np.log1p(measures[:count]) - norms.usual_peaks(windows, keys, self.excused)
        for place, first_use in enumerate(norms.first_uses, count):
            excess[place] = first_use(actors, joint(keys, lines[place].who))
        if norms.amounts:
            above = norms.amounts.spreads_above(actors, measures[windows.gap_place + 1 :])
            excess[-1] = np.log(np.maximum(above.max(axis=0), self.least_amount))
        by_line = dict(zip(windows.measures, measures, strict=False))
        for place, line in enumerate(lines):
            excess[place] = self._tempered(windows, line, excess[place], by_line, measures[windows.gap_place])
        return excess

    def _tempered(
        self,
        windows: EventWindows,
        line: Measure,
        excess: np.ndarray,
        measures: dict[Measure, np.ndarray],
        gap: np.ndarray,
    ) -> np.ndarray:
        """One line's excess, less what the row's other measures explain."""

        def rate(who: tuple[int, ...], span: int) -> np.ndarray:
            return np.maximum(measures[Measure("rate", who, span)], 1)

        if line.kind == "failures":
            # By the share that fail. What else a failing actor does, with success, is not to blame.
            of_pair = measures[Measure("failures", windows.pair, MIDDLE)] / rate(windows.pair, MIDDLE)
            return np.maximum(excess, 0) * np.minimum(measures[line] / rate(line.who, line.span), of_pair)
        if line.kind == "regularity":
            excess = np.minimum(excess, np.log1p(measures[line]) - math.log1p(self.chance_regularity))
            excess = self.clear_beat * np.tanh(excess / self.clear_beat) * gap / (gap + self.polling_seconds)
        if line == Measure("rate", windows.actor, MIDDLE):
            # A burst that is over says nothing of what its actor does next.
            going_on = self.unevenness * rate(line.who, SHORT) * windows.spans[MIDDLE] / windows.spans[SHORT]
            excess = excess - np.maximum(np.log1p(measures[line]) - np.log1p(going_on), 0)
        if line.kind == "fan-out":  # turning to one is no spreading, however seldom the entity acts at all
            excess = np.where(measures[line] < self.least_fan_out, excess - np.log1p(measures[line]), excess)
        if line.kind not in self.excused or line.kind == "fan-out":
            return excess
        # What a pair has kept up for many hours is no longer news.
        kept_up = 1 - rate(windows.pair, MIDDLE) / rate(windows.pair, LONG)
        return np.minimum(excess, excess / (1 + measures[Measure("age", windows.pair, LONG)] * kept_up))

    def _weighed(self, windows: EventWindows, excess: np.ndarray) -> np.ndarray:
        """Failures and beats keep a scale of their own: where many rows have them, each is no less suspect."""
        lines = self.surprise(excess.T).T
        has_own_scale = [line.kind in ("failures", "regularity") for line in lines_of(windows)]
        lines[has_own_scale] = np.maximum(excess[has_own_scale], 0)
        return lines * self.weights[:, None].astype(np.float32)


def _weight(windows: EventWindows, line: Measure, for_own_rows: bool) -> float:
    if line.kind != "rate":
        return _WEIGHTS[line.kind]
    if line.who == windows.pair:
        return _WEIGHTS["rate"] * (_OF_PAIR_IN_SCAN if for_own_rows else 1)
    return _WEIGHTS["rate"] * (_OF_ACTOR if line.who == windows.actor else _OF_PARTNER)
