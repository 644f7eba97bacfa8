"""Rows of delimited text. Polars reads regular blocks; the csv module reads any other, record by record."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from oddrow.errors import counted, option, warn
from oddrow.tables import limits
from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.formats.dialects import Opening, reaches_data, read_opening, zeek_names
from oddrow.tables.header import repeats_names
from oddrow.tables.names import distinct, name_key
from oddrow.tables.packing import Stream, peek
from oddrow.tables.source import Chunk, ReadOptions, Source

_LONGEST_CELL_LINES = 1000
_BULK_BYTES = 4096  # a smaller block is quicker through the csv module


def open_delimited(stream: Stream, options: ReadOptions) -> Source:
    def enough(head: bytes) -> bool:
        if stream.is_live and options.expected:
            return reaches_data(head) and (
                head.count(b"\n") > 1 or options.expected.delimiter.encode() in head or len(options.expected.names) == 1
            )
        return reaches_data(head) and head.count(b"\n") > 40

    head, blocks = peek(stream, options.encoding, enough)
    opening = read_opening(head, stream.name, options)
    names = opening.dialect.names
    limits.check(len(names), limits.COLUMNS, f"{stream.name}: the number of columns", "columns")

    def chunks() -> Iterator[Chunk]:
        return _Reader(stream.name, opening, options, stream.is_live).read(blocks)

    headings = dict(zip(names, opening.headings, strict=True))
    return Source(stream.name, pl.Schema(dict.fromkeys(names, pl.String)), chunks, opening.dialect, headings)


class _Reader:
    def __init__(self, source: str, opening: Opening, options: ReadOptions, is_live: bool) -> None:
        self.is_live = is_live
        self.source, self.options, self.dialect = source, options, opening.dialect
        self.marks = DecimalMarks(options.decimal, self.dialect.decimal, doubt_points=self.dialect.delimiter == ";")
        # A model that was fitted without the declared types must get its cells as it did then.
        heeds_types = options.expected is None or options.expected.declared is not None
        self.declared = (self.dialect.declared or {}) if heeds_types else {}
        self.lists = {name for name, kind in self.declared.items() if kind == "list"}  # '80,443' is no number there
        self.to_skip = opening.lines_before_data
        self.line = 0  # lines consumed so far
        self.unfinished = b""  # a record whose quoted cell goes on in the next block
        self.repairs: Counter[str] = Counter()
        self._use_names(opening.headings)

    def _use_names(self, headings: list[str]) -> None:
        self.names = distinct(headings)
        self.keys = set(map(name_key, self.names))
        self.header_cells = {
            form for name in (*headings, *self.names) for form in (name, name.lower(), name.upper()) if form
        }
        self.header_cells |= {f"\ufeff{headings[0]}", f'\ufeff"{headings[0]}"'}

    def read(self, blocks: Callable[[], Iterator[bytes]]) -> Iterator[Chunk]:
        for chunk in _without_trailing_blanks(self._chunks(blocks()), self.repairs):
            if chunk.frame.height:
                yield chunk
        for repair, count in self.repairs.items():
            warn(f"{self.source}: skipped {counted(count, repair)}")

    def _chunks(self, blocks: Iterator[bytes]) -> Iterator[Chunk]:
        for block in blocks:
            if self.line < self.to_skip:
                opening = block.splitlines(keepends=True)[: self.to_skip - self.line]
                self.line += len(opening)
                block = block[sum(map(len, opening)) :]
            if self.dialect.spaced_tabs:
                block = block.replace(b"   ", b"\t")
            block, self.unfinished = self.unfinished + block, b""
            chunk = self._regular(block) if len(block) > _BULK_BYTES else None
            yield from [chunk] if chunk else self._by_record(block, is_last=False)
        yield from self._by_record(self.unfinished, is_last=True)

    def _regular(self, block: bytes) -> Chunk | None:
        """The block's rows, if each line is provably one row of the right width."""
        dialect, raw = self.dialect, np.frombuffer(block, np.uint8)
        has_quotes = dialect.quote is not None and dialect.quote.encode() in block
        if (has_quotes and (dialect.padded or dialect.comment)) or dialect.delimiter == " ":
            return None
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=dialect.delimiter,
                quote_char=dialect.quote if has_quotes else None,
                schema=dict.fromkeys(self.names, pl.String),
            )
        except pl.exceptions.PolarsError:
            return None
        ends = np.flatnonzero(raw == ord("\n"))
        surplus = np.count_nonzero(raw == ord(dialect.delimiter)) - frame.height * (frame.width - 1)
        if surplus > 0 and has_quotes:
            surplus -= sum(frame.select(pl.all().str.count_matches(dialect.delimiter, literal=True).sum()).row(0))
        first = frame.to_series()
        if (
            surplus
            or len(ends) != frame.height
            or np.diff(ends, prepend=0).max() > limits.CELL_BYTES
            or (b"\r" in block and block.count(b"\r") != np.count_nonzero(raw[ends - 1] == ord("\r")))
            or (has_quotes and not _quotes_are_plain(raw, dialect.delimiter))
            or first.is_in(self.header_cells).any()
            or (dialect.comment and first.str.starts_with(dialect.comment).any())
        ):
            return None
        if has_quotes:
            frame = frame.select(pl.all().replace("", None))
        lines = np.arange(self.line + 1, self.line + 1 + frame.height)
        self.line += frame.height
        return self._chunk(frame, lines, may_have_commas=has_quotes or (dialect.delimiter != "," and b"," in block))

    def _by_record(self, block: bytes, is_last: bool) -> Iterator[Chunk]:
        rows: list[list[str]] = []
        lines: list[int] = []
        width = len(self.names)
        for line, row in self._records(block, is_last):
            if (headings := self._headings_in(row)) is not None:
                yield self._gathered(rows, lines)
                rows, lines, width = [], [], len(headings)
                self._use_names(headings)
            elif self.dialect.comment and row[0].startswith(self.dialect.comment):
                continue
            elif len(row) == width or (len(row) > width and not any(row[width:]) and len(row) == width + 1):
                rows.append(row[:width])
                lines.append(line)
            elif len(row) == width - 1 and self.names[-1] == f"c{width}" != self.names[0].replace("c1", f"c{width}"):
                rows.append([*row, ""])  # only the header, or only some rows, end with a separator
                lines.append(line)
            elif row[0].startswith(("#", "```")):
                self.repairs["comment line"] += 1
            elif any(map(str.strip, row)):
                self.options.bad_line(self.source, line, f"{counted(len(row), 'field')} where {width} were expected")
        yield self._gathered(rows, lines)

    def _headings_in(self, row: list[str]) -> list[str] | None:
        if row[0] == "#fields" and self.dialect.comment == "#":
            return zeek_names("\t".join(row))
        could_be = not self.header_cells.isdisjoint(row[:3]) or (row[0][:1].isalpha() and name_key(row[0]) in self.keys)
        if (could_be and repeats_names(row, self.keys) and len(self.names) > 1) or row == self.names:
            self.repairs["repeated header line"] += 1
            return [row[0].lstrip("\ufeff").strip('"'), *row[1:]]
        return None

    def _records(self, block: bytes, is_last: bool) -> Iterator[tuple[int, list[str]]]:
        dialect, raw_lines = self.dialect, block.splitlines(keepends=True)
        quote = (dialect.quote or "").encode()
        at = 0
        while at < len(raw_lines):
            line, used, row = self.line + 1, 1, None
            try:
                if (
                    quote and quote in raw_lines[at] and not raw_lines[at].startswith(b"%")
                ) or dialect.delimiter == " ":
                    row, used = self._quoted(raw_lines, at, is_last)
                else:
                    row = raw_lines[at].decode().rstrip("\r\n").split(dialect.delimiter)
            except EOFError:
                self.unfinished = b"".join(raw_lines[at:])
                limits.check(
                    len(self.unfinished), limits.CELL_BYTES, f"{self.source}, line {line:,}: a quoted cell", "bytes"
                )
                return
            except csv.Error:
                self.options.bad_line(self.source, line, "a quote is misplaced or never closed")
            except UnicodeDecodeError:
                if not self.options.skip_bad_lines:
                    raise
                self.options.bad_line(self.source, line, f"it is not UTF-8 (see {option('encoding=', '--encoding')})")
            at, self.line = at + used, self.line + used
            if row:
                limits.check(max(map(len, row)), limits.CELL_BYTES, f"{self.source}, line {line:,}: a cell", "bytes")
                yield line, row

    def _quoted(self, lines: list[bytes], start: int, is_last: bool) -> tuple[list[str], int]:
        """One record and the number of lines that it takes. EOFError if the next block must finish it."""
        dialect = self.dialect
        reader = csv.reader(
            (lines[at].decode() for at in range(start, len(lines))),
            delimiter=dialect.delimiter,
            quotechar=dialect.quote,
            escapechar="\\" if dialect.comment == "%" else None,
            skipinitialspace=dialect.padded,
            strict=True,
        )
        try:
            return next(reader), reader.line_num
        except csv.Error as error:
            separators = len(self.names) - 1
            # A whole row after an open quote shows that the quote was a slip; a live stream must not wait on it.
            next_is_a_row = any(
                line.count(dialect.delimiter.encode()) == separators > 0 and line.count(b'"') % 2 == 0
                for line in lines[start + 1 : start + 2]
            )
            is_slip = next_is_a_row and (self.is_live or len(lines) - start > _LONGEST_CELL_LINES)
            if "unexpected end" in str(error) and not (is_last or is_slip):
                raise EOFError from error
            bare = lines[start].decode().rstrip("\r\n").split(dialect.delimiter)
            if len(bare) == separators + 1:
                return bare, 1
            raise

    def _gathered(self, rows: list[list[str]], lines: list[int]) -> Chunk:
        columns = zip(*rows, strict=True) if rows else [()] * len(self.names)
        cells = {name: [cell or None for cell in column] for name, column in zip(self.names, columns, strict=True)}
        return self._chunk(pl.DataFrame(cells, dict.fromkeys(self.names, pl.String)), np.array(lines, int))

    def _chunk(self, frame: pl.DataFrame, lines: np.ndarray, may_have_commas: bool = True) -> Chunk:
        needs_marks = frame.height and (may_have_commas or self.marks.doubt_points or self.marks.usual == ",")
        values = self.marks.apply(frame, except_for=self.lists) if needs_marks else frame
        return Chunk(frame, values, self.source, lines, decimal=self.marks.usual, declared=self.declared)


def _quotes_are_plain(raw: np.ndarray, delimiter: str) -> bool:
    """Whether every quote opens or closes a cell, so that all CSV readers agree on the block."""
    quotes = np.flatnonzero(raw == ord('"'))
    neighbours = np.concatenate([raw[quotes[::2] - 1], raw[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(neighbours, list(f'{delimiter}\r\n"'.encode())).all())


def _without_trailing_blanks(chunks: Iterator[Chunk], repairs: Counter[str]) -> Iterator[Chunk]:
    """A row of bare separators is a row to score, unless only such rows follow: spreadsheets leave those."""
    held: list[Chunk] = []
    for chunk in chunks:
        frame, end = chunk.frame, chunk.frame.height
        if end and not any(frame.row(-1)):
            filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
            end = int(filled[-1]) + 1 if len(filled) else 0
        if end:
            yield from held
            held = []
            yield chunk.part(slice(end))
        if end < frame.height:
            held.append(chunk.part(slice(end, None)))
    if held:
        repairs["empty final row"] += sum(chunk.frame.height for chunk in held)
