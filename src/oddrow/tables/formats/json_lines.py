"""JSON Lines, as Zeek and Suricata write them, and JSON arrays of objects.

The json module defines the rows. Polars reads a block instead if a count shows that it kept every key and value.
"""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.tables import limits
from oddrow.tables.account import Account, Aside
from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.formats.by_line import sparse_schema
from oddrow.tables.formats.json_cells import DEEPEST, BadRecordError, Record, frames_of, parsed
from oddrow.tables.joining import common_schema
from oddrow.tables.lines import Block, Text, decoded
from oddrow.tables.packing import Stream
from oddrow.tables.series import LARGEST_EXACT, flattened
from oddrow.tables.source import Chunk, ReadOptions, Source, with_points

COMMENTS = ("#", "//", "```")
OBJECT = re.compile(r'[\s\0\ufeff]*\{\s*(["}]|$)')
BULK_BYTES = 2**16  # a smaller block is quicker through the json module
_MOST_BULK_KEYS = 1000
_MOST_BRACKETS = 256  # of a line; Polars recurses without a limit, and many more could overflow its stack
# What Polars would change: more digits than a float has, and escapes of half a character, a quote or a colon.
_LONG_DECIMAL = r"[:,\[] ?-?(?:[1-9][0-9.]{18}[0-9.]*|0\.0*[1-9][0-9]{17})"
_HIGH, _LOW = r"\\u[dD][89abAB]", r"\\u[dD][c-fC-F]"
_ODD_ESCAPE = r"\\u00(?:22|3[aA])"


def open_json_lines(text: Text, options: ReadOptions) -> Source:
    def chunks(account: Account, source: Text = text) -> Iterator[Chunk]:
        reader, marks = _Reader(options, account), _marks(options)
        for block in source.blocks(account):
            if block.data and (chunk := reader.read(block)):
                yield with_points(chunk, marks, account)

    return Source(text.name, lambda: sparse_schema(text, chunks, options), chunks, is_sparse=True)


def open_json_array(stream: Stream, options: ReadOptions) -> Source:
    content = b"".join(decoded(iter([stream.whole()]), options.encoding))
    try:
        records = parsed(content.decode("utf-8-sig"))
    except BadRecordError as error:
        line = getattr(error.__cause__, "lineno", None)
        raise InputError(f"{stream.name}{f', line {line:,}' if line else ''}: {error}") from error
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{stream.name}: expected a JSON array of objects, one for each row")
    frame, values = frames_of(records, (), stream.name)

    def chunks(account: Account) -> Iterator[Chunk]:
        account.lines = frame.height
        if frame.height:
            chunk = Chunk(frame, values, stream.name, np.arange(1, frame.height + 1), is_sparse=True, unit="row")
            yield with_points(chunk, _marks(options), account)

    return Source(stream.name, lambda: frame.schema, chunks, unit="row", is_sparse=True)


def _marks(options: ReadOptions) -> DecimalMarks:
    return DecimalMarks(options.decimal, options.expected_decimal, trusts_points=True)


class _Reader:
    def __init__(self, options: ReadOptions, account: Account) -> None:
        self.account, self.expected = account, options.expected.names if options.expected else ()
        self.schema = pl.Schema()  # of the blocks that Polars has read, which spares it the finding of types
        self.first_keys: list[str] = []  # every chunk has these, so that a row is read alike in any company

    def read(self, block: Block) -> Chunk | None:
        if block.data.isspace():
            self.account.set_aside(Aside.BLANK, block.first, len(block.ends))
            return None
        if len(block.data) > BULK_BYTES and (frame := self._in_bulk(block)) is not None:
            values, lines = flattened(frame), block.first + np.arange(frame.height)
        else:
            records = dict(self._records(block))
            if not records:
                return None
            self.first_keys = self.first_keys or list(next(filter(None, records.values()), self.expected))
            frame, values = frames_of(list(records.values()), self.first_keys, self.account.source)
            lines = np.array(list(records))
        return Chunk(frame, values, self.account.source, lines, is_sparse=True)

    def _records(self, block: Block) -> Iterator[tuple[int, Record]]:
        for number, raw in enumerate(block.data.splitlines(), block.first):
            try:
                line = raw.decode().lstrip("\0\ufeff")
                if not line.strip() or line.startswith(COMMENTS):
                    self.account.set_aside(Aside.COMMENT if line.strip() else Aside.BLANK, number)
                else:
                    yield number, _record_of(line)
            except UnicodeDecodeError:
                self.account.undecodable(number)
            except BadRecordError as fault:
                self.account.bad(number, str(fault))

    def _in_bulk(self, block: Block) -> pl.DataFrame | None:
        try:
            text = pl.Series([block.data]).cast(pl.String)
            if not _is_plain(block, text):
                return None
            frame = self._with_schema(block, text) if self.schema else None
            if frame is None and _has_few_keys(text):
                self.schema = common_schema(
                    [self.schema, pl.scan_ndjson(block.data, infer_schema_length=None).collect_schema()]
                )
                frame = self._with_schema(block, text)
        except pl.exceptions.PolarsError:
            frame = None
        if frame is None:
            self.schema = pl.Schema()
        else:
            self.first_keys = self.first_keys or frame.columns
        return frame

    def _with_schema(self, block: Block, text: pl.Series) -> pl.DataFrame | None:
        try:
            frame = pl.read_ndjson(block.data, schema=self.schema)
        except pl.exceptions.PolarsError:
            return None
        return frame if frame.height == len(block.ends) and _holds_all(frame, block, text) else None


def _record_of(line: str) -> Record:
    if len(line) > limits.CELL_BYTES and len(line.encode()) > limits.LINE_BYTES:
        raise BadRecordError(f"it is over the limit of {limits.LINE_BYTES:,} bytes")
    record = parsed(line)
    if not isinstance(record, dict):
        raise BadRecordError("it is not a JSON object")
    if len(line) > limits.COLUMNS and len(record) > limits.COLUMNS:
        raise BadRecordError(f"the number of its keys is over the limit of {limits.COLUMNS:,}")
    return record


def _is_plain(block: Block, text: pl.Series) -> bool:
    if block.has_lone_return or block.longest_line > limits.CELL_BYTES:
        return False
    if len(block.starting_with("{")) != len(block.ends):
        return False
    long_lines = np.flatnonzero(np.diff(block.ends, prepend=-1) > 2 * _MOST_BRACKETS).tolist()
    for at in long_lines:
        span = (int(block.ends[at - 1]) if at else 0, int(block.ends[at]))
        if block.data.count(b"{", *span) + block.data.count(b"[", *span) > _MOST_BRACKETS:
            return False
    if b"\\u" in block.data:
        high, low, whole = (text.str.count_matches(pattern).item() for pattern in (_HIGH, _LOW, f"{_HIGH}..{_LOW}"))
        if not high == low == whole or text.str.contains(_ODD_ESCAPE).item():
            return False
    return not text.str.extract_all(_LONG_DECIMAL)[0].str.contains(".", literal=True).any()


def _has_few_keys(text: pl.Series) -> bool:
    """Polars builds every column before we can count them."""
    return text.str.extract_all(r'"[^"]*"\s*:')[0].n_unique() <= _MOST_BULK_KEYS


def _holds_all(frame: pl.DataFrame, block: Block, text: pl.Series) -> bool:
    """Whether the frame explains every colon and quote, so no key was dropped and no value turned into text."""
    tally = _Tally()
    for column in frame:
        tally.add(column, depth=1, is_keyed=True)
    raw = np.frombuffer(block.data, np.uint8)
    keys = tally.keys + text.str.count_matches(r'": ?null[,}]').item()
    inner = pl.concat(tally.texts or [pl.Series(dtype=pl.String)]).str.join("")
    colons, quotes = (inner.str.count_matches(mark, literal=True).item() for mark in ':"')
    return (
        tally.is_sound
        and np.count_nonzero(raw == ord(":")) == keys + colons
        and np.count_nonzero(raw == ord('"')) == 2 * (keys + sum(column.count() for column in tally.texts)) + quotes
    )


class _Tally:
    """The keys that have a value, and the columns of text."""

    def __init__(self) -> None:
        self.keys, self.is_sound = 0, True
        self.texts: list[pl.Series] = []

    def add(self, column: pl.Series, depth: int, is_keyed: bool) -> None:
        dtype = column.dtype
        if not (count := len(column) - column.null_count()):
            return
        self.keys += count * is_keyed
        if dtype == pl.String:
            self.texts.append(column.drop_nulls())
        elif isinstance(dtype, pl.Struct):
            for field in column.struct.unnest():
                self.add(field, depth + 1, is_keyed=True)
        elif isinstance(dtype, pl.List):
            self.add(column.explode(), depth + 1, is_keyed=False)
        elif dtype == pl.Float64:  # such a number may have been whole, and lost digits
            self.is_sound &= bool((column.abs() < LARGEST_EXACT).all())
        self.is_sound &= depth <= DEEPEST and dtype not in (pl.Int128, pl.UInt64)
