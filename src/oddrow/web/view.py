"""From the address of the page to what it shows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlencode

import msgspec
import numpy as np

from oddrow.errors import counted, refuse_unless
from oddrow.tables.names import find
from oddrow.triage.graphs import MARKED_INCIDENTS, Graph, course_graph, timeline_graph
from oddrow.triage.incidents import Incident, heading
from oddrow.triage.review.docket import Docket, Why
from oddrow.triage.review.session import Edition
from oddrow.triage.review.standing import STATES, Filters, Standing
from oddrow.triage.verdicts.entries import Entry
from oddrow.triage.verdicts.making import own_columns

_LISTED, _NEXT, _ROWS = 30, 10, 15  # on one page: incidents or verdicts, next cases, and an incident's rows
_MOST_COLUMNS = 60  # beside the blamed ones
_MOST_ENTITIES = 200  # that the filter suggests

type Count = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """The query of the page's address. Incidents and rows are counted from 1, in the edition `at`."""

    at: Count = 0
    tab: Literal["incidents", "next", "verdicts"] = "incidents"
    q: str = ""
    entity: str = ""
    state: str = ""
    page: Count = 0
    incident: Count = 0
    row: Count = 0  # within an incident it is chosen among the rows, and by itself it is the case

    def link(self, **changes: object) -> str:
        return "?" + urlencode(msgspec.to_builtins(msgspec.structs.replace(self, **changes)))


@dataclass(frozen=True)
class Case:
    """An incident or a single row: what is open, or what a key would mark."""

    docket: Docket
    rows: np.ndarray  # the oddest first
    incident: Incident | None

    @classmethod
    def of(cls, docket: Docket, incident: int, row: int) -> Case:
        """The row, if one is given."""
        exists = row <= len(docket.members) if row else 0 < incident <= len(docket.incidents)
        refuse_unless(exists, "there is no such incident or row")
        if row:
            return cls(docket, np.array([row - 1]), None)
        return cls(docket, docket.rows_of(incident), docket.incidents[incident - 1])

    @property
    def peak(self) -> dict[str, object]:
        return self.docket.rows.about.row(int(self.rows[0]), named=True)

    @property
    def title(self) -> str:
        if self.incident:
            return heading(self.docket.model, self.incident)
        return f"{self.peak['unit']} {self.peak['line']}".capitalize()

    @property
    def why(self) -> Why:
        """Of the oddest row."""
        return self.docket.explained(self.rows[:1])[0]

    @cached_property
    def cells(self) -> dict[str, str]:
        """Of the oddest row."""
        values = self.docket.rows.values
        cells = values[self.rows[:1]].cast(str).row(0, named=True)
        return {name: cells[name] or "" for name in own_columns(self.docket.model, values)}

    @property
    def entities(self) -> dict[str, str]:
        timeline = self.docket.model.timeline
        return {name: self.cells[name] for name in self.spelled(timeline.windows.by if timeline else ())}

    @property
    def likely_rule(self) -> list[str]:
        """The columns that name who did what, where all the rows agree."""
        model, index = self.docket.model, self.docket.index
        if model.timeline is None:
            categories = {column.name for column in model.schema.used if column.role != "number"}
            names = [name for name in self.why.blamed if name in categories]
        else:
            names = list(model.timeline.windows.keyed[: len(model.timeline.windows.by) + 1])
        return [name for name in self.spelled(names) if not np.ptp(index.distinct((name,))[1][self.rows])]

    def spelled(self, names: list[str] | tuple[str, ...]) -> list[str]:
        """From the model's names to the table's."""
        return [found for name in names if (found := find(name, list(self.cells)))]


class Item(NamedTuple):
    """A line of the list."""

    incident: int
    row: int
    heading: str
    reasons: str
    states: dict[str, int]


class Paged[One](NamedTuple):
    shown: list[One]
    start: int
    total: int
    page: int
    pages: int


def _paged[One](everything: list[One] | np.ndarray, page: int, size: int) -> Paged[One]:
    pages = max(math.ceil(len(everything) / size), 1)
    page = min(page, pages - 1)
    shown = everything[page * size : (page + 1) * size]
    return Paged(shown if isinstance(shown, list) else shown.tolist(), page * size, len(everything), page, pages)


class Line(NamedTuple):
    """A row of an incident's table."""

    row: int
    about: dict[str, object]
    cells: dict[str, object]
    reasons: str
    blamed: list[str]
    state: str


@dataclass(frozen=True)
class View:
    edition: Edition
    standing: Standing
    asked: Place

    @property
    def docket(self) -> Docket:
        return self.edition.docket

    @cached_property
    def place(self) -> Place:
        """With the first case of the list open, unless another is."""
        place = msgspec.structs.replace(self.asked, at=self.edition.number)
        if place.incident or place.row or not self.items.shown:
            return place
        first = self.items.shown[0]
        return msgspec.structs.replace(place, incident=first.incident, row=first.row)

    @cached_property
    def passes(self) -> np.ndarray:
        return self.standing.passing(Filters(self.asked.q, self.asked.entity, self.asked.state))

    @cached_property
    def items(self) -> Paged[Item]:
        if self.asked.tab == "next":
            rows = self.standing.next_rows(self.edition.candidates, self.passes, _NEXT)
            return _paged(self._next_items(np.array(rows, int)), 0, _NEXT)
        numbers = self.standing.incidents(self.passes) if self.asked.tab == "incidents" else []
        paged = _paged(numbers, self.asked.page, _LISTED)
        return Paged(list(map(self._incident_item, paged.shown)), *paged[1:])

    @cached_property
    def entries(self) -> Paged[Entry]:
        """The newest first."""
        place, entries = self.asked, reversed(self.standing.verdicts.entries)
        words = f"{place.q} {place.entity}".lower().split()

        def passes(entry: Entry) -> bool:
            text = f"{entry.about} {entry.note} {entry.silence} {entry.rows}".lower() if words else ""
            return place.state in ("", entry.verdict) and all(word in text for word in words)

        return _paged(list(filter(passes, entries)), place.page, _LISTED)

    @cached_property
    def case(self) -> Case | None:
        place = self.place
        if place.tab == "verdicts" or not (place.incident or place.row):
            return None
        return Case.of(self.docket, place.incident, 0 if place.incident else place.row)

    @property
    def target(self) -> str:
        """What a key would mark, in words."""
        if self.case is None:
            return ""
        if self.place.row:
            return Case.of(self.docket, 0, self.place.row).title.lower()
        return f"incident {self.place.incident} ({counted(len(self.case.rows), 'row')})"

    @cached_property
    def rows(self) -> np.ndarray:
        """Of the open case, counted from 1: those that pass the filters, if any does."""
        assert self.case is not None
        passing = self.case.rows[self.passes[self.case.rows]]
        return (passing if len(passing) else self.case.rows) + 1

    @cached_property
    def lines(self) -> Paged[Line]:
        """The page of them that holds the chosen one."""
        paged = _paged(self.rows, int((self.rows == self.place.row).argmax()) // _ROWS, _ROWS)
        whys = self.docket.explained(np.array(paged.shown) - 1)
        return Paged(list(map(self._line, paged.shown, whys, strict=True)), *paged[1:])

    @property
    def columns(self) -> list[str]:
        """The blamed ones first, as a wide table would hide them."""
        assert self.case is not None
        blamed = [name for line in self.lines.shown for name in line.blamed]
        return list(dict.fromkeys([*blamed, *list(self.case.cells)[:_MOST_COLUMNS]]))

    @property
    def course(self) -> Graph | None:
        course = self.case and self.docket.course(self.case.rows)
        return course_graph(self.docket.model, course) if course else None

    @property
    def timeline(self) -> Graph | None:
        if not (docket := self.docket).bars.height:
            return None
        numbers = [item.incident for item in self.items.shown[:MARKED_INCIDENTS]]
        if self.case and self.case.incident and self.place.incident not in numbers:
            numbers[MARKED_INCIDENTS - 1 :] = [self.place.incident]
        marked = [docket.incidents[number - 1] for number in numbers]
        return timeline_graph(docket.model, docket.bars, marked)

    @property
    def entities(self) -> list[str]:
        """Of the gravest incidents, for the filter to suggest."""
        timeline, values = self.docket.model.timeline, self.docket.rows.values
        names = [find(name, values.columns) for name in timeline.windows.by] if timeline else []
        rows = self.edition.candidates.rows[:_MOST_ENTITIES]
        return list(dict.fromkeys(str(cell) for name in names if name for cell in values[name][rows].drop_nulls()))

    def _incident_item(self, number: int) -> Item:
        incident = self.docket.incidents[number - 1]
        return Item(number, 0, heading(self.docket.model, incident), incident.reasons, self.standing.states_of(number))

    def _next_items(self, rows: np.ndarray) -> list[Item]:
        if self.docket.model.timeline is not None:
            return list(map(self._incident_item, self.docket.members[rows].tolist()))
        numbered = zip((rows + 1).tolist(), self.docket.explained(rows), strict=True)
        return [Item(0, row, Case.of(self.docket, 0, row).title, why.reasons, {}) for row, why in numbered]

    def _line(self, row: int, why: Why) -> Line:
        assert self.case is not None
        about, cells = (table.row(row - 1, named=True) for table in (self.docket.rows.about, self.docket.rows.values))
        state = STATES[self.standing.states[row - 1]]
        return Line(row, about, cells, why.reasons, self.case.spelled(why.blamed), state)
