"""Finding a table's time and entities, and whether it is a log or a series."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from oddrow.columns.codec import AS_ASKED, Codec
from oddrow.columns.ignored import SINCE_A_START
from oddrow.columns.instants import DAY
from oddrow.columns.number import Number
from oddrow.columns.schema import Schema
from oddrow.columns.time import Time
from oddrow.context.events.choosing import amounts_of, as_events, entities_of
from oddrow.context.events.formats import known_format
from oddrow.context.series.choosing import as_series
from oddrow.context.sorted_rows import SortedRows
from oddrow.context.timeline import Timeline
from oddrow.errors import InputError, option, quoted, refuse_unless
from oddrow.tables.names import column_named

AUTO: Literal["auto"] = "auto"

_FEWEST_ROWS = 100  # with fewer there are no habits to learn
_MOSTLY_TIMED = 0.5  # of the rows


def choose_timeline(
    table: pl.DataFrame, schema: Schema, time: str, by: Sequence[str] | Literal["auto"], sampled: float
) -> Timeline | None:
    """None if nothing was named, and the table's dates are no timeline."""
    is_asked = time != AUTO or by != AUTO
    columns = [column for column in schema.columns if column.features or column.why != AS_ASKED]
    known = known_format([column.name for column in columns if table[column.name].count()])
    clock = _clock(table, schema, known.time if known and time == AUTO else time, is_asked)
    if clock is None or (table.height < _FEWEST_ROWS and not is_asked):
        remedy = option("time=", "--time")
        refuse_unless(not is_asked, f"no column holds times to put the entities' rows in order; name one with {remedy}")
        return None
    rows = SortedRows.of(table, clock.seconds(table[clock.name], str), sampled)
    named = None if by == AUTO else tuple(dict.fromkeys(column_named(name, table.columns) for name in by))
    refuse_unless(clock.name not in (named or ()), f"column {quoted(clock.name)} cannot be both time and entity")
    columns = [column for column in columns if column.name not in (clock.name, *(named or ()))]
    if not known and (series := as_series(rows, columns, named, is_asked)):
        readings = (column for column in columns if isinstance(column, Number) and column.name in series.numbers)
        return Timeline(clock, tuple(readings), series)
    entities = named if named is not None else known.by if known else entities_of(rows, columns)
    # Dates alone cannot put the rows of one day in order.
    if not is_asked and (not entities or rows.resolution >= DAY):
        return None
    columns = [column for column in columns if column.name not in entities]
    amounts = amounts_of(rows, columns)
    return Timeline(clock, amounts, as_events(rows, columns, entities, amounts, known))


def _clock(table: pl.DataFrame, schema: Schema, name: str, is_asked: bool) -> Time | None:
    """The column that was named, or else the finest time that does not follow another."""

    def as_time(column: Codec) -> Time:
        if isinstance(column, Time):
            return column
        return Time(column.name, column.why, column.spelling, None, False, 0.0, None, 0.0, (), ())

    if name != AUTO:
        clock = as_time(schema.columns[schema.names.index(column_named(name, schema.names))])
        is_timed = np.isfinite(clock.seconds(table[clock.name], str)).mean() > _MOSTLY_TIMED
        if not is_timed and is_asked:
            raise InputError(f"column {quoted(clock.name)} does not hold times")
        return clock if is_timed else None
    clocks = [as_time(one) for one in schema.columns if isinstance(one, Time) or one.why == SINCE_A_START]
    clocks = [one for one in clocks if table[one.name].count() > _MOSTLY_TIMED * table.height]
    clocks = [one for one in clocks if not _repeats_daily(one, table[one.name])]
    return max(clocks, key=lambda one: (one.since is None, table[one.name].n_unique()), default=None)


def _repeats_daily(clock: Time, cells: pl.Series) -> bool:
    """A time of day alone cannot put the rows of several days in order."""
    if clock.seen is not None:
        return False
    seconds = pl.Series(clock.seconds(cells, str), nan_to_null=True).drop_nulls().to_numpy()
    return bool(len(seconds) and seconds.min() > DAY and np.ptp(seconds) < DAY and (np.diff(seconds) < -DAY / 24).any())
