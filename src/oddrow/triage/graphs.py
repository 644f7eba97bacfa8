"""The charts of incidents, as shapes for SVG: quick to make, sharp at any width, and coloured by the page's theme.

Places are percentages of a chart's width from the left, and of its height from the top.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, num2date
from matplotlib.ticker import MaxNLocator

from oddrow.columns.amounts import amount
from oddrow.columns.instants import DAY
from oddrow.context.habits import Trace
from oddrow.maths.spacing import thinned
from oddrow.model.fitted import FittedModel
from oddrow.triage.incidents import Incident, offset_of
from oddrow.triage.story import Course

MARKED_INCIDENTS = 5  # on a timeline, each on a line of its own

_TICKS = 5  # at most, so that they fit a phone
_LAST_DAY = 2_000_000  # from 1970, that a calendar can show
_TIME_FORMATS = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S"]  # from years to seconds; each reads by itself
_SHORTEST_TIME = 10.0  # seconds across a chart
_ROOM = 0.06  # of the values' range, above and below them
_WIDE = 50.0  # times the usual range; farther values would squeeze it to a line, so the scale becomes logarithmic


class Tick(NamedTuple):
    place: float
    label: str


class Span(NamedTuple):
    """Of an incident on the timeline."""

    number: int
    start: float
    end: float


@dataclass(frozen=True)
class Graph:
    title: str
    across: list[Tick]
    up: list[Tick]
    paths: dict[str, str]  # by their class in the style sheet, from the back
    legend: dict[str, str]  # likewise
    spans: list[Span] = field(default_factory=list)


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    knee: float = np.inf  # beyond it the scale is logarithmic

    def across(self, values: np.ndarray) -> np.ndarray:
        low, high = self._bent(np.array([self.low, self.high]))
        return np.clip(100 * (self._bent(values) - low) / (high - low), 0, 100).round(2)

    def up(self, values: np.ndarray) -> np.ndarray:
        return (100 - self.across(values)).round(2)

    def round_values(self) -> np.ndarray:
        if self.knee < np.inf:
            powers = 10.0 ** np.arange(np.ceil(np.log10(2 * self.knee)), np.log10(max(self.high, -self.low)))
            powers = thinned(powers, _TICKS - 1)
            values = np.r_[-powers, 0, powers]
        else:
            values = MaxNLocator(_TICKS - 1).tick_values(self.low, self.high)
        return values[(values >= self.low) & (values <= self.high)]

    def _bent(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.knee) if self.knee < np.inf else values


def timeline_graph(model: FittedModel, activity: pl.DataFrame, incidents: Sequence[Incident]) -> Graph:
    """`activity` has the `rows` and the `flagged` ones in each stretch of time from `start` to `end`."""
    starts, ends = activity["start"].to_numpy(), activity["end"].to_numpy()
    time, counts = _time_axis(np.r_[starts, ends]), _Axis(0, 1.2 * activity["rows"].to_numpy().max(), knee=1.0)

    def bars(name: str) -> str:
        corners = zip(time.across(starts), counts.up(activity[name].to_numpy()), time.across(ends), strict=True)
        return "".join(f"M{left},100V{top}H{right}V100" for left, top, right in corners if top < 100)

    timed = [one for one in incidents if one.start is not None]
    return Graph(
        "Rows over time",
        _time_ticks(time, offset_of(model)),
        _ticks(counts, counts.up),
        {"bars": bars("rows"), "odd-bars": bars("flagged")},
        {"bars": "all", "odd-bars": "flagged"},
        [Span(one.number, *time.across(np.array([one.start, one.end])).tolist()) for one in timed],
    )


def course_graph(model: FittedModel, course: Course) -> Graph:
    """What was most unusual in an incident, before, during and after it. Without a time, rows go by their number."""
    trace, order = _finite(course.trace), np.argsort(course.times, kind="stable")
    is_timed, values = model.timeline is not None, _value_axis(trace)
    axis = _time_axis(course.times) if is_timed else _Axis(0, course.times.max() + 1)
    places = axis.across(course.times)

    def points(heights: np.ndarray, rows: np.ndarray) -> list[str]:
        rows = rows[~np.isnan(heights[rows])]
        return list(dict.fromkeys(f"{x},{y}" for x, y in zip(places[rows], values.up(heights[rows]), strict=True)))

    def dots(is_wanted: np.ndarray) -> str:
        return "".join(f"M{point}h0" for point in points(trace.values, order[is_wanted[order]]))

    highs, lows = points(trace.high, order), points(trace.low, order[::-1])
    paths = {
        "band": _joined(_to_the_edges(highs) + _to_the_edges(lows[::-1])[::-1]),
        "line": _joined(points(trace.values, order)) if is_timed else "",
        "dots": dots(~course.is_inside),
        "odd-dots": dots(course.is_inside),
    }
    across = _time_ticks(axis, offset_of(model)) if is_timed else _ticks(axis, axis.across)
    legend = {"band": "usual range", "odd-dots": "during the incident" if is_timed else "these rows"}
    return Graph(trace.title, across, _ticks(values, values.up), paths, legend)


def _finite(trace: Trace) -> Trace:
    largest = np.finfo(np.float32).max
    return Trace(trace.title, *(np.clip(np.asarray(one, float), -largest, largest) for one in trace[1:]))


def _joined(points: list[str]) -> str:
    return "M" + " ".join(points) if points else ""


def _to_the_edges(points: list[str]) -> list[str]:
    """A range holds before the first row and after the last, and must show even beside a single one."""
    return [f"0,{points[0].split(',')[1]}", *points, f"100,{points[-1].split(',')[1]}"] if points else []


def _value_axis(trace: Trace) -> _Axis:
    everything, usual = np.r_[trace.values, trace.low, trace.high], np.r_[trace.low, trace.high]
    known = everything[~np.isnan(everything)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    size = np.abs(np.nan_to_num(usual)).max()
    if size and high - low > _WIDE * size:
        return _Axis(min(2 * low, 0), max(2 * high, 0), knee=size)
    room = _ROOM * (high - low or abs(high) or 1)
    return _Axis(low if low == 0 else low - room, high + room)


def _time_axis(times: np.ndarray) -> _Axis:
    low, high = np.clip([times.min(), times.max()], -_LAST_DAY / 4 * DAY, _LAST_DAY * DAY)
    room = max(_SHORTEST_TIME - (high - low), 0) / 2
    return _Axis(low - room, high + room)


def _ticks(axis: _Axis, place: Callable[[np.ndarray], np.ndarray]) -> list[Tick]:
    values = axis.round_values()
    digits = next((digits for digits in (3, 6) if len({amount(one, digits) for one in values}) == len(values)), 12)
    return [Tick(at, amount(value, digits)) for at, value in zip(place(values).tolist(), values.tolist(), strict=True)]


def _time_ticks(axis: _Axis, offset: float) -> list[Tick]:
    locator, ends = AutoDateLocator(minticks=2, maxticks=2 * _TICKS), (np.array([axis.low, axis.high]) + offset) / DAY
    days = np.asarray(locator.tick_values(*num2date(ends)))
    days = days[(days >= ends[0]) & (days <= ends[1])]
    days = thinned(days, _TICKS)
    labels = ConciseDateFormatter(locator, formats=_TIME_FORMATS).format_ticks(days) if len(days) else []
    return list(map(Tick, axis.across(days * DAY - offset).tolist(), labels, strict=True))
