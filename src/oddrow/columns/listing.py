"""Lists and sets, whether they come as `a,b`, as JSON or as a typed list. The order of the items plays no part."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import polars as pl

from oddrow.columns.category import Category, Vocabulary
from oddrow.columns.codec import UNSEEN, Codec, Feature, GraphLookUp, Range, Suspect, Wording
from oddrow.columns.ranges import against_range, span_of
from oddrow.columns.reading import Place, commonest, read_distinct
from oddrow.columns.spelling import Spelling
from oddrow.columns.survey import MOSTLY, Survey
from oddrow.maths.arrays import Array
from oddrow.tables.cells import PLAIN_NUMBER, text_of

_ITEM = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^,]+))""")
_BRACKETED = re.compile(r"\[.*\]|\{[^:]*\}", re.DOTALL)
_JOINED = re.compile(r"[^\s,]+(,[^\s,]+)*")
_OFTEN_SEVERAL = 0.05  # of cells without brackets; where fewer have a comma, it is part of their text
_MOST_CELLS = 20_000  # distinct ones, whose items are counted


class Listing(Category, frozen=True):
    """Its values are the items. The features are a cell's rarest item, their number, and the largest if numbers."""

    has_numbers: bool

    role: ClassVar[str] = "list"

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        if survey.chosen or not (survey.declared == "list" or (survey.declared is None and _are_lists(survey))):
            return None
        counts: Counter[str] = Counter()
        for cell, count in commonest(survey.counts, _MOST_CELLS).rows():
            counts.update(dict.fromkeys(_items(cell, survey.spelling) or [""], count))
        filled = [item for item in counts if item]
        has_numbers = bool(filled) and all(map(PLAIN_NUMBER.fullmatch, filled))
        items = pl.DataFrame({"value": list(counts), "count": list(counts.values())})
        why = "declared a list" if survey.declared else "lists"
        return cls(survey.name, why, survey.spelling, *Vocabulary.of(items, survey), has_numbers)

    @property
    def features(self) -> tuple[Feature, ...]:
        return *super().features, *[Feature("number")] * (1 + self.has_numbers)

    def encode(self, cells: pl.Series, place: Place) -> Sequence[np.ndarray]:
        found: list[Sequence[float]] = []

        def row_of(cell: object) -> float:
            found.append(self.encode_cell(cell))
            return len(found) - 1

        rows = read_distinct(cells, row_of).astype(int)
        return list(np.array(found, float).reshape(-1, len(self.features))[rows].T)

    def encode_cell(self, cell: object) -> Sequence[float]:
        items = _items(cell, self.spelling)
        numbers = [float(item) for item in items if self.has_numbers and PLAIN_NUMBER.fullmatch(item)]
        return (self.read(self._rarest(items)), len(items), max(numbers, default=math.nan))[: 2 + self.has_numbers]

    def encode_in_graph(self, values: Array, look_up: GraphLookUp) -> Sequence[Array]:
        return Codec.encode_in_graph(self, values, look_up)

    def describe(self, suspect: Suspect) -> Wording | None:
        if suspect.part == 0:
            return super().describe(suspect._replace(cell=self._rarest(_items(suspect.cell, self.spelling))))
        if math.isnan(suspect.value):
            return Wording("blank", f"{self.name} is blank")
        return against_range(f"{self.name} has {'{} items' if suspect.part == 1 else 'an item of {}'}", suspect)

    def summary(self, usual: Sequence[Range]) -> str:
        return f"usually {span_of(usual[1])} of {super().summary(usual)}"

    def _rarest(self, items: list[str]) -> str:
        """Codes rise with rarity."""
        return max(
            items, key=lambda item: (math.inf if (code := self.read(item)) == UNSEEN else code, item), default=""
        )


def _items(cell: object, spelling: Spelling) -> list[str]:
    """Each as its key, so that '60.000000' and 60.0 are one."""
    text = text_of(cell)
    if _BRACKETED.fullmatch(text):
        text = text[1:-1]
        if not re.search("[,\"']", text):  # as NumPy prints numbers
            text = ",".join(text.split())
    keys = (spelling.category_key("".join(groups)) for groups in _ITEM.findall(text))
    return [key for key in keys if key]


def _are_lists(survey: Survey) -> bool:
    texts = [] if survey.notation or survey.cells.dtype != pl.String else survey.texts
    if sum(_BRACKETED.fullmatch(text) is not None for text in texts) > MOSTLY * len(texts):
        return True
    are_joined = sum(_JOINED.fullmatch(text) is not None for text in texts) > MOSTLY * len(texts)
    return are_joined and survey.cells.str.contains(",", literal=True).sum() > max(_OFTEN_SEVERAL * survey.filled, 2)
