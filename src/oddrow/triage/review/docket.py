"""A scored table as a review keeps it: its incidents, their rows, and what their charts need. It never changes."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from oddrow.context.habits import Trace
from oddrow.context.windows import Context
from oddrow.engine.drift import Drift
from oddrow.engine.runners import Runner
from oddrow.engine.sampling import compact
from oddrow.engine.scoring import Scored, score
from oddrow.errors import InputError
from oddrow.maths.spacing import thinned
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import Reason, in_words
from oddrow.tables.joining import joined
from oddrow.triage.alarms import Alarms
from oddrow.triage.drawing import Drawn
from oddrow.triage.incidents import Incident, Ranked
from oddrow.triage.story import Activity, Course, course_of, rows_around
from oddrow.triage.verdicts.entries import Verdicts
from oddrow.triage.verdicts.identity import RowIndex
from oddrow.triage.verdicts.making import own_columns

_NEAR_MISSES = 1000  # rows under the threshold that are kept too, as a verdict on one of them may teach most
_BACKGROUND = 1500  # rows drawn from the whole table
_MOST_DOTS = 1000  # of an incident's own rows, in a chart without time
_LARGEST = 1e38  # that a float32 holds
_BETWEEN = "\x1f"  # the parts of one text; no search can hold it


class Rows(NamedTuple):
    """`about` has each row's place, `number`, score, reasons, `blamed` columns, incident or 0, and `text`."""

    values: pl.DataFrame
    about: pl.DataFrame
    features: np.ndarray

    @classmethod
    def of(cls, model: FittedModel, scored: Scored, is_wanted: np.ndarray) -> Rows:
        chunk, rows = scored.chunk, np.flatnonzero(is_wanted)
        reasons, copies = scored.reasons_of(model, is_wanted)
        about = {
            "source": pl.repeat(
                Path(chunk.source).name.encode(errors="backslashreplace").decode(), len(rows), eager=True
            ),
            "line": chunk.unit + " " + pl.Series(chunk.lines[rows]).cast(pl.String),
            "number": rows,
            "score": scored.scores[rows],
            "reasons": pl.Series(list(map(in_words, reasons)), dtype=pl.String).gather(copies),
            "blamed": pl.Series([_BETWEEN.join(_blamed(model, own)) for own in reasons], dtype=pl.String).gather(
                copies
            ),
            "incident": np.zeros(len(rows), np.int64),
        }
        features = scored.features[rows].clip(-_LARGEST, _LARGEST).astype(np.float32)
        values = compact(chunk.values[rows])
        cells = values.select(pl.concat_str(pl.all(), separator=_BETWEEN, ignore_nulls=True)).to_series()
        text = (pl.col("reasons") + _BETWEEN + cells).str.to_lowercase()
        return cls(values, pl.DataFrame(about).with_columns(text=text), features)

    @classmethod
    def together(cls, parts: list[Rows]) -> Rows:
        values, about, features = zip(*parts, strict=True)
        return cls(joined(values), pl.concat(about, rechunk=True), np.concatenate(features))

    def after(self, earlier_rows: int) -> Rows:
        return self._replace(about=self.about.with_columns(pl.col("number") + earlier_rows))

    def oddest(self, count: int) -> Rows:
        rows = np.argsort(-self.about["score"].to_numpy(), kind="stable")[:count]
        return Rows(self.values[rows], self.about[rows], self.features[rows])


def _blamed(model: FittedModel, reasons: list[Reason]) -> Iterator[str]:
    for reason in reasons:
        if reason.column >= 0:
            yield from (model.schema.used[column].name for column in (reason.column, *reason.others))
        elif reason.name:
            yield reason.name


@dataclass(frozen=True, eq=False)
class Docket:
    model: FittedModel
    drift: Drift
    incidents: list[Incident]  # the gravest first, so that each one's number is its place
    rows: Rows  # the flagged ones in the table's order, and then any near misses
    index: RowIndex  # of their values
    background: Drawn
    bars: pl.DataFrame
    past: _Past | None  # with a time

    @classmethod
    def of(cls, model: FittedModel, runner: Runner, verdicts: Verdicts) -> Docket:
        """Rows that are marked as anomalies are flagged. Silenced ones stay so too, for the page to show why."""
        with TemporaryFile() as spool:
            gathering = _Gathering(model, spool)
            ranked = Ranked.of(map(gathering.add, score(model, runner, partial(_digest, model, verdicts))))
            if not gathering.drift.rows:
                raise InputError(f"{runner.table.name} has no rows")
            rows, past = gathering.rows(ranked), gathering.past()
        index = RowIndex(rows.values)
        entities = [(name,) for name in model.timeline.windows.by] if model.timeline else []
        for columns in (own_columns(model, rows.values), *entities):
            index.distinct(columns)  # now, so that the first verdict or filter does not wait for it
        background, bars = gathering.background, gathering.activity.bars
        return cls(model, gathering.drift, ranked.incidents, rows, index, background, bars, past)

    @property
    def flagged(self) -> int:
        return sum(incident.rows for incident in self.incidents)

    @cached_property
    def members(self) -> np.ndarray:
        """Each row's incident, or 0."""
        return self.rows.about["incident"].to_numpy()

    @cached_property
    def scores(self) -> np.ndarray:
        return self.rows.about["score"].to_numpy()

    @cached_property
    def _by_incident(self) -> list[np.ndarray]:
        sizes = np.bincount(self.members, minlength=len(self.incidents) + 1)
        return np.split(np.lexsort((-self.scores, self.members)), np.cumsum(sizes)[:-1])

    def rows_of(self, incident: int) -> np.ndarray:
        """The oddest first."""
        return self._by_incident[incident]

    def blamed(self, row: int) -> list[str]:
        return [name for name in self.rows.about["blamed"][row].split(_BETWEEN) if name]

    def context_of(self, rows: np.ndarray) -> Context | None:
        return None if self.past is None else self.past.of_rows(self.rows.about["number"].to_numpy()[rows])

    def course(self, rows: np.ndarray) -> Course | None:
        """Of an incident's rows, the oddest first, or of one row. None if no number is to blame."""
        if self.model.timeline is None or self.past is None:
            return self._course_by_row(rows)
        timeline, incident = self.model.timeline, self.incidents[self.members[rows[0]] - 1]
        (peak,) = self.past.of_rows(self.rows.about["number"].to_numpy()[rows[:1]])
        around = self.past.of_rows(rows_around(timeline, incident, peak, self.past.times, self.past.keys))
        return course_of(timeline, incident, peak, around)

    def _course_by_row(self, rows: np.ndarray) -> Course | None:
        schema, slots = self.model.schema, self.model.schema.first_slots
        amounts = [name for name in self.blamed(int(rows[0])) if schema.features[slots[name]].is_amount]
        if not amounts:
            return None
        slot, rows = slots[amounts[0]], thinned(rows, _MOST_DOTS)
        numbers = np.r_[self.background.numbers, self.rows.about["number"].to_numpy()[rows]]
        values = np.r_[self.background.features[:, slot], self.rows.features[rows, slot]]
        low, high = (np.full(len(values), end) for end in self.model.explainer.usual[slot])
        trace = Trace(f"{amounts[0]}, by row", values, low, high)
        return Course(numbers + 1, trace, np.arange(len(values)) >= len(self.background.numbers))


class _Past(NamedTuple):
    """The context of every row. It waits on disk, but for what finds the rows around an incident."""

    mapping: mmap.mmap
    kind: np.dtype
    times: np.ndarray
    keys: np.ndarray

    def of_rows(self, numbers: np.ndarray) -> Context:
        context = np.frombuffer(self.mapping, self.kind)[numbers]
        if hasattr(mmap, "MADV_DONTNEED"):  # or the pages that were read would count as this program's memory
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return context


def _digest(model: FittedModel, verdicts: Verdicts, scored: Scored) -> tuple[Scored, Alarms, Rows]:
    """The part of the work on a chunk that can be done on any thread."""
    scored = replace(scored, flagged=scored.flagged | verdicts.applied(scored).flagged)
    return scored, Alarms.of(model, scored), Rows.of(model, scored, scored.flagged)


@dataclass
class _Gathering:
    model: FittedModel
    spool: IO[bytes]
    drift: Drift = field(default_factory=Drift)
    activity: Activity = field(default_factory=Activity)
    background: Drawn = field(default_factory=Drawn)
    _flagged: dict[tuple[int, int], Rows] = field(default_factory=dict)  # by the chunk's position
    _near_misses: list[Rows] = field(default_factory=list)
    _times: list[np.ndarray] = field(default_factory=list)
    _keys: list[np.ndarray] = field(default_factory=list)

    def add(self, digest: tuple[Scored, Alarms, Rows]) -> Alarms:
        scored, alarms, flagged = digest
        self._flagged[alarms.position] = flagged.after(self.drift.rows)
        self.background.add(scored, np.arange(len(scored.scores)), _BACKGROUND, self.drift.rows)
        if (context := scored.chunk.context) is None:
            self._add_near_misses(scored)
        else:
            self.activity.add(scored)
            self.spool.write(context.tobytes())
            self._times.append(context["time"].copy())
            self._keys.append(context["keys"].copy())
        self.drift += Drift.of(self.model, scored)
        return alarms

    def rows(self, ranked: Ranked) -> Rows:
        flagged = [
            rows._replace(about=rows.about.with_columns(incident=ranked.members[position]))
            for position, rows in self._flagged.items()
        ]
        self._flagged.clear()
        return Rows.together([*flagged, *self._near_misses])

    def past(self) -> _Past | None:
        if self.model.timeline is None:
            return None
        self.spool.flush()
        # The mapping outlives the file's handle, and the file has no name, so even a kill leaves nothing behind.
        mapping = mmap.mmap(self.spool.fileno(), 0, access=mmap.ACCESS_READ)
        return _Past(
            mapping,
            self.model.timeline.windows.context_type(),
            np.concatenate(self._times),
            np.asfortranarray(np.concatenate(self._keys)),
        )

    def _add_near_misses(self, scored: Scored) -> None:
        kept = [rows.about["score"].to_numpy() for rows in self._near_misses]
        passed = np.flatnonzero(~scored.flagged)
        scores = np.concatenate([scored.scores[passed], *kept])
        best = np.argsort(-scores, kind="stable")[:_NEAR_MISSES]
        is_wanted = np.zeros_like(scored.flagged)
        is_wanted[passed[best[best < len(passed)]]] = True
        added = Rows.of(self.model, scored, is_wanted).after(self.drift.rows)
        self._near_misses = [Rows.together([*self._near_misses, added]).oddest(_NEAR_MISSES)]
