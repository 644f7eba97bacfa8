"""The start of a text table: the dialect of CSV, and the headers of Zeek logs and ARFF files."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from oddrow.errors import InputError, option
from oddrow.tables import limits
from oddrow.tables.declared import Declared, of_arff, of_zeek
from oddrow.tables.header import LOOKED_AT, find_header, usual_width
from oddrow.tables.names import distinct
from oddrow.tables.source import Dialect, ReadOptions

_DELIMITERS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'((?:\\.|[^'])*)'|"([^"]*)"|([^\s{]+))""", re.IGNORECASE)
_ARFF = re.compile(rb"\A(?:\s*+%[^\n]*+)*+\s*+@relation", re.IGNORECASE)
_ARFF_DATA = re.compile(rb"^[ \t]*@data\b", re.IGNORECASE | re.MULTILINE)

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


@dataclass(frozen=True)
class Opening:
    dialect: Dialect
    headings: list[str]
    lines_before_data: int


def reaches_data(head: bytes) -> bool:
    """Whether `head` holds a line past the comments and declarations."""
    if _ARFF.match(head):
        return _ARFF_DATA.search(head) is not None
    return re.search(rb"^[^#%\s]", head, re.MULTILINE) is not None


def read_opening(head: bytes, source: str, options: ReadOptions) -> Opening:
    # Bytes that are not UTF-8 are refused with their line number when the rows are read.
    lines = io.StringIO(head.decode(errors="ignore" if options.skip_bad_lines else "strict"), newline="").readlines()
    if "\0\0" in "".join(lines[:3]) or (lines and lines[0].count("\0") > 1):
        remedy = option("encoding='utf-16'", "--encoding utf-16")
        raise InputError(f"{source} is not a table in a format that Oddrow reads; if it is UTF-16 text, pass {remedy}")
    if any(line.startswith("#fields\t") for line in lines[:20]):
        return _zeek(lines)
    if _ARFF.match(head):
        return _arff(lines, source)
    return _delimited(lines, source, options)


def zeek_names(line: str) -> list[str]:
    return re.split("\t|   ", line.rstrip("\r\n"))[1:]


def _zeek(lines: list[str]) -> Opening:
    at = next(at for at, line in enumerate(lines) if line.startswith("#fields\t"))
    names = distinct(zeek_names(lines[at]))
    types = next((zeek_names(line) for line in lines[at : at + 2] if line.startswith("#types\t")), [])
    declared = _declared(names, map(of_zeek, types))
    dialect = Dialect(tuple(names), "\t", None, ".", comment="#", spaced_tabs="   " in lines[at], declared=declared)
    return Opening(dialect, names, next((n for n, line in enumerate(lines) if n > at and line[0] != "#"), len(lines)))


def _arff(lines: list[str], source: str) -> Opening:
    start = next((at + 1 for at, line in enumerate(lines) if _ARFF_DATA.match(line.encode())), None)
    attributes = list(filter(None, map(_ATTRIBUTE.match, lines[:start])))
    names = distinct(found[1] or found[2] or found[3] or "" for found in attributes)
    if start is None or not names:
        raise InputError(f"{source}: this ARFF file lacks its @attribute or @data lines")
    data = "".join(line for line in lines[start:] if not line.startswith("%"))
    if data.lstrip().startswith("{"):
        raise InputError(f"{source}: sparse ARFF is not supported; save it dense")
    quote = '"' if data.count('"') > data.count("'") else "'"
    declared = _declared(names, (of_arff(found.string[found.end() :].strip()) for found in attributes))
    dialect = Dialect(tuple(names), ",", quote, ".", comment="%", padded=", " in data, declared=declared)
    return Opening(dialect, names, start)


def _declared(names: list[str], kinds: Iterable[Declared | None]) -> dict[str, Declared]:
    return {name: kind for name, kind in zip(names, kinds, strict=False) if kind}


def _delimited(lines: list[str], source: str, options: ReadOptions) -> Opening:
    declared = re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0]) if lines else None
    skipped = int(declared is not None)
    expected = options.expected

    def split(delimiter: str, padded: bool = True) -> tuple[list[list[str]], list[int]]:
        reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=padded)
        records = [(row, reader.line_num) for row in islice(reader, LOOKED_AT)]
        return [row for row, _ in records], [0, *(line for _, line in records)]

    def regularity(delimiter: str) -> float:
        rows = [row for row in split(delimiter)[0] if any(map(str.strip, row))]
        width = usual_width(rows)
        share = sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0
        # One that splits every line alike, the first too, beats one that only occurs in the cells, as in our reasons.
        return share and share + (delimiter != ",") / 10 + (share == 1)

    delimiter = options.delimiter or (declared[1] if declared else max(_DELIMITERS, key=regularity))
    if not (options.delimiter or declared or regularity(delimiter) > 0.3):
        delimiter = expected.delimiter if expected else ","
    if expected and expected.comment and expected.delimiter == delimiter and options.header is not True:
        # A stream that starts in the middle of a Zeek log or an ARFF file.
        text = "".join(lines[:LOOKED_AT])
        sample = (text.replace("   ", "\t") if expected.spaced_tabs else text).splitlines()
        widths = {line.count(delimiter) + 1 for line in sample}
        if len(expected.names) in widths and expected.names[0].casefold() not in lines[0].casefold().split(delimiter):
            return Opening(expected, list(expected.names), 0)
    padded = delimiter == " " or any(f'{delimiter} "' in line for line in lines[:LOOKED_AT])
    rows, line_ends = split(delimiter, padded)
    if expected and options.skip_bad_lines and 1 < len(expected.names) > 2 * usual_width(rows):
        # A stream whose first lines are broken: go by the training file, and report them.
        return Opening(expected, list(expected.names), 0)
    header = find_header(rows, source, options)
    start = skipped + line_ends[header.first_data_row]
    dialect = Dialect(tuple(distinct(header.headings)), delimiter, padded=padded)
    if expected and expected.delimiter == delimiter:
        dialect = replace(dialect, decimal=expected.decimal)
    return Opening(dialect, header.headings, start)
