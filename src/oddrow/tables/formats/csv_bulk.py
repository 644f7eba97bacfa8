"""The quick way through delimited text: Polars reads a block, if counts show that each record is one plain row."""

import codecs
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.tables import limits
from oddrow.tables.lines import Block

BULK_BYTES = 4096  # a smaller block is quicker through the csv module
QUOTE = ord('"')
_SIGNATURE_STARTS = b"x(\x1f"  # Polars would take a first cell such as 'x^2' for the start of packed data


class Bulk(NamedTuple):
    frame: pl.DataFrame
    lines: np.ndarray  # the number of each row's first line
    rest: Block  # from a quote that stays open
    has_quotes: bool


def read_in_bulk(block: Block, names: list[str], delimiter: str, heeds_quotes: bool) -> Bulk | None:
    """None for a block that the csv module must read."""
    # Polars would drop a BOM, and does not end a line at a lone CR.
    if len(block.data) <= BULK_BYTES or block.data.startswith(codecs.BOM_UTF8) or block.has_lone_return:
        return None
    has_quotes = heeds_quotes and QUOTE in block.data
    last_lines = _last_lines(block, delimiter) if has_quotes else np.arange(len(block.ends))
    ends = block.ends[last_lines]
    if not len(ends) or np.diff(ends, prepend=0).max() > limits.CELL_BYTES or block.data.isspace():
        return None
    data = block.data[: ends[-1] + 1]
    frame = _parsed(data, names, delimiter, has_quotes)
    if frame is None or frame.height != len(ends) or not _has_full_rows(frame, data, delimiter, has_quotes):
        return None
    if has_quotes:
        frame = frame.select(pl.all().replace("", None))
    first_lines = block.first + np.r_[0, last_lines[:-1] + 1]
    return Bulk(frame, first_lines, block.after(int(last_lines[-1]) + 1), has_quotes)


def _last_lines(block: Block, delimiter: str) -> np.ndarray:
    """Of each whole record. There are none unless every quote opens or closes a cell, so that all readers agree."""
    raw = np.frombuffer(block.data, np.uint8)
    quotes = np.flatnonzero(raw == QUOTE)
    quotes_before = np.searchsorted(quotes, block.ends)
    last_lines = np.flatnonzero(quotes_before % 2 == 0)
    quotes = quotes[: quotes_before[last_lines].max(initial=0)]
    is_edge = np.zeros(256, bool)
    is_edge[list(f'{delimiter}\r\n"'.encode())] = True
    are_plain = is_edge[raw[quotes[::2] - 1]].all() and is_edge[raw[quotes[1::2] + 1]].all()
    return last_lines if are_plain else last_lines[:0]


def _parsed(data: bytes, names: list[str], delimiter: str, has_quotes: bool) -> pl.DataFrame | None:
    is_shielded = data[0] in _SIGNATURE_STARTS  # by a line before it
    try:
        return pl.read_csv(
            b"\n" + data if is_shielded else data,
            skip_lines=int(is_shielded),
            has_header=False,
            separator=delimiter,
            quote_char='"' if has_quotes else None,
            schema=dict.fromkeys(names, pl.String),
        )
    except pl.exceptions.PolarsError:
        return None


def _has_full_rows(frame: pl.DataFrame, data: bytes, delimiter: str, has_quotes: bool) -> bool:
    """Polars fills a short row with blanks, so only a count of the delimiters shows that there was none."""
    surplus = np.count_nonzero(np.frombuffer(data, np.uint8) == ord(delimiter)) - frame.height * (frame.width - 1)
    # Those in quoted cells can make up for the missing ones by chance, unless no row ends with a blank.
    if has_quotes and (surplus or frame.to_series(-1).has_nulls()):
        surplus -= sum(frame.select(pl.all().str.count_matches(delimiter, literal=True).sum()).row(0))
    return surplus == 0
