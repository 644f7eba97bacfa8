"""The list of roles, and giving each column of a training table its own."""

import re
from collections.abc import Mapping

import polars as pl

from oddrow.columns.boolean import Boolean
from oddrow.columns.category import Category
from oddrow.columns.codec import Codec
from oddrow.columns.ignored import Ignored
from oddrow.columns.number import Number
from oddrow.columns.schema import Schema
from oddrow.columns.spelling import Spelling
from oddrow.columns.survey import Survey
from oddrow.errors import InputError, option, quoted
from oddrow.tables.names import earlier_results

# The first to accept a column gets it, and the last accepts any.
CODECS: list[type[Codec]] = [Boolean, Ignored, Number, Category]
CHOICES = ("number", "category", "ignore")  # what a user can ask for


def infer_schema(
    frame: pl.DataFrame, chosen: Mapping[str, str], counts: Mapping[str, pl.DataFrame], has_names: bool
) -> Schema:
    """Roles for the columns of a flat frame. `counts` holds value counts over more rows than the frame's."""
    spelling, not_data = Spelling.present(), _not_data(frame)
    columns: list[Codec] = []
    ranks: dict[int, tuple[bool, int, str]] = {}
    for position, cells in enumerate(frame):
        survey = Survey(cells, spelling, chosen.get(cells.name), counts.get(cells.name))
        codec = Ignored(cells.name, not_data[cells.name], spelling) if cells.name in not_data else _decide(survey)
        columns.append(codec)
        if codec.features:
            ranks[position] = codec.features[0].kind == "category", codec.checksum(survey), codec.name
    if not ranks:
        reasons = "; ".join(f"{quoted(column.name)}: {column.why}" for column in columns[:4]) or "it has none"
        remedy = option("column_roles={name: 'number'} or 'category'", "--number or --category")
        raise InputError(f"no column is left to learn from ({reasons}); keep one with {remedy}")
    return Schema(tuple(columns), tuple(sorted(ranks, key=ranks.__getitem__)), has_names)


def _decide(survey: Survey) -> Codec:
    return next(codec for kind in CODECS if (codec := kind.decide(survey)) is not None)


def _not_data(frame: pl.DataFrame) -> dict[str, str]:
    """Columns that come from the way the table was saved, each with how."""
    found = dict.fromkeys(earlier_results(frame.columns), "written by Oddrow")
    last = frame.to_series(-1) if frame.width else pl.Series()
    if re.fullmatch(r"c\d+", last.name) and last.dtype == pl.String and not last.count():
        found[last.name] = "trailing separator"
    return found
