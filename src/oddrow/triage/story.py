"""A table in time: its activity from start to end, and the course of the rows around an incident."""

from dataclasses import dataclass, field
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
_SLICES = 400  # of a chart's time; each shows its first and last row, so that a flood hides no quiet hour
_PERIODS_AROUND = 4  # an incident's chart starts and ends at least so far from it


class Course(NamedTuple):
    times: np.ndarray
    trace: Trace
    is_inside: np.ndarray


@dataclass
class Activity:
    _bars: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema=dict.fromkeys(("start", "rows", "flagged"), pl.Float64))
    )
    _bar_seconds: float = 2.0**-10

    @property
    def bars(self) -> pl.DataFrame:
        return self._bars.with_columns(end=pl.col("start") + self._bar_seconds).sort("start")

    def add(self, scored: Scored) -> None:
        assert scored.chunk.context is not None
        rows = pl.DataFrame({"start": scored.chunk.context["now"], "rows": 1.0, "flagged": scored.flagged * 1.0})
        bars = pl.concat([self._bars, rows.filter(pl.col("start").is_finite())])
        while bars.height and np.ptp(bars["start"].to_numpy()) > _MOST_BARS * self._bar_seconds:
            self._bar_seconds *= 2
        self._bars = bars.group_by(pl.col("start") // self._bar_seconds * self._bar_seconds).sum()


@dataclass
class Story:
    """For a report, in bounded memory: only the gravest incidents are kept, and the table is read again for them."""

    count: int = 0  # of incidents
    charted: list[tuple[Incident, Course]] = field(default_factory=list)
    activity: Activity = field(default_factory=Activity)
    _tracker: Tracker = field(default_factory=Tracker)
    _gravest: list[Incident] = field(default_factory=list)

    def add(self, scored: Scored, alarms: Alarms) -> None:
        self._keep(self._tracker.add(alarms))
        self.activity.add(scored)

    def finish(self, timeline: FittedTimeline, runner: Runner) -> None:
        """`runner` gives chunks with their context."""
        self._keep(self._tracker.finish())
        if not self._gravest:
            return
        ranks = np.array([incident.rank for incident in self._gravest])
        peaks = np.concatenate([one[np.isin(one["rank"], ranks)] for one in runner.each(_context_of, "Charting")])
        peaks = peaks[np.argsort(peaks["rank"])][np.argsort(np.argsort(ranks))]
        around = [peaks[:0]] * len(peaks)
        for context in runner.each(_context_of, "Charting"):
            for at, incident in enumerate(self._gravest):
                near = context[rows_around(timeline, incident, peaks[at], context["time"], context["keys"])]
                both = np.r_[around[at], near]
                around[at] = both[rows_around(timeline, incident, peaks[at], both["time"], both["keys"])]
        for number, (incident, peak, context) in enumerate(zip(self._gravest, peaks, around, strict=True), 1):
            incident.number = number
            self.charted.append((incident, course_of(timeline, incident, peak, context)))

    def _keep(self, over: list[Incident]) -> None:
        self.count += len(over)
        self._gravest = by_weight(self._gravest + over)[:_CHARTED]


def _context_of(chunk: Chunk) -> Context:
    assert chunk.context is not None
    return chunk.context


def rows_around(
    timeline: FittedTimeline, incident: Incident, peak: np.void, times: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """A bounded number of the rows that are near the incident in time, and share an entity with its peak."""
    if incident.start is None or incident.end is None:
        return np.zeros(0, int)
    margin = max(incident.end - incident.start, _PERIODS_AROUND * timeline.windows.period)
    start, end, entities = incident.start - margin, incident.end + margin, len(timeline.windows.by)
    # The chart will be of one entity or of a pair, so the rows of each are thinned by themselves.
    kinship = np.zeros(len(times), np.int32)
    for at in range(min(max(entities, 2), keys.shape[1])):
        kinship |= (keys[:, at] == peak["keys"][at]).astype(np.int32) << at
    rows = np.flatnonzero((times >= start) & (times <= end) & ((kinship % 2**entities > 0) | (not entities)))
    cells = kinship[rows] * (_SLICES + 1) + ((times[rows] - start) / (end - start) * _SLICES).astype(int)
    ends = pl.DataFrame({"cell": cells, "row": rows}).group_by("cell").agg(a=pl.min("row"), z=pl.max("row"))
    return np.union1d(ends["a"], ends["z"])


def course_of(timeline: FittedTimeline, incident: Incident, peak: np.void, around: Context) -> Course:
    context = np.r_[peak[None], around[around["rank"] != peak["rank"]]]
    rows, trace = timeline.trace(context, 0)
    times = np.nan_to_num(np.where(np.isnan(context["time"]), context["now"], context["time"])[rows])
    is_inside = (times >= (incident.start or 0)) & (times <= (np.inf if incident.end is None else incident.end))
    return Course(times, trace, is_inside)
