"""Measurements and amounts."""

import math
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
import polars as pl

from oddrow.columns.codec import AS_ASKED, Codec, Feature, GraphLookUp, Place, Range, Suspect, Wording
from oddrow.columns.reading import plain_numbers, read_numbers
from oddrow.columns.survey import Survey, is_code_name
from oddrow.errors import InputError, quoted, warn
from oddrow.maths.arrays import Array

_ENOUGH_TO_JUDGE = 20  # stray words, before a column that is half words is refused


class Number(Codec, frozen=True):
    unit: str

    role: ClassVar[str] = "number"

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        if survey.notation is None:
            return None
        name, unit = survey.name, survey.notation.unit
        if survey.chosen:
            return cls(name, AS_ASKED, survey.spelling, unit)
        if not len(survey.numbers) or (survey.is_whole and is_code_name(name)):
            return None
        return cls(name, f"numbers in {unit}" if unit else "numbers", survey.spelling, unit)

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature("number"),)

    def checksum(self, survey: Survey) -> int:
        return zlib.crc32(np.arcsinh(survey.numbers).astype("<f4"))

    def read(self, cell: object) -> float | None:
        """NaN for a blank, and None for a stray word."""
        return self.spelling.number_of(cell, self.unit)

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        numbers, others = read_numbers(cells, plain_numbers(cells), self.read)
        if len(others):
            self._report_strays(cells, others[np.isnan(numbers[others])], place)
        return (numbers,)

    def encode_cell(self, cell: object) -> Sequence[float] | None:
        number = self.read(cell)
        return None if number is None else (number,)  # a stray word must be reported

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        return (values,)

    def describe(self, suspect: Suspect) -> Wording:
        value = suspect.value
        if math.isnan(value):
            return self._describe_unread(suspect.cell)
        is_usual = suspect.usual[0] <= value <= suspect.usual[1]
        low, high = suspect.expected if is_usual else suspect.usual
        if suspect.is_whole:
            low, high = round(low), round(high)
        shown, *ends = _told_apart(value, low, high)
        context = " given the rest" if is_usual else ""
        kind = ("high" if value > (low + high) / 2 else "low") + context
        if low <= value <= high:
            return Wording(kind, f"{self.name} {shown} (rare in this combination)")
        return Wording(kind, f"{self.name} {shown} (expected {_span(*ends)}{context})")

    def summary(self, usual: Sequence[Range]) -> str:
        return f"usually {_span(*map(amount, usual[0]))} {self.unit}"

    def _describe_unread(self, cell: object) -> Wording:
        fault = "is blank" if self.spelling.is_blank(cell) else f"{quoted(cell)} is not expected"
        return Wording("blank", f"{self.name} {fault}")

    def _report_strays(self, cells: pl.Series, unread: np.ndarray, place: Place) -> None:
        candidates = cells.gather(unread).cast(pl.String)
        words = [cell for cell in candidates.unique().to_list() if self.read(cell) is None]
        rows = unread[candidates.is_in(words).to_numpy()]
        if not len(rows):
            return
        row = int(rows[0])
        first = f"{place(row)}: {quoted(cells[row])} in column {quoted(self.name)} is not a number"
        if len(rows) >= max(_ENOUGH_TO_JUDGE, math.ceil(len(cells) / 2)):
            raise InputError(f"{first}, nor are most cells of that column, which the model reads as numbers")
        more = f", as were {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
        warn(f"{first}; it was read as blank{more}")


@lru_cache(maxsize=4096)  # the ends of a usual range come up in reason after reason
def amount(value: float, digits: int = 3) -> str:
    """5100000 as 5.1M, 2400 as 2,400, and 0.012345 as 0.0123."""
    size = abs(value)
    if 1e6 <= size < 1e15 and digits < 6:
        power = int(math.log10(size)) // 3
        return f"{value / 1000**power:.{digits}g}{'MBT'[power - 2]}"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= size < 1e15 else f"{value + 0.0:,.{digits}g}"


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _told_apart(value: float, low: float, high: float) -> tuple[str, str, str]:
    """The three as text, with the fewest digits at which the value differs from each end that it is not."""
    for digits in range(3, 16):
        shown, lower, upper = amount(value, digits), amount(low, digits), amount(high, digits)
        if (shown != lower or value == low) and (shown != upper or value == high):
            break
    return shown, lower, upper
