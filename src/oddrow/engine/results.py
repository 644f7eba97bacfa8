"""The columns that Oddrow adds to a table, and writing the table with them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl

from oddrow.engine import details
from oddrow.engine.drift import Drift
from oddrow.engine.scoring import Scored
from oddrow.model.fitted import FittedModel
from oddrow.tables.joining import Columns
from oddrow.tables.json_types import JsonTypes
from oddrow.tables.names import DETAILS, MARKS, MODEL_ID, free_name, free_result_names
from oddrow.tables.writing import Writer

Explained = Literal["none", "flagged", "all"]
Part = tuple[bytes | pl.DataFrame, Drift]


@dataclass(frozen=True)
class Additions:
    """The columns that go after the input's own."""

    schema: pl.Schema
    explained: Explained
    model_id: str | None = None  # with one, they are for programs, and reasons come as data too

    @classmethod
    def after(
        cls, names: Sequence[str], explained: Explained, model_id: str | None = None, has_marks: bool = False
    ) -> Self:
        types = [pl.Float64(), pl.Float64(), pl.Boolean()] + ([] if explained == "none" else [pl.String()])
        schema = pl.Schema(zip(free_result_names(names), types, strict=False))
        if model_id is not None:
            schema.update({free_name(DETAILS, names): details.DETAILS, free_name(MODEL_ID, names): pl.String()})
        if has_marks:
            schema.update({free_name(name, names): pl.String() for name in MARKS})
        return cls(schema, explained, model_id)

    def incidents(self, frame: pl.DataFrame, numbers: np.ndarray) -> pl.Series:
        """For a frame with these columns: the `numbers` at its flagged rows, and null at the others."""
        blank = pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
        return blank.scatter(frame[self.schema.names()[2]].arg_true(), numbers) if len(numbers) else blank

    def of(self, model: FittedModel, scored: Scored) -> pl.DataFrame:
        columns = [
            pl.Series(values) for values in (scored.scores, model.calibration.p_values(scored.scores), scored.flagged)
        ]
        wanted = scored.flagged | (self.explained == "all")
        if self.explained != "none":
            columns.append(scored.reason_texts(model, wanted))
        if self.model_id is not None:
            columns += [
                details.reason_details(model, scored, wanted),
                pl.repeat(self.model_id, len(wanted), eager=True),
            ]
        return pl.DataFrame(dict(zip(self.schema, [*columns, *(scored.marks or ())], strict=True)))


@dataclass(frozen=True)
class Output:
    """`encode` is the `finish` for `score`, and `write` takes what that yields."""

    model: FittedModel
    columns: Columns
    additions: Additions
    writer: Writer
    only_flagged: bool = False
    json_types: JsonTypes | None = None  # for JSON Lines, where each row can also have keys of its own

    def frame(self, scored: Scored) -> pl.DataFrame:
        frame = self.columns.aligned(scored.chunk, keeps_late=self.json_types is not None)
        if self.json_types is not None:
            frame = self.json_types.applied(frame, scored.chunk)
        added = self.additions.of(self.model, scored)
        # A key that came late may have one of our names.
        frame = frame.rename({name: free_name(name, frame.columns) for name in added.columns if name in frame.columns})
        frame = frame.hstack(added)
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

        self.writer.write(contents())
        return total
