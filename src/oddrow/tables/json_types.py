"""Giving each column of JSON Lines output one type, whichever format its rows came in."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import polars as pl

from oddrow.tables.cells import BLANKS
from oddrow.tables.source import Chunk

# 'digits' is for codes: they are numbers if the first rows are, even where the format calls them text.
type Kind = Literal["whole", "fraction", "boolean", "text", "list", "list of numbers", "digits"]

_LITERAL = pl.Struct({"\0literal": pl.String})  # marks a column whose cells are JSON already
_NUMBER = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?$"
_PADDED_CODE = r"^[+-]?0[0-9]"
_TRUTHS = {"true": "true", "t": "true", "false": "false", "f": "false", "0": "0", "1": "1"}
_FIRST_ROWS = 200
_EMPTY_LIST = "(empty)"


@dataclass(frozen=True)
class JsonTypes:
    """A cell that its column's type cannot hold is written as text. So are all those of a column without a kind."""

    kinds: Mapping[str, Kind]

    @classmethod
    def of(cls, known: Mapping[str, Kind], first: Chunk | None, renames: Mapping[str, str]) -> JsonTypes:
        """The table's `first` rows decide for the columns that are not `known`."""
        kinds: dict[str, Kind] = {name: kind for name, kind in known.items() if kind != "digits"}
        for column in first.frame.head(_FIRST_ROWS) if first else ():
            name = renames[column.name]
            if first and name not in kinds and (kind := _kind_of(column, first, known.get(name) == "digits")):
                kinds[name] = kind
        return cls(kinds)

    def applied(self, frame: pl.DataFrame, chunk: Chunk) -> pl.DataFrame:
        """`frame` has the chunk's cells under the table's names."""
        values = {column.name: column for column in chunk.values}
        return pl.DataFrame(
            [_typed(one, values.get(one.name, one), self.kinds.get(one.name), chunk.unset) for one in frame]
        )


def json_lines(frame: pl.DataFrame) -> bytes:
    if _LITERAL not in frame.dtypes or not frame.height:
        return frame.write_ndjson().encode()
    members = []
    for is_literal, run in groupby(frame, key=lambda column: column.dtype == _LITERAL):
        if is_literal:
            members += [f"{json.dumps(one.name, ensure_ascii=False)}:" + one.struct[0].fill_null("null") for one in run]
        else:
            members.append(_members(pl.DataFrame(list(run))))
    columns = pl.DataFrame({str(at): member for at, member in enumerate(members)})
    lines = columns.select(
        pl.concat_str(pl.lit("{"), pl.concat_str(pl.all(), separator=","), pl.lit("}\n")).str.join("")
    )
    return lines.item().encode()


def _members(frame: pl.DataFrame) -> pl.Series:
    """Each row as an object without its braces."""
    return frame.to_struct().struct.json_encode().str.strip_prefix("{").str.strip_suffix("}")


def _kind_of(column: pl.Series, chunk: Chunk, may_be_digits: bool) -> Kind | None:
    if chunk.declared.get(column.name) == "list":
        return "list"
    is_untyped = column.dtype == pl.String and not chunk.is_typed
    if not (is_untyped or column.dtype.is_numeric() or (may_be_digits and not column.dtype.is_nested())):
        return None
    cells = chunk.values.get_column(column.name, default=column).head(_FIRST_ROWS).cast(pl.String).drop_nulls()
    cells = cells.filter(~cells.str.to_lowercase().is_in(BLANKS))
    if cells.is_empty():
        return None
    if cells.str.contains(_NUMBER).all():
        has_fraction = cells.str.contains(r"\.[0-9]*[1-9]|[eE]").any()
        return "fraction" if has_fraction or cells.str.contains(".", literal=True).all() else "whole"
    return "boolean" if cells.str.to_lowercase().is_in(["true", "false"]).all() else None


def _typed(cells: pl.Series, values: pl.Series, kind: Kind | None, unset: str | None) -> pl.Series:
    """`values` are the cells with plain decimal points."""
    dtype = cells.dtype
    if dtype.is_nested() or dtype.is_temporal() or dtype in (pl.Null, pl.Binary, pl.Boolean):
        return cells
    if kind is None and dtype.is_numeric():
        kind = "whole" if dtype.is_integer() else "fraction"
    if (kind == "whole" and dtype.is_integer()) or (
        kind == "fraction" and dtype.is_float() and cells.is_finite().all()
    ):
        return cells
    cells, values = cells.cast(pl.String), values.cast(pl.String)
    if unset is not None:
        is_unset = (values == unset).fill_null(False)
        cells, values = cells.set(is_unset, None), values.set(is_unset, None)
    if kind in (None, "text"):
        return cells
    if kind in ("list", "list of numbers"):
        distinct = values.drop_nulls().unique()
        literals = values.replace(distinct, [_list(text, kind == "list of numbers") for text in distinct])
    else:
        literals = _literals(cells, values.str.strip_chars(), kind)
    return literals.to_frame("\0literal").to_struct(cells.name)


def _literals(cells: pl.Series, values: pl.Series, kind: Kind | None) -> pl.Series:
    if kind == "boolean":
        literals = values.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.String)
    else:
        literals = values.set(~values.str.contains(_NUMBER).fill_null(False), None)
    if len(others := (literals.is_null() & values.is_not_null()).arg_true()):
        literals = literals.scatter(others, _others(cells.gather(others), values.gather(others)))
    # Stores such as Elasticsearch take a field's type from its first value, so 10.0 must not pass for a whole number.
    has_point = literals.str.contains(".", literal=True)
    if kind == "fraction":
        return literals if has_point.all() else literals.str.replace(r"^-?[0-9]{1,15}$", "${0}.0")
    return literals.str.replace(r"^(-?[0-9]+)\.0+$", "${1}") if has_point.any() else literals


def _others(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Numbers in spellings that JSON lacks, such as '+.5'; blanks; and text."""
    numbers = values.cast(pl.Float64, strict=False)
    is_number = (numbers.is_finite() & ~values.str.contains(_PADDED_CODE)).fill_null(False)
    texts = _members(cells.to_frame("")).str.strip_prefix('"":')
    return numbers.cast(pl.String).zip_with(is_number, texts).set(values.str.to_lowercase().is_in(BLANKS), None)


def _list(text: str, has_numbers: bool) -> str:
    """From Zeek's `a,b`, or from the JSON that CSV output holds."""
    try:
        if text.startswith("["):
            return json.dumps(json.loads(text), separators=(",", ":"), allow_nan=False)
    except ValueError, RecursionError:
        return json.dumps(text)
    items = [] if text == _EMPTY_LIST else text.split(",")
    spelled = (
        item if has_numbers and re.match(_NUMBER, item) else json.dumps(item, ensure_ascii=False) for item in items
    )
    return f"[{','.join(spelled)}]"
