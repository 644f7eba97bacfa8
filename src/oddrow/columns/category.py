"""Values that name things. The feature is a value's rank by frequency."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from oddrow.columns.codec import (
    AS_ASKED,
    UNSEEN,
    Codec,
    Expected,
    Feature,
    GraphLookUp,
    Range,
    Suspect,
    Wording,
    how_rare,
)
from oddrow.columns.misspellings import Speller, find_misspellings, one_edit_from, shared_start
from oddrow.columns.reading import Place, commonest, read_distinct
from oddrow.columns.survey import Survey
from oddrow.errors import counted, listed, quoted
from oddrow.maths.arrays import Array
from oddrow.tables.cells import shown_as_written, text_of

MOST_VALUES = 10_000  # remembered for one category
_MANY, _PLAIN_WHOLE = 100, r"^[1-9][0-9]*$"  # values, from which a quicker way pays
ALWAYS_BLANK = "always blank"
_TOO_RARE_FOR_CONTEXT = 0.002  # a value this rare is odd in any company
_OFTEN_NEW = 0.1  # of rows; then being new is no reason
_SHOWN, _SHOWN_BEFORE = 40, 12  # characters of a value; and of a long one, before it differs from a known one


class Vocabulary(NamedTuple):
    """The fields that a `Category` adds."""

    values: tuple[str, ...]
    counts: tuple[int, ...]
    is_complete: bool
    targets: tuple[str, ...]
    rows: int

    @classmethod
    def of(cls, counts: pl.DataFrame, survey: Survey) -> Self:
        """Misspellings are left out, so that they are never known."""
        shown: dict[str, str] = {}
        totals: Counter[str] = Counter()
        for cell, count in commonest(counts, MOST_VALUES).rows():
            key = survey.spelling.category_key(cell)
            shown.setdefault(key, key if key.isdigit() or not key else text_of(cell))
            totals[key] += count
        known = {shown[key]: totals[key] for key in sorted(totals, key=lambda key: (-totals[key], key))}
        keys = set(map(survey.spelling.category_key, set(survey.vouched)))
        targets, wrong = find_misspellings(known, {shown[key] for key in keys.intersection(shown)})
        known = {value: count for value, count in known.items() if value not in wrong}
        return cls(tuple(known), tuple(known.values()), counts.height <= MOST_VALUES, tuple(targets), totals.total())

    def recurring(self, fewest_rows: int, most: int) -> Self:
        count = min(sum(rows >= fewest_rows for rows in self.counts), most)
        return self._replace(values=self.values[:count], counts=self.counts[:count], is_complete=False)


def value_counts(survey: Survey) -> pl.DataFrame:
    if survey.wider_counts is None:
        return survey.counts
    return pl.concat([survey.counts, survey.wider_counts]).group_by("value").max()


class Category(Codec, frozen=True):
    values: tuple[str, ...]  # commonest first, with '' for a blank
    counts: tuple[int, ...]
    is_complete: bool  # no value was cut from the list
    targets: tuple[str, ...]  # a near miss of one of these values has a code of its own, after the values'
    rows: int  # that were counted

    role: ClassVar[str] = "category"
    takes_text: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if len(self.values) != len(self.counts) or min(self.counts, default=1) <= 0:
            raise ValueError("each of a category's values needs a count")

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        """Any column can be one."""
        known = Vocabulary.of(value_counts(survey), survey)
        return cls(survey.name, ALWAYS_BLANK if known.values == ("",) else _why(survey), survey.spelling, *known)

    @property
    def features(self) -> tuple[Feature, ...]:
        blank = self.values.index("") if "" in self.values else None
        if not self.targets:
            return (Feature("category", self.counts or (0,), blank=blank),)  # every table needs a code 0
        return (Feature("category", (*self.counts, 0), faults=(len(self.counts),), blank=blank),)

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {self.spelling.category_key(value): float(code) for code, value in enumerate(self.values)}

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.targets)

    @cached_property
    def _is_seldom_new(self) -> bool:
        return self.rows - sum(count for count in self.counts if count > 1) < _OFTEN_NEW * self.rows

    def checksum(self, survey: Survey) -> int:
        return zlib.crc32(repr((self.counts, *map(self.spelling.category_key, self.values[:1]))).encode())

    def read(self, cell: object) -> float:
        code = self._codes.get(self.spelling.category_key(cell))
        if code is not None:
            return code
        return float(len(self.values)) if self.targets and self._speller.meant_by(text_of(cell)) else UNSEEN

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        """A plain whole number is its own key, so a column of ports needs no Python for each value."""
        if self.targets or not (cells.dtype == pl.String or cells.dtype.is_integer()) or len(self.values) < _MANY:
            return (read_distinct(cells, self.read),)
        texts = cells.cast(pl.String)
        codes = texts.replace_strict(*self._look_up, default=UNSEEN).to_numpy(writable=True)
        others = (~texts.str.contains(_PLAIN_WHOLE)).fill_null(True).arg_true()
        if len(others):
            codes[others.to_numpy()] = read_distinct(cells.gather(others), self.read)
        return (codes,)

    @cached_property
    def _look_up(self) -> tuple[pl.Series, pl.Series]:
        return pl.Series(list(self._codes)), pl.Series(list(self._codes.values()))

    def encode_cell(self, cell: object) -> Sequence[float] | None:
        return (self.read(cell),)

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        known = {text for value in self.values for text in self._ways_to_write(value)}
        texts = sorted(known | {text for target in self.targets for text in one_edit_from(target)})
        return (look_up(values, {text: code for text in texts if (code := self.read(text)) != UNSEEN}, UNSEEN),)

    def describe(self, suspect: Suspect) -> Wording | None:
        code, likeliest, text = int(suspect.value), int(suspect.expected[0]), shown_as_written(suspect.cell)
        shown = "blank" if self.spelling.is_blank(text) else self._excerpt(text)
        subject = f"{self.name} {shown}"
        if code == len(self.values):
            meant = self._speller.meant_by(text)
            return Wording("misspelt", f"{subject} (did you mean {quoted(meant, 60)}?)", Expected(meant or ""))
        commonest = Expected(f"a usual value, such as {listed(self.values[:3])}" if self.values else "a usual value")
        if code == UNSEEN or self.counts[code] == 1:
            if not (suspect.strength or self._is_seldom_new):
                return None
            never = "never seen" if self.is_complete else "rarely or never seen"
            return Wording("new", f"{subject} {never if code == UNSEEN else 'seen only once'}", commonest)
        count, total = self.counts[code], self.rows
        if count >= _TOO_RARE_FOR_CONTEXT * total and likeliest not in (code, UNSEEN, len(self.values)):
            usual = self._excerpt(self.values[likeliest]) if self.values[likeliest] else "blank"
            return Wording(
                shown, f"{subject} (expected {usual} given the rest)", Expected(self.values[likeliest] or "blank")
            )
        rarity = how_rare(count, total, self.counts[0])
        return Wording(shown, f"{subject} ({rarity})", commonest) if rarity else None

    def _excerpt(self, text: str) -> str:
        """Of a long value, the part from where it differs from the common value that starts most like it."""
        if len(text) <= _SHOWN:
            return quoted(text)
        shared = max((shared_start(text, value) for value in self.values[:50] if value != text), default=0)
        start = min(shared - _SHOWN_BEFORE, len(text) - _SHOWN)
        return quoted("..." + text[start:] if start > _SHOWN_BEFORE else text, _SHOWN + 2 * _SHOWN_BEFORE)

    def summary(self, usual: Sequence[Range]) -> str:
        if self.why == ALWAYS_BLANK:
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
    if survey.declared == "category":
        return "declared a category"
    return "whole numbers, named as a port or an id" if survey.is_whole else "text"
