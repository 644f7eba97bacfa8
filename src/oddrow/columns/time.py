"""Times. The instant itself is no feature, as time moves on: its hour and weekday are, and its gap to another time."""

import math
import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from oddrow.columns.amounts import length_of_time
from oddrow.columns.codec import Codec, Expected, Feature, GraphLookUp, Range, Suspect, Wording, how_rare
from oddrow.columns.instants import DAY, YEAR, depends_on_order, read_instants, spelled
from oddrow.columns.ranges import against_range, span_of
from oddrow.columns.reading import Place, plain_numbers, report_strays
from oddrow.columns.survey import Survey
from oddrow.columns.time_finding import times_in
from oddrow.errors import InputError, quoted
from oddrow.maths.arrays import Array, namespace
from oddrow.tables.cells import text_of

_YEARS = 1500, 2200  # beyond them, '1234-05' is a code
_SERIALS, _SERIAL_OF_1970 = (15_000, 80_000), 25_569  # a spreadsheet's count of days
# An hour or a weekday is seldom only if it had the chance to come several times.
_DAYS_FOR_HOURS, _DAYS_FOR_WEEKDAYS = 3, 21
_GLANCE = 20  # cells that show how a chunk writes its dates
_MARGIN = 300 * DAY  # a time this far from all the others has the wrong year
_GRACE = 25 * YEAR  # later tables may be this much newer or older than the training table
_STAND_IN_YEAR = 366 * DAY  # the length of the one that times without a year are read in
_LOOKING_BACK = 60 * DAY  # such times up to this long before the training rows are older, and not of the next year

_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
_SOUND, _BLANK, _IMPOSSIBLE, _REVERSED = range(4)


class Time(Codec, frozen=True):
    is_day_first: bool | None  # None if no training cell was written either way
    is_order_open: bool  # no training cell settled it, so later cells may
    offset: float  # of the clock by which hours and weekdays are told, in seconds east of UTC
    seen: tuple[float, float] | None  # the first and last sound times in training, if they have years
    margin: float  # how far outside those a time may be
    hours: tuple[int, ...]  # rows in each; empty if they are not used, as is the next
    weekdays: tuple[int, ...]
    since: str | None = None  # a time column that this one follows
    has_gap: bool = False
    has_order: bool = False
    next_year_before: float | None = None  # for times without years, as syslog's: earlier ones lie past New Year

    role: ClassVar[str] = "time"

    def __post_init__(self) -> None:
        if len(self.hours) not in (0, 24) or len(self.weekdays) not in (0, 7):
            raise ValueError("a day has 24 hours, and a week 7 days")

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        if survey.chosen or (found := times_in(survey)) is None:
            return None
        is_day_first, is_order_open, (seconds, lacks, offset) = found
        filled = seconds[~np.isnan(seconds)]
        year_start = _start_of_year(filled) if lacks == "year" else None
        filled = _past_new_year(filled, year_start)
        seen, has_years = _sound_range(filled), lacks in ("", "day")
        if survey.declared is None and not _YEARS[0] < 1970 + np.median(filled) / YEAR < _YEARS[1]:
            return None
        local = filled[(filled >= seen[0]) & (filled <= seen[1])] + offset
        days = len(np.unique(local // DAY))
        if lacks == "date":  # a clock that goes back has begun another day
            days = 1 + int((np.diff(local) < -3600).sum())
        span = np.ptp(np.quantile(local, [0.01, 0.99])) / DAY
        hours, weekdays = (np.bincount(codes.astype(int), minlength=size) for codes, size in _on_the_clock(local))
        has_days = days > _DAYS_FOR_HOURS and (span >= _DAYS_FOR_HOURS or lacks == "date")
        has_hours = has_days and len(np.unique(local % DAY)) > 1
        has_weekdays = not lacks and span >= _DAYS_FOR_WEEKDAYS and days >= _DAYS_FOR_WEEKDAYS / 2
        why = "declared a time" if survey.declared == "time" else "times"
        if is_order_open and is_day_first is not None:
            why += f", taken as {'day' if is_day_first else 'month'} first, though no cell settles that"
        return cls(
            survey.name,
            why,
            survey.spelling,
            is_day_first,
            is_order_open,
            offset,
            seen=seen if has_years else None,
            margin=_MARGIN if survey.is_whole_table else _GRACE,
            hours=tuple(hours.tolist()) if has_hours else (),
            weekdays=tuple(weekdays.tolist()) if has_weekdays else (),
            next_year_before=year_start,
        )

    @property
    def partner(self) -> str | None:
        return self.since

    @cached_property
    def _parts(self) -> dict[str, Feature]:
        parts = {
            "state": Feature("category", (2, 2, 0, 0), faults=(_IMPOSSIBLE, _REVERSED), blank=_BLANK, is_input=False)
        }
        if self.hours:
            parts["hour"] = Feature("category", self.hours, ring=24)
        if self.weekdays:
            parts["weekday"] = Feature("category", self.weekdays)
        if self.has_gap:
            parts["gap"] = Feature("number", is_amount=True)
        return parts

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(self._parts.values())

    def checksum(self, survey: Survey) -> int:
        return zlib.crc32(repr([round(end) for end in self.seen or ()] + list(self.hours)).encode())

    def seconds(self, cells: pl.Series, place: Place, needs_dates: bool = True) -> np.ndarray:
        """Since 1970, and NaN for a cell that is no time. If it `needs_dates`, one that is unclear is refused."""
        seconds = _past_new_year(self._read_in_some_order(cells, place, needs_dates), self.next_year_before)
        # A spreadsheet's count of days has been read as an epoch, which the column's own numbers are far from.
        if self.seen and self.seen[0] > _SERIALS[1] and (seconds < _SERIALS[1]).any():
            days = plain_numbers(cells).to_numpy()
            seconds = np.where((days > _SERIALS[0]) & (days < _SERIALS[1]), (days - _SERIAL_OF_1970) * DAY, seconds)
        return seconds

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        seconds = self.seconds(cells, place, needs_dates=bool(self.weekdays or self.since))
        unread = np.flatnonzero(np.isnan(seconds) & cells.is_not_null().to_numpy())
        report_strays(cells, unread, lambda cell: not self.spelling.is_blank(cell), "time", place)
        return (seconds,)

    def _read_in_some_order(self, cells: pl.Series, place: Place, needs_dates: bool) -> np.ndarray:
        """Where training left the order of day and month open, the one that reads more of these cells."""
        ours = read_instants(cells, bool(self.is_day_first)).seconds
        if not (self.is_order_open and depends_on_order(cells.drop_nulls().head(_GLANCE).cast(pl.String).to_list())):
            return ours
        other = read_instants(cells, not self.is_day_first).seconds
        if np.isnan(other).sum() != np.isnan(ours).sum():
            return other if np.isnan(other).sum() < np.isnan(ours).sum() else ours
        unclear = np.flatnonzero(np.abs(ours - other) > 0)
        if len(unclear) and self.is_day_first is None and needs_dates:
            cell = f"{place(int(unclear[0]))}: {quoted(cells[int(unclear[0])])} in column {quoted(self.name)}"
            raise InputError(f"{cell} may have its day or its month first; write such dates with the year first")
        return ours

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        return (values,)

    def derive(self, own: Sequence[Array], partner: Sequence[Array]) -> Sequence[Array]:
        (seconds,), xp = own, namespace(own[0])
        low, high = (-math.inf, math.inf) if self.seen is None else self.seen
        is_impossible = (seconds < low - self.margin) | (seconds > high + self.margin)
        is_sound = ~is_impossible & xp.isfinite(seconds)
        state = xp.where(is_impossible, _IMPOSSIBLE, xp.where(is_sound, xp.zeros_like(seconds), _BLANK))
        found = {}
        if partner:
            # Milliseconds, as a float cannot hold the same microsecond of every spelling alike.
            found["gap"] = xp.round((seconds - partner[0]) * 1000) / 1000
            if self.has_order:
                state = xp.where(is_sound & (found["gap"] < 0), _REVERSED, state)
        (hour, _), (weekday, _) = _on_the_clock(xp.where(is_sound, seconds, 0.0) + self.offset)
        for name, codes, counts in (("hour", hour, self.hours), ("weekday", weekday, self.weekdays)):
            if counts:  # `state` speaks for a time that is not sound, so here it passes for a usual one
                found[name] = xp.where(is_sound, codes, float(counts.index(max(counts))))
        return [(found | {"state": state})[name] for name in self._parts]

    def describe(self, suspect: Suspect) -> Wording | None:
        part, subject = list(self._parts)[suspect.part], f"{self.name} {self._shown(suspect.cell)}"
        if part == "gap" and math.isnan(suspect.value):
            return None
        if part == "gap" and suspect.value < 0 and self.has_order:
            return self._describe_state(subject, _REVERSED, suspect.cell)
        if part == "gap":
            return against_range(f"{self.name} is {{}} after {self.since}", suspect, length_of_time)
        code, likeliest = int(suspect.value), int(suspect.expected[0])
        if part == "state":
            return self._describe_state(subject, code, suspect.cell)
        counts, name_of = (self.hours, _hour) if part == "hour" else (self.weekdays, _weekday)
        if rarity := how_rare(counts[code], sum(counts), max(counts)):
            return Wording(
                f"at a rare {part}",
                f"{subject} is {name_of(code)} ({rarity})",
                Expected(name_of(counts.index(max(counts)))),
            )
        expected = f"expected {name_of(likeliest)} given the rest"
        if likeliest in (code, -1):
            return None
        return Wording(f"at an odd {part}", f"{subject} is {name_of(code)} ({expected})", Expected(name_of(likeliest)))

    def name_group(self, part: int, code: int, cell: object) -> str:
        name_of = _hour if list(self._parts)[part] == "hour" else _weekday
        return f"{self.name} {name_of(code)}"

    def summary(self, usual: Sequence[Range]) -> str:
        parts = [_dates(self.seen)] if self.seen else []
        parts += [f"by {part}" for part in ("hour", "weekday") if part in self._parts]
        if self.since:
            parts.append(f"{span_of(usual[-1], length_of_time) + ' ' if self.has_gap else ''}after {self.since}")
        return ", ".join(parts) or self.why

    def _describe_state(self, subject: str, state: int, cell: object) -> Wording | None:
        if state == _IMPOSSIBLE and self.seen:
            return Wording(
                "impossible",
                f"{subject} has an unlikely year (others are {_dates(self.seen)})",
                Expected(_dates(self.seen)),
            )
        if state == _REVERSED:
            return Wording(
                "out of order", f"{subject} is before {self.since} (expected after it)", Expected(f"after {self.since}")
            )
        if state == _BLANK:
            return self.describe_unread(cell)
        return None

    def _shown(self, cell: object) -> str:
        """As it was written, but an epoch as a date."""
        text = text_of(cell)
        if not text.lstrip("-").replace(".", "", 1).isdigit():
            return quoted(text.removesuffix(".000000"))
        return (
            spelled(read_instants(pl.Series([text]), bool(self.is_day_first)).seconds[0], "%Y-%m-%d %H:%M:%S") or text
        )


def _start_of_year(seconds: np.ndarray) -> float:
    """For times without years: a little before the first, which is the one after the longest pause around the year."""
    days = np.unique(seconds // DAY) * DAY
    pauses = np.diff(days, prepend=days[-1] - _STAND_IN_YEAR)
    return float(days[pauses.argmax()] - min(pauses.max() / 2, _LOOKING_BACK))


def _past_new_year(seconds: np.ndarray, year_start: float | None) -> np.ndarray:
    if year_start is None:
        return seconds
    return np.where((seconds < year_start) & (seconds > year_start - _STAND_IN_YEAR), seconds + _STAND_IN_YEAR, seconds)


def _sound_range(seconds: np.ndarray) -> tuple[float, float]:
    """From the middle of the times outward, up to a gap that sets a few apart from the rest."""
    ordered, few = np.sort(seconds), max(len(seconds) // 20, min(3, (len(seconds) - 1) // 4))
    widest = max(_MARGIN, (ordered[-1 - few] - ordered[few]) / 4)
    gaps = np.flatnonzero(np.diff(ordered) > widest)
    first = gaps[gaps < few].max(initial=-1) + 1
    last = gaps[gaps >= len(ordered) - 1 - few].min(initial=len(ordered) - 1)
    return float(ordered[first]), float(ordered[last])


def _on_the_clock(local: Array) -> tuple[tuple[Array, int], tuple[Array, int]]:
    """The hour and the weekday, from Monday as 0, each with how many there are."""
    xp = namespace(local)
    hours, days = xp.floor(local / 3600), xp.floor(local / DAY) + 3  # 1970 began on a Thursday
    return (hours - 24 * xp.floor(hours / 24), 24), (days - 7 * xp.floor(days / 7), 7)


def _hour(code: int) -> str:
    return f"in the hour from {code:02}:00"


def _weekday(code: int) -> str:
    return f"on a {_WEEKDAYS[code]}"


def _dates(ends: tuple[float, float]) -> str:
    return " to ".join(dict.fromkeys(spelled(end, "%Y-%m-%d") for end in ends))
