"""A docket under the verdicts of one moment: what is still open, and what a search or a rule would find."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddrow.engine.sampling import NOBODY
from oddrow.threads import in_parallel
from oddrow.triage.review.choosing import Candidates
from oddrow.triage.review.docket import Docket
from oddrow.triage.verdicts.entries import KINDS, Entry, Verdicts
from oddrow.triage.verdicts.identity import fingerprints_of

OPEN = "open"
STATES = (*KINDS, OPEN)


class Filters(NamedTuple):
    """An empty one lets everything pass."""

    words: str = ""
    entity: str = ""
    state: str = ""


class Preview(NamedTuple):
    """Of a rule."""

    rows: int
    incidents: dict[int, int]  # how many rows of each, the gravest first
    confirmed: int  # matching rows that are marked as anomalies, and stay flagged


@dataclass(frozen=True, eq=False)
class Standing:
    docket: Docket
    verdicts: Verdicts

    @cached_property
    def speakers(self) -> np.ndarray:
        return self.verdicts.speakers(self.docket.index)

    @cached_property
    def states(self) -> np.ndarray:
        """Of each row, as a position in STATES."""
        kinds = [STATES.index(entry.verdict) for entry in self.verdicts.entries]
        return np.array([*kinds, STATES.index(OPEN)], np.int8)[self.speakers]

    @cached_property
    def counts(self) -> np.ndarray:
        """(incidents, states): the rows of each, with the near misses first."""
        size = (len(self.docket.incidents) + 1) * len(STATES)
        return np.bincount(self.docket.members * len(STATES) + self.states, minlength=size).reshape(-1, len(STATES))

    @property
    def open_count(self) -> int:
        """Of incidents."""
        return int(np.count_nonzero(self.counts[1:, STATES.index(OPEN)]))

    def states_of(self, incident: int) -> dict[str, int]:
        return {state: rows for state, rows in zip(STATES, self.counts[incident].tolist(), strict=True) if rows}

    def entries_on(self, rows: np.ndarray) -> list[Entry]:
        return [self.verdicts.entries[at] for at in np.flatnonzero(np.bincount(self.speakers[rows] - NOBODY)[1:])]

    def passing(self, filters: Filters) -> np.ndarray:
        """Which rows pass all the filters."""
        docket, passes = self.docket, np.ones(len(self.states), bool)
        if filters.state in STATES:
            passes &= self.states == STATES.index(filters.state)
        if filters.entity.strip() and docket.model.timeline is not None:
            passes &= np.any([self._holds(name, filters.entity) for name in docket.model.timeline.windows.by], axis=0)
        for has_word in in_parallel(docket.mentions, filters.words.split()):
            passes &= has_word
        return passes

    def incidents(self, passes: np.ndarray) -> np.ndarray:
        """The numbers of those with a row that passes, the gravest first."""
        return np.flatnonzero(np.bincount(self.docket.members[passes], minlength=1)[1:]) + 1

    def next_rows(self, candidates: Candidates, passes: np.ndarray, count: int) -> list[int]:
        states = self.states
        if self.docket.model.timeline is not None:  # each stands for its incident, which is as most of its rows are
            states = self.counts.argmax(axis=1)[self.docket.members]
            passes = np.isin(self.docket.members, self.incidents(passes))
        return candidates.best(states != STATES.index(OPEN), states == STATES.index("anomaly"), passes, count)

    def preview(self, rule: Entry) -> Preview:
        matches = (Verdicts([rule]).speakers(self.docket.index) != NOBODY) & (self.docket.members > 0)
        is_confirmed = matches & (self.states == STATES.index("anomaly"))
        sizes = np.bincount(self.docket.members[matches & ~is_confirmed])
        incidents = {int(number): int(sizes[number]) for number in np.flatnonzero(sizes)}
        return Preview(int(sizes.sum()), incidents, int(is_confirmed.sum()))

    def _holds(self, column: str, cell: str) -> np.ndarray:
        return self.docket.index.fingerprints((column,)) == fingerprints_of([column], [[cell]])
