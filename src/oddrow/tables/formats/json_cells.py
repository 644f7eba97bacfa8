"""JSON objects as typed columns. A value that no type would keep whole becomes its text."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import polars as pl

from oddrow.tables import limits
from oddrow.tables.names import distinct
from oddrow.tables.series import LARGEST_EXACT, as_lists, flattened

DEEPEST = 32
FLOAT_DIGITS = 17  # with so many, every float can be written
_HALF_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")
_DIRECT_TYPES: dict[type, pl.DataType] = {str: pl.String(), bool: pl.Boolean(), float: pl.Float64()}

type Record = dict[str, Any]
type Frames = tuple[pl.DataFrame, pl.DataFrame]  # rows as they came, and flat


class BadRecordError(Exception):
    """Its text is the fault."""


def parsed(text: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise BadRecordError(
            f"it is not valid JSON ({getattr(error, 'msg', 'too deep or too long').lower()})"
        ) from error
    if len(text) > limits.CELL_BYTES or text.count("{") + text.count("[") > DEEPEST or _HALF_CHARACTER.search(text):
        _check(value, 0)
    return value


def frames_of(records: list[Record], names: Iterable[str], source: str) -> Frames:
    """They have the columns `names`, whether or not a record does."""
    clashes: list[object] = []
    frame = _frame(records, names, source, clashes)
    # One odd value among objects turns their column into text, but must not hide their fields from the model.
    return frame, flattened(_frame([dict(_leaves(record)) for record in records], (), source, []) if clashes else frame)


def _number(text: str) -> float | str:
    is_long = len(text) > FLOAT_DIGITS and len(Decimal(text).normalize().as_tuple().digits) > FLOAT_DIGITS
    number = float(text)
    return text if is_long or abs(number) == float("inf") else number


def _object(pairs: list[tuple[str, Any]]) -> Record:
    """A repeated key is numbered, as a repeated column is."""
    record = dict(pairs)
    if len(record) == len(pairs):
        return record
    return dict(zip(distinct(key for key, _ in pairs), (value for _, value in pairs), strict=True))


_DECODER = json.JSONDecoder(parse_float=_number, object_pairs_hook=_object)


def _check(value: Any, depth: int) -> None:
    if depth > DEEPEST:
        raise BadRecordError(f"its nesting is over the limit of {DEEPEST} levels")
    if isinstance(value, str):
        if len(value) > limits.CELL_BYTES:
            raise BadRecordError(f"a cell is over the limit of {limits.CELL_BYTES:,} bytes")
        if not value.isascii() and value.encode(errors="ignore").decode() != value:
            raise BadRecordError("it holds half of a character, as text that was cut short can")
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth + 1)


def _leaves(record: Record, prefix: str = "") -> Iterable[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _frame(records: list[Record], known: Iterable[str], source: str, clashes: list[object]) -> pl.DataFrame:
    names = dict.fromkeys([*known, *(name for record in records for name in record)])
    limits.check(len(names), limits.COLUMNS, f"{source}: the number of keys", "columns")
    limits.check(len(names) * len(records), limits.SHEET_CELLS, f"{source}: a stretch of rows by their keys", "cells")
    columns = {name: _column([record.get(name) for record in records], source, clashes) for name in names}
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(records))


def _column(cells: list[Any], source: str, clashes: list[object]) -> pl.Series:
    filled = [cell for cell in cells if cell is not None]
    kinds = set(map(type, filled))
    if not kinds:
        return pl.Series(dtype=pl.Null).clear(len(cells))
    if len(kinds) == 1 and (dtype := _DIRECT_TYPES.get(type(filled[0]))) is not None:
        return pl.Series(cells, dtype=dtype)
    if kinds == {dict}:
        whole = _frame([cell or {} for cell in cells], (), source, clashes).to_struct()
        return whole if len(filled) == len(cells) else _with_nulls(whole, cells)
    if kinds == {list} and (lists := _lists(cells, source)) is not None:
        return lists
    largest = 2**63 - 1 if kinds == {int} else LARGEST_EXACT
    if kinds <= {int, float} and all(abs(cell) <= largest for cell in filled if isinstance(cell, int)):
        return pl.Series(cells, dtype=pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    if dict in kinds:
        clashes.append(kinds)
    texts = [cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False) for cell in cells]
    return pl.Series(texts, dtype=pl.String)


def _with_nulls(column: pl.Series, cells: list[Any]) -> pl.Series:
    return column.gather(pl.Series([None if cell is None else at for at, cell in enumerate(cells)], dtype=pl.Int64))


def _lists(cells: list[list[Any] | None], source: str) -> pl.Series | None:
    """None if the items have no one type."""
    items = [item for cell in cells for item in cell or ()]
    column = _column(items, source, [])
    if column.dtype == pl.String and not all(isinstance(item, str | None) for item in items):
        return None
    return _with_nulls(as_lists(column, [len(cell or ()) for cell in cells]), cells)
