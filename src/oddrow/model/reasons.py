"""Choosing the columns that a row's alarm is put down to. Their codecs find the words."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from oddrow.checks.strength import SURE
from oddrow.columns.codec import NOISE, Suspect, Wording
from oddrow.columns.schema import Schema
from oddrow.errors import quoted
from oddrow.model.explainer import Explainer
from oddrow.tables.cells import PLAIN_NUMBER, shown_as_written

_MOST, _LOOKED_AT = 3, 6  # reasons for a row, and columns that they are chosen from
_GUILTY = 1.5  # blame that a further column needs before it is named
_BLAME_PER_STRENGTH = 20.0  # so that a cell that raised the alarm by itself comes first


class Reason(NamedTuple):
    column: int  # among the used ones
    kind: str
    text: str
    others: tuple[int, ...] = ()  # further columns that the text shows


LIKE_LABELLED = Reason(-1, "labelled", "like the labelled anomalies")


class _Candidate(NamedTuple):
    column: int
    family: int  # equal for features that move together
    is_guilty: bool
    suspect: Suspect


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
    expected = np.where(keys[..., None] >= 0, findings["expected"], explainer.expect(features, slots))
    usual, is_whole = explainer.usual_ranges(), explainer.is_whole.tolist() + [False] * len(schema.categories)
    cells_of, families = cache(cells_of), explainer.families.tolist()

    def candidates(row: int, *facts: Iterable[Any]) -> Iterator[_Candidate]:
        for slot, value, ends, key, strength, guilt in zip(*facts, strict=True):
            column, part = schema.origins[slot]
            group = (
                "" if key < 0 else _group(schema, key, features[row, key], cells_of(schema.origins[key].column)[row])
            )
            suspect = Suspect(cells_of(column)[row], part, value, ends, usual[slot], is_whole[slot], strength, group)
            yield _Candidate(column, families[slot], guilt, suspect)

    tables = (table.tolist() for table in (slots, values, expected, keys, strengths, is_guilty))
    return [_chosen(schema, candidates(row, *facts)) for row, facts in enumerate(zip(*tables, strict=True))]


def _chosen(schema: Schema, candidates: Iterable[_Candidate]) -> list[Reason]:
    """Only what tells the reader something. Blanks make one reason, as do columns that move together."""
    groups: dict[object, list[tuple[_Candidate, Wording]]] = {}
    plain: list[tuple[int, str]] = []
    for candidate in candidates:
        if groups and not candidate.is_guilty:
            break
        wording = schema.used[candidate.column].describe(candidate.suspect)
        if not wording.is_telling:
            plain.append((candidate.column, wording.text))
        elif (key := "blank" if wording.kind == "blank" else candidate.family) in groups or len(groups) < _MOST:
            groups.setdefault(key, []).append((candidate, wording))
    if groups:
        return [_as_one(schema, group) for group in groups.values()]
    plain = [one for one in plain if schema.used[one[0]].why != NOISE] or plain
    columns, texts = zip(*plain[:_MOST], strict=True)
    return [Reason(columns[0], "in an unusual combination", f"unusual together: {', '.join(texts)}", columns[1:])]


def _as_one(schema: Schema, group: list[tuple[_Candidate, Wording]]) -> Reason:
    (first, wording), *rest = group
    others = tuple(candidate.column for candidate, _ in rest)
    if not rest:
        return Reason(first.column, wording.kind, wording.text)
    if wording.kind == "blank":
        columns = sorted([first.column, *others], key=schema.order.__getitem__)
        names = _joined([schema.used[column].name for column in columns])
        return Reason(columns[0], wording.kind, f"{names} are blank", tuple(columns[1:]))
    beside = [f"{schema.used[one.column].name} {_shown(one.suspect.cell)}" for one, _ in rest]
    return Reason(first.column, wording.kind, f"{wording.text}, with {_joined(beside)}", others)


def _group(schema: Schema, key: int, code: float, cell: object) -> str:
    column, part = schema.origins[key]
    return schema.used[column].name_group(part, int(code), cell)


def _shown(cell: object) -> str:
    text = shown_as_written(cell)
    return text if PLAIN_NUMBER.fullmatch(text) else quoted(text)


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _most_blamed_slots(schema: Schema, blame: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each of the (n, k) columns, the feature that gave it its blame."""
    widest = max(map(len, schema.slots))
    padded = np.array([slots + slots[:1] * (widest - len(slots)) for slots in schema.slots])
    candidates = padded[columns]  # (n, k, widest)
    best = blame[np.arange(len(blame))[:, None, None], candidates].argmax(axis=2)
    return np.take_along_axis(candidates, best[:, :, None], axis=2)[:, :, 0]
