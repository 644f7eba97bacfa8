"""A chunk of rows with its scores, and what many chunks add up to. Local runs and cluster workers share this."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from oddrow.errors import InputError, counted, listed
from oddrow.model.calibration import percent
from oddrow.model.model import Model
from oddrow.tables.reading import Columns
from oddrow.tables.source import Chunk
from oddrow.tables.writing import Writer

_MOVED = 0.1  # of a column's distribution, before the column is named
_MOST_MOVED = 3


@dataclass(frozen=True)
class Scored:
    chunk: Chunk
    selected: pl.DataFrame  # the model's features, as they were read
    cells: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray

    @classmethod
    def of(cls, model: Model, chunk: Chunk, scores: np.ndarray | None = None) -> "Scored":
        try:
            selected = model.schema.select(chunk.values, sparse=chunk.is_sparse)
        except InputError as error:
            raise InputError(f"{chunk.source}: {error}") from error
        cells = model.schema.cells_of(selected, chunk.place)
        scores = model.score_cells(cells) if scores is None else scores
        return cls(chunk, selected, cells, scores, scores > model.threshold)

    def flagging(self, flagged: np.ndarray) -> "Scored":
        return replace(self, flagged=flagged)


@dataclass(frozen=True)
class Additions:
    """The columns that go after the input's own. `explain` is 'none', 'flagged' or 'all'."""

    names: tuple[str, ...]
    explain: str = "none"
    only_flagged: bool = False

    @property
    def schema(self) -> pl.Schema:
        types = [pl.Float64(), pl.Float64(), pl.Boolean(), *[pl.String()] * (self.explain != "none")]
        return pl.Schema(zip(self.names, types, strict=False))

    def appended_to(self, frame: pl.DataFrame, model: Model, scored: Scored) -> pl.DataFrame:
        added = [
            pl.Series(scored.scores),
            pl.Series(model.calibration.p_values(scored.scores)),
            pl.Series(scored.flagged),
        ]
        if self.explain != "none":
            wanted = scored.flagged | (self.explain == "all" and not self.only_flagged)
            added.append(model.reason_texts(scored.selected, scored.cells, wanted))
        frame = frame.hstack([column.alias(name) for name, column in zip(self.names, added, strict=False)])
        return frame.filter(added[2]) if self.only_flagged else frame


@dataclass(frozen=True)
class Drift:
    """How many rows were over the model's threshold, and the sum of their profiles."""

    rows: int = 0
    flagged: int = 0
    profile: np.ndarray = field(default_factory=lambda: np.zeros(()))

    @classmethod
    def of(cls, model: Model, scored: Scored) -> "Drift":
        rows = len(scored.scores)
        return cls(rows, int((scored.scores > model.threshold).sum()), rows * model.explainer.profile(scored.cells))

    def __add__(self, other: "Drift") -> "Drift":
        return Drift(self.rows + other.rows, self.flagged + other.flagged, self.profile + other.profile)

    def describe(self, model: Model, verb: str = "flagged") -> str:
        rate = model.calibration.rate_that_holds(model.false_alarm_rate)
        line = (
            f"{self.flagged:,} of {counted(self.rows, 'row')} {verb} ({percent(self.flagged / self.rows)}); "
            f"{'an estimated ' * model.calibration.is_estimate}{percent(rate)} of normal rows would be."
        )
        expected = rate * self.rows
        is_far = (
            abs(self.flagged - expected) > 4 * np.sqrt(expected) + 1 and not expected / 10 < self.flagged < 3 * expected
        )
        if not is_far or model.folds:  # a scan is its own training file
            return line
        movement = model.explainer.movement(self.profile / self.rows)
        ranked = np.argsort(-movement, kind="stable")[:_MOST_MOVED]
        moved = [model.schema.features[at].name for at in ranked if movement[at] > movement.max() / 2]
        if self.flagged < expected and movement.max() < _MOVED:
            return line
        return f"{line} Moved most since training: {listed(moved)}."


Part = tuple[bytes | pl.DataFrame, Drift]


@dataclass(frozen=True)
class Output:
    """From a scored chunk to what the writer takes."""

    model: Model
    columns: Columns
    additions: Additions
    writer: Writer

    def of(self, scored: Scored) -> Part:
        frame = self.additions.appended_to(self.columns.aligned(scored.chunk.frame), self.model, scored)
        return self.writer.encode(frame), Drift.of(self.model, scored)
