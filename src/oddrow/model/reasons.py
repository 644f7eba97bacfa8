"""Blame put into words, in the user's own columns and units."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddrow.errors import quoted
from oddrow.model.explainer import Explainer
from oddrow.tables.cells import is_blank, text_of
from oddrow.tables.schema import UNSEEN, Column, Schema

_MOST = 3
_GUILTY = 1.5  # blame that a second or third column needs before it is named
_RARE = 0.002


class Reason(NamedTuple):
    feature: int
    kind: str  # alike for rows with like reasons, such as 'high', 'blank', or the category's value
    text: str


def in_words(reasons: list[Reason]) -> str:
    return "; ".join(reason.text for reason in reasons)


def amount(value: float, digits: int = 3) -> str:
    """5100000 as 5.1M, 2400 as 2,400, and 0.012345 as 0.0123."""
    size = abs(value)
    if 1e6 <= size < 1e15 and digits < 6:
        power = int(math.log10(size)) // 3
        return f"{value / 1000**power:.{digits}g}{'MBT'[power - 2]}"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= size < 1e15 else f"{value + 0.0:,.{digits}g}"


def find_reasons(
    schema: Schema, explainer: Explainer, cells: np.ndarray, original: Callable[[int, int], object]
) -> list[list[Reason]]:
    """Up to three reasons for each row. `original(row, feature)` gives a cell as the user wrote it."""
    blame = explainer.blame(cells)
    ranked = np.argsort(-blame, axis=1, kind="stable")[:, :_MOST]
    strongest = np.take_along_axis(blame, ranked, axis=1)
    counts = np.maximum((strongest >= np.maximum(_GUILTY, strongest[:, :1] / 4)).sum(axis=1), 1).tolist()
    values = np.take_along_axis(cells, ranked, axis=1).tolist()
    expected = explainer.expect(cells, ranked).tolist()
    usual, is_whole = explainer.params["usual"].tolist(), explainer.params["is_whole"].tolist()

    def reason(row: int, feature: int, value: float, ends: list[float]) -> Reason:
        column = schema.features[feature]
        if column.role == "category":
            return Reason(feature, *_about_category(column, int(value), int(ends[0]), original(row, feature)))
        if math.isnan(value) or (column.role == "boolean" and value == UNSEEN):
            cell = original(row, feature)
            return Reason(
                feature, "blank", f"{column.name} {'is blank' if is_blank(cell) else quoted(cell) + ' is not expected'}"
            )
        if column.role == "boolean" and value in (0, 1):
            return Reason(
                feature, "high" if value else "low", f"{column.name} {text_of(original(row, feature))} is unusual here"
            )
        return Reason(feature, *_about_number(column, value, usual[feature], ends, is_whole[feature]))

    return [
        [reason(row, features[at], values[row][at], expected[row][at]) for at in range(counts[row])]
        for row, features in enumerate(ranked.tolist())
    ]


def _about_number(
    column: Column, value: float, usual: list[float], given_rest: list[float], is_whole: bool
) -> tuple[str, str]:
    is_usual = usual[0] <= value <= usual[1]
    low, high = given_rest if is_usual else usual
    if is_whole:
        low, high = round(low), round(high)
    digits = 3
    while digits < 15 and any(end != value and amount(end, digits) == amount(value, digits) for end in (low, high)):
        digits += 1
    shown, ends = amount(value, digits), dict.fromkeys([amount(low, digits), amount(high, digits)])
    kind = ("high" if value > (low + high) / 2 else "low") + " given the rest" * is_usual
    if low <= value <= high:
        return kind, f"{column.name} {shown} (rare in this combination)"
    return (kind, f"{column.name} {shown} (expected {' to '.join(ends)}{' given the rest' if is_usual else ''})")


def _about_category(column: Column, code: int, likeliest: int, cell: object) -> tuple[str, str]:
    shown = "blank" if is_blank(cell) else quoted(text_of(cell).removesuffix(".0"))
    if code == UNSEEN:
        return "new", f"{column.name} {shown} {'never' if column.is_complete else 'rarely or never'} seen"
    count, total = column.counts[code], column.total
    if count == 1:
        return "new", f"{column.name} {shown} seen only once"
    if count < _RARE * total or likeliest in (code, UNSEEN):
        return (shown, f"{column.name} {shown} ({'rare: ' if count < 0.05 * total else ''}{count:,} of {total:,} rows)")
    usual = quoted(column.values[likeliest]) if column.values[likeliest] else "blank"
    return shown, f"{column.name} {shown} (expected {usual} given the rest)"
