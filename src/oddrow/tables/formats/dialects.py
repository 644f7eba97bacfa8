"""The dialect of a CSV file and its header, from its first lines."""

import csv
import re
from itertools import islice, pairwise

from oddrow.errors import InputError
from oddrow.tables.account import Aside
from oddrow.tables.formats import spaced
from oddrow.tables.formats.delimited import Opening, Reader
from oddrow.tables.header import Row, find_header, names_are_values, usual_width
from oddrow.tables.lines import HEAD_LINES, Text
from oddrow.tables.names import distinct
from oddrow.tables.source import Dialect, ReadOptions, Source

_DELIMITERS = "\t;|,"
_DECLARED = re.compile(r'"?sep=([ -~\t])"?\s*')  # as Excel reads it
_REGULAR = 0.3  # the share of lines that a delimiter must split alike
_ALL_ALIKE = 2.0  # the least merit of a delimiter that splits all lines alike
_NOT_A_DECIMAL_MARK = 0.1  # what any other delimiter has over the comma


def find_delimiter(lines: list[str], options: ReadOptions) -> str:
    """A space stands for columns that are aligned by any number of them."""
    if options.delimiter:
        return options.delimiter
    if declared := _DECLARED.fullmatch(lines[0]):
        return declared[1]
    merits = _merits(lines)
    best = max(merits, key=merits.__getitem__)
    if merits[best] < _ALL_ALIKE and spaced.regularity(lines) > min(merits[best], 1):
        return " "
    if merits[best] > _REGULAR:
        return best
    return options.expected.delimiter if options.expected else ","


def splits_alike(lines: list[str]) -> bool:
    """Whether some delimiter gives every line the same number of cells."""
    return bool(lines) and max(_merits(lines).values()) >= _ALL_ALIKE


def open_csv(text: Text, delimiter: str, options: ReadOptions) -> Source:
    return Reader.source(text, _opening(text, delimiter, options), options)


def _merits(lines: list[str]) -> dict[str, float]:
    return {delimiter: _merit(_records(lines, delimiter, padded=True)[0], delimiter) for delimiter in _DELIMITERS}


def _merit(rows: list[Row], delimiter: str) -> float:
    """One that splits every line alike, the first too, beats one that only occurs in cells."""
    rows = [row for row in rows if any(map(str.strip, row)) and not (row[0].startswith("#") and len(row) == 1)]
    width = usual_width(rows)
    share = sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0
    return share and share + _NOT_A_DECIMAL_MARK * (delimiter != ",") + (share == 1)


def _records(lines: list[str], delimiter: str, padded: bool) -> tuple[list[Row], list[int]]:
    """The first ones, and the line at which each starts and the last one ends."""
    cut = (line[: csv.field_size_limit()] for line in lines)
    reader = csv.reader(cut, delimiter=delimiter, skipinitialspace=padded)
    records = [(row, reader.line_num) for row in islice(reader, HEAD_LINES)]
    if len(records) == 1 < len(lines) and not any('"' in line for line in lines[1:]):
        # The first line's quote is never closed, as when a stream is joined inside a quoted cell.
        records = [(line.rstrip("\r\n").split(delimiter), at) for at, line in enumerate(lines[:HEAD_LINES], 1)]
    return [row for row, _ in records], [0, *(line for _, line in records)]


def _is_padded(lines: list[str], delimiter: str) -> bool:
    """Whether a space goes before the quotes of cells. Inside a quoted cell, that is only text."""
    mark = re.escape(delimiter)
    outside = re.sub(rf'(?<![^{mark}\r\n])"(?:[^"]|"")*+(?:"|\Z)', "", "".join(lines))
    return delimiter == " " or f'{delimiter} "' in outside


def _opening(text: Text, delimiter: str, options: ReadOptions) -> Opening:
    above = [Aside.HEADER] if _DECLARED.fullmatch(text.head[0]) else []
    lines, expected, padded = text.head[len(above) :], options.expected, _is_padded(text.head, delimiter)
    rows, starts = _records(lines, delimiter, padded)
    if not any(rows):
        raise InputError(f"{text.name} names a delimiter, but has no header or rows")
    is_broken = expected and (text.is_live or options.skip_bad_lines) and len(expected.names) > 2 * usual_width(rows)
    if expected and is_broken:
        # Go by the training file, and report these lines.
        return Opening(Dialect(expected.names, delimiter, decimal=expected.decimal), list(expected.names))
    header = find_header(rows, text.name, options)
    doubts = {len(above) + starts[header.doubted_row] + 1: header.doubt} if header.doubt else {}
    for why, (start, end) in zip(header.above_data, pairwise(starts), strict=False):
        above += [why] * (end - start)
    decimal = expected.decimal if expected and expected.delimiter == delimiter else None
    dialect = Dialect(tuple(distinct(header.headings)), delimiter, decimal=decimal, padded=padded)
    may_repeat = not names_are_values(header.headings, rows[len(header.above_data) :])
    return Opening(dialect, header.headings, above, doubts, may_repeat)
