"""What a role must supply: how to decide on it, encode its cells as features, and put their blame into words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from oddrow.columns.spelling import Spelling
from oddrow.columns.survey import Survey
from oddrow.errors import InputError, option, quoted
from oddrow.maths.arrays import Array

UNSEEN = -1.0  # the feature of a category's value, or of a word among booleans, that training never showed
AS_ASKED = "as asked"

Place = Callable[[int], str]  # from a row's position to where its user would look for it
Range = Sequence[float]  # its two ends
GraphLookUp = Callable[[Array, Mapping[str, float], float], Array]  # texts, their numbers, and that of any other


@dataclass(frozen=True)
class Feature:
    """One float for each row: a number or boolean with NaN for a blank, or a category's code."""

    kind: Literal["number", "boolean", "category"]
    counts: tuple[int, ...] = ()  # of each code in training, commonest first

    @cached_property
    def repeated_values(self) -> int:
        return sum(count > 1 for count in self.counts)


class Suspect(NamedTuple):
    """The most blamed feature of a cell."""

    cell: object  # as the user wrote it
    part: int  # which of its codec's features
    value: float
    expected: Range  # given the rest of the row; for a category, twice the likeliest code
    usual: Range  # in training; for numbers and booleans only, as is the next
    is_whole: bool


class Wording(NamedTuple):
    kind: str  # alike for rows with like reasons, such as 'high', 'blank', or the category's value
    text: str


class Codec(msgspec.Struct, frozen=True, dict=True):
    """One column, as decided at fit. The fields are saved in the model. Without features, `decide` is enough."""

    name: str
    why: str
    spelling: Spelling

    role: ClassVar[str]  # in model files too
    takes_text: ClassVar[bool] = False  # as its input in an ONNX graph; otherwise float64

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        """The codec, if the column has this role."""
        raise NotImplementedError

    @property
    def features(self) -> tuple[Feature, ...]:
        return ()

    def checksum(self, survey: Survey) -> int:
        """Of the column's content. It orders the columns, so that a model does not depend on their names or places."""
        return 0

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        """One array for each feature."""
        raise NotImplementedError

    def encode_cell(self, cell: object) -> Sequence[float] | None:
        """A quicker way to what `encode` gives for one cell, or None to leave it to that."""
        return None

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        remedy = option("column_roles={name: 'ignore'}", "--ignore")
        raise InputError(f"ONNX cannot compute the features of column {quoted(self.name)}; fit again with {remedy}")

    def describe(self, suspect: Suspect) -> Wording:
        raise NotImplementedError

    def summary(self, usual: Sequence[Range]) -> str:
        """What training showed, in a few words. `usual` has a range for each feature."""
        return self.why
