"""Choosing the columns that a row's alarm is put down to. Their codecs find the words."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from oddrow.columns.codec import Suspect
from oddrow.columns.schema import Schema
from oddrow.model.explainer import Explainer

_MOST = 3
_GUILTY = 1.5  # blame that a second or third column needs before it is named


class Reason(NamedTuple):
    column: int  # among the used ones
    kind: str
    text: str


LIKE_LABELLED = Reason(-1, "labelled", "like the labelled anomalies")


def in_words(reasons: list[Reason]) -> str:
    return "; ".join(reason.text for reason in reasons)


def find_reasons(
    schema: Schema, explainer: Explainer, features: np.ndarray, cells_of: Callable[[int], Sequence[object]]
) -> list[list[Reason]]:
    """Up to three reasons for each row. `cells_of(column)` gives the rows' cells as the user wrote them."""
    blame = explainer.blame(features)
    by_column = schema.by_column(blame)
    columns = np.argsort(-by_column, axis=1, kind="stable")[:, :_MOST]
    strongest = np.take_along_axis(by_column, columns, axis=1)
    counts = np.maximum((strongest >= np.maximum(_GUILTY, strongest[:, :1] / 4)).sum(axis=1), 1)
    slots = _most_blamed_slots(schema, blame, columns)
    values, expected = np.take_along_axis(features, slots, axis=1), explainer.expect(features, slots)
    usual, is_whole = explainer.usual_ranges(), explainer.is_whole.tolist() + [False] * len(schema.categories)
    cells_of = cache(cells_of)

    def reason(row: int, slot: int, value: float, ends: list[float]) -> Reason:
        column, part = schema.origins[slot]
        suspect = Suspect(cells_of(column)[row], part, value, ends, usual[slot], is_whole[slot])
        return Reason(column, *schema.used[column].describe(suspect))

    rows = zip(counts.tolist(), slots.tolist(), values.tolist(), expected.tolist(), strict=True)
    return [
        [reason(row, row_slots[at], row_values[at], row_ends[at]) for at in range(count)]
        for row, (count, row_slots, row_values, row_ends) in enumerate(rows)
    ]


def _most_blamed_slots(schema: Schema, blame: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each of the (n, k) columns, the feature that gave it its blame."""
    widest = max(map(len, schema.slots))
    padded = np.array([slots + slots[:1] * (widest - len(slots)) for slots in schema.slots])
    candidates = padded[columns]  # (n, k, widest)
    best = blame[np.arange(len(blame))[:, None, None], candidates].argmax(axis=2)
    return np.take_along_axis(candidates, best[:, :, None], axis=2)[:, :, 0]
