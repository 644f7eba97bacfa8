"""The columns that Oddrow adds to a table, and writing the table with them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl

from oddrow.engine.drift import Drift
from oddrow.engine.scoring import Scored
from oddrow.errors import InputError
from oddrow.model.fitted import FittedModel
from oddrow.tables.names import free_incident_name, free_result_names
from oddrow.tables.reading import Columns
from oddrow.tables.writing import Writer

Explained = Literal["none", "flagged", "all"]
Numbering = Callable[[tuple[int, int], np.ndarray], pl.Series]  # from a chunk's position and verdicts, to incidents
Part = tuple[bytes | pl.DataFrame, Drift]


@dataclass(frozen=True)
class Additions:
    """The columns that go after the input's own."""

    schema: pl.Schema
    explained: Explained
    incidents: Numbering | None

    @classmethod
    def after(cls, names: Sequence[str], explained: Explained, incidents: Numbering | None = None) -> Self:
        types = [pl.Float64(), pl.Float64(), pl.Boolean()] + ([] if explained == "none" else [pl.String()])
        schema = pl.Schema(zip(free_result_names(names), types, strict=False))
        if incidents:
            schema[free_incident_name(names)] = pl.Int64()
        return cls(schema, explained, incidents)

    def of(self, model: FittedModel, scored: Scored) -> pl.DataFrame:
        columns = [
            pl.Series(values) for values in (scored.scores, model.calibration.p_values(scored.scores), scored.flagged)
        ]
        if self.explained != "none":
            wanted = scored.flagged | (self.explained == "all")
            columns.append(scored.reason_texts(model, wanted))
        if self.incidents:
            columns.append(self.incidents(scored.chunk.position, scored.flagged))
        return pl.DataFrame(dict(zip(self.schema, columns, strict=True)))


@dataclass(frozen=True)
class Output:
    """`encode` is the `finish` for `score`, and `write` takes what that yields."""

    model: FittedModel
    columns: Columns
    additions: Additions
    writer: Writer
    only_flagged: bool = False

    def encode(self, scored: Scored) -> Part:
        frame = self.columns.aligned(scored.chunk.frame).hstack(self.additions.of(self.model, scored))
        kept = frame.filter(pl.Series(scored.flagged)) if self.only_flagged else frame
        return self.writer.encode(kept), Drift.of(self.model, scored)

    def write(self, parts: Iterable[Part]) -> Drift:
        total = Drift()

        def contents() -> Iterator[bytes | pl.DataFrame]:
            nonlocal total
            for content, drift in parts:
                total += drift
                yield content
            if not total.rows:
                raise InputError("the table has no rows")

        self.writer.write(contents())
        return total
