"""Finding a stream's format from its content, as names such as conn.log.labeled and corrected.gz say nothing."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from oddrow.errors import InputError, option
from oddrow.tables.account import Account
from oddrow.tables.formats import access, arff, arrays, json_lines, pairs, parquet, sheets, spaced, syslog, zeek
from oddrow.tables.formats.by_line import LineFormat, open_by_line
from oddrow.tables.formats.dialects import find_delimiter, open_csv, splits_alike
from oddrow.tables.lines import Text
from oddrow.tables.names import name_key
from oddrow.tables.packing import ZIP, Stream, without_compression
from oddrow.tables.source import Dialect, ReadOptions, Source

_SIGNATURES: dict[bytes, Callable[[Stream, ReadOptions], Source]] = {
    rb"PAR1[\x00-\x1f]": parquet.open_parquet,
    rb"\x93NUMPY": arrays.open_npy,
    ZIP: sheets.open_zipped,
    rb"\xd0\xcf\x11\xe0": sheets.open_old_workbook,
    rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*\[[\s\0]*(\{|\][\s\0]*$)": json_lines.open_json_array,
}
_LOGS: tuple[LineFormat, ...] = (access.FORMAT, syslog.FORMAT, pairs.FORMAT)
_NEARLY_ALL = 0.9  # of the first lines
_TELLING_CHARACTERS = 2000  # of a line; a format shows in its start
_MOST_WAITING_LINES = 10  # of a live stream, that are no rows in any format


def open_source(stream: Stream, options: ReadOptions) -> Source:
    for signature, reader in _SIGNATURES.items():
        if re.match(signature, stream.start):
            return reader(stream, options)
    text = Text.of(stream, options.encoding, lambda start: _has_a_row(start, options))
    return replace(_open_text(text, options), is_live=stream.is_live)


def _open_text(text: Text, options: ReadOptions) -> Source:
    filled = [line for line in text.head if line.strip()]
    if 2 * sum("\0" in line for line in filled) > len(filled):
        remedy = option("encoding='utf-16'", "--encoding utf-16")
        raise InputError(
            f"{text.name} is not a table in a format that Oddrow reads; if it is UTF-16 text, pass {remedy}"
        )
    if zeek.has_header(text.head):
        return zeek.open_zeek(text, options)
    if arff.has_header(text.head):
        return arff.open_arff(text, options)
    lines = [line.rstrip("\r\n") for line in filled if not line.startswith(json_lines.COMMENTS)]
    expected = options.expected
    # A model that was fitted with `--delimiter ' '` needs its columns, whatever else the file could be read as.
    is_told = options.delimiter is not None or (expected and expected.delimiter == " " and expected.quote)
    if not is_told and (log := _log_format(text, lines, options)):
        return open_by_line(text, log, options)
    if not filled or _is_json(text, lines):  # only JSON Lines can have no columns
        return json_lines.open_json_lines(text, options)
    delimiter = find_delimiter(text.head, options)
    if expected and expected.comment and expected.delimiter == delimiter and _lacks_header(lines, expected, options):
        reader = zeek.ZeekReader if expected.comment == "#" else arff.ArffReader
        return reader.midway(text, expected, options)
    if delimiter == " " and not is_told:
        return spaced.open_spaced(text, options)
    return open_csv(text, delimiter, options)


def _is_json(text: Text, lines: list[str]) -> bool:
    is_named_so = without_compression(text.name).endswith((".jsonl", ".ndjson"))
    # All that a live stream has shown may be the end of a line that it joined in the middle.
    is_an_end = text.is_live and len(lines) == 1 and lines[0].endswith("}") and '":' in lines[0]
    objects = [json_lines.OBJECT.match(line) is not None for line in lines]
    starts_so = any(objects[:1]) and (any(objects[1:]) or not splits_alike(lines[1:]))
    return is_named_so or is_an_end or starts_so or (any(objects) and _outweigh_a_header(objects, text))


def _log_format(text: Text, lines: list[str], options: ReadOptions) -> LineFormat | None:
    # A JSON object may hold a line of any log.
    cut = ["" if json_lines.OBJECT.match(line) else line[:_TELLING_CHARACTERS].lstrip("\0") for line in lines]
    starts = pl.Series(cut, dtype=pl.String)
    for log in _LOGS:
        matches = log.matches(starts).to_list()
        if any(matches) and _outweigh_a_header(matches, text):
            return pairs.FORMAT if log is syslog.FORMAT and _is_firewalls(starts, options) else log
    return None


def _is_firewalls(lines: pl.Series, options: ReadOptions) -> bool:
    """Whether a syslog is nothing but pairs, which say more than its messages would as text. A model has decided."""
    if options.expected is not None:
        return pairs.TIME_COLUMN in options.expected.names
    return pairs.FORMAT.matches(lines).sum() >= _NEARLY_ALL * len(lines) and not lines.str.contains("sshd").any()


def _outweigh_a_header(matches: list[bool], text: Text) -> bool:
    """Whether enough lines have a format. If the first has not, it may head a table whose cells hold such lines."""
    if 2 * sum(matches) < len(matches):
        return False
    is_end_of_json = text.head[0].rstrip().endswith("}")
    return matches[0] or is_end_of_json or not splits_alike(text.head)


def _lacks_header(lines: list[str], like: Dialect, options: ReadOptions) -> bool:
    """Whether these are rows from the middle of a file like the model's."""
    names = like.names
    rows = [zeek.cells_of(line, like.delimiter) if like.spaced_tabs else line.split(like.delimiter) for line in lines]
    has_width = any(len(row) == len(names) for row in rows)
    return has_width and not options.header and name_key(names[0]) not in map(name_key, rows[0])


def _has_a_row(start: Text, options: ReadOptions) -> bool:
    """Whether what a live stream has sent so far holds a row for the model, which must not wait for more."""
    if options.expected is None:
        return False
    wanted = set(map(name_key, options.expected.names))
    try:
        chunks = _open_text(start, options).chunks(Account.quiet(start.name))
        if any(wanted.intersection(map(name_key, chunk.values.columns)) for chunk in chunks):
            return True
    except InputError:
        pass
    return sum(bool(line.strip()) and line[0] not in "#%@" for line in start.head) >= _MOST_WAITING_LINES
