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
    is_named = strongest >= np.maximum(_GUILTY, strongest[:, :1] / 4)
    is_named[:, 0] = True
    slots = _most_blamed_slots(schema, blame, columns)
    values, expected = np.take_along_axis(features, slots, axis=1), explainer.expect(features, slots)
    usual, is_whole = explainer.usual_ranges(), explainer.is_whole.tolist() + [False] * len(schema.categories)
    cells_of = cache(cells_of)
    named = np.nonzero(is_named)[0], slots[is_named], values[is_named], *expected[is_named].T
    found: list[list[Reason]] = [[] for _ in features]
    for row, slot, value, low, high in zip(*(array.tolist() for array in named), strict=True):
        column, part = schema.origins[slot]
        suspect = Suspect(cells_of(column)[row], part, value, (low, high), usual[slot], is_whole[slot])
        found[row].append(Reason(column, *schema.used[column].describe(suspect)))
    return found


def _most_blamed_slots(schema: Schema, blame: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each of the (n, k) columns, the feature that gave it its blame."""
    widest = max(map(len, schema.slots))
    padded = np.array([slots + slots[:1] * (widest - len(slots)) for slots in schema.slots])
    candidates = padded[columns]  # (n, k, widest)
    best = blame[np.arange(len(blame))[:, None, None], candidates].argmax(axis=2)
    return np.take_along_axis(candidates, best[:, :, None], axis=2)[:, :, 0]
