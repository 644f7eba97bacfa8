"""Choosing the columns that a row's alarm is put down to. Their codecs find the words."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, Self

import numpy as np

from oddrow.checks.strength import SURE
from oddrow.columns.amounts import amount
from oddrow.columns.category import Category
from oddrow.columns.codec import NOISE, NOT_SAID, Codec, Expected, Suspect, Wording
from oddrow.columns.schema import Schema
from oddrow.errors import quoted
from oddrow.model.explainer import Explainer
from oddrow.tables.cells import PLAIN_NUMBER, shown_as_written

MOST_REASONS, _LOOKED_AT = 3, 6  # reasons for a row, and columns that they are chosen from
TOGETHER = "in an unusual combination"  # the kind of reason that is given for want of a better
_DIGITS = 5  # of a number that is only shown
_GUILTY = 1.5  # blame that a further column needs before it is named
_BLAME_PER_STRENGTH = 20.0  # so that a cell that raised the alarm by itself comes first
_OFTEN_BLANK = 0.05  # of the training rows; beyond it a blank needs blame to be named
_MOSTLY_BLANK = 0.5  # and beyond this it never is

Cause = tuple[int, str]
CellsOf = Callable[[int], Sequence[object]]  # from a used column to the rows' cells, as the user wrote them


class Reason(NamedTuple):
    column: int  # among the used ones
    kind: str
    text: str
    others: tuple[int, ...] = ()  # further columns that the text shows
    expected: Expected = NOT_SAID
    name: str = ""  # of the column and what was measured of it, for a reason about a row's context
    value: str = ""

    @property
    def cause(self) -> Cause:
        """Equal for the like reasons of different rows."""
        return self.column, self.kind


LIKE_LABELLED = Reason(-1, "labelled", "like the labelled anomalies")
LIKE_EARLIER_ALARMS = LIKE_LABELLED._replace(text="like earlier alarms")


class _Told(NamedTuple):
    column: int
    family: int | str  # equal for cells that make one reason
    cell: object
    wording: Wording


class _Candidates(NamedTuple):
    """Each row's most blamed columns, and facts about the most blamed feature of each; (rows, candidates)."""

    columns: np.ndarray
    slots: np.ndarray
    values: np.ndarray
    expected: np.ndarray  # with the two ends along a last axis
    keys: np.ndarray  # the slot of the group that `expected` is for, or −1
    strengths: np.ndarray
    is_guilty: np.ndarray

    @classmethod
    def of(cls, schema: Schema, explainer: Explainer, features: np.ndarray, findings: np.ndarray) -> Self:
        blame = blame_of(explainer, features, findings["strength"])
        by_column = schema.by_column(blame)
        columns = np.argsort(-by_column, axis=1, kind="stable")[:, :_LOOKED_AT]
        slots, ranked = _most_blamed_slots(schema, blame, columns), np.take_along_axis(by_column, columns, axis=1)
        findings, values = (np.take_along_axis(table, slots, axis=1) for table in (findings, features))
        strengths, keys = findings["strength"], findings["key"]
        # Beside a plain error, other cells look out of place only because of it.
        is_blamed = ranked >= np.maximum(_GUILTY, ranked[:, :1] / 4)
        is_guilty = np.where(strengths[:, :1] >= SURE, strengths >= 1, is_blamed)
        seen = _for_each_feature(explainer.range, explainer)[slots]
        in_group = findings["expected"].clip(seen[..., :1], seen[..., 1:])
        expected = np.where(keys[..., None] >= 0, in_group, explainer.expect(features, slots))
        return cls(columns, slots, values, expected, keys, strengths, is_guilty)

    def may_tell(self, explainer: Explainer) -> np.ndarray:
        """Not a number within both of its ranges, as most are, nor a blank where blanks are usual."""
        usual = _for_each_feature(explainer.usual, explainer)[self.slots]
        low, high = np.maximum(usual, self.expected)[..., 0], np.minimum(usual, self.expected)[..., 1]
        is_often_blank = explainer.blank_shares()[self.slots] > np.where(self.is_guilty, _MOSTLY_BLANK, _OFTEN_BLANK)
        is_usual_blank = np.isnan(self.values) & (self.strengths == 0) & is_often_blank
        is_early = np.arange(self.slots.shape[1]) < MOST_REASONS
        return (self.is_guilty | is_early) & ~((self.values >= low) & (self.values <= high)) & ~is_usual_blank


def in_words(reasons: list[Reason]) -> str:
    return "; ".join(reason.text for reason in reasons)


def blame_of(explainer: Explainer, features: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Rows by features."""
    return explainer.blame(features) + _BLAME_PER_STRENGTH * np.log1p(strengths, dtype=np.float32)


def find_reasons(
    schema: Schema, explainer: Explainer, features: np.ndarray, findings: np.ndarray, cells_of: CellsOf
) -> list[list[Reason]]:
    """Up to three reasons for each row."""
    candidates, cells_of = _Candidates.of(schema, explainer, features, findings), cache(cells_of)
    told = _told(schema, explainer, features, candidates, cells_of)
    # Where no cell tells anything, the most blamed ones are shown, but for noise and constants.
    is_idle = np.array([_is_idle(column) for column in schema.used])[candidates.columns]
    shown = np.take_along_axis(candidates.columns, np.argsort(is_idle, axis=1, kind="stable")[:, :MOST_REASONS], axis=1)

    def together(row: int) -> list[Reason]:
        return [_together(schema, {column: cells_of(column)[row] for column in shown[row].tolist()})]

    return [_by_family(schema, own) if own else together(row) for row, own in enumerate(told)]


def _told(
    schema: Schema, explainer: Explainer, features: np.ndarray, candidates: _Candidates, cells_of: CellsOf
) -> list[list[_Told]]:
    """For each row, the wordings of its guilty cells, or else of the first cell that has any."""
    usual, is_whole = explainer.usual_ranges(), explainer.is_whole.tolist() + [False] * len(schema.categories)
    families, is_asked = explainer.families.tolist(), candidates.may_tell(explainer)
    rows = np.nonzero(is_asked)[0].tolist()
    told: list[list[_Told]] = [[] for _ in features]
    for row, column, slot, value, expected, key, strength, is_guilty in zip(
        rows, *(table[is_asked].tolist() for table in candidates), strict=True
    ):
        if told[row] and not is_guilty:
            continue
        cell, group = cells_of(column)[row], ""
        if key >= 0:
            owner, part = schema.origins[key]
            group = schema.used[owner].name_group(part, int(features[row, key]), cells_of(owner)[row])
        part = schema.origins[slot].part
        suspect = Suspect(cell, part, value, expected, usual[slot], is_whole[slot], strength, group)
        if wording := schema.used[column].describe(suspect):
            told[row].append(_Told(column, "blank" if wording.kind == "blank" else families[slot], cell, wording))
    return told


def _for_each_feature(ranges: np.ndarray, explainer: Explainer) -> np.ndarray:
    """The numbers' ranges, and NaN for the categories."""
    return np.r_[ranges, np.full((len(explainer.families) - len(ranges), 2), np.nan)]


def _is_idle(column: Codec) -> bool:
    return column.why == NOISE or (isinstance(column, Category) and len(column.values) == 1 and column.is_complete)


def _together(schema: Schema, cells: dict[int, object]) -> Reason:
    first, *others = cells
    text = ", ".join([f"{schema.used[column].name} {_shown(cell)}" for column, cell in cells.items()])
    return Reason(first, TOGETHER, f"unusual together: {text}", tuple(others))


def _by_family(schema: Schema, told: list[_Told]) -> list[Reason]:
    """Blanks make one reason, as do columns that move together."""
    groups: dict[int | str, list[_Told]] = {}
    for one in told:
        groups.setdefault(one.family, []).append(one)
    return [_as_one(schema, group) for group in list(groups.values())[:MOST_REASONS]]


def _as_one(schema: Schema, group: list[_Told]) -> Reason:
    (column, _, _, wording), *rest = group
    if not rest:
        return Reason(column, wording.kind, wording.text, expected=wording.expected)
    others = tuple(one.column for one in rest)
    if wording.kind == "blank":
        columns = sorted([column, *others], key=schema.order.__getitem__)
        names = _joined([schema.used[column].name for column in columns])
        return Reason(columns[0], wording.kind, f"{names} are blank", tuple(columns[1:]), wording.expected)
    beside = [f"{schema.used[one.column].name} {_shown(one.cell)}" for one in rest]
    return Reason(column, wording.kind, f"{wording.text}, with {_joined(beside)}", others, wording.expected)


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
