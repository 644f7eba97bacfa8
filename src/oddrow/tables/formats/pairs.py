"""Lines of `key=value` pairs, as logfmt, firewalls and auditd write them."""

import re

import numpy as np
import polars as pl

from oddrow.tables import limits
from oddrow.tables.formats.by_line import LineFormat
from oddrow.tables.formats.syslog import TIME
from oddrow.tables.names import distinct

_KEY = r"[A-Za-z_@][A-Za-z0-9_@./-]*"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TOKEN = rf"{_KEY}={_QUOTED}|[^ \t]+"
_PAIR = rf"(?:^|[ \t>]){_KEY}=(?:{_QUOTED}|[^ \t]*)"
_START = rf"^(?:<[0-9]{{1,3}}>|\[?(?:{TIME})\]?[ \t])"
_FEWEST_PAIRS = 2  # of a line that shows the format
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_CONTROLS = {'"': '"', "\\": "\\", "n": "\n", "r": "\r", "t": "\t"}
_MOST_KEYS = 1000  # of one line

TIME_COLUMN, TEXT_COLUMN = "line_time", "line_text"  # for a time that starts the line, and for words that are no pairs


def _matches(lines: pl.Series) -> pl.Series:
    """Those that are mostly pairs."""
    rest = lines.str.replace(_START, "")
    other = rest.str.replace_all(_PAIR, "")
    return (rest.str.count_matches(_PAIR) >= _FEWEST_PAIRS) & (2 * other.str.len_bytes() < rest.str.len_bytes())


def _parse(lines: pl.Series) -> pl.DataFrame:
    tokens = _tokens(lines)
    is_pair = tokens["key"].is_not_null()
    pairs = tokens if is_pair.all() else tokens.filter(is_pair)
    counts = np.bincount(pairs["row"].to_numpy(), minlength=len(lines))
    is_row = pl.Series((counts > 0) & (counts <= _MOST_KEYS))
    if not is_row.all():
        pairs = pairs.filter(is_row.gather(pairs["row"]))
    columns = _columns(pairs, len(lines))
    starts = lines.str.extract(_START, 0).set(~is_row, None)
    has_time = ~starts.str.starts_with("<")
    if has_time.any():
        columns.insert(0, starts.str.strip_chars("[] \t").set(~has_time.fill_null(False), None).alias(TIME_COLUMN))
    priorities = pl.DataFrame({"value": starts}).with_row_index("row").filter(~has_time)
    words = pl.concat([priorities, tokens.filter(~is_pair & is_row.gather(tokens["row"])).select("row", "value")])
    if words.height:
        texts = words.group_by("row").agg(pl.col("value").str.join(" ")).sort("row")
        columns.append(pl.Series(TEXT_COLUMN, dtype=pl.String).clear(len(lines)).scatter(texts["row"], texts["value"]))
    names = distinct(column.name for column in columns)
    return pl.DataFrame(dict(zip(names, columns, strict=True)) or {TEXT_COLUMN: starts})


def _tokens(lines: pl.Series) -> pl.DataFrame:
    """Row, key and value. A word that is no pair has no key."""
    line, token, key, value = map(pl.col, ("line", "token", "key", "value"))
    is_pair = key.str.contains(f"^{_KEY}$") & value.is_not_null()
    is_quoted = value.str.starts_with('"') & value.str.ends_with('"') & (value.str.len_bytes() > 1)
    unquoted = pl.when(is_quoted).then(value.str.strip_prefix('"').str.strip_suffix('"')).otherwise(value)
    # A comma before a blank only separates, where every pair but the last has one.
    has_commas = lines.str.contains(rf"^(?:{_KEY}=(?:{_QUOTED}|[^ \t]*), +)+{_KEY}=(?:{_QUOTED}|[^ \t]*)$")
    if has_commas.any():
        lines = lines.str.replace_all(rf"({_KEY}=(?:{_QUOTED}|[^ \t]*)), +", "${1} ").zip_with(has_commas, lines)
    tokens = (
        lines.to_frame()
        .with_row_index("row")
        .lazy()
        .select("row", token=line.str.strip_prefix(line.str.extract(_START, 0).fill_null("")).str.extract_all(_TOKEN))
        .explode("token", empty_as_null=False)
        .with_columns(token.str.splitn("=", 2).struct.rename_fields(["key", "value"]).struct.unnest())
        .select(
            "row",
            key=pl.when(is_pair).then(key),
            value=pl.when(is_pair).then(unquoted).otherwise(token),
            has_escapes=is_pair & is_quoted & value.str.contains("\\", literal=True),
        )
        .collect(engine="streaming")
    )
    if (escaped := tokens["has_escapes"].arg_true()).is_empty():
        return tokens
    plain = [_ESCAPE.sub(_unescaped, text) for text in tokens["value"].gather(escaped)]
    return tokens.with_columns(tokens["value"].scatter(escaped, plain))


def _unescaped(escape: re.Match[str]) -> str:
    """Any other backslash is text, as in a Windows path."""
    code = escape[1]
    if len(code) > 1 and not 0xD800 <= int(code[1:], 16) < 0xE000:
        return chr(int(code[1:], 16))
    return _CONTROLS.get(code, escape[0])


def _columns(pairs: pl.DataFrame, height: int) -> list[pl.Series]:
    """In the order in which the keys first appear. A key that a line repeats gets another column."""
    keys = pairs["key"].unique(maintain_order=True)
    limits.check(len(keys), limits.COLUMNS, "the number of keys", "columns")
    limits.check(len(keys) * height, limits.SHEET_CELLS, "a stretch of lines by their keys", "cells")
    codes, rows = pairs["key"].cast(pl.Enum(keys)).to_physical().to_numpy(), pairs["row"].to_numpy()
    values = pl.concat([pairs["value"], pl.Series([None], dtype=pl.String)], rechunk=True)
    columns, left = [], np.arange(pairs.height, dtype=np.uint32)
    while len(left):
        present = np.flatnonzero(np.bincount(codes[left]))
        slots = np.searchsorted(present, codes[left]) if len(present) < len(keys) else codes[left]
        places = np.full((len(present), height), pairs.height, np.uint32)
        np.minimum.at(places.reshape(-1), slots.astype(np.int64) * height + rows[left], left)  # the first of a line
        columns += [values.gather(own).alias(keys[code]) for code, own in zip(present.tolist(), places, strict=True)]
        left = left[places[slots, rows[left]] != left]
    return columns


FORMAT = LineFormat("it is not a line of key=value pairs", _matches, _parse, is_sparse=True)
