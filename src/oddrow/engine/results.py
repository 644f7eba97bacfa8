"""The columns that Oddrow adds to a table, and writing the table with them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl

from oddrow.engine.drift import Drift
from oddrow.engine.scoring import Scored
from oddrow.errors import InputError
from oddrow.model.fitted import FittedModel
from oddrow.tables.names import free_result_names
from oddrow.tables.reading import Columns
from oddrow.tables.writing import Writer

Explained = Literal["none", "flagged", "all"]
Part = tuple[bytes | pl.DataFrame, Drift]


@dataclass(frozen=True)
class Additions:
    """The columns that go after the input's own."""

    schema: pl.Schema
    explained: Explained

    @classmethod
    def after(cls, names: Sequence[str], explained: Explained) -> Self:
        types = [pl.Float64(), pl.Float64(), pl.Boolean()] + ([] if explained == "none" else [pl.String()])
        return cls(pl.Schema(zip(free_result_names(names), types, strict=False)), explained)

    def incidents(self, frame: pl.DataFrame, numbers: np.ndarray) -> pl.Series:
        """For a frame with these columns: the `numbers` at its flagged rows, and null at the others."""
        blank = pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
        return blank.scatter(frame[self.schema.names()[2]].arg_true(), numbers) if len(numbers) else blank

    def of(self, model: FittedModel, scored: Scored) -> pl.DataFrame:
        columns = [
            pl.Series(values) for values in (scored.scores, model.calibration.p_values(scored.scores), scored.flagged)
        ]
        if self.explained != "none":
            wanted = scored.flagged | (self.explained == "all")
            columns.append(scored.reason_texts(model, wanted))
        return pl.DataFrame(dict(zip(self.schema, columns, strict=True)))


@dataclass(frozen=True)
class Output:
    """`encode` is the `finish` for `score`, and `write` takes what that yields."""

    model: FittedModel
    columns: Columns
    additions: Additions
    writer: Writer
    only_flagged: bool = False

    def frame(self, scored: Scored) -> pl.DataFrame:
        frame = self.columns.aligned(scored.chunk.frame).hstack(self.additions.of(self.model, scored))
        return frame.filter(pl.Series(scored.flagged)) if self.only_flagged else frame

    def encode(self, scored: Scored) -> Part:
        return self.writer.encode(self.frame(scored)), Drift.of(self.model, scored)

    def with_incidents(self, frame: pl.DataFrame, numbers: np.ndarray) -> bytes | pl.DataFrame:
        """Encoded, for a writer whose last column is for them."""
        incidents = self.additions.incidents(frame, numbers).alias(self.writer.columns.names()[-1])
        return self.writer.encode(frame.with_columns(incidents))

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
