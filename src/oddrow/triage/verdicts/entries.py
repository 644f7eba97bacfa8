"""Verdicts and rules, and which of them speaks for each row of a table."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
import polars as pl

from oddrow.engine.sampling import NOBODY, Advice
from oddrow.engine.scoring import Marks, Scored
from oddrow.tables.labels import ANOMALY, NORMAL, UNLABELLED
from oddrow.triage.verdicts.identity import RowIndex, fingerprints_of

type Kind = Literal["anomaly", "normal", "expected"]
type Moment = Annotated[datetime, msgspec.Meta(tz=True)]

KINDS: tuple[Kind, ...] = ("anomaly", "normal", "expected")

_ID_DIGITS = 16
_STORED = np.dtype("<u8")


class Entry(msgspec.Struct, frozen=True, dict=True, omit_defaults=True, forbid_unknown_fields=True):
    """One line of a verdict file: a verdict on some rows, or a rule that says which rows are expected."""

    verdict: Kind
    about: str = ""  # for people only, as are the next two
    note: str = ""
    made: Moment | None = None
    where: dict[str, str] = {}  # a rule's cells
    until: Moment | None = None
    columns: tuple[str, ...] = ()
    rows: list[list[str]] = []  # a few of the judged rows in full, so that they teach even a table that lacks them
    windows: str = ""  # a digest of those that made the next
    measures: list[list[float | None]] = []  # of each row's context
    more_rows: str = ""  # the fingerprints of the other judged rows, in base 64

    def __post_init__(self) -> None:
        if self.is_rule and not any(cell.strip() for cell in self.where.values()):
            raise ValueError("a rule needs a cell that is not blank, in `where`")
        if not self.is_rule and (self.where or self.until or not (self.columns and self.rows)):
            raise ValueError("a verdict has `columns` and `rows`, and only a rule has `where` or `until`")
        if any(len(row) != len(self.columns) for row in self.rows) or len(self.measures) not in (0, len(self.rows)):
            raise ValueError("`rows` must have a cell for each of `columns`, and any `measures` a list for each row")
        if not self.fingerprints.all():
            raise ValueError("a row of blanks would match the rows of any other table")

    @property
    def is_rule(self) -> bool:
        return self.verdict == "expected"

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:_ID_DIGITS]

    @property
    def matched_columns(self) -> tuple[str, ...]:
        return tuple(self.where) if self.is_rule else self.columns

    @cached_property
    def fingerprints(self) -> np.ndarray:
        written = fingerprints_of(self.matched_columns, [list(self.where.values())] if self.is_rule else self.rows)
        return np.r_[written, np.frombuffer(base64.b64decode(self.more_rows, validate=True), _STORED)]

    @property
    def is_in_force(self) -> bool:
        return self.until is None or datetime.now(UTC) < self.until

    @property
    def silence(self) -> str | None:
        """Why its rows raise no alarm, in words."""
        if not self.is_rule:
            return "marked normal" if self.verdict == "normal" else None
        cells = " and ".join(f"{name} is {cell or 'blank'}" for name, cell in self.where.items())
        return cells + (f", until {self.until.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if self.until else "")


def packed(fingerprints: np.ndarray) -> str:
    """For `more_rows`."""
    return base64.b64encode(fingerprints.astype(_STORED).tobytes()).decode()


@dataclass(frozen=True)
class Verdicts:
    """The entries of a file, in its order."""

    entries: Sequence[Entry] = ()
    path: Path | None = None  # None if the user named no file

    @property
    def stamp(self) -> str:
        """It changes with the entries that are in force."""
        ids = " ".join(f"{entry.id} {entry.is_in_force}" for entry in self.entries)
        return hashlib.sha256(ids.encode()).hexdigest()[:_ID_DIGITS]

    def speakers(self, index: RowIndex) -> np.ndarray:
        """For each row, the position of the entry that speaks for it, or NOBODY.

        A verdict on one row overrules one on many, and either overrules a rule. Among equals the last one holds.
        """
        in_force = [at for at, entry in enumerate(self.entries) if entry.is_in_force]
        in_force.sort(key=lambda at: (not self.entries[at].is_rule, len(self.entries[at].fingerprints) == 1))
        by_columns: dict[tuple[str, ...], list[tuple[int, Entry]]] = {}
        for weight, at in enumerate(in_force):
            by_columns.setdefault(self.entries[at].matched_columns, []).append((weight, self.entries[at]))
        weights = np.full(index.values.height, NOBODY)
        for columns, entries in by_columns.items() if len(weights) else ():
            distinct, which = index.distinct(columns)
            of_distinct = np.full(len(distinct), NOBODY)
            for weight, entry in entries:
                places = np.searchsorted(distinct[:-1], entry.fingerprints)
                of_distinct[places[distinct[places] == entry.fingerprints]] = weight
            weights = np.maximum(weights, of_distinct[which])
        return np.array([*in_force, NOBODY])[weights]

    def are(self, kind: Kind, speakers: np.ndarray) -> np.ndarray:
        """Which rows have this verdict."""
        return np.array([entry.verdict == kind for entry in self.entries] + [False])[speakers]

    def as_advice(self, speakers: np.ndarray) -> Advice:
        """To a fit, verdicts are labels."""
        are_judged = [self.are("anomaly", speakers), self.are("normal", speakers)]
        statuses = np.select(are_judged, [ANOMALY, NORMAL], UNLABELLED)
        return Advice(statuses, np.where(statuses == UNLABELLED, NOBODY, speakers))

    def applied(self, scored: Scored) -> Scored:
        """A confirmed anomaly is flagged whatever its score, and a normal or an expected row is not."""
        if self.path is None:
            return scored
        speakers = self.speakers(RowIndex(scored.chunk.values))
        flagged = np.where(speakers == NOBODY, scored.flagged, self.are("anomaly", speakers))
        kinds = pl.Series([*(entry.verdict for entry in self.entries), None], dtype=pl.String)
        silences = pl.Series([*(entry.silence for entry in self.entries), None], dtype=pl.String)
        marks = Marks(kinds.gather(speakers), silences.gather(np.where(scored.flagged, speakers, NOBODY)))
        return replace(scored, flagged=flagged, marks=marks)
