"""Opening files of any supported format as one table."""

import csv
import re
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from oddrow.errors import InputError, OddrowError, listed, option, warn
from oddrow.files import PathLike
from oddrow.tables.cells import BLANKS
from oddrow.tables.decimals import past_doubt
from oddrow.tables.declared import Declared
from oddrow.tables.formats import binary, records
from oddrow.tables.formats.delimited import open_delimited
from oddrow.tables.header import ends_with_totals
from oddrow.tables.names import is_code_name, positions
from oddrow.tables.packing import Stream, expand, streams
from oddrow.tables.series import as_text, flattened
from oddrow.tables.source import Chunk, Dialect, ReadOptions, Source

# Formats are known by their first bytes, as names such as conn.log.labeled and corrected.gz say nothing.
_SIGNATURES: dict[bytes, Callable[[Stream, ReadOptions], Source]] = {
    rb"PAR1[\x00-\x1f]": binary.open_parquet,
    rb"\x93NUMPY": binary.open_npy,
    rb"PK\x03\x04": binary.open_zipped,
    rb"\xd0\xcf\x11\xe0": binary.open_old_workbook,
    rb'(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?((//|```).*\n)*[\s\0]*\{[\s\0]*["}]': records.open_json_lines,
    rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*\[[\s\0]*[{\]]": records.open_json_array,
}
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
    zipfile.BadZipFile,
    zlib.error,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


@dataclass
class Columns:
    """The columns of a whole table, under which each file's own are matched by name."""

    schema: pl.Schema = field(default_factory=pl.Schema)
    _dropped: set[str] = field(default_factory=set)

    def include(self, schema: pl.Schema) -> None:
        renamed = pl.Schema(zip(self.renames(schema.names()).values(), schema.values(), strict=True))
        self.schema = records.common_schema([self.schema, renamed])

    def renames(self, names: Sequence[str]) -> dict[str, str]:
        known = tuple(self.schema)
        found = zip(names, positions(tuple(names), known), strict=True)
        return {name: name if at is None else known[at] for name, at in found}

    def aligned(self, frame: pl.DataFrame) -> pl.DataFrame:
        if frame.schema == self.schema:
            return frame
        frame = frame.rename(self.renames(frame.columns))
        if late := set(frame.columns) - self.schema.keys() - self._dropped:
            self._dropped |= late
            warn(f"columns that first appear after the header cannot be written: {listed(sorted(late))}")
        return pl.DataFrame({name: _converted(frame, name, dtype) for name, dtype in self.schema.items()})


class FileTable:
    """One or more files, read chunk by chunk. `names` gives paths other names in messages."""

    def __init__(self, patterns: Iterable[PathLike], options: ReadOptions, names: Mapping[str, str] = {}) -> None:
        self.paths, self.options = expand(patterns), options
        self.sources: list[Source] = []
        self.first_sources: list[int] = []  # for each path; an archive holds several
        self.is_live = False
        for path in self.paths:
            self.first_sources.append(len(self.sources))
            with _refusing_damage(names.get(path, path)):
                for stream in streams(path):
                    self.is_live |= stream.is_live
                    # Whoever scores a stream wants it to go on after a bad line.
                    forgiving = stream.is_live and options.expected is not None
                    chosen = replace(options, skip_bad_lines=True) if forgiving else options
                    self.sources.append(_open(replace(stream, name=names.get(path, stream.name)), chosen))
        self.columns = Columns()
        for source in self.sources:
            self.columns.include(source.schema)
        self.headings = self.sources[0].headings

    @property
    def name(self) -> str:
        return self.sources[0].name if len(self.sources) == 1 else "the table"

    @property
    def reads_ahead(self) -> bool:
        """Reading ahead would hold a live row back until the next one came."""
        return not self.is_live

    @property
    def schema(self) -> pl.Schema:
        return self.columns.schema

    @cached_property
    def flat_names(self) -> list[str]:
        return flattened(pl.DataFrame(schema=self.schema)).columns

    @property
    def dialect(self) -> Dialect:
        return self.sources[0].dialect or Dialect(tuple(self.flat_names))

    def chunks(self, first_source: int = 0) -> Iterator[Chunk]:
        for number, source in enumerate(self.sources, first_source):
            rows = 0
            with _refusing_damage(source.name):
                for chunk in source.chunks():
                    if not chunk.is_sparse and ends_with_totals(chunk.values):
                        warn(f"{chunk.place(-1)}: skipped a row of totals")
                        chunk = chunk.part(slice(-1))
                    names = self.columns.renames(chunk.values.columns)
                    is_same = all(old == new for old, new in names.items())
                    yield replace(
                        chunk, values=chunk.values if is_same else chunk.values.rename(names), position=(number, rows)
                    )
                    rows += chunk.frame.height


def _converted(frame: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    if name not in frame.columns:
        return pl.Series(dtype=dtype).extend_constant(None, frame.height)
    column = frame[name]
    if dtype == pl.String:
        return as_text(column)
    # In a live stream the first rows cannot vouch for the types of later ones.
    common = records.common_schema([pl.Schema({name: dtype}), pl.Schema({name: column.dtype})])[name]
    return column.cast(dtype) if common == dtype else column


def _open(stream: Stream, options: ReadOptions) -> Source:
    found = (reader for signature, reader in _SIGNATURES.items() if re.match(signature, stream.start))
    is_json = stream.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")) and stream.start.strip()
    return next(found, records.open_json_lines if is_json else open_delimited)(stream, options)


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
    """Read files, or globs, as the command does.

    A column of text that holds only numbers and blanks comes back as numbers, unless that would
    lose something: the zeros of '007', or the digits of a long code. Numbers that stay text get a decimal
    point, and a final zero where that could pass for a thousands separator: '1,234 kg' may become '1.2340 kg'.
    """
    if not paths:
        raise InputError("name at least one file to read")
    table = FileTable(paths, ReadOptions(encoding, delimiter, decimal, header, sheet, skip_bad_lines))
    parts, had_decimal_commas = [], False
    declared: dict[str, Declared] = {}
    for chunk in table.chunks():
        parts.append(chunk.values)
        declared |= chunk.declared
        had_decimal_commas |= chunk.decimal == ","
    frame = pl.concat(parts or [pl.DataFrame(schema=table.schema)], how="diagonal_relaxed")
    columns = [_as_numbers(one) if one.dtype == pl.String and one.count() else one for one in frame]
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
    for trimmed in (False, True):
        text = column.str.strip_chars() if trimmed else column
        numbers = text.cast(pl.Float64, strict=False)
        words = text.filter(numbers.is_null()).drop_nulls().unique()
        if numbers.count() and words.str.strip_chars().str.to_lowercase().is_in(BLANKS).all():
            if text.str.contains(r"^[+-]?(0\d|\d{19,}$)").any():
                return column
            whole = text.cast(pl.Int64, strict=False)
            return whole if whole.count() == numbers.count() else numbers
    return column
