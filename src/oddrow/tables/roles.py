"""Deciding what each column is: a number, a boolean, a category, or something to leave out."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from oddrow.errors import InputError, listed, option, quoted
from oddrow.tables.cells import TRUTHS, category_key, is_blank, number_of, split_unit, text_of
from oddrow.tables.names import column_named, earlier_results
from oddrow.tables.schema import Column, Schema, plain_numbers

MOST_VALUES = 10_000  # remembered for one category
CHOICES = ("number", "category", "ignore")
_MOSTLY = 0.9
_PROBE = 1000  # distinct cells looked at, to judge a column of text
_FEWEST_FOR_UNIQUENESS = 10

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIMESTAMP = re.compile(
    rf"\[?(\w{{3}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{{2,4}}|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ]\d{{2,4}}|{_MONTH} +\d\d?,?|\d\d?:\d\d(:\d\d[.\d]*)?)([ T:].*)?",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(\d{1,3}\.){3}\d{1,3}|[0-9a-f]*(:[0-9a-f]*){2,7}", re.IGNORECASE)
_MAC_ADDRESS = re.compile(r"(\w\w:){5}\w\w")
_TIME_WORDS = {"ts", "time", "timestamp", "date", "datetime", "epoch", "stime", "ltime", "at", "created", "updated"}
_IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid"}
_COUNTER_NAMES = {"index", "idx", "row", "no", "unnamed 0", "row number", "serial", "serial number"}
_PORT_WORDS = {"port", "sport", "dport", "dsport", "srcport", "dstport"}


def infer_schema(
    frame: pl.DataFrame, chosen: Mapping[str, str], counts: Mapping[str, pl.DataFrame], has_names: bool
) -> Schema:
    """Roles for the columns of a flat frame. `counts` holds value counts over more rows than the frame's."""
    if wrong := [role for role in chosen.values() if role not in CHOICES]:
        raise InputError(f"{quoted(wrong[0])} is not a column role; choose from {listed(CHOICES)}")
    roles = {column_named(str(name), frame.columns): role for name, role in chosen.items()}
    ours = earlier_results(frame.columns)
    decided = [
        (Column(cells.name, "ignored", "written by Oddrow"), 0)
        if cells.name in ours
        else _decide(cells, numbers, roles.get(cells.name), counts.get(cells.name))
        for cells, numbers in zip(frame, plain_numbers(frame), strict=True)
    ]
    last = frame.to_series(-1) if frame.width else pl.Series()
    if re.fullmatch(r"c\d+", last.name) and last.dtype == pl.String and not last.count():
        decided[-1] = Column(last.name, "ignored", "trailing separator"), 0
    columns = tuple(column for column, _ in decided)
    # Ordered by content, so that the model does not depend on the columns' names or places.
    order = sorted(
        (position for position, column in enumerate(columns) if column.role != "ignored"),
        key=lambda position: (columns[position].role == "category", decided[position][1], columns[position].name),
    )
    if not order:
        reasons = "; ".join(f"{quoted(column.name)}: {column.remark}" for column in columns[:4])
        remedy = option("column_roles={name: 'number'} or 'category'", "--number or --category")
        raise InputError(f"no column is left to learn from ({reasons}); keep one with {remedy}")
    return Schema(columns, tuple(order), has_names)


def is_code_name(name: str) -> bool:
    """Whether whole numbers under this name stand for things, not amounts."""
    words = _words(name)
    return words[-1] in _PORT_WORDS | _IDENTIFIER_WORDS or words[-2:] in (["orig", "p"], ["resp", "p"])


def count_values(cells: pl.Series) -> pl.DataFrame:
    counts = cells.rename("value").value_counts(name="count")
    return counts.cast({"value": pl.String, "count": pl.Int64})


def commonest(counts: pl.DataFrame, most: int) -> pl.DataFrame:
    return counts.sort("count", "value", descending=[True, False]).head(most)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]


def _decide(
    cells: pl.Series, numbers: pl.Series, chosen: str | None, counts: pl.DataFrame | None
) -> tuple[Column, int]:
    """The column, and a checksum of its content."""
    if chosen == "ignore":
        return Column(cells.name, "ignored", "as asked"), 0
    column = None
    if chosen == "number" or (chosen is None and cells.dtype != pl.Categorical):
        column = _as_numbers(cells, numbers, insist=chosen == "number")
    if column is not None:
        values = numbers.to_numpy().copy()
        unread = (numbers.is_null() & cells.is_not_null()).to_numpy()
        if unread.any():
            values[unread] = column.read_all(cells.filter(unread))
        values = np.sort(values[np.isfinite(values)]) + 0.0
        column = column if chosen else _judge_numbers(column, values)
        if column.role != "category":
            return column, zlib.crc32(np.arcsinh(values).astype("<f4"))
    own_counts = count_values(cells)
    if column is None and chosen is None and (reason := _why_not_a_category(cells.name, own_counts)):
        return Column(cells.name, "ignored", reason), 0
    if counts is not None:
        own_counts = pl.concat([own_counts, counts]).group_by("value").max()
    column = _as_category(cells.name, own_counts)
    return column, zlib.crc32(repr((column.counts, category_key(column.values[0]))).encode())


def _as_numbers(cells: pl.Series, numbers: pl.Series, insist: bool) -> Column | None:
    """A number or boolean column, unless too many cells are other words."""
    plain = numbers.count()
    others = cells.filter(numbers.is_null() & cells.is_not_null())
    if others.is_empty():
        return Column(cells.name, "number")
    everything = count_values(others)
    probe = commonest(everything, _PROBE)
    weight = len(others) / float(probe["count"].sum())
    found = [(text_of(cell), count * weight) for cell, count in probe.rows() if not is_blank(cell)]
    if found and all(text.casefold() in TRUTHS for text, _ in found) and numbers.is_in([0.0, 1.0]).all():
        return Column(cells.name, "boolean")
    units: Counter[str] = Counter()
    for text, count in found:
        units[split_unit(text)[1]] += count
    filled = plain + units.total()
    unit = next((unit for unit, count in units.items() if count > _MOSTLY * filled), "")
    strays = sum(count for text, count in found if number_of(text, unit) is None)
    is_numeric = strays <= (1 - _MOSTLY) * filled or (strays <= 1 and filled >= 4)
    return Column(cells.name, "number", unit=unit) if is_numeric or insist else None


def _judge_numbers(column: Column, values: np.ndarray) -> Column:
    """`values` are the finite ones, sorted."""
    if not len(values):
        return replace(column, role="category")
    low, high, words = values[0], values[-1], _words(column.name)
    distinct = 1 + np.count_nonzero(values[1:] != values[:-1])
    is_whole = bool((values == np.round(values)).all())
    if is_whole and low >= 0 and high <= 1:
        return replace(column, role="boolean")
    if _TIME_WORDS.intersection(words) and any(6e8 * unit < low <= high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return replace(column, role="ignored", remark="timestamp")
    if not is_whole:
        return column
    if distinct == len(values) >= _FEWEST_FOR_UNIQUENESS:
        # Measurements this dense would have met twice by now, as birthdays do.
        span = high - low + 1
        if span == distinct or distinct**2 > 40 * span:
            return replace(column, role="ignored", remark="row counter")
    is_named_so = words[-1] in _IDENTIFIER_WORDS or " ".join(words) in _COUNTER_NAMES
    if is_named_so and distinct > _MOSTLY * len(values):
        return replace(column, role="ignored", remark="identifier")
    return replace(column, role="category") if is_code_name(column.name) else column


def _why_not_a_category(name: str, counts: pl.DataFrame) -> str | None:
    probe = commonest(counts, _PROBE).rows()
    texts = [text_of(cell) for cell, _ in probe if not is_blank(cell)]
    filled = int(counts["count"].sum()) - sum(count for cell, count in probe if is_blank(cell))
    distinct = counts.height - (len(probe) - len(texts))

    def mostly(pattern: re.Pattern[str]) -> bool:
        return sum(pattern.fullmatch(text) is not None for text in texts) > _MOSTLY * len(texts)

    if mostly(_TIMESTAMP) and not mostly(_MAC_ADDRESS):
        return "timestamp"
    if filled < _FEWEST_FOR_UNIQUENESS or mostly(_ADDRESS):
        return None
    if distinct > filled / 2 and sum(text.count(" ") for text in texts) >= 3 * len(texts):
        return "free text"
    is_named_so = _words(name)[-1] in _IDENTIFIER_WORDS
    return "identifier" if distinct > (0.5 if is_named_so else _MOSTLY) * filled else None


def _as_category(name: str, counts: pl.DataFrame) -> Column:
    spellings: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for cell, count in commonest(counts, MOST_VALUES).rows():
        key = category_key(cell)
        spellings.setdefault(key, key if key.isdigit() or not key else text_of(cell))
        totals[key] += count
    keys = sorted(totals, key=lambda key: (-totals[key], key))
    return Column(
        name,
        "category",
        remark="always blank" if keys == [""] else "",
        values=tuple(spellings[key] for key in keys),
        counts=tuple(totals[key] for key in keys),
        is_complete=counts.height <= MOST_VALUES,
    )
