"""The facts about a training column by which its role is decided. Each is worked out once, when first asked for."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.columns.amounts import DURATION, duration_in, is_currency, taken_apart
from oddrow.columns.reading import commonest, count_values, plain_numbers, read_numbers
from oddrow.columns.spelling import Spelling
from oddrow.errors import blaming, quoted
from oddrow.tables.cells import text_of
from oddrow.tables.declared import Declared

MOSTLY = 0.9
PROBE = 1000  # distinct cells looked at, to judge a column of text
_GLIMPSE = 20
_FEWEST_TO_RISE = 20
_TOKEN = re.compile(r"[\w#:+={}-]+", re.ASCII)
ADDRESS = re.compile(r"(\d{1,3}\.){3}\d{1,3}([:/]\d+)?|[0-9a-f]*(:[0-9a-f]*){2,7}", re.IGNORECASE)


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
    declared: Declared | None = None  # by the file, or by the table's own types
    vouched: Iterable[object] = ()  # cells of the few rows that a user has confirmed
    is_whole_table: bool = False  # the model will score these rows and no later ones, as in a scan

    @property
    def name(self) -> str:
        return self.cells.name

    @cached_property
    def counts(self) -> pl.DataFrame:
        return count_values(self.cells)

    @cached_property
    def notation(self) -> Notation | None:
        """None unless the column holds numbers, or the user says so."""
        if self.chosen == "number" or (self.chosen is None and self.declared not in ("category", "list")):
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
    def is_rising(self) -> bool:
        """Whether the numbers go up from row to row, as a log's times do, give or take a few rows."""
        numbers = self._plain.drop_nulls().to_numpy()
        lag = min(_FEWEST_TO_RISE, len(numbers) // 4)
        return len(numbers) >= _FEWEST_TO_RISE and bool((numbers[lag:] > numbers[:-lag]).mean() > MOSTLY)

    @cached_property
    def texts(self) -> list[str]:
        """The commonest distinct cells that are not blank."""
        return [text_of(cell) for cell, _ in self._probe if not self.spelling.is_blank(cell)]

    @cached_property
    def glimpse(self) -> list[str]:
        """A few of the `texts`, by which most roles can be ruled out quickly."""
        return _spread(self.texts)

    @cached_property
    def forms(self) -> set[str]:
        """Of the `texts`, with every run of digits as one 0."""
        return {re.sub(r"\d+", "0", text) for text in self.texts}

    @cached_property
    def filled(self) -> int:
        return len(self.cells) - sum(count for cell, count in self._probe if self.spelling.is_blank(cell))

    @cached_property
    def distinct(self) -> int:
        return self.counts.height - (len(self._probe) - len(self.texts))

    @cached_property
    def are_tokens(self) -> bool:
        """Single words or codes."""
        return self._are_mostly(_TOKEN)

    @cached_property
    def are_addresses(self) -> bool:
        return self._are_mostly(ADDRESS)

    def _are_mostly(self, pattern: re.Pattern[str]) -> bool:
        return sum(pattern.fullmatch(text) is not None for text in self.texts) > MOSTLY * len(self.texts)

    @cached_property
    def _probe(self) -> list[tuple[str, int]]:
        return commonest(self.counts, PROBE).rows()

    @cached_property
    def _plain(self) -> pl.Series:
        return plain_numbers(self.cells)

    def _find_notation(self) -> Notation | None:
        spelling, others = self.spelling, self.cells.filter(self._plain.is_null() & self.cells.is_not_null())
        if others.is_empty():
            return Notation(DURATION if self.declared == "duration" else "")
        probe = commonest(count_values(others), PROBE)
        weight = len(others) / float(probe["count"].sum())
        found = [(text_of(cell), count * weight) for cell, count in probe.rows() if not spelling.is_blank(cell)]
        are_truths = bool(found) and all(spelling.truth_of(text) is not None for text, _ in found)
        if are_truths and self._plain.is_in([0.0, 1.0]).all():
            return Notation(is_truth_words=True)
        filled = self._plain.count() + sum(count for _, count in found)
        are_words = not any(map(_could_be_a_number, _spread([text for text, _ in found])))
        if found and are_words and not (self.chosen or self._plain.count()):
            return None
        strays = {
            unit: sum(count for text, count in found if spelling.number_of(text, unit) is None)
            for unit in self._possible_units(found, filled)
        }
        unit = min(strays, key=strays.__getitem__)
        is_numeric = strays[unit] <= (1 - MOSTLY) * filled or (strays[unit] <= 1 and filled >= 4)
        return Notation(unit) if is_numeric or self.chosen == "number" else None

    def _possible_units(self, found: list[tuple[str, float]], filled: float) -> list[str]:
        """In order of preference. A currency may be left off a number, but '12' beside '12 kg' is anyone's guess."""
        units: dict[str, float] = defaultdict(float)
        for text, count in found:
            units[taken_apart(text).unit] += count
        commonest = max(filter(None, units), key=units.__getitem__, default="")
        if self.declared == "duration":
            return [DURATION]
        if sum(units.values()) <= MOSTLY * filled:
            return ["", commonest] if is_currency(commonest) else [""]
        return [commonest, "", DURATION] if units.get(commonest, 0) > MOSTLY * filled else ["", DURATION, commonest]


def _spread(texts: list[str]) -> list[str]:
    return texts[:: len(texts) // _GLIMPSE + 1]


def _could_be_a_number(text: str) -> bool:
    digits = taken_apart(text.replace("−", "-")).digits
    return (
        not any(map(str.isalpha, digits.replace("e", "").replace("E", ""))) or duration_in(text, DURATION) is not None
    )
