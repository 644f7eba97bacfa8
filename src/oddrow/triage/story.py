"""A table in time, for a report: its activity from start to end, its incidents, and the rows around the gravest."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.context.habits import Trace
from oddrow.context.timeline import FittedTimeline
from oddrow.context.windows import Context
from oddrow.engine.runners import Runner
from oddrow.engine.scoring import Scored
from oddrow.tables.source import Chunk
from oddrow.triage.alarms import Alarms
from oddrow.triage.incidents import Incident, Tracker, by_weight

_CHARTED = 12  # incidents
_MOST_BARS = 240
_MOST_POINTS = 4000  # of one chart
_PERIODS_AROUND = 4  # an incident's chart starts and ends at least so far from it


class Course(NamedTuple):
    times: np.ndarray
    trace: Trace
    is_inside: np.ndarray


@dataclass
class Story:
    count: int = 0  # of incidents
    charted: list[tuple[Incident, Course]] = field(default_factory=list)
    _tracker: Tracker = field(default_factory=Tracker)
    _gravest: list[Incident] = field(default_factory=list)
    _bars: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema=dict.fromkeys(("start", "rows", "flagged"), pl.Float64))
    )
    _bar_seconds: float = 2.0**-10

    @property
    def activity(self) -> pl.DataFrame:
        return self._bars.with_columns(end=pl.col("start") + self._bar_seconds).sort("start")

    def add(self, scored: Scored, alarms: Alarms) -> None:
        assert scored.chunk.context is not None
        self._keep(self._tracker.add(alarms))
        rows = pl.DataFrame({"start": scored.chunk.context["now"], "rows": 1.0, "flagged": scored.flagged * 1.0})
        bars = pl.concat([self._bars, rows.filter(pl.col("start").is_finite())])
        while bars.height and np.ptp(bars["start"].to_numpy()) > _MOST_BARS * self._bar_seconds:
            self._bar_seconds *= 2
        self._bars = bars.group_by(pl.col("start") // self._bar_seconds * self._bar_seconds).sum()

    def finish(self, timeline: FittedTimeline, runner: Runner) -> None:
        """`runner` gives chunks with their context."""
        self._keep(self._tracker.finish())
        if not self._gravest:
            return
        peaks = np.array([incident.rank for incident in self._gravest])
        found = np.concatenate(list(runner.each(partial(_rows_at, peaks), "Charting")))
        found = found[np.argsort(found["rank"])][np.argsort(np.argsort(peaks))]
        around = [found[[at]] for at in range(len(peaks))]
        for parts in runner.each(partial(self._rows_around, timeline, found), "Charting"):
            around = [_thinned(np.r_[kept, part]) for kept, part in zip(around, parts, strict=True)]
        for number, (incident, context) in enumerate(zip(self._gravest, around, strict=True), 1):
            incident.number = number
            self.charted.append((incident, _course(timeline, incident, context)))

    def _keep(self, over: list[Incident]) -> None:
        self.count += len(over)
        self._gravest = by_weight(self._gravest + over)[:_CHARTED]

    def _rows_around(self, timeline: FittedTimeline, peaks: Context, chunk: Chunk) -> list[Context]:
        """For each incident: the rows near it in time that share an entity with its peak."""
        assert chunk.context is not None
        context, entities, parts = chunk.context, len(timeline.windows.by), []
        for incident, peak in zip(self._gravest, peaks, strict=True):
            start, end = (np.nan if time is None else time for time in (incident.start, incident.end))
            margin = max(end - start, _PERIODS_AROUND * timeline.windows.period)
            is_near = (context["time"] >= start - margin) & (context["time"] <= end + margin)
            is_kin = (context["keys"][:, :entities] == peak["keys"][:entities]).any(axis=1) | (not entities)
            rows = context[is_near & is_kin & (context["rank"] != peak["rank"])]
            parts.append(rows[timeline.trace(np.r_[peak[None], rows], 0)[0][1:] - 1])
        return parts


def _rows_at(ranks: np.ndarray, chunk: Chunk) -> Context:
    assert chunk.context is not None
    return chunk.context[np.isin(chunk.context["rank"], ranks)]


def _thinned(context: Context) -> Context:
    """The first row, which is the peak, and a few from each slice of the time, so that a flood hides no quiet hour."""
    if len(context) <= _MOST_POINTS:
        return context
    times = context["time"]
    slices = ((times - times.min()) / (np.ptp(times) or 1) * _MOST_POINTS / 4).astype(int)
    last_rows = len(times) - 1 - np.unique(slices[::-1], return_index=True)[1]
    return context[np.union1d(np.unique(slices, return_index=True)[1], last_rows)]


def _course(timeline: FittedTimeline, incident: Incident, context: Context) -> Course:
    context = context[np.argsort(context["rank"])]
    rows, trace = timeline.trace(context, int(np.searchsorted(context["rank"], incident.rank)))
    times = np.nan_to_num(np.where(np.isnan(context["time"]), context["now"], context["time"])[rows])
    is_inside = (times >= (incident.start or 0)) & (times <= (np.inf if incident.end is None else incident.end))
    return Course(times, trace, is_inside)
