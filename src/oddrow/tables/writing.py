"""Writing chunks as CSV, JSON Lines, Parquet or Excel."""

import io
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import polars as pl

from oddrow.errors import InputError, listed
from oddrow.files import replacing
from oddrow.tables.excel import workbook
from oddrow.tables.joining import as_schema, common_schema, exact_schema
from oddrow.tables.json_types import json_lines
from oddrow.tables.packing import compressing, is_compressed, without_compression
from oddrow.tables.series import as_written
from oddrow.terminal import inert

FORMATS = {
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
TEXT_FORMATS = ("csv", "tsv", "jsonl")
_TEXTUAL = pl.Categorical, pl.Enum, pl.Binary, pl.Duration, pl.Object, pl.Map

_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_HARMLESS = r"(?i)^ *(-+|[+-][$€£¥]?([\d.,' \u00a0\u202f]+(e[+-]?\d+)?|inf|infinity|nan) ?([a-z°%$€£¥]{0,5})) *$"
_ANY_FORMULA = r'(^|[,\n])(\s*([=@]|[+-][\d.]*[^\d.,\n])|"\s*[=@+-]|"?[\t\r])'


def format_of(path: str | None, chosen: str | None = None) -> str:
    suffix = Path(without_compression(path or "")).suffix
    name = chosen or (FORMATS.get(suffix) if suffix else "csv")
    if name is None or (name not in TEXT_FORMATS and (path is None or is_compressed(path))):
        raise InputError(f"cannot write {path or name}: the output's name must end with one of {listed(FORMATS)}")
    return name


@dataclass(frozen=True)
class Writer:
    """`encode` may run on several threads; `write` takes its results in order. No `path` means standard output."""

    path: str | None
    format: str
    columns: pl.Schema
    headings: Mapping[str, str] = field(default_factory=dict)
    escape_formulas: bool = True

    def encode(self, frame: pl.DataFrame) -> bytes | pl.DataFrame:
        if self.format == "xlsx":
            return _plain(frame, keep_nested=False)
        if self.format == "parquet":
            return as_schema(frame, self._stored_types)
        if self.format == "jsonl":
            return json_lines(_plain(frame, keep_nested=True))
        frame = _plain(frame, keep_nested=False)
        text = self._delimited(frame)
        # One search of the finished text is far cheaper than one of every cell, and seldom finds anything.
        if self.escape_formulas and any(sign in text for sign in b"=+@-\t\r"):
            is_tab_separated = self.format == "tsv"
            if is_tab_separated or pl.Series([text]).cast(pl.String).str.contains(_ANY_FORMULA).item():
                text = self._delimited(frame.with_columns(_escaped(pl.col(pl.String))))
        return text

    def _delimited(self, frame: pl.DataFrame) -> bytes:
        buffer = io.BytesIO()
        frame.write_csv(buffer, include_header=False, separator="\t" if self.format == "tsv" else ",")
        return buffer.getvalue()

    def write(self, parts: Iterable[bytes | pl.DataFrame]) -> None:
        with ExitStack() as stack:
            stream: IO[bytes] = sys.stdout.buffer if self.path is None else stack.enter_context(replacing(self.path))
            if self.path and is_compressed(self.path):
                stream = stack.enter_context(compressing(stream, self.path))
            frames = (part for part in parts if isinstance(part, pl.DataFrame))
            if self.format == "parquet":
                try:
                    self._write_parquet(frames, stream)
                except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
                    raise InputError(f"cannot write {self.path}: {str(error).splitlines()[0]}") from error
            elif self.format == "xlsx":
                stream.write(workbook(self._titles(), frames))
            else:
                self._write_text((part for part in parts if isinstance(part, bytes)), stream)

    @property
    def can_append(self) -> bool:
        return self.format in TEXT_FORMATS and not is_compressed(self.path or "")

    @contextmanager
    def appending(self) -> Iterator[Callable[[pl.DataFrame], None]]:
        """For rows that must be seen as they come. What the file holds already stays."""
        path = Path(self.path or "")
        with path.open("ab") as stream:

            def append(frame: pl.DataFrame) -> None:
                text = self.encode(frame)
                assert isinstance(text, bytes)
                _put(text, stream)

            _put(b"" if path.stat().st_size else self._header(), stream)
            yield append

    @property
    def _stored_types(self) -> pl.Schema:
        return pl.Schema(
            {name: pl.String() if _has_empty_object(kind) else kind for name, kind in self.columns.items()}
        )

    def _titles(self) -> list[str]:
        return [self.headings.get(name, name) for name in self.columns]

    def _header(self) -> bytes:
        titles = pl.DataFrame(
            [[title or None for title in self._titles()]], dict.fromkeys(self.columns, pl.String), orient="row"
        )
        header = b"" if self.format == "jsonl" else self.encode(titles)
        assert isinstance(header, bytes)
        return header

    def _write_text(self, parts: Iterator[bytes], stream: IO[bytes]) -> None:
        # The header waits for the first rows, so that input refused at once leaves no output at all.
        text: bytes | None = self._header() + next(parts, b"")
        while text is not None:
            _put(text, stream)
            text = next(parts, None)

    def _write_parquet(self, frames: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
        # Polars streams into Parquet only from files. They stay beside the output, as /tmp may be memory.
        with tempfile.TemporaryDirectory(dir=Path(self.path or "").parent, prefix=".oddrow-") as folder:
            parts, schemas = [], []
            for number, frame in enumerate(frames):
                parts.append(_stored(frame, Path(folder, f"{number}.parquet")))
                schemas.append(frame.schema)
            # A part has a type of its own where the table's would have changed a cell.
            schema = common_schema([self._stored_types, *schemas])
            if any(own != schema for own in schemas):
                schema = exact_schema(schema, (pl.read_parquet(part.read_bytes()) for part in parts))
            for part, own in zip(parts, schemas, strict=True):
                if own != schema:
                    _stored(as_schema(pl.read_parquet(part.read_bytes()), schema), part)
            scans = (pl.scan_parquet(part, glob=False, hive_partitioning=False) for part in parts)
            pl.concat([pl.LazyFrame(schema=schema), *scans], parallel=False).sink_parquet(stream)


def _stored(frame: pl.DataFrame, path: Path) -> Path:
    frame.write_parquet(path, compression="lz4", statistics=False)
    return path


def _put(text: bytes, stream: IO[bytes]) -> None:
    if stream.isatty():
        lines = (line.split("\t") for line in text.decode().split("\n"))
        text = "\n".join("\t".join(map(inert, cells)) for cells in lines).encode()
    stream.write(text)
    stream.flush()


def _plain(frame: pl.DataFrame, keep_nested: bool) -> pl.DataFrame:
    """Text in place of the types that the format has no spelling for."""

    def needs_text(dtype: pl.DataType) -> bool:
        return (dtype.is_nested() and not keep_nested) or any(isinstance(one, _TEXTUAL) for one in _types_in(dtype))

    texts = [as_written(column) for column in frame if needs_text(column.dtype)]
    return frame.with_columns(texts) if texts else frame


def _has_empty_object(dtype: pl.DataType) -> bool:
    """Parquet has no such type."""
    return any(isinstance(one, pl.Struct) and not one.fields for one in _types_in(dtype))


def _types_in(dtype: pl.DataType) -> Iterator[pl.DataType]:
    yield dtype
    if isinstance(dtype, pl.Struct):
        for inner in pl.Schema(dtype.to_schema()).values():
            yield from _types_in(inner)
    elif isinstance(dtype, pl.List | pl.Array):
        yield from _types_in(dtype.inner)  # type: ignore[arg-type]


def _escaped(cells: pl.Expr) -> pl.Expr:
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    return pl.when(is_formula).then("'" + cells).otherwise(cells).name.keep()
