"""How a model reads a cell's text. The word lists are saved with it, so later ones cannot change its scores."""

import math
import re
from dataclasses import dataclass
from numbers import Real

from oddrow.columns.amounts import duration_in, signed, taken_apart
from oddrow.tables.cells import BLANKS, PLAIN_NUMBER, TRUTHS, split_unit, text_of, unclear_number, value_key

_NUMBER_TYPES = (float, int, Real)  # the first two only for speed
_UNCLEAR = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}", re.ASCII)
_POINT_GROUPED = re.compile(r"[+-]?\d{1,3}((,\d{2,3})*,\d{3}|([ '’]\d{3})+)(\.\d*)?", re.ASCII)
_COMMA_GROUPED = re.compile(r"[+-]?(\d{1,3}([. '’]\d{3})+|\d*),\d+([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Spelling:
    """To read a cell differently, add a field here, and have the migration set it to the earlier reading."""

    blanks: tuple[str, ...]
    truths: dict[str, float]
    reads_shorthand: bool  # bounds, scales, durations, and units that convert

    @classmethod
    def present(cls) -> Spelling:
        return cls(tuple(sorted(BLANKS)), dict(TRUTHS), reads_shorthand=True)

    def is_blank(self, cell: object) -> bool:
        return text_of(cell).casefold() in self.blanks

    def truth_of(self, cell: object) -> float | None:
        return self.truths.get(text_of(cell).casefold())

    def category_key(self, cell: object) -> str:
        """Equal for spellings of one value, and '' for every spelling of a blank."""
        return "" if self.is_blank(cell) else value_key(cell, self.truths)

    def number_of(self, cell: object, unit: str = "") -> float | None:
        """The cell's number, NaN if it is blank, or None if it is something else."""
        if isinstance(cell, _NUMBER_TYPES) and not isinstance(cell, bool):
            return float(cell)
        text = text_of(cell).replace("−", "-")
        if not text or text.casefold() in self.blanks:
            return math.nan
        if not self.reads_shorthand:
            digits, written_unit = split_unit(signed(text))
            return _of_digits(digits if unit and written_unit == unit else signed(text))
        if (number := _of_digits(text)) is not None or (number := duration_in(text, unit)) is not None:
            return number
        written = taken_apart(text)
        if (factor := written.factor(unit)) is None or (number := _of_digits(written.digits)) is None:
            return None
        return number * factor


def _of_digits(text: str) -> float | None:
    if PLAIN_NUMBER.fullmatch(text):
        return float(text)
    if _UNCLEAR.fullmatch(text):
        raise unclear_number(text)
    if _POINT_GROUPED.fullmatch(text):
        return float(re.sub("[, '’]", "", text))
    if _COMMA_GROUPED.fullmatch(text):
        return float(re.sub("[. '’]", "", text).replace(",", "."))
    return None
