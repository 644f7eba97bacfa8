"""Text that is often new: URLs, host names, commands, descriptions. Beside its value, its form is judged."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from oddrow.columns import trigrams
from oddrow.columns.category import Category, Vocabulary, value_counts
from oddrow.columns.codec import Codec, Expected, Feature, GraphLookUp, Range, Suspect, Wording
from oddrow.columns.ranges import against_range, span_of
from oddrow.columns.reading import Place, commonest
from oddrow.columns.survey import Survey
from oddrow.errors import quoted
from oddrow.maths.arrays import Array
from oddrow.tables.cells import PADDING, text_of

_SHORTEST_MEAN = 8  # characters; shorter values are codes
_SOMETIMES_NEW, _FEWEST_NEW = 0.005, 5  # values seen once; where they are rarer, being new is evidence enough
_FEWEST_FORMS = 10
_MOSTLY_NEW = 0.2
# Only values that recur are remembered: the model must not hold a copy of what one person wrote.
_FEWEST_TO_REMEMBER, _MOST_REMEMBERED = 3, 2000
_AT_ONCE = 20_000  # distinct texts, whose bytes are all in memory
_SHOWN = 60  # characters
_KINDS = {"digits": r"\d", "capitals": r"\p{Lu}", "symbols": r"[^\p{L}\d\s]"}
_PARTS = "value", "length", "unlikeness", *_KINDS


class Text(Category, frozen=True):
    tables: tuple[int, ...]  # of trigrams, end to end

    role: ClassVar[str] = "text"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.tables) != 2 * trigrams.BUCKETS or min(self.tables) < 0:
            raise ValueError("the tables of trigrams have the wrong size")

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        if survey.chosen or survey.declared == "category" or survey.notation or not _is_text(survey):
            return None
        distinct = commonest(survey.counts, len(survey.counts))
        texts = _filled(distinct["value"], survey.spelling.blanks)
        is_filled = texts.is_not_null()
        tables = trigrams.fit_tables(texts.filter(is_filled), distinct["count"].filter(is_filled).to_numpy())
        known = Vocabulary.of(value_counts(survey), survey).recurring(_FEWEST_TO_REMEMBER, _MOST_REMEMBERED)
        return cls(survey.name, "text that is often new", survey.spelling, *known, tuple(tables.ravel().tolist()))

    @property
    def features(self) -> tuple[Feature, ...]:
        length, unlikeness = Feature("number", is_input=False, allowance=1.0), Feature("number", allowance=1.0)
        # Names that hold a few more digits or capitals than the rest are common, so it takes many more.
        return *super().features, length, unlikeness, *[Feature("number", is_input=False, allowance=5.0)] * len(_KINDS)

    @cached_property
    def _tables(self) -> np.ndarray:
        return np.array(self.tables).reshape(2, -1)

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        texts = _filled(cells.cast(pl.String), self.spelling.blanks)
        distinct = texts.drop_nulls().unique()
        batches = [distinct.slice(start, _AT_ONCE) for start in range(0, len(distinct), _AT_ONCE)]
        surprises = np.concatenate([np.zeros(0), *(trigrams.unlikeness(self._tables, one) for one in batches)])
        forms = [
            distinct.str.len_chars(),
            pl.Series(surprises),
            *(distinct.str.count_matches(pattern) for pattern in _KINDS.values()),
        ]
        # A blank's form is one more row, of NaN.
        table = np.c_[np.array([form.to_numpy() for form in forms], float), np.full(len(forms), np.nan)]
        rows = texts.replace_strict(
            distinct, pl.int_range(len(distinct), eager=True), default=-1, return_dtype=pl.Int64
        )
        return *super().encode(cells, place), *table[:, rows.to_numpy()]

    def encode_cell(self, cell: object) -> None:
        return None

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        return Codec.encode_in_graph(self, values, look_up)

    def describe(self, suspect: Suspect) -> Wording | None:
        part, subject = _PARTS[suspect.part], f"{self.name} {quoted(text_of(suspect.cell), _SHOWN)}"
        if part == "value":
            return super().describe(suspect)
        if math.isnan(suspect.value):
            return self.describe_unread(suspect.cell)
        if part == "unlikeness":
            if suspect.value <= min(suspect.usual[1], suspect.expected[1]):
                return None
            others = "the column's other texts" if suspect.value > suspect.usual[1] else "the texts of like rows"
            return Wording("unlike others", f"{subject} is unlike {others}", Expected(f"like {others}"))
        counted = "characters" if part == "length" else part
        wording = against_range(f"{subject} has {{}} {counted}", suspect._replace(is_whole=True))
        return wording and Wording(
            f"{part} {wording.kind}", wording.text, Expected(f"{wording.expected.text} {counted}")
        )

    def summary(self, usual: Sequence[Range]) -> str:
        return f"usually {span_of(usual[1])} characters"


def _is_text(survey: Survey) -> bool:
    texts, counts = survey.texts, survey.counts["count"]
    if not texts or survey.are_tokens or survey.are_addresses or np.mean(list(map(len, texts))) < _SHORTEST_MEAN:
        return False
    once = (counts == 1).sum()
    is_varied = once >= _SOMETIMES_NEW * survey.filled and len(survey.forms) >= _FEWEST_FORMS
    return once >= _FEWEST_NEW and (is_varied or once >= _MOSTLY_NEW * survey.filled)


def _filled(cells: pl.Series, blanks: Sequence[str]) -> pl.Series:
    """Trimmed, and null for a blank."""
    texts = cells.str.normalize("NFKC").str.strip_chars(PADDING)
    return texts.set(texts.str.to_lowercase().is_in(list(blanks)).fill_null(False), None)
