"""What the order of a sample's rows in time means for its fit: stretches, signals, and columns that wander."""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from oddrow.columns.schema import Schema
from oddrow.context.events.habits import EventHabits, typical_rows
from oddrow.context.events.windows import EventWindows
from oddrow.context.habits import Habits, Lesson, stretches_of
from oddrow.context.series.habits import SeriesHabits
from oddrow.context.timeline import FittedTimeline, Timeline
from oddrow.context.windows import Context

_WANDERS = 0.3  # the share of a column's variance that lies between stretches
_FEWEST_ROWS = 40  # of a machine, for its stretches to tell


@dataclass(frozen=True)
class Pace:
    """Facts about each row of a table in time."""

    stretches: np.ndarray  # each machine of a series has its own
    machines: np.ndarray
    is_typical: np.ndarray  # a flood has only a few such rows
    is_suspect: np.ndarray  # its signals alone make it an anomaly
    signals: np.ndarray

    @classmethod
    def of(cls, timeline: Timeline, context: Context) -> Pace:
        """Without signals."""
        windows, count = timeline.windows, len(context)
        if isinstance(windows, EventWindows):
            machines, is_typical = np.zeros(count, np.uint64), typical_rows(windows, context)
        else:
            machines, is_typical = windows.machines(context["keys"]), np.ones(count, bool)
        stretches = np.zeros(count, int)
        for rows in pl.DataFrame({"machine": machines}).with_row_index().partition_by("machine"):
            own = rows["index"].to_numpy()
            stretches[own] = stretches_of(context["time"][own], is_typical[own])[1]
        return cls(stretches, machines, is_typical, np.zeros(count, bool), np.zeros((count, 0)))

    def of_rows(self, rows: np.ndarray) -> Pace:
        return Pace(*(getattr(self, field.name)[rows] for field in fields(self)))


def learn_habits(
    timeline: Timeline,
    context: Context,
    may_teach: np.ndarray,
    is_trusted: np.ndarray,
    is_vouched: np.ndarray,
    for_own_rows: bool,
) -> tuple[FittedTimeline, Pace]:
    """Twice, if some rows stand far out: an attack must not become its attacker's habit."""
    pace = Pace.of(timeline, context)
    kind: type[Habits] = SeriesHabits if timeline.is_series else EventHabits
    lesson = Lesson(
        context,
        pace.stretches,
        may_teach,
        is_vouched,
        pace.is_typical,
        for_own_rows,
        bool(is_trusted[may_teach].all()),
    )
    habits, signals = kind.fit(timeline.windows, lesson)
    is_suspect = habits.suspects(timeline.windows, lesson, signals) & ~is_trusted
    if is_suspect.any() and (may_teach & ~is_suspect & pace.is_typical).sum() > _FEWEST_ROWS:
        habits, signals = kind.fit(timeline.windows, lesson._replace(may_teach=may_teach & ~is_suspect))
        is_suspect |= habits.suspects(timeline.windows, lesson, signals) & ~is_trusted
    if (may_teach & ~is_suspect & pace.is_typical).sum() <= _FEWEST_ROWS:
        is_suspect[:] = False
    fitted = FittedTimeline(timeline.clock, timeline.numbers, timeline.windows, habits)
    return fitted, Pace(pace.stretches, pace.machines, pace.is_typical, is_suspect, signals)


def find_wandering(schema: Schema, features: np.ndarray, pace: Pace) -> np.ndarray:
    """A mask over the features: amounts whose level, for most machines' rows, differs much from stretch to stretch."""
    wanders = np.zeros(len(schema.features), bool)
    slots = [slot for slot, feature in enumerate(schema.features) if feature.is_amount]
    rows = pl.DataFrame(features[:, slots], orient="row").fill_nan(None)
    numbers = pl.col(rows.columns)
    # Ranks, so that a few wild readings neither make a column wander nor hide that it does.
    rows = rows.with_columns(machine=pace.machines, stretch=pace.stretches).filter(
        pl.len().over("machine") >= _FEWEST_ROWS
    )
    if not (slots and rows.height):
        return wanders
    ranks = rows.with_columns(numbers.rank().over("machine"))
    between = (numbers.mean().over("machine", "stretch") - numbers.mean().over("machine")) ** 2
    shares = ranks.select((between / numbers.var().over("machine")).fill_nan(0).mean()).fill_null(0)
    wanders[slots] = shares.to_numpy()[0] > _WANDERS
    return wanders
