"""What JSON Lines output adds for programs: reasons as data, and types that follow the model's roles."""

import math
from functools import cache

import numpy as np
import polars as pl

from oddrow.columns.boolean import Boolean
from oddrow.columns.category import Category
from oddrow.columns.codec import NOT_SAID, Codec
from oddrow.columns.listing import Listing
from oddrow.columns.number import Number
from oddrow.engine.scoring import Scored, for_each_row
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import Reason
from oddrow.tables.cells import shown_as_written
from oddrow.tables.json_types import Kind
from oddrow.tables.names import positions
from oddrow.tables.series import as_lists

# A field has one type in every row, as stores demand, so values are text.
_DETAIL = {
    "column": pl.String,
    "value": pl.String,
    "expected": pl.String,
    "low": pl.Float64,
    "high": pl.Float64,
    "text": pl.String,
}
DETAILS = pl.List(pl.Struct(_DETAIL))


def reason_details(model: FittedModel, scored: Scored, wanted: np.ndarray) -> pl.Series:
    """One entry for each column that a reason names, and none where a row is not `wanted`."""
    found, copies = scored.reasons_of(model, wanted)
    examples = np.zeros(len(found), int)  # a row for each list of reasons; rows that share one share its cells
    examples[copies] = np.flatnonzero(wanted)
    cells_of = cache(lambda column: scored.selected[column].gather(examples).to_list())

    def entries(reason: Reason, at: int) -> list[tuple[object, ...]]:
        if reason.column < 0:
            return [(reason.name or None, reason.value or None, *_spelled(reason), reason.text)]
        return [
            (
                model.schema.used[column].name,
                shown_as_written(cells_of(column)[at]) or None,
                *_spelled(reason if column == reason.column else reason._replace(expected=NOT_SAID)),
                reason.text,
            )
            for column in (reason.column, *reason.others)
        ]

    lists = [[entry for reason in reasons for entry in entries(reason, at)] for at, reasons in enumerate(found)]
    items = pl.DataFrame([entry for own in lists for entry in own], _DETAIL, orient="row").to_struct()
    return for_each_row(as_lists(items, [*map(len, lists), 0]), copies, wanted)


def json_kinds(model: FittedModel, names: list[str]) -> dict[str, Kind]:
    """Of those columns of a table whose role says what they hold."""
    schema, whole = model.schema, model.explainer.is_whole
    kinds: dict[str, Kind] = {}
    for column, place in zip(schema.columns, positions(schema.names, tuple(names)), strict=True):
        is_whole = isinstance(column, Number) and bool(whole[schema.first_slots[column.name]])
        if place is not None and (kind := _kind_of(column, is_whole)):
            kinds[names[place]] = kind
    return kinds


def _kind_of(column: Codec, is_whole: bool) -> Kind | None:
    if isinstance(column, Boolean):
        return "boolean"
    if isinstance(column, Number):
        return "whole" if is_whole else "fraction"
    if isinstance(column, Listing):
        return "list of numbers" if column.has_numbers else "list"
    if isinstance(column, Category):
        values = [value for value in column.values if value]
        return "digits" if values and all(map(str.isdigit, values)) else "text"
    return None


def _spelled(reason: Reason) -> tuple[str | None, float | None, float | None]:
    text, *ends = reason.expected
    low, high = (float(f"{end:.6g}") if math.isfinite(end) else None for end in ends)
    return text or None, low, high
