"""Choosing the columns that a row's alarm is put down to. Their codecs find the words."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from oddrow.checks.strength import SURE
from oddrow.columns.amounts import amount
from oddrow.columns.category import Category
from oddrow.columns.codec import NOISE, Codec, Suspect, Wording
from oddrow.columns.schema import Schema
from oddrow.errors import quoted
from oddrow.model.explainer import Explainer
from oddrow.tables.cells import PLAIN_NUMBER, shown_as_written

_MOST, _LOOKED_AT = 3, 6  # reasons for a row, and columns that they are chosen from
_DIGITS = 5  # of a number that is only shown
_GUILTY = 1.5  # blame that a further column needs before it is named
_BLAME_PER_STRENGTH = 20.0  # so that a cell that raised the alarm by itself comes first


class Reason(NamedTuple):
    column: int  # among the used ones
    kind: str
    text: str
    others: tuple[int, ...] = ()  # further columns that the text shows


LIKE_LABELLED = Reason(-1, "labelled", "like the labelled anomalies")


class _Told(NamedTuple):
    column: int
    family: int | str  # equal for cells that make one reason
    cell: object
    wording: Wording


def in_words(reasons: list[Reason]) -> str:
    return "; ".join(reason.text for reason in reasons)


def blame_of(explainer: Explainer, features: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Rows by features."""
    return explainer.blame(features) + _BLAME_PER_STRENGTH * np.log1p(strengths, dtype=np.float32)


def find_reasons(
    schema: Schema,
    explainer: Explainer,
    features: np.ndarray,
    findings: np.ndarray,
    cells_of: Callable[[int], Sequence[object]],
) -> list[list[Reason]]:
    """Up to three reasons for each row. `cells_of(column)` gives the rows' cells as the user wrote them."""
    blame = blame_of(explainer, features, findings["strength"])
    by_column = schema.by_column(blame)
    columns = np.argsort(-by_column, axis=1, kind="stable")[:, :_LOOKED_AT]
    slots, strongest = _most_blamed_slots(schema, blame, columns), np.take_along_axis(by_column, columns, axis=1)
    findings, values = (np.take_along_axis(table, slots, axis=1) for table in (findings, features))
    strengths, keys = findings["strength"], findings["key"]
    # Beside a plain error, other cells look out of place only because of it.
    is_guilty = np.where(
        strengths[:, :1] >= SURE, strengths >= 1, strongest >= np.maximum(_GUILTY, strongest[:, :1] / 4)
    )
    no_ranges = np.full((len(schema.categories), 2), np.nan)
    seen = np.r_[explainer.range, no_ranges][slots]
    in_group = findings["expected"].clip(seen[..., :1], seen[..., 1:])
    expected = np.where(keys[..., None] >= 0, in_group, explainer.expect(features, slots))
    usual, is_whole = explainer.usual_ranges(), explainer.is_whole.tolist() + [False] * len(schema.categories)
    cells_of, families = cache(cells_of), explainer.families.tolist()

    # A number within both of its ranges has nothing to tell, and most are, so their codecs are not asked.
    ends = np.r_[explainer.usual, no_ranges][slots]
    is_quiet = (values >= np.maximum(ends, expected)[..., 0]) & (values <= np.minimum(ends, expected)[..., 1])
    # Nor has a blank, where blanks are usual.
    is_quiet |= np.isnan(values) & (strengths == 0) & (explainer.blank_shares()[slots] > np.where(is_guilty, 0.5, 0.05))
    is_asked = ~is_quiet & (is_guilty | (np.arange(slots.shape[1]) < _MOST))
    asked = (table[is_asked].tolist() for table in (slots, values, expected, keys, strengths, is_guilty))
    told: list[list[_Told]] = [[] for _ in features]
    for row, slot, value, span, key, strength, guilt in zip(np.nonzero(is_asked)[0].tolist(), *asked, strict=True):
        if told[row] and not guilt:
            continue
        column, part = schema.origins[slot]
        cell, group = cells_of(column)[row], ""
        if key >= 0:
            owner, key_part = schema.origins[key]
            group = schema.used[owner].name_group(key_part, int(features[row, key]), cells_of(owner)[row])
        if wording := schema.used[column].describe(
            Suspect(cell, part, value, span, usual[slot], is_whole[slot], strength, group)
        ):
            told[row].append(_Told(column, "blank" if wording.kind == "blank" else families[slot], cell, wording))

    # Where no cell tells anything, the most blamed ones are shown, but for noise and constants.
    is_idle = np.array([_is_idle(column) for column in schema.used])[columns]
    shown = np.take_along_axis(columns, np.argsort(is_idle, axis=1, kind="stable")[:, :_MOST], axis=1).tolist()
    return [
        _by_family(schema, own)
        if own
        else [_together(schema, {column: cells_of(column)[row] for column in shown[row]})]
        for row, own in enumerate(told)
    ]


def _is_idle(column: Codec) -> bool:
    return column.why == NOISE or (isinstance(column, Category) and len(column.values) == 1 and column.is_complete)


def _together(schema: Schema, cells: dict[int, object]) -> Reason:
    first, *others = cells
    text = ", ".join([f"{schema.used[column].name} {_shown(cell)}" for column, cell in cells.items()])
    return Reason(first, "in an unusual combination", f"unusual together: {text}", tuple(others))


def _by_family(schema: Schema, told: list[_Told]) -> list[Reason]:
    """Blanks make one reason, as do columns that move together."""
    groups: dict[int | str, list[_Told]] = {}
    for one in told:
        groups.setdefault(one.family, []).append(one)
    return [_as_one(schema, group) for group in list(groups.values())[:_MOST]]


def _as_one(schema: Schema, group: list[_Told]) -> Reason:
    (column, _, _, wording), *rest = group
    if not rest:
        return Reason(column, *wording)
    others = tuple(one.column for one in rest)
    if wording.kind == "blank":
        columns = sorted([column, *others], key=schema.order.__getitem__)
        names = _joined([schema.used[column].name for column in columns])
        return Reason(columns[0], wording.kind, f"{names} are blank", tuple(columns[1:]))
    beside = [f"{schema.used[one.column].name} {_shown(one.cell)}" for one in rest]
    return Reason(column, wording.kind, f"{wording.text}, with {_joined(beside)}", others)


@lru_cache(maxsize=4096)
def _shown_text(text: str) -> str:
    text = shown_as_written(text)
    if not PLAIN_NUMBER.fullmatch(text):
        return quoted(text) if text else "blank"
    return amount(float(text), _DIGITS) if "." in text and len(text) > _DIGITS + 2 else text


def _shown(cell: object) -> str:
    return "blank" if cell is None else _shown_text(str(cell))


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _most_blamed_slots(schema: Schema, blame: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each of the (n, k) columns, the feature that gave it its blame."""
    widest = max(map(len, schema.slots))
    padded = np.array([slots + slots[:1] * (widest - len(slots)) for slots in schema.slots])
    candidates = padded[columns]  # (n, k, widest)
    best = blame[np.arange(len(blame))[:, None, None], candidates].argmax(axis=2)
    return np.take_along_axis(candidates, best[:, :, None], axis=2)[:, :, 0]
