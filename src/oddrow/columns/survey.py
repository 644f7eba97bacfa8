"""The facts about a training column by which its role is decided. Each is worked out once, when first asked for."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.columns.reading import commonest, count_values, plain_numbers, read_numbers
from oddrow.columns.spelling import Spelling
from oddrow.errors import blaming, quoted
from oddrow.tables.cells import split_unit, text_of

MOSTLY = 0.9
PROBE = 1000  # distinct cells looked at, to judge a column of text
IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid"}
_PORT_WORDS = {"port", "sport", "dport", "dsport", "srcport", "dstport"}


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]


def is_code_name(name: str) -> bool:
    """Whether whole numbers under this name stand for things, not amounts."""
    words = words_of(name)
    return words[-1] in _PORT_WORDS | IDENTIFIER_WORDS or words[-2:] in (["orig", "p"], ["resp", "p"])


class Notation(NamedTuple):
    """How a column writes its numbers."""

    unit: str = ""
    is_truth_words: bool = False


@dataclass(frozen=True)
class Survey:
    cells: pl.Series
    spelling: Spelling
    chosen: str | None = None  # the role that the user asked for
    wider_counts: pl.DataFrame | None = None  # of values, over more rows than `cells` has

    @property
    def name(self) -> str:
        return self.cells.name

    @cached_property
    def counts(self) -> pl.DataFrame:
        return count_values(self.cells)

    @cached_property
    def notation(self) -> Notation | None:
        """None unless the column holds numbers, or the user says so."""
        if self.chosen == "number" or (self.chosen is None and self.cells.dtype != pl.Categorical):
            with blaming(f"column {quoted(self.name)}"):
                return self._find_notation()
        return None

    @cached_property
    def numbers(self) -> np.ndarray:
        """The finite ones, sorted. Empty without a `notation`."""
        if (notation := self.notation) is None:
            return np.zeros(0)

        def read(cell: object) -> float | None:
            number = self.spelling.number_of(cell, notation.unit)
            return self.spelling.truth_of(cell) if number is None and notation.is_truth_words else number

        numbers, _ = read_numbers(self.cells, self._plain, read)
        return np.sort(numbers[np.isfinite(numbers)]) + 0.0

    @cached_property
    def is_whole(self) -> bool:
        return len(self.numbers) > 0 and bool((self.numbers == np.round(self.numbers)).all())

    @cached_property
    def _plain(self) -> pl.Series:
        return plain_numbers(self.cells)

    def _find_notation(self) -> Notation | None:
        spelling, others = self.spelling, self.cells.filter(self._plain.is_null() & self.cells.is_not_null())
        if others.is_empty():
            return Notation()
        probe = commonest(count_values(others), PROBE)
        weight = len(others) / float(probe["count"].sum())
        found = [(text_of(cell), count * weight) for cell, count in probe.rows() if not spelling.is_blank(cell)]
        are_truths = bool(found) and all(spelling.truth_of(text) is not None for text, _ in found)
        if are_truths and self._plain.is_in([0.0, 1.0]).all():
            return Notation(is_truth_words=True)
        units: Counter[str] = Counter()
        for text, count in found:
            units[split_unit(text)[1]] += count
        filled = self._plain.count() + units.total()
        unit = next((unit for unit, count in units.items() if count > MOSTLY * filled), "")
        strays = sum(count for text, count in found if spelling.number_of(text, unit) is None)
        is_numeric = strays <= (1 - MOSTLY) * filled or (strays <= 1 and filled >= 4)
        return Notation(unit) if is_numeric or self.chosen == "number" else None
