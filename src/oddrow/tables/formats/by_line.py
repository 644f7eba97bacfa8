"""What formats with one row on each line share: their lines as a column, and the account of those that are no rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from oddrow.tables import limits
from oddrow.tables.account import Account, Aside
from oddrow.tables.declared import Declared
from oddrow.tables.joining import common_schema
from oddrow.tables.lines import Block, Text
from oddrow.tables.source import Chunk, ReadOptions, Source, with_points
from oddrow.threads import pipelined

_THREADS = 2  # on any machine: each holds a block in memory, and the other cores are scoring
_ODD_START = r"^(?:[#\x00\x{feff}]|\s*$)"


@dataclass(frozen=True)
class LineFormat:
    """A log. `parse` gives a row of text for each line, which is all null if the line is not in the format."""

    fault: str  # of such a line
    matches: Callable[[pl.Series], pl.Series]  # which lines show the format beyond doubt
    parse: Callable[[pl.Series], pl.DataFrame]
    declared: Mapping[str, Declared] = field(default_factory=dict)
    is_sparse: bool = False  # each line names its own columns


@dataclass(frozen=True)
class Lines:
    """Lines that may be rows, without their ends."""

    texts: pl.Series
    numbers: np.ndarray

    @classmethod
    def of(cls, block: Block, account: Account) -> Lines:
        if block.data.isspace():
            account.set_aside(Aside.BLANK, block.first, len(block.ends))
            block = Block(b"", block.first)
        raw, numbers = pl.Series("line", block.data.splitlines(), pl.Binary), block.first + np.arange(len(block.ends))
        if block.undecodable:
            is_sound = ~np.isin(numbers - block.first, list(block.undecodable))
            for number in numbers[~is_sound].tolist():
                account.undecodable(number)
            raw, numbers = raw.filter(is_sound), numbers[is_sound]
        texts = raw.cast(pl.String)
        lines = cls(texts, numbers)
        if texts.str.contains(_ODD_START).any():
            # A log that was cut while open starts with NULs, and each of several joined files may with a BOM.
            lines = cls(texts.str.strip_chars_start("\0\ufeff"), numbers)
            lines = lines.without(lines.texts.str.contains(r"^\s*$"), Aside.BLANK, account)
            lines = lines.without(lines.texts.str.starts_with("#"), Aside.COMMENT, account)
        too_long = f"it is over the limit of {limits.CELL_BYTES:,} bytes"
        return lines.without(lines.texts.str.len_bytes() > limits.CELL_BYTES, too_long, account)

    def without(self, unwanted: pl.Series, why: Aside | str, account: Account) -> Lines:
        """`why` is a fault if it is text."""
        if not unwanted.any():
            return self
        for number in self.numbers[unwanted.to_numpy()].tolist():
            if isinstance(why, Aside):
                account.set_aside(why, number)
            else:
                account.bad(number, why)
        return Lines(self.texts.filter(~unwanted), self.numbers[~unwanted.to_numpy()])


def lines_of(text: Text, account: Account, skip: int = 0) -> Iterator[Lines]:
    for block in text.blocks(account, skip):
        if block.data and len((lines := Lines.of(block, account)).numbers):
            yield lines


def ahead[Part, Result](work: Callable[[Part], Result], parts: Iterator[Part], text: Text) -> Iterator[Result]:
    """On several threads, but for a live stream, whose rows must not wait for later ones."""
    return map(work, parts) if text.is_live else pipelined(work, parts, _THREADS)


def are_empty(frame: pl.DataFrame) -> pl.Series:
    """Which rows are all null."""
    if any(not column.has_nulls() for column in frame):
        return pl.repeat(False, frame.height, eager=True)
    return frame.select(pl.all_horizontal(pl.all().is_null())).to_series()


def open_by_line(text: Text, log: LineFormat, options: ReadOptions) -> Source:
    def chunks(account: Account, source: Text = text) -> Iterator[Chunk]:
        marks = options.marks()
        for lines, frame in ahead(lambda some: (some, log.parse(some.texts)), lines_of(source, account), source):
            is_bad = are_empty(frame)
            lines = lines.without(is_bad, log.fault, account)
            if len(lines.numbers):
                frame = frame.filter(~is_bad) if is_bad.any() else frame
                chunk = Chunk(
                    frame,
                    frame,
                    text.name,
                    lines.numbers,
                    log.is_sparse,
                    declared=log.declared,
                    is_typed=False,
                    unset="-",
                )
                yield with_points(chunk, marks, account) if log.is_sparse else chunk

    def schema() -> pl.Schema:
        if log.is_sparse:
            return sparse_schema(text, chunks, options)
        return log.parse(pl.Series("line", [""])).schema

    return Source(text.name, schema, chunks, is_sparse=log.is_sparse, is_log=True)


def sparse_schema(text: Text, read: Callable[[Account, Text], Iterator[Chunk]], options: ReadOptions) -> pl.Schema:
    """A key may first appear on the last line. Of a live stream, its first lines and the model must do."""
    schema, flat_names = pl.Schema(), set()
    for chunk in read(Account.quiet(text.name), text.start() if text.is_live else text):
        schema = common_schema([schema, chunk.frame.schema])
        flat_names.update(chunk.values.columns)
        limits.check(len(flat_names), limits.COLUMNS, f"{text.name}: the number of keys", "columns")
    if text.is_live and options.expected:
        absent = [name for name in options.expected.names if name not in flat_names]
        schema = common_schema([schema, pl.Schema(dict.fromkeys(absent, pl.Null))])
    return schema
