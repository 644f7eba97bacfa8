"""Finding a table's time and entities, whether it is a log or a series, and windows that suit its pace."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
import polars as pl

from oddrow.columns.category import Category
from oddrow.columns.codec import AS_ASKED, Codec
from oddrow.columns.ignored import IDENTIFIER, SINCE_A_START
from oddrow.columns.instants import DAY
from oddrow.columns.number import Number
from oddrow.columns.schema import Schema
from oddrow.columns.survey import ADDRESS
from oddrow.columns.time import Time
from oddrow.context.events import EventWindows, Failure
from oddrow.context.formats import FAILURE_WORDS, FORMATS, LogFormat, http_failure
from oddrow.context.keys import BLANK, joint, keys_of
from oddrow.context.series import SeriesWindows
from oddrow.context.timeline import Timeline
from oddrow.errors import InputError, option, quoted, refuse_unless
from oddrow.tables.names import column_named, find, words_of

AUTO: Literal["auto"] = "auto"

_FEWEST_ROWS = 100  # with fewer there are no habits to learn
_MOSTLY_TIMED = 0.5  # of the rows
_STEADY, _STEP_SLACK = 0.6, 0.25  # the share of gaps that are one step, and how much a step may vary
_MOST_TIES = 0.05  # of a machine's readings, at the time of the one before
_FOLLOWS = 0.5  # the rank correlation of consecutive readings, from which a column is a sensor's
_FEWEST_READINGS = 20  # of a machine, on average
_FEWEST_RETURNS = 0.05  # the share of rows whose entity has been seen before
_MOST_WATCHED, _MOST_AMOUNTS, _MOST_TRIED, _FEW_VALUES = 2, 8, 6, 20
_BREAK, _BREAK_COST = 10, 200  # steps in a gap that breaks a series; and its cost, beside that of a usual step
_COLUMN_COST = 1.05  # each column that names machines must make the series smoother by this
_SERIES_PERIOD = 32  # steps
_FEWEST_PERIODS = 8  # in a table, for it to be given slower spans
# From the quickest. The first that suits the entities' pace is taken.
_SPANS = ((60.0, 900.0, 14_400.0), (3600.0, DAY, 7 * DAY), (DAY, 7 * DAY, 90 * DAY))

_ACTORS = {"src", "source", "orig", "client", "user", "username", "customer", "account", "card", "caller", "sender"}
_ACTORS |= {"saddr", "srcip", "remote", "employee", "member", "login", "cardholder", "principal", "payer"}
_PARTNERS = {"dst", "dest", "destination", "resp", "server", "target", "merchant", "vendor", "supplier", "recipient"}
_PARTNERS |= {"daddr", "dstip", "payee", "receiver"}
_MACHINES = {"host", "hostname", "machine", "device", "sensor", "node", "computer", "ip", "meter", "station", "unit"}
_NOT_ENTITIES = {
    "type",
    "kind",
    "agent",
    "country",
    "category",
    "class",
    "status",
    "group",
    "port",
    "p",
    "sport",
    "dport",
}


@dataclass(frozen=True)
class _Rows:
    """A sample in time order. It holds the share `sampled` of the table."""

    frame: pl.DataFrame
    times: np.ndarray
    sampled: float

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
        lulls = self.times[_FEWEST_READINGS:] - self.times[:-_FEWEST_READINGS]
        return float(np.quantile(lulls, 0.99)) * self.sampled if len(lulls) else _SPANS[-1][-1]

    @cached_property
    def resolution(self) -> float:
        steps = np.diff(np.unique(self.times))
        return max(float(steps.min(initial=DAY)), 1e-6)


def choose_timeline(
    table: pl.DataFrame, schema: Schema, time: str, by: Sequence[str] | Literal["auto"], sampled: float
) -> Timeline | None:
    """None if nothing was named, and the table's dates are no timeline."""
    is_asked = time != AUTO or by != AUTO
    columns = [column for column in schema.columns if column.features or column.why != AS_ASKED]
    known = _known_format([column.name for column in columns])
    clock = _clock(table, schema, known.time if known and time == AUTO else time, is_asked)
    if clock is None or (table.height < _FEWEST_ROWS and not is_asked):
        remedy = option("time=", "--time")
        refuse_unless(not is_asked, f"no column holds times to put the entities' rows in order; name one with {remedy}")
        return None
    rows = _in_time_order(table, clock, sampled)
    named = None if by == AUTO else tuple(dict.fromkeys(column_named(name, table.columns) for name in by))
    refuse_unless(clock.name not in (named or ()), f"column {quoted(clock.name)} cannot be both time and entity")
    columns = [column for column in columns if column.name not in (clock.name, *(named or ()))]
    if not known and (series := _as_series(rows, columns, named, is_asked)):
        readings = (column for column in columns if isinstance(column, Number) and column.name in series.numbers)
        return Timeline(clock, tuple(readings), series)
    entities = named if named is not None else known.by if known else _entities(rows, columns)
    # Dates alone cannot put the rows of one day in order.
    if not is_asked and (not entities or rows.resolution >= DAY):
        return None
    columns = [column for column in columns if column.name not in entities]
    numbers = [one for one in columns if isinstance(one, Number) and one.role == Number.role]
    amounts = tuple(one for one in numbers if not _is_status(one, rows))[:_MOST_AMOUNTS]
    return Timeline(clock, amounts, _as_events(rows, columns, entities, amounts, known))


def _known_format(names: Sequence[str]) -> LogFormat | None:
    """With its columns as this table spells them."""
    for known in FORMATS:
        spelled = {name: find(name, names) or "" for name in known.columns} | {"": ""}
        if all(spelled[name] for name in known.columns):
            failure = known.failure
            return LogFormat(
                known.name,
                spelled[known.time],
                tuple(spelled[name] for name in known.by),
                tuple(spelled[name] for name in known.watched),
                failure and failure._replace(column=spelled[failure.column], unless=spelled[failure.unless]),
                {spelled[name]: noun for name, noun in known.nouns.items() if name in spelled},
                known.chores,
            )
    return None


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


def _in_time_order(table: pl.DataFrame, clock: Time, sampled: float) -> _Rows:
    times = clock.seconds(table[clock.name], str)
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    return _Rows(table[order], times[order], sampled)


def _as_series(
    rows: _Rows, columns: list[Codec], named: tuple[str, ...] | None, is_asked: bool
) -> SeriesWindows | None:
    """Of the ways to split the rows among machines, the one that gives the smoothest series, if any gives one."""
    numbers = [column for column in columns if isinstance(column, Number)]
    categories = [one.name for one in columns if isinstance(one, Category) and len(one.values) > 1][:_MOST_TRIED]
    numbered = [one.name for one in numbers if words_of(one.name)[-1] in _MACHINES]
    choices = [(), *((name,) for name in categories + numbered), *combinations(categories, 2)]
    found = [
        series
        for by in (choices if named is None else [named])
        if (series := _split_by(rows, by, [one for one in columns if one.name not in by], is_asked))
    ]
    return min(found, key=lambda series: series[0])[1] if found else None


def _split_by(
    rows: _Rows, by: tuple[str, ...], columns: list[Codec], is_asked: bool
) -> tuple[float, SeriesWindows] | None:
    """A series has numbers, which come at a steady step or follow on from each other. The float is its roughness."""
    readings = [column for column in columns if isinstance(column, Number)]
    if not readings:
        return None
    gaps = rows.gaps(by)
    machines = len(rows.times) - len(gaps)
    if not len(gaps) or len(rows.times) < _FEWEST_READINGS * machines or (gaps == 0).mean() > _MOST_TIES:
        return None
    step = float(np.quantile(gaps[gaps > 0], rows.sampled / 2))  # in a sample, only the shortest gaps are single steps
    is_steady = (np.abs(gaps - step) <= _STEP_SLACK * step).mean() > _STEADY * rows.sampled
    roughness, follows = _continuity(rows, by, readings)
    is_mostly_readings = 2 * len(readings) > len(columns)
    if is_steady:
        # A date for each row, as a register has, does not make its rows readings.
        is_series = follows or is_asked or (step < DAY and is_mostly_readings)
    else:
        is_series = follows and is_mostly_readings
    if not is_series:
        return None
    breaks = np.mean((gaps == 0) | (gaps > _BREAK * step / rows.sampled))
    cost = roughness * _COLUMN_COST ** len(by) * (1 + _BREAK_COST * breaks) * (1 if is_steady else _BREAK_COST)
    return cost, _series_windows(rows, by, readings, step)


def _series_windows(rows: _Rows, by: tuple[str, ...], numbers: list[Number], step: float) -> SeriesWindows:
    period = _SERIES_PERIOD * step
    return SeriesWindows(by, tuple(one.name for one in numbers), period, max(period, rows.lull), step)


def _continuity(rows: _Rows, by: Sequence[str], numbers: list[Number]) -> tuple[float, bool]:
    """How far readings are from the one before, in squared deviations; and whether most columns follow on."""
    (earlier, later), entities = rows.neighbours(by), rows.entities(by)
    values = pl.DataFrame([pl.Series(one.name, one.quietly(rows.frame[one.name]), nan_to_null=True) for one in numbers])
    standard = values.select((pl.all() - pl.all().mean()) / pl.all().std()).to_numpy()
    own = pl.all().rank().over(pl.lit(pl.Series(entities)))
    ranks = values.select(own / pl.all().count().over(pl.lit(pl.Series(entities)))).to_numpy()
    varies = np.isfinite(standard).any(axis=0)
    if not varies.any():
        return 0.0, False
    ranks = np.nan_to_num(ranks - 0.5)[:, varies]
    correlations = (ranks[earlier] * ranks[later]).mean(axis=0) / (np.square(ranks).mean(axis=0) + 1e-3)
    roughness = np.square(np.nan_to_num(standard[later] - standard[earlier])[:, varies]).mean()
    return float(roughness), bool(np.median(correlations) > _FOLLOWS)


def _entities(rows: _Rows, columns: list[Codec]) -> tuple[str, ...]:
    """Who acts, and upon whom: told by name, or by holding network addresses."""

    def returns(column: Codec) -> bool:
        cells = rows.frame[column.name].drop_nulls()
        return 2 * len(cells) > rows.frame.height and cells.n_unique() < (1 - _FEWEST_RETURNS) * len(cells)

    def named(words: set[str]) -> list[str]:
        return [one.name for one in fit if words.intersection(words_of(one.name))]

    fit = [
        column
        for column in columns
        if (column.role == Category.role or column.why == IDENTIFIER or _is_one_word_of(column, _ACTORS | _MACHINES))
        and words_of(column.name)[-1] not in _NOT_ENTITIES
        and returns(column)
    ]
    addresses = [one.name for one in fit if isinstance(one, Category) and _holds_addresses(one)]
    partners = named(_PARTNERS)
    actors = [name for name in named(_ACTORS) + addresses + named(_MACHINES) if name not in partners]
    # Of 'src_ip' and 'user', the address acts: one source tries many users.
    actors.sort(key=lambda name: name not in addresses)
    partners += [name for name in addresses if name not in actors[:1] and not _ACTORS.intersection(words_of(name))]
    return tuple(dict.fromkeys(actors[:1] + partners[:1]))


def _holds_addresses(column: Category) -> bool:
    commonest = [value for value in column.values[:_FEW_VALUES] if value]
    return 2 * sum(ADDRESS.fullmatch(value) is not None for value in commonest) > len(commonest)


def _is_one_word_of(column: Codec, words: set[str]) -> bool:
    """As a column of numbers called 'user' or 'card' is, but not 'src_bytes'."""
    return isinstance(column, Number) and set(words_of(column.name)) - {"no", "number", "nr"} <= words


def _as_events(
    rows: _Rows, columns: list[Codec], by: tuple[str, ...], amounts: tuple[Number, ...], known: LogFormat | None
) -> EventWindows:
    spans = _spans(rows, by)
    failure = known.failure if known else _failure(rows, columns)
    watched = known.watched if known else _watched(rows, columns, failure)
    return EventWindows(
        by=by,
        numbers=tuple(one.name for one in amounts),
        period=spans[1],
        watched=tuple(name for name in watched if name not in by),
        failure=failure,
        spans=spans,
        resolution=rows.resolution,
        reach=max(spans[2], rows.lull),
        chores=known.chores if known and known.watched[0] not in by else (),
        nouns=known.nouns if known else {},
    )


def _spans(rows: _Rows, by: tuple[str, ...]) -> tuple[float, float, float]:
    """The long span should hold a few of an actor's rows, and the short one be no finer than the times."""
    gaps = rows.gaps(by[:1]) * rows.sampled
    pace = float(np.quantile(gaps, 0.75)) if len(gaps) else np.inf
    length = np.ptp(np.quantile(rows.times, [0.01, 0.99], method="nearest"))
    choices = [spans for spans in _SPANS if rows.resolution <= spans[0]]
    choices = choices[:1] + [spans for spans in choices[1:] if _FEWEST_PERIODS * spans[1] <= length]
    return next((spans for spans in choices if 4 * pace <= spans[2]), choices[-1])


def _watched(rows: _Rows, columns: list[Codec], failure: Failure | None) -> tuple[str, ...]:
    """The columns with the most values, but for those that draw a fresh one each time, as source ports do."""
    sizes = {}
    for column in columns:
        words = set(words_of(column.name))
        is_source_port = words & {"sport", "srcport"} or (words & {"port", "p"} and words & _ACTORS)
        names_things = column.role in ("category", "text") or (column.why == IDENTIFIER and words & _ACTORS)
        if names_things and not is_source_port and not (failure and failure.column == column.name):
            sizes[column.name] = rows.frame[column.name].n_unique()
    ranked = sorted(sizes, key=lambda name: (-sizes[name], name))
    return tuple(name for name in ranked if 1 < sizes[name] < (1 - _FEWEST_RETURNS) * len(rows.times))[:_MOST_WATCHED]


def _failure(rows: _Rows, columns: list[Codec]) -> Failure | None:
    for column in columns:
        if _is_status(column, rows):
            return http_failure(column.name)
        if column.role == "boolean" and {"success", "succeeded", "ok"}.intersection(words_of(column.name)):
            return Failure(column.name, ("0", "f", "false", "n", "no"))
        values = column.values if isinstance(column, Category) and len(column.values) <= _FEW_VALUES else ()
        if seen := {value.lower() for value in values if FAILURE_WORDS.intersection(words_of(value))}:
            return Failure(column.name, tuple(sorted(FAILURE_WORDS | seen)))
    return None


def _is_status(column: Codec, rows: _Rows) -> bool:
    """Whether it holds HTTP's status codes."""
    if "status" not in words_of(column.name):
        return False
    codes = rows.frame[column.name].cast(pl.String).cast(pl.Float64, strict=False)
    return bool((codes == 200).any() and codes.is_between(100, 599).all())
