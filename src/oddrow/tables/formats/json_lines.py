"""JSON Lines, as Zeek and Suricata write them, and JSON arrays of objects."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.tables import limits
from oddrow.tables.account import Account, Aside
from oddrow.tables.formats.by_line import ahead, sparse_schema
from oddrow.tables.formats.json_bulk import read_in_bulk
from oddrow.tables.formats.json_cells import BadRecordError, Frames, Record, frames_of, parsed
from oddrow.tables.joining import common_schema
from oddrow.tables.lines import Block, Text, decoded
from oddrow.tables.packing import Stream
from oddrow.tables.source import Chunk, ReadOptions, Source, with_points

_MOST_GUESSED_KEYS = 200  # each is a column of every later chunk
COMMENTS = ("#", "//", "```")
OBJECT = re.compile(r'[\s\0\ufeff]*\{\s*(["}]|$)')


def open_json_lines(text: Text, options: ReadOptions) -> Source:
    def chunks(account: Account, source: Text = text) -> Iterator[Chunk]:
        reader, marks = _Reader(options, account), options.marks()
        tasks = ((block, reader.guess) for block in source.blocks(account) if block.data)
        for block, bulk in ahead(lambda task: (task[0], read_in_bulk(*task)), tasks, source):
            if chunk := reader.read(block, bulk):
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
            yield with_points(chunk, options.marks(), account)

    return Source(stream.name, lambda: frame.schema, chunks, unit="row", is_sparse=True)


class _Reader:
    def __init__(self, options: ReadOptions, account: Account) -> None:
        self.account, self.expected = account, options.expected.names if options.expected else ()
        self.guess = pl.Schema()  # at the types of the next block
        self.first_keys: list[str] = []  # every chunk has these, so that a row is read alike in any company

    def read(self, block: Block, bulk: Frames | None) -> Chunk | None:
        if block.data.isspace():
            self.account.set_aside(Aside.BLANK, block.first, len(block.ends))
            return None
        if bulk is not None:
            (frame, values), lines = bulk, block.first + np.arange(len(block.ends))
            self.first_keys = self.first_keys or frame.columns
            wider = common_schema([self.guess, frame.schema])
            self.guess = wider if len(wider) <= _MOST_GUESSED_KEYS else frame.schema
        else:
            records = dict(self._records(block))
            if not records:
                return None
            self.first_keys = self.first_keys or list(next(filter(None, records.values()), self.expected))
            frame, values = frames_of(list(records.values()), self.first_keys, self.account.source)
            lines = np.array(list(records))
        return Chunk(frame, values, self.account.source, lines, is_sparse=True)

    def _records(self, block: Block) -> Iterator[tuple[int, Record]]:
        for at, raw in enumerate(block.data.splitlines()):
            number, line = block.first + at, raw.decode(errors="replace").lstrip("\0\ufeff")
            if at in block.undecodable:
                self.account.undecodable(number)
            elif not line.strip():
                self.account.set_aside(Aside.BLANK, number)
            elif line.startswith(COMMENTS):
                self.account.set_aside(Aside.COMMENT, number)
            else:
                try:
                    yield number, _record_of(line)
                except BadRecordError as fault:
                    self.account.bad(number, str(fault))


def _record_of(line: str) -> Record:
    if len(line) > limits.CELL_BYTES and len(line.encode()) > limits.LINE_BYTES:
        raise BadRecordError(f"it is over the limit of {limits.LINE_BYTES:,} bytes")
    record = parsed(line)
    if not isinstance(record, dict):
        raise BadRecordError("it is not a JSON object")
    if len(line) > limits.COLUMNS and len(record) > limits.COLUMNS:
        raise BadRecordError(f"the number of its keys is over the limit of {limits.COLUMNS:,}")
    return record
