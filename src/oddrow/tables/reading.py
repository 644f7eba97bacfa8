"""Opening files of any supported format as one table."""

import csv
import lzma
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain

import polars as pl

from oddrow.errors import InputError, OddrowError, counted, listed, option, warn
from oddrow.files import PathLike
from oddrow.tables.account import Account, Aside, describe_lines
from oddrow.tables.cells import BLANKS
from oddrow.tables.decimals import past_doubt
from oddrow.tables.declared import Declared
from oddrow.tables.endings import without_totals
from oddrow.tables.finding import File, Found, find_files
from oddrow.tables.formats.choosing import open_source
from oddrow.tables.joining import Columns, joined
from oddrow.tables.names import is_code_name
from oddrow.tables.packing import streams
from oddrow.tables.series import LARGEST_EXACT, flattened
from oddrow.tables.source import Chunk, Dialect, ReadOptions, Source
from oddrow.threads import in_parallel

_GLANCE = 100  # cells, in which most columns of text show a word
_DAMAGE = (
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    SyntaxError,
    TypeError,
    tokenize.TokenError,
    ValueError,
    csv.Error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


class FileTable:
    """One or more files, read chunk by chunk. `accounts` has one for each source that has been read to its end."""

    def __init__(self, found: Found, options: ReadOptions) -> None:
        self.files, self.skipped, self.options = found.files, list(found.skipped), options
        self.sources: list[Source] = []
        self.first_sources: list[int] = []  # for each file; an archive holds several
        self.accounts: dict[int, Account] = {}
        self._begun: Iterator[Chunk] | None = None
        for file in self.files:
            self.first_sources.append(len(self.sources))
            with _refusing_damage(file.name):
                for stream in streams(file, self.skipped):
                    self.sources.append(_with_partition(open_source(stream, options), file))
        self.is_live = any(file.is_pipe for file in self.files)

    @property
    def name(self) -> str:
        return self.sources[0].name if len(self.sources) == 1 else "the table"

    @property
    def reads_ahead(self) -> bool:
        """Reading ahead would hold a live row back until the next one came."""
        return not self.is_live

    @cached_property
    def columns(self) -> Columns:
        """This takes a reading of its own where a key may first appear on the last line."""
        columns = Columns()
        for source in self.sources:
            with _refusing_damage(source.name):
                columns.include(source.schema())
        return columns

    @property
    def schema(self) -> pl.Schema:
        return self.columns.schema

    @property
    def headings(self) -> dict[str, str]:
        return next((source.headings for source in self.sources if source.headings), {})

    @cached_property
    def flat_names(self) -> list[str]:
        return flattened(pl.DataFrame(schema=self.schema)).columns

    @property
    def dialect(self) -> Dialect:
        return self.sources[0].dialect or Dialect(tuple(self.flat_names))

    def first_chunk(self) -> Chunk | None:
        """It is still part of the next reading."""
        if not self.is_live:
            firsts = (next(self._chunks_of(one, Account.quiet(one.name)), None) for one in self.sources)
            return next(filter(None, firsts), None)
        chunks = self.chunks()
        first = next(chunks, None)
        self._begun = chain([] if first is None else [first], chunks)
        return first

    def chunks(self, first_source: int = 0) -> Iterator[Chunk]:
        begun, self._begun = self._begun, None
        return begun or (chunk for at, one in enumerate(self.sources, first_source) for chunk in self._read(one, at))

    def report_skipped(self) -> None:
        if self.skipped:
            names = listed(self.skipped, len(self.skipped), width=200)
            warn(f"skipped {counted(len(self.skipped), 'file')}, as hidden or not a table: {names}")

    def closing(self, summary: str, rows: int | None = None) -> str:
        """A command's last line: its summary, and what the input held beside rows. It checks the `rows` scored."""
        accounts = self.accounts.values()
        if rows is not None and (read := sum(account.rows for account in accounts)) != rows:
            raise OddrowError(f"{counted(read, 'row')} went in and {rows:,} came out; did the input change meanwhile?")
        files = f"Skipped {counted(len(self.skipped), 'file')}." if self.skipped else ""
        return " ".join(filter(None, [summary, describe_lines(accounts), files]))

    def _read(self, source: Source, number: int) -> Iterator[Chunk]:
        # Whoever scores a stream wants it to go on after a bad line.
        is_watched = source.is_live and self.options.expected is not None
        forgives = self.options.skip_bad_lines or is_watched or source.is_log
        account = Account(source.name, source.unit, forgives, is_watched, is_quiet=number in self.accounts)
        rows = 0
        for chunk in self._chunks_of(source, account):
            account.rows += chunk.frame.height
            yield replace(chunk, position=(number, rows), reject=account.reject if is_watched else None)
            rows += chunk.frame.height
        account.close()
        if account.counts[Aside.BAD] and not account.rows and len(self.sources) == 1:
            raise InputError(f"no line of {source.name} could be read")
        self.accounts[number] = account

    def _chunks_of(self, source: Source, account: Account) -> Iterator[Chunk]:
        """With their values under the table's names."""
        chunks = source.chunks(account) if source.is_log or source.is_sparse else without_totals(source, account)
        has_own_names = source.is_sparse and len(self.sources) == 1  # which saves a reading, for `columns`
        with _refusing_damage(source.name):
            for chunk in chunks:
                names = {} if has_own_names else self.columns.renames(chunk.values.columns)
                is_same = all(old == new for old, new in names.items())
                yield chunk if is_same else replace(chunk, values=chunk.values.rename(names))


def _with_partition(source: Source, file: File) -> Source:
    """The file's own column of the same name wins."""
    if not file.partition:
        return source

    def widened(frame: pl.DataFrame) -> pl.DataFrame:
        cells = {name: cell for name, cell in file.partition.items() if name not in frame.columns}
        return frame.hstack(
            [pl.repeat(cell, frame.height, dtype=pl.String, eager=True).alias(name) for name, cell in cells.items()]
        )

    def chunks(account: Account) -> Iterator[Chunk]:
        for chunk in source.chunks(account):
            yield replace(chunk, frame=widened(chunk.frame), values=widened(chunk.values))

    return replace(source, schema=lambda: widened(pl.DataFrame(schema=source.schema())).schema, chunks=chunks)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    """Turn what the parsing libraries raise on a damaged file into one line that names it."""
    try:
        yield
    except OddrowError:
        raise
    except UnicodeError as error:
        tried, remedy = getattr(error, "encoding", "text"), option("encoding='cp1252'", "--encoding cp1252")
        raise InputError(f"{name} is not valid {tried}; name its encoding, as in {remedy}") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise InputError(f"cannot read {name}: {(str(error) or repr(error)).splitlines()[0][:200]}") from error


def read_table(
    *paths: PathLike,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    skip_bad_lines: bool = False,
) -> pl.DataFrame:
    """Read files, globs or folders as the command does.

    A column of text that holds only numbers and blanks comes back as numbers, unless that would
    lose something: the zeros of '007', or the digits of a long code. Numbers that stay text get a decimal
    point, and a final zero where that could pass for a thousands separator: '1,234 kg' may become '1.2340 kg'.
    """
    if not paths:
        raise InputError("name at least one file to read")
    table = FileTable(find_files(paths), ReadOptions(encoding, delimiter, decimal, header, sheet, skip_bad_lines))
    table.report_skipped()
    parts, had_decimal_commas = [], False
    declared: dict[str, Declared] = {}
    for chunk in table.chunks():
        parts.append(chunk.values)
        declared |= chunk.declared
        had_decimal_commas |= chunk.decimal == ","
    frame = joined(parts or [pl.DataFrame(schema=table.schema)])
    if not frame.width:
        raise InputError(f"{table.name} is empty")
    columns = in_parallel(_as_numbers, frame.get_columns())
    columns = [_as_declared(frame[one.name], one, declared.get(one.name)) for one in columns]
    if had_decimal_commas:
        # They are points now. A model fitted on such a file expects commas, and must not take these for grouping.
        columns = [past_doubt(one) if one.dtype == pl.String else one for one in columns]
    return pl.DataFrame(columns)


def _as_declared(cells: pl.Series, read: pl.Series, declared: Declared | None) -> pl.Series:
    """Codes and lists of numbers get a type, as their text alone would pass for amounts."""
    if declared == "category" and read.dtype.is_numeric() and not is_code_name(cells.name):
        return read.cast(pl.String).cast(pl.Categorical)
    if declared == "list" and cells.dtype == pl.String:
        filled = cells.set(cells.is_in(BLANKS).fill_null(False), None)
        if filled.count() and filled.str.contains(r"^\d+(,\d+)*$").all():
            return filled.str.split(",")
    return read


def _as_numbers(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or not column.count():
        return column
    start = column.head(_GLANCE).drop_nulls().str.strip_chars().str.to_lowercase()
    if (start.cast(pl.Float64, strict=False).is_null() & ~start.is_in(BLANKS)).any():
        return column
    for trimmed in (False, True):
        text = column.str.strip_chars() if trimmed else column
        numbers = text.cast(pl.Float64, strict=False)
        words = text.filter(numbers.is_null()).drop_nulls().unique()
        if numbers.count() and words.str.strip_chars().str.to_lowercase().is_in(BLANKS).all():
            if text.str.contains(r"^[+-]?(0\d|\d{19,}$)").any():
                return column
            whole = text.cast(pl.Int64, strict=False)
            if whole.count() == numbers.count():
                return whole
            return numbers if whole.is_between(-LARGEST_EXACT, LARGEST_EXACT).all() else column
    return column
