"""Measurements and amounts."""

import math
import zlib
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import polars as pl

from oddrow.columns.amounts import DURATION, amount, length_of_time, taken_apart
from oddrow.columns.codec import AS_ASKED, Codec, Feature, GraphLookUp, Range, Suspect, Wording
from oddrow.columns.ranges import Spell, against_range, span_of
from oddrow.columns.reading import Place, plain_numbers, read_numbers, report_strays
from oddrow.columns.survey import Survey
from oddrow.maths.arrays import Array
from oddrow.tables.cells import text_of
from oddrow.tables.names import is_code_name

# What programs and people write where they have no value.
PLACEHOLDERS = (
    *(-1.0, -9.0, -99.0, -999.0, -9999.0, -99999.0, -999999.0, -99.9, -99.99, -999.9, -999.99, -9999.9, -999.25),
    *(99.0, 999.0, 9999.0, 99999.0, 999999.0, 9999999.0, 99999999.0, 999.9, 9999.9),
    *(-32768.0, 32767.0, 65535.0, -(2.0**31), 2.0**31 - 1, 2.0**32 - 1),
)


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
        return cls(
            name,
            "durations" if unit == DURATION else f"numbers in {unit}" if unit else "numbers",
            survey.spelling,
            unit,
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature("number", is_amount=True),)

    def checksum(self, survey: Survey) -> int:
        return zlib.crc32(np.arcsinh(survey.numbers).astype("<f4"))

    def read(self, cell: object) -> float | None:
        """NaN for a blank, and None for a stray word. Plain numbers may have gained a currency sign since training."""
        number = self.spelling.number_of(cell, self.unit)
        if number is None and not self.unit and (currency := taken_apart(text_of(cell)).currency):
            return self.spelling.number_of(cell, currency)
        return number

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        numbers, others = read_numbers(cells, plain_numbers(cells), self.read)
        report_strays(cells, others[np.isnan(numbers[others])], lambda cell: self.read(cell) is None, "number", place)
        return (numbers,)

    def quietly(self, cells: pl.Series) -> np.ndarray:
        """The numbers, with no word about stray cells."""
        return read_numbers(cells, plain_numbers(cells), self.read)[0]

    def encode_cell(self, cell: object) -> Sequence[float] | None:
        number = self.read(cell)
        return None if number is None else (number,)  # a stray word must be reported

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        return (values,)

    def describe(self, suspect: Suspect) -> Wording | None:
        if math.isnan(suspect.value):
            return self.describe_unread(suspect.cell)
        # Among other negative numbers, −1 and −9 are just numbers.
        is_marker = suspect.value in PLACEHOLDERS and (abs(suspect.value) > 9 or suspect.usual[0] >= 0)
        remark = "likely a placeholder" if is_marker and suspect.strength > 1 else ""
        return against_range(f"{self.name} {{}}", suspect, self._spell, remark)

    def summary(self, usual: Sequence[Range]) -> str:
        return f"usually {span_of(usual[0], self._spell)} {'' if self.unit == DURATION else self.unit}"

    @property
    def _spell(self) -> Spell:
        return length_of_time if self.unit == DURATION else amount
