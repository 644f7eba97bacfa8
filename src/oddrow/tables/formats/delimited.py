"""Rows of delimited text. The csv module defines them, record by record."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.errors import counted
from oddrow.tables import limits
from oddrow.tables.account import Account, Aside
from oddrow.tables.cells import is_blank
from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.endings import without_empty_end
from oddrow.tables.formats.csv_bulk import QUOTE, read_in_bulk
from oddrow.tables.header import is_numeric, repeats_header, shares_names
from oddrow.tables.lines import Block, Text
from oddrow.tables.names import distinct, name_key
from oddrow.tables.source import Chunk, Dialect, ReadOptions, Source, with_points

_PATIENCE = 5  # pauses that a live stream waits for a quote to close, while the lines after it look like rows

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


@dataclass(frozen=True)
class Opening:
    """What the start of a file says."""

    dialect: Dialect
    headings: list[str]
    above_data: list[Aside] = field(default_factory=list)  # what each line before the first row is
    doubts: dict[int, str] = field(default_factory=dict)  # to tell the user of, by line
    may_repeat: bool = True  # a row that equals the header is a header

    def enter(self, text: Text, account: Account) -> None:
        for line, why in enumerate(self.above_data, 1):
            if "\ufffd" in text.head[line - 1] and not account.forgives:
                account.undecodable(line)
            account.set_aside(why, line)
        for line, doubt in self.doubts.items():
            account.remark(line, doubt)


class Record(NamedTuple):
    cells: list[str]
    lines: int = 1
    fault: str = ""


class Reader:
    """Of CSV. Zeek and ARFF replace some of the public methods."""

    def __init__(self, text: Text, opening: Opening, options: ReadOptions, account: Account) -> None:
        self.text, self.opening, self.dialect, self.account = text, opening, opening.dialect, account
        doubt_points = self.dialect.delimiter == ";"
        self.marks = DecimalMarks(options.decimal, self.dialect.decimal, doubt_points)
        # A model that was fitted without the declared types must get its cells as it did then.
        heeds_types = options.expected is None or options.expected.declared is not None
        self.declared = (self.dialect.declared or {}) if heeds_types else {}
        self.held: Block | None = None  # from a record whose quoted cell goes on in a later block
        self.pauses = 0  # since that record began
        self.first = 1  # the number of the first of the lines that are being split
        self.has_told_of_quote = False
        self.use_names(opening.headings)

    @classmethod
    def source(cls, text: Text, opening: Opening, options: ReadOptions) -> Source:
        names = opening.dialect.names
        limits.check(len(names), limits.COLUMNS, f"{text.name}: the number of columns", "columns")
        return Source(
            text.name,
            lambda: pl.Schema(dict.fromkeys(names, pl.String)),
            lambda account: without_empty_end(cls(text, opening, options, account).chunks(), account),
            opening.dialect,
            dict(zip(names, opening.headings, strict=True)),
        )

    @classmethod
    def midway(cls, text: Text, like: Dialect, options: ReadOptions) -> Source:
        """Rows from the middle of a file, whose header was that of the model's."""
        return cls.source(text, Opening(like, list(like.names), may_repeat=False), options)

    def use_names(self, headings: list[str]) -> None:
        self.headings, self.names = headings, distinct(headings)
        self.keys = set(map(name_key, self.names))
        spellings = {
            form for name in (*headings, *self.names) for form in (name, name.lower(), name.upper(), name.title())
        }
        # What the first cell of a repeated header can be. Each of several joined files may begin with a BOM.
        self.header_starts = spellings | {f"\ufeff{headings[0]}", f'\ufeff"{headings[0]}"'}

    def chunks(self) -> Iterator[Chunk]:
        self.opening.enter(self.text, self.account)
        for block in self.text.blocks(self.account, skip=len(self.opening.above_data)):
            yield from self._read(self.prepared(block)) if block.data else self._pause()
        if self.held:
            yield from self._by_record(self.held, has_ended=True)

    def prepared(self, block: Block) -> Block:
        return block

    def own_lines(self, block: Block) -> list[int]:
        """Where those may be that `is_own_line` takes. The block is cut around them, so that the rest is plain."""
        return []

    def is_own_line(self, line: str, number: int) -> bool:
        """Whether the line is the format's own, and has been accounted for. It may change the names."""
        return False

    def is_plain(self, block: Block) -> bool:
        """Whether Polars may try the block."""
        return self.dialect.delimiter != " " and not (self.dialect.padded and QUOTE in block.data)

    def finished(self, chunk: Chunk) -> Chunk:
        return chunk

    def split(self, lines: list[str], start: int, has_ended: bool) -> Record | None:
        """The record that starts at this line. None if only later lines can tell."""
        line, delimiter = lines[start], self.dialect.delimiter
        bare = line.rstrip("\r\n").split(delimiter)
        if self.dialect.quote is None or ('"' not in line and delimiter != " "):
            return Record(bare)
        feed = _Feed(lines, start, len(self.names))
        reader = csv.reader(feed, delimiter=delimiter, skipinitialspace=self.dialect.padded, strict=True)
        try:
            cells = next(reader)
            if reader.line_num == 1 or self._fitted(cells):
                return Record(cells or [""], reader.line_num)
        except csv.Error:
            if feed.ran_out and not has_ended:
                return None
        if feed.is_too_long and not self._rows_follow(lines[start : start + reader.line_num]):
            return Record(bare, fault=f"a quoted cell is over the limit of {limits.CELL_BYTES:,} bytes")
        # The quote was a slip. It costs no other line, and this one only if it cannot be read without it.
        if len(bare) != len(self.names):
            return Record(bare, fault="a quote is misplaced or never closed")
        if not self.has_told_of_quote:
            self.has_told_of_quote = True
            self.account.remark(
                self.first + start, "a quote is misplaced or never closed; such quotes stay in their cells"
            )
        return Record(bare)

    def _read(self, block: Block) -> Iterator[Chunk]:
        if (held := self.held) is not None:
            is_still_open = QUOTE not in block.data and len(held.data) + len(block.data) <= limits.CELL_BYTES
            self.held = block = Block(held.data + block.data, held.first)
            if is_still_open:
                return
        for part in block.cut_around(self.own_lines(block)):
            yield from self._quickly(part)
        if held is None or self.held is None or self.held.first != held.first:
            self.pauses = 0

    def _pause(self) -> Iterator[Chunk]:
        self.pauses += 1
        if self.held and self.pauses % _PATIENCE == 0 and self._rows_follow(_decoded(self.held)):
            yield from self._by_record(self.held, has_ended=True)

    def _rows_follow(self, lines: list[str]) -> bool:
        """Whether a later line has a row's width, and numbers where the first line has."""
        first, *rest = (line.split(self.dialect.delimiter) for line in lines)
        numeric = [at for at, cell in enumerate(first[: len(self.names)]) if '"' not in cell and is_numeric(cell)]
        rows = (row for row in rest if len(row) == len(self.names))
        return any(all(is_numeric(row[at]) or is_blank(row[at]) for at in numeric) for row in rows)

    def _quickly(self, block: Block) -> Iterator[Chunk]:
        delimiter, heeds_quotes = self.dialect.delimiter, self.dialect.quote is not None
        bulk = read_in_bulk(block, self.names, delimiter, heeds_quotes) if self.is_plain(block) else None
        if bulk is None or self._may_hold_header(bulk.frame):
            yield from self._by_record(block)
            return
        self.account.set_aside(Aside.CONTINUATION, block.first, bulk.rest.first - block.first - bulk.frame.height)
        may_have_commas = bulk.has_quotes or (delimiter != "," and b"," in block.data)
        yield self._chunk(bulk.frame, bulk.lines, may_have_commas)
        yield from self._by_record(bulk.rest)

    def _may_hold_header(self, frame: pl.DataFrame) -> bool:
        if not self.opening.may_repeat:
            return False
        starts = frame.to_series().fill_null("").is_in(self.header_starts)
        return starts.any() and any(
            self._is_header([cell or "" for cell in row]) for row in frame.filter(starts).unique().rows()
        )

    def _by_record(self, block: Block, has_ended: bool = False) -> Iterator[Chunk]:
        self.held, self.first = None, block.first
        if block.data.isspace() and self.dialect.delimiter.encode() not in block.data and len(self.names) > 1:
            self.account.set_aside(Aside.BLANK, block.first, len(block.ends))
            return
        lines, undecodable = _decoded(block), block.undecodable
        rows: dict[int, list[str]] = {}
        names, at = self.names, 0
        while at < len(lines):
            number, used, row = block.first + at, 1, None
            if not self.is_own_line(lines[at], number):
                if (record := self._record(lines, at, has_ended)) is None:
                    self.held = block.after(at)
                    break
                used = record.lines
                if undecodable and not undecodable.isdisjoint(range(at, at + used)):
                    self.account.undecodable(number, used)
                else:
                    row = self._row(record, number)
            if row is not None:
                rows[number] = row
            elif self.names is not names:
                yield from self._gathered(rows, names)
                rows, names = {}, self.names
            at += used
        yield from self._gathered(rows, names)

    def _record(self, lines: list[str], at: int, has_ended: bool) -> Record | None:
        if len(lines[at]) > limits.CELL_BYTES and len(lines[at].encode(errors="surrogateescape")) > limits.LINE_BYTES:
            return Record([], fault=f"it is over the limit of {limits.LINE_BYTES:,} bytes")
        record = self.split(lines, at, has_ended)
        is_long = record and (record.lines > 1 or len(lines[at]) > limits.CELL_BYTES)
        if record and is_long and max(map(len, record.cells)) > limits.CELL_BYTES:
            return record._replace(fault=f"a cell is over the limit of {limits.CELL_BYTES:,} bytes")
        return record

    def _row(self, record: Record, number: int) -> list[str] | None:
        """None for a record that is set aside."""
        cells, account = record.cells, self.account
        if record.fault:
            account.bad(number, record.fault, record.lines)
        elif self._is_header(cells):
            account.set_aside(Aside.REPEATED_HEADER, number, record.lines)
            self.use_names([_without_bom(cells[0]), *cells[1:]])
        elif row := self._fitted(cells):
            account.set_aside(Aside.CONTINUATION, number + 1, record.lines - 1)
            return row
        elif cells[0].startswith(("#", "```")):
            account.set_aside(Aside.LIKE_A_COMMENT, number)
        elif not any(map(str.strip, cells)):
            account.set_aside(Aside.BLANK, number)
        else:
            account.bad(number, f"{counted(len(cells), 'field')} where {len(self.names)} were expected")
        return None

    def _fitted(self, cells: list[str]) -> list[str] | None:
        """With a cell for each column. Only the header, or only some rows, may end with a separator."""
        width = len(self.names)
        if len(cells) == width or (len(cells) == width + 1 and not cells[-1]):
            return cells[:width]
        return [*cells, ""] if len(cells) == width - 1 and not self.headings[-1] and any(cells) else None

    def _is_header(self, cells: list[str]) -> bool:
        if len(cells) != len(self.names):  # as after a rotation that added a column
            return (
                self.opening.may_repeat
                and len(cells) > 1
                and shares_names(cells, self.keys)
                and not any(map(is_numeric, cells))
            )
        if not (self.opening.may_repeat and cells[0] in self.header_starts):
            return False
        return repeats_header([_without_bom(cells[0]), *cells[1:]], self.headings)

    def _gathered(self, rows: dict[int, list[str]], names: list[str]) -> Iterator[Chunk]:
        if rows:
            columns = zip(names, zip(*rows.values(), strict=True), strict=True)
            frame = pl.DataFrame(
                [pl.Series(name, [cell or None for cell in cells], pl.String) for name, cells in columns]
            )
            yield self._chunk(frame, np.array(list(rows)))

    def _chunk(self, frame: pl.DataFrame, lines: np.ndarray, may_have_commas: bool = True) -> Chunk:
        lists = {name for name, kind in self.declared.items() if kind == "list"}  # '80,443' is no number there
        chunk = self.finished(Chunk(frame, frame, self.text.name, lines, declared=self.declared, is_typed=False))
        return with_points(chunk, self.marks, self.account, lists, may_have_commas)


class _Feed:
    """Lines for the csv module, until a record has more of them than any could."""

    def __init__(self, lines: list[str], start: int, width: int) -> None:
        self.lines, self.start, self.width = lines, start, width
        self.ran_out = self.is_too_long = False

    def __iter__(self) -> Iterator[str]:
        yield self.lines[self.start]
        size = cells = 0
        for at in range(self.start + 1, len(self.lines)):
            line = self.lines[at]
            size += len(line)
            cells += '"' in line.replace('""', "")  # such a line ends a cell
            self.is_too_long = size > limits.CELL_BYTES
            if self.is_too_long or cells > self.width:
                return
            yield line
        self.ran_out = True


def _decoded(block: Block) -> list[str]:
    return [line.decode(errors="surrogateescape") for line in block.data.splitlines(keepends=True)]


def _without_bom(cell: str) -> str:
    return cell.removeprefix("\ufeff").strip('"') if cell.startswith("\ufeff") else cell
