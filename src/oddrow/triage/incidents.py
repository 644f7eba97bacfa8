"""Gathering alarms into incidents, ranking those, and putting them into words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
import polars as pl

from oddrow.columns.instants import DAY, YEAR, spelled
from oddrow.errors import counted
from oddrow.model.fitted import FittedModel
from oddrow.triage.alarms import Alarm, Alarms

COLUMNS = pl.Schema(
    {
        "incident": pl.Int64(),
        "who": pl.String(),
        "from": pl.Datetime("us"),
        "to": pl.Datetime("us"),
        "rows": pl.Int64(),
        "peak_score": pl.Float64(),
        "reasons": pl.String(),
        "peak_at": pl.String(),
    }
)

_MOST_OPEN = 100_000  # beyond them, the incidents that would end first end now
_SINCE_A_START = 5 * YEAR  # a time before this counts from the start of its log, and not from 1970
_LAST_YEAR = 8000 * YEAR  # that a table of times can hold


class Incident(msgspec.Struct):
    """Its `reasons`, `place` and `rank` are those of its highest-scoring row."""

    number: int
    who: str
    breadth: int
    until: float
    start: float | None = None
    end: float | None = None
    rows: int = 0
    score: float = -math.inf
    reasons: str = ""
    place: str = ""
    rank: int = 0
    keys: list[int] = []  # of the subjects that lead to it

    @property
    def weight(self) -> float:
        """For ranking. In time, a long run of alarms is less likely to be chance than one row that scores as high."""
        return self.score if self.start is None else self.score * (1 + math.log10(self.rows))

    def take(self, alarm: Alarm) -> None:
        self.rows, self.until = self.rows + 1, max(self.until, alarm.until)
        if math.isfinite(alarm.time):
            self.start = alarm.time if self.start is None else min(self.start, alarm.time)
            self.end = alarm.time if self.end is None else max(self.end, alarm.time)
        if alarm.breadth > self.breadth:
            self.who, self.breadth = alarm.who, alarm.breadth
        if alarm.score > self.score:
            self.score, self.reasons, self.place, self.rank = alarm.score, alarm.reasons, alarm.place, alarm.rank


@dataclass
class Tracker:
    """Takes each chunk's alarms in the table's order. The incidents are the same however the table was cut."""

    next_rank: int = 0
    opened: int = 0
    open: dict[int, Incident] = field(default_factory=dict)  # by number
    members: dict[tuple[int, int], np.ndarray] | None = None  # if wanted: for each chunk, each alarm's incident
    _by_key: dict[int, Incident] = field(default_factory=dict)
    _waiting: list[Alarms] = field(default_factory=list)  # of a table that is not in time order

    def __post_init__(self) -> None:
        self._by_key = {key: incident for incident in self.open.values() for key in incident.keys}

    def add(self, alarms: Alarms, is_live: bool = False) -> list[Incident]:
        """The incidents that are now over."""
        if is_live and alarms.ranks:  # a gap in its ranks is a row that could not be scored, and will never come
            self.next_rank = alarms.ranks.start
        if self._waiting or alarms.ranks is None or (alarms.ranks and alarms.ranks.start != self.next_rank):
            self._waiting.append(alarms)
            return []
        self.next_rank += len(alarms.ranks)
        self._take([alarms])
        return self._closed(alarms.now)

    def finish(self, now: float = math.inf) -> list[Incident]:
        """At the end of the rows: the incidents that are over by `now`."""
        self._take(self._waiting)
        self._waiting = []
        return self._closed(now) if now < math.inf else self._without(list(self.open.values()))

    def _take(self, parts: list[Alarms]) -> None:
        found = [alarm for part in parts for alarm in part.found]
        numbers = np.zeros(len(found), np.int64)
        for at in sorted(range(len(found)), key=lambda at: found[at].rank):
            numbers[at] = self._incident_of(found[at]).number
        if self.members is not None and parts:
            own = np.split(numbers, np.cumsum([len(part.found) for part in parts])[:-1])
            self.members |= {part.position: one for part, one in zip(parts, own, strict=True)}

    def _incident_of(self, alarm: Alarm) -> Incident:
        """An alarm joins the open incident of its subject, or else the one at its second key."""
        own, second = self._open_at(alarm.subject, alarm.now), self._open_at(alarm.second, alarm.now)
        if (incident := own or second) is None:
            self.opened += 1
            incident = self.open[self.opened] = Incident(self.opened, alarm.who, alarm.breadth, alarm.until)
        if own is None and (second is None or alarm.breadth > incident.breadth):
            self._by_key[alarm.subject] = incident
            incident.keys.append(alarm.subject)
        incident.take(alarm)
        return incident

    def _open_at(self, key: int, now: float) -> Incident | None:
        incident = self._by_key.get(key)
        return incident if incident and now <= incident.until else None

    def _closed(self, now: float) -> list[Incident]:
        over = [incident for incident in self.open.values() if incident.until < now]
        if len(self.open) - len(over) > _MOST_OPEN:
            over = sorted(self.open.values(), key=lambda incident: incident.until)[:-_MOST_OPEN]
        return self._without(over)

    def _without(self, over: list[Incident]) -> list[Incident]:
        for incident in over:
            del self.open[incident.number]
            for key in incident.keys:
                if self._by_key.get(key) is incident:
                    del self._by_key[key]
        return over


@dataclass(frozen=True)
class Ranked:
    """All the incidents of a table, numbered from the gravest."""

    incidents: list[Incident]
    members: dict[tuple[int, int], np.ndarray]

    @classmethod
    def of(cls, parts: Iterable[Alarms]) -> Ranked:
        tracker = Tracker(members={})
        incidents = by_weight([incident for alarms in parts for incident in tracker.add(alarms)] + tracker.finish())
        places = np.zeros(tracker.opened + 1, np.int64)
        for place, incident in enumerate(incidents, 1):
            places[incident.number], incident.number = place, place
        return cls(incidents, {position: places[numbers] for position, numbers in (tracker.members or {}).items()})


def by_weight(incidents: Iterable[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda incident: (-incident.weight, incident.number))


def as_table(model: FittedModel, incidents: Sequence[Incident]) -> pl.DataFrame:
    """Times are on the clock of the training table."""

    def microseconds(seconds: float | None) -> int | None:
        is_time = seconds is not None and abs(seconds) < _LAST_YEAR
        return round((seconds + offset_of(model)) * 1e6) if seconds is not None and is_time else None

    rows = [
        (
            one.number,
            one.who or None,
            microseconds(one.start),
            microseconds(one.end),
            one.rows,
            one.score,
            one.reasons,
            one.place,
        )
        for one in incidents
    ]
    return pl.DataFrame(rows, COLUMNS, orient="row")


def offset_of(model: FittedModel) -> float:
    return model.timeline.clock.offset if model.timeline else 0.0


def heading(model: FittedModel, incident: Incident) -> str:
    """As in '10.0.0.7, 2024-03-01 14:02 to 14:05, 4,210 rows'."""
    parts = [incident.who]
    if incident.start is not None and incident.end is not None:
        parts.append(_stretch(model, incident.start, incident.end))
    return ", ".join(filter(None, [*parts, counted(incident.rows, "row")]))


def _stretch(model: FittedModel, start: float, end: float) -> str:
    start, end = start + offset_of(model), end + offset_of(model)
    has_years = model.timeline is None or model.timeline.clock.next_year_before is None
    if 0 <= start < _SINCE_A_START:
        return " to ".join(dict.fromkeys(f"{seconds:,.0f} s" for seconds in (start, end)))
    day, clock = "%Y-%m-%d" if has_years else "%b %d", "%H:%M"
    whole = day if start % DAY == end % DAY == 0 else f"{day} {clock}"
    first, last = spelled(start, whole), spelled(end, whole)
    if first == last:
        return first
    return f"{first} to {spelled(end, clock) if start // DAY == end // DAY else last}"
