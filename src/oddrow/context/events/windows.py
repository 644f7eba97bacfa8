"""Windows over a log: what each entity, and each pair, has done lately.

A window fades and has no edge: a row of age `a` counts as exp(−a / span). So an entity needs only a few numbers.
"""

from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from oddrow.context.keys import BLANK, joint, keys_of
from oddrow.context.memory import Visit
from oddrow.context.windows import Context, Readings, State, Windows

SHORT, MIDDLE, LONG = range(3)

_NEVER = 1e30  # seconds since a row that there has not been
_FADED = 30.0  # spans, after which nothing is left of a row; exp is slow where its result underflows
_STEADY = 5.0  # a regularity that chance seldom gives
_LARGEST = 1e30  # of a number, so that it fits a float32


class Measure(NamedTuple):
    """An aggregate: how, by whom, of which column, over which span. Columns are counted among the keyed ones."""

    kind: Literal["rate", "fan-out", "failures", "regularity", "age", "first use", "amount"]
    who: tuple[int, ...]
    span: int
    what: int = -1

    @property
    def with_value(self) -> tuple[int, ...]:
        return tuple(sorted((*self.who, self.what)))


class Failure(NamedTuple):
    """A row failed if `column` holds one of the `values`, unless column `unless` holds one of the `excuses`."""

    column: str
    values: tuple[str, ...]  # in lower case
    word: str = "failed"
    unless: str = ""
    excuses: tuple[str, ...] = ()


class EventWindows(Windows, frozen=True, dict=True, tag="events"):
    watched: tuple[str, ...]  # columns whose values an entity can fan out over, or use for the first time
    failure: Failure | None
    spans: tuple[float, float, float]
    resolution: float  # of the times
    nouns: dict[str, str]  # what a known format calls the values of a column, in the plural
    chores: tuple[str, ...]  # values of the first watched column whose rows beat by design
    least_change: float = 0.02  # gaps that differ by less are alike
    prior_gaps: float = 3.0  # so many irregular ones go before a pair's own
    rhythm_rows: float = 32.0  # regularity looks at about so many gaps
    pauses_in_span: float = 30.0  # rows closer than this part of the short span are one visit, with no gap
    age_spans: float = 12.0  # long spans, over which a pair's time of activity fades

    @property
    def keyed(self) -> tuple[str, ...]:
        return self.by + self.watched

    @property
    def actor(self) -> tuple[int, ...]:
        """Who acts: the first entity, or the log as a whole."""
        return (0,) if self.by else ()

    @property
    def pair(self) -> tuple[int, ...]:
        """The actor with its first partner, which is another entity or else a watched value."""
        return tuple(range(min(len(self.actor) + 1, len(self.keyed))))

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        """In the context, the row's own numbers follow these."""
        actor, pair, every_span = self.actor, self.pair, (SHORT, MIDDLE, LONG)
        others = [(at,) for at in range(1, len(self.by))]
        # The long rate of one entity would hang an alarm on all that it does for hours after a burst.
        found = [Measure("rate", who, span) for who in (actor, *others) for span in (SHORT, MIDDLE)]
        found += [Measure("rate", pair, span) for span in every_span]
        for what in range(len(actor), len(self.keyed)):
            found += [Measure("fan-out", actor, span, what) for span in every_span]
        found += [Measure("fan-out", who, span, 0) for who in others for span in (SHORT, MIDDLE)]
        if self.failure:
            found += [
                Measure("failures", who, span)
                for who in (actor, pair)
                for span in (MIDDLE, LONG)
                if span == MIDDLE or who == pair
            ]
        return tuple(dict.fromkeys([*found, Measure("regularity", pair, LONG), Measure("age", pair, LONG)]))

    @property
    def measure_count(self) -> int:
        return len(self.measures) + 1 + len(self.numbers)

    @property
    def gap_place(self) -> int:
        """Where the context has the pair's typical gap, for wording."""
        return len(self.measures)

    def patience(self, context: Context) -> np.ndarray:
        """A slow beat is still one incident."""
        pauses = context["measures"][:, self.gap_place] * (context["measures"][:, self.gap_place - 2] > _STEADY)
        return np.maximum(super().patience(context), 2 * pauses)

    def measure(self, state: State, readings: Readings, clock: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        result = np.zeros((self.measure_count, len(readings)), np.float32)
        result[self.gap_place + 1 :] = readings["numbers"][:, : len(self.numbers)].T.clip(-_LARGEST, _LARGEST)
        if (is_placed := ~np.isnan(clock)).any():
            rows = slice(None) if is_placed.all() else is_placed
            result[: self.gap_place + 1, rows] = self._of_placed(state, readings[rows], clock[rows], ranks[rows])
        return result.T

    def _of_placed(self, state: State, readings: Readings, clock: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        keys = np.asfortranarray(readings["keys"])

        @cache
        def visit(who: tuple[int, ...]) -> tuple[Visit, np.ndarray, np.ndarray]:
            """And the seconds since each row's entity was last seen, and whether the row has one."""
            entities = joint(keys, who)
            one = state.memories[f"of {who}"].visit(entities, ranks)
            silence = np.fmin(clock - one.previous("clock", clock), _NEVER)
            return one, np.maximum(silence, 0).astype(np.float32), entities != BLANK

        @cache
        def left(who: tuple[int, ...], span: int) -> np.ndarray:
            return _left(visit(who)[1], self.spans[span])

        def added(measure: Measure) -> np.ndarray | float:
            if measure.kind == "fan-out":  # a value counts as much as its last use has faded
                return (1 - left(measure.with_value, measure.span)) * visit(measure.with_value)[2]
            return readings["numbers"][:, -1] if measure.kind == "failures" else 1.0

        result, counts = np.empty((self.gap_place + 1, len(clock)), np.float32), self.measures[:-2]
        for who, span in dict.fromkeys((measure.who, measure.span) for measure in counts):
            places = [at for at, measure in enumerate(counts) if (measure.who, measure.span) == (who, span)]
            for place in places:
                result[place] = added(counts[place])
            one, _, is_filled = visit(who)
            result[places] = one.summed(f"span {span}", result[places], left(who, span)) * is_filled
        for place, measure in enumerate(counts):
            if measure.kind == "fan-out" and measure.span != SHORT:
                # Long after a scan its host still has a wide fan-out, but a row that repeats a value is no part of it.
                _, silence, is_filled = visit(measure.with_value)
                result[place] *= is_filled & (silence > self.spans[LONG])
        one, silence, is_filled = visit(self.pair)
        regularity, pause = self._regularity(one, readings)
        result[-3:] = np.array([regularity, self._age(one, silence), pause]) * is_filled
        return result

    def _regularity(self, pair: Visit, readings: Readings) -> tuple[np.ndarray, np.ndarray]:
        """One over the typical relative change from gap to gap; and the typical gap.

        The mean is geometric, so a few other rows among the beats do not hide them.
        """
        gaps = np.abs(readings["time"] - pair.previous("time", readings["time"])).clip(max=_NEVER).astype(np.float32)
        is_pause = gaps > max(2 * self.resolution, self.spans[SHORT] / self.pauses_in_span)
        pause = pair.latest("pause", np.where(is_pause, gaps, np.nan)[None])[0]
        change = np.abs(np.log(pause / pair.previous("pause before", pause)))
        counts = is_pause & ~np.isnan(change)
        if self.chores:
            counts &= ~np.isin(readings["keys"][:, len(self.by)], self._chore_keys)
        # Coarse times make gaps look more alike than they are.
        likeness = np.where(counts, -np.log(np.minimum(change + self.least_change + self.resolution / pause / 2, 1)), 0)
        kept = np.where(counts, 1 - 1 / self.rhythm_rows, 1.0)
        terms = np.array([counts, likeness, np.where(counts, np.log(pause), 0)], np.float32)
        number, total, log_pauses = pair.summed("rhythm", terms, kept)
        usual_pause = np.exp(log_pauses / np.maximum(number, 1))
        lasted = number * usual_pause  # keep-alives beat for minutes, and beacons for hours
        return np.exp(total / (number + self.prior_gaps)) * lasted / (lasted + self.spans[MIDDLE]), usual_pause

    @cached_property
    def _chore_keys(self) -> np.ndarray:
        return keys_of(pl.Series(self.chores))

    def _age(self, pair: Visit, silence: np.ndarray) -> np.ndarray:
        """For how many long spans the pair has been active."""
        active = np.where(silence < _NEVER, np.minimum(silence, self.spans[MIDDLE]), 0) / self.spans[LONG]
        return pair.summed("age", active[None], _left(silence, self.age_spans * self.spans[LONG]))[0]


def _left(seconds: np.ndarray, span: float) -> np.ndarray:
    """The weight of a row that is so old."""
    return np.exp(-np.minimum(seconds / span, _FADED))
