"""A scored table as a review keeps it: its incidents, their rows, and what their charts need. It never changes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.context.habits import Trace
from oddrow.context.windows import Context
from oddrow.engine.drift import Drift
from oddrow.engine.runners import Runner
from oddrow.engine.scoring import Scored, score
from oddrow.errors import InputError
from oddrow.maths.spacing import thinned
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import Reason, in_words
from oddrow.tables.source import Chunk
from oddrow.triage.drawing import Drawn
from oddrow.triage.incidents import Incident, Ranked
from oddrow.triage.review.gathering import Digest, Gathering, Past, Rows
from oddrow.triage.review.searching import Search, holding
from oddrow.triage.review.spool import Spooled
from oddrow.triage.story import Course, course_of, rows_around
from oddrow.triage.verdicts.entries import Verdicts
from oddrow.triage.verdicts.identity import RowIndex
from oddrow.triage.verdicts.making import own_columns

_MOST_DOTS = 1000  # of an incident's own rows, in a chart without time


class Why(NamedTuple):
    reasons: str
    blamed: list[str]  # the columns that they name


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
    features: Spooled  # of those
    index: RowIndex  # of their values
    search: Search
    background: Drawn
    bars: pl.DataFrame
    past: Past | None  # with a time
    _whys: dict[int, Why] = field(default_factory=dict)

    @classmethod
    def of(cls, model: FittedModel, runner: Runner, verdicts: Verdicts) -> Docket:
        """Rows that are marked as anomalies are flagged. Silenced ones stay so too, for the page to show why."""
        with TemporaryFile() as feature_file, TemporaryFile() as context_file:
            gathering = Gathering(model, feature_file, context_file)
            ranked = Ranked.of(map(gathering.add, score(model, runner, partial(Digest.of, model, verdicts))))
            if not gathering.drift.rows:
                raise InputError(f"{runner.table.name} has no rows")
            (rows, features), past = gathering.rows(ranked), gathering.past()
        index = RowIndex(rows.values)
        entities = [(name,) for name in model.timeline.windows.by] if model.timeline else []
        for columns in (own_columns(model, rows.values), *entities):
            index.distinct(columns)  # now, so that the first verdict or filter does not wait for it
        search, background, bars = Search.of(rows), gathering.background, gathering.activity.bars
        docket = cls(model, gathering.drift, ranked.incidents, rows, features, index, search, background, bars, past)
        for incident, why in zip(docket.incidents, docket.explained(docket.peaks), strict=True):
            incident.reasons = why.reasons
        return docket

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

    @cached_property
    def peaks(self) -> np.ndarray:
        """The oddest row of each incident."""
        return np.array([rows[0] for rows in self._by_incident[1:]], int)

    def mentions(self, word: str) -> np.ndarray:
        """Which rows have this word in their cells or in their incident's reasons."""
        reasons = pl.Series(["", *(incident.reasons for incident in self.incidents)])
        return self.search.mentions(word) | holding(word, reasons)[self.members]

    def explained(self, rows: np.ndarray) -> list[Why]:
        """Only when they are asked for: for all the rows of a flood, it would take longer than scoring them."""
        if len(new := np.array([row for row in rows.tolist() if row not in self._whys], int)):
            found, copies = self._scored(new).reasons(self.model, np.arange(len(new)))
            whys = [Why(in_words(reasons), list(_blamed(self.model, reasons))) for reasons in found]
            self._whys.update(zip(new.tolist(), (whys[at] for at in copies), strict=True))
        return [self._whys[row] for row in rows.tolist()]

    def _scored(self, rows: np.ndarray) -> Scored:
        model, values, scores = self.model, self.rows.values[rows], self.scores[rows]
        chunk = Chunk(values, values, "", rows, is_sparse=True, context=self.context_of(rows))
        selected = model.schema.select(values, is_sparse=True)
        repeats = {} if model.repeats is None else model.repeats.among(values)
        return Scored(chunk, selected, self.features[rows], scores, scores > model.threshold, repeats)

    def context_of(self, rows: np.ndarray) -> Context | None:
        return None if self.past is None else self.past.context[self.rows.about["number"].to_numpy()[rows]]

    def course(self, rows: np.ndarray) -> Course | None:
        """Of an incident's rows, the oddest first, or of one row. None if no number is to blame."""
        if self.model.timeline is None or self.past is None:
            return self._course_by_row(rows)
        timeline, incident = self.model.timeline, self.incidents[self.members[rows[0]] - 1]
        (peak,) = self.past.context[self.rows.about["number"].to_numpy()[rows[:1]]]
        around = self.past.context[rows_around(timeline, incident, peak, self.past.times, self.past.keys)]
        return course_of(timeline, incident, peak, around)

    def _course_by_row(self, rows: np.ndarray) -> Course | None:
        schema, slots = self.model.schema, self.model.schema.first_slots
        (why,) = self.explained(rows[:1])
        amounts = [name for name in why.blamed if schema.features[slots[name]].is_amount]
        if not amounts:
            return None
        slot, rows = slots[amounts[0]], thinned(rows, _MOST_DOTS)
        numbers = np.r_[self.background.numbers, self.rows.about["number"].to_numpy()[rows]]
        values = np.r_[self.background.features[:, slot], self.features[rows][:, slot]]
        low, high = (np.full(len(values), end) for end in self.model.explainer.usual[slot])
        trace = Trace(f"{amounts[0]}, by row", values, low, high)
        return Course(numbers + 1, trace, np.arange(len(values)) >= len(self.background.numbers))
