"""What a role must supply: how to decide on it, encode its cells as features, and put their blame into words."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from oddrow.columns.reading import Place
from oddrow.columns.spelling import Spelling
from oddrow.columns.survey import Survey
from oddrow.errors import InputError, option, quoted
from oddrow.maths.arrays import Array

UNSEEN = -1.0  # the feature of a category's value, or of a word among booleans, that training never showed
AS_ASKED = "as asked"
NOISE = "noise: it goes with no other column, so only its own rare or wild values count"
WANDERS = "its level wanders over time, so only a wild value counts"
_CALLED_RARE, _RARER = 0.005, 5  # of all rows; and how many times rarer than the commonest value

Range = Sequence[float]  # its two ends
GraphLookUp = Callable[[Array, Mapping[str, float], float], Array]  # texts, their numbers, and that of any other


@dataclass(frozen=True)
class Feature:
    """One float for each row: a number or boolean with NaN for a blank, or a category's code."""

    kind: Literal["number", "boolean", "category"]
    counts: tuple[int, ...] = ()  # of each code in training
    faults: tuple[int, ...] = ()  # codes that are wrong by their form, such as a misspelling
    blank: int | None = None  # the code of a blank
    ring: int = 0  # so many of the first codes follow one another round, as hours do
    is_input: bool = True  # of the method; otherwise only the checks of single cells see it
    allowance: float = 0.0  # further deviations before a far value counts, for a feature that is only a hint
    is_amount: bool = False  # in the user's own units, so a group can be expected to have its own


class Suspect(NamedTuple):
    """The most blamed feature of a cell."""

    cell: object  # as the user wrote it
    part: int  # which of its codec's features
    value: float
    expected: Range  # given the rest of the row; for a category, twice the likeliest code
    usual: Range  # in training; for numbers and booleans only, as is the next
    is_whole: bool
    strength: float = 0.0  # by the checks of single cells; at 1 it raises an alarm by itself
    group: str = ""  # as in "vendor 'Acme'", if `expected` is the range of that group


class Expected(NamedTuple):
    """What a cell or a measure should have been, for programs."""

    text: str = ""
    low: float = math.nan
    high: float = math.nan


NOT_SAID = Expected()


class Wording(NamedTuple):
    kind: str  # alike for rows with like reasons, such as 'high', 'blank', or the category's value
    text: str
    expected: Expected = NOT_SAID


def how_rare(count: int, total: int, commonest: int) -> str:
    """Empty for a value that is not, as none is where all are about as common."""
    if commonest < _RARER * max(count, 1):
        return ""
    if count <= 1:
        return "seen only once" if count else "never seen"
    return f"rare: {count:,} of {total:,} rows" if count <= max(_CALLED_RARE * total, 2) else ""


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

    @property
    def partner(self) -> str | None:
        """Another column that this one's features depend on."""
        return None

    def checksum(self, survey: Survey) -> int:
        """Of the column's content. It orders the columns, so that a model does not depend on their names or places."""
        return 0

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        """One array for each feature, or for `derive` to make them from."""
        raise NotImplementedError

    def encode_cell(self, cell: object) -> Sequence[float] | None:
        """A quicker way to what `encode` gives for one cell, or None to leave it to that."""
        return None

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        remedy = option("column_roles={name: 'ignore'}", "--ignore")
        raise InputError(f"ONNX cannot compute the features of column {quoted(self.name)}; fit again with {remedy}")

    def derive(self, own: Sequence[Array], partner: Sequence[Array]) -> Sequence[Array]:
        """The features, from what this column and its partner were encoded as. It must use the array API only."""
        return own

    def describe(self, suspect: Suspect) -> Wording | None:
        """None if the cell is ordinary in every way that can be named."""
        raise NotImplementedError

    def name_group(self, part: int, code: int, cell: object) -> str:
        """The rows that share this code of a category feature."""
        return f"{self.name} {'blank' if self.spelling.is_blank(cell) else quoted(cell)}"

    def describe_unread(self, cell: object) -> Wording:
        if self.spelling.is_blank(cell):
            return Wording("blank", f"{self.name} is blank", Expected("not blank"))
        return Wording("unreadable", f"{self.name} {quoted(cell)} is not a {self.role}", Expected(f"a {self.role}"))

    def summary(self, usual: Sequence[Range]) -> str:
        """What training showed, in a few words. `usual` has a range for each feature."""
        return self.why
