"""Values that name things. The feature is a value's rank by frequency."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from oddrow.columns.codec import AS_ASKED, UNSEEN, Codec, Feature, GraphLookUp, Place, Range, Suspect, Wording
from oddrow.columns.reading import commonest, read_distinct
from oddrow.columns.survey import Survey
from oddrow.errors import counted, listed, quoted
from oddrow.maths.arrays import Array
from oddrow.tables.cells import text_of

MOST_VALUES = 10_000  # remembered for one category
_ALWAYS_BLANK = "always blank"
_TOO_RARE_FOR_CONTEXT = 0.002  # a value this rare is odd in any company
_CALLED_RARE = 0.05


class Category(Codec, frozen=True):
    values: tuple[str, ...]  # commonest first, with '' for a blank
    counts: tuple[int, ...]
    is_complete: bool  # no value was cut from the list

    role: ClassVar[str] = "category"
    takes_text: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if len(self.values) != len(self.counts) or min(self.counts, default=0) <= 0:
            raise ValueError("each of a category's values needs a count")

    @classmethod
    def decide(cls, survey: Survey) -> Self:
        """Any column can be one."""
        counts = survey.counts
        if survey.wider_counts is not None:
            counts = pl.concat([counts, survey.wider_counts]).group_by("value").max()
        shown: dict[str, str] = {}
        totals: Counter[str] = Counter()
        for cell, count in commonest(counts, MOST_VALUES).rows():
            key = survey.spelling.category_key(cell)
            shown.setdefault(key, key if key.isdigit() or not key else text_of(cell))
            totals[key] += count
        keys = sorted(totals, key=lambda key: (-totals[key], key))
        return cls(
            survey.name,
            _ALWAYS_BLANK if keys == [""] else _why(survey),
            survey.spelling,
            values=tuple(shown[key] for key in keys),
            counts=tuple(totals[key] for key in keys),
            is_complete=counts.height <= MOST_VALUES,
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature("category", self.counts),)

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {self.spelling.category_key(value): float(code) for code, value in enumerate(self.values)}

    @cached_property
    def _total(self) -> int:
        return sum(self.counts)

    def checksum(self, survey: Survey) -> int:
        return zlib.crc32(repr((self.counts, self.spelling.category_key(self.values[0]))).encode())

    def read(self, cell: object) -> float:
        return self._codes.get(self.spelling.category_key(cell), UNSEEN)

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        return (read_distinct(cells, self.read),)

    def encode_cell(self, cell: object) -> Sequence[float]:
        return (self.read(cell),)

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        texts = sorted({text for value in self.values for text in self._ways_to_write(value)})
        return (look_up(values, {text: code for text in texts if (code := self.read(text)) != UNSEEN}, UNSEEN),)

    def describe(self, suspect: Suspect) -> Wording:
        code, likeliest = int(suspect.value), int(suspect.expected[0])
        shown = "blank" if self.spelling.is_blank(suspect.cell) else quoted(text_of(suspect.cell).removesuffix(".0"))
        subject = f"{self.name} {shown}"
        if code == UNSEEN:
            return Wording("new", f"{subject} {'never' if self.is_complete else 'rarely or never'} seen")
        count, total = self.counts[code], self._total
        if count == 1:
            return Wording("new", f"{subject} seen only once")
        if count < _TOO_RARE_FOR_CONTEXT * total or likeliest in (code, UNSEEN):
            rare = "rare: " if count < _CALLED_RARE * total else ""
            return Wording(shown, f"{subject} ({rare}{count:,} of {total:,} rows)")
        usual = quoted(self.values[likeliest]) if self.values[likeliest] else "blank"
        return Wording(shown, f"{subject} (expected {usual} given the rest)")

    def summary(self, usual: Sequence[Range]) -> str:
        if self.why == _ALWAYS_BLANK:
            return self.why
        return f"{'' if self.is_complete else 'over '}{counted(len(self.values), 'value')}: {listed(self.values, 3)}"

    def _ways_to_write(self, value: str) -> set[str]:
        """ONNX cannot fold case as `read` does, so a graph lists the usual forms of each value."""
        key = self.spelling.category_key(value)
        stems = {value, key}
        if not key:
            stems |= {*self.spelling.blanks, "NaN"}
        if key in ("true", "false"):
            stems |= set(self.spelling.truths)
        if re.fullmatch(r"-?\d+", key):
            stems.add(f"{key}.0")
        return {form for stem in stems for form in (stem, stem.lower(), stem.upper(), stem.title())}


def _why(survey: Survey) -> str:
    if survey.chosen:
        return AS_ASKED
    if survey.cells.dtype == pl.Categorical:
        return "declared a category"
    return "whole numbers, named as a port or an id" if survey.is_whole else "text"
