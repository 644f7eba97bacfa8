"""Writing chunks as CSV, JSON Lines, Parquet or Excel."""

import gzip
import io
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import polars as pl

from oddrow.errors import InputError, listed
from oddrow.files import replacing
from oddrow.tables.series import as_text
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
EXCEL_ROWS, EXCEL_CELL_LENGTH = 1_048_575, 32_767

_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_HARMLESS = r"(?i)^ *(-+|[+-][$€£¥]?([\d.,' \u00a0\u202f]+(e[+-]?\d+)?|inf|infinity|nan) ?([a-z°%$€£¥]{0,5})) *$"
_ANY_FORMULA = r'(^|[,\n])(\s*([=@]|[+-][\d.]*[^\d.,\n])|"\s*[=@+-]|"?[\t\r])'


def format_of(path: str | None, chosen: str | None = None) -> str:
    suffix = Path((path or "").lower().removesuffix(".gz")).suffix
    name = chosen or (FORMATS.get(suffix) if suffix else "csv")
    if name is None or (name not in TEXT_FORMATS and (path is None or path.lower().endswith(".gz"))):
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
        if self.format not in TEXT_FORMATS:
            return frame
        if self.format == "jsonl":
            return _plain(frame, keep_nested=True).write_ndjson().encode()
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
            if self.path and self.path.lower().endswith(".gz"):
                stream = stack.enter_context(gzip.GzipFile("", "wb", 4, stream))  # type: ignore[arg-type]
            frames = (part for part in parts if isinstance(part, pl.DataFrame))
            if self.format == "parquet":
                try:
                    self._write_parquet(frames, stream)
                except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
                    raise InputError(f"cannot write {self.path}: {str(error).splitlines()[0]}") from error
            elif self.format == "xlsx":
                self._write_excel(frames, stream)
            else:
                self._write_text((part for part in parts if isinstance(part, bytes)), stream)

    @property
    def can_append(self) -> bool:
        return self.format in TEXT_FORMATS and not (self.path or "").lower().endswith(".gz")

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
            parts = [pl.LazyFrame(schema=self.columns)]
            for number, frame in enumerate(frames):
                frame.write_parquet(part := Path(folder, f"{number}.parquet"), compression="lz4", statistics=False)
                parts.append(pl.scan_parquet(part, glob=False))
            pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(stream)

    def _write_excel(self, frames: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
        from xlsxwriter import Workbook
        from xlsxwriter.exceptions import FileCreateError

        kept, height = [], 0
        for frame in frames:
            kept.append(frame)
            if (height := height + frame.height) > EXCEL_ROWS:
                raise InputError(
                    f"Excel holds at most {EXCEL_ROWS:,} rows; write CSV or Parquet, or use --only-flagged"
                )
        options = {
            "constant_memory": True,
            "default_date_format": "yyyy-mm-dd hh:mm:ss",
            "remove_timezone": True,
            "use_zip64": True,
        }
        with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
            book = Workbook(content := io.BytesIO(), options | {"tmpdir": folder})
            sheet = book.add_worksheet()
            cleanup.callback(_close_rows_file, sheet)
            sheet.add_write_handler(str, _write_excel_text)
            sheet.add_write_handler(float, _write_excel_number)
            sheet.add_write_handler(int, _write_excel_number)
            sheet.freeze_panes(1, 0)
            for column, title in enumerate(self._titles()):
                sheet.write_string(0, column, title)
            rows = (row for frame in kept for row in _plain(frame, keep_nested=False).iter_rows())
            for number, row in enumerate(rows, 1):
                if sheet.write_row(number, 0, row):
                    raise InputError(
                        f"row {number:,} has a cell over Excel's {EXCEL_CELL_LENGTH:,} characters; write CSV"
                    )
            try:
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None
        stream.write(content.getbuffer())


def _put(text: bytes, stream: IO[bytes]) -> None:
    if stream.isatty():
        lines = (line.split("\t") for line in text.decode().split("\n"))
        text = "\n".join("\t".join(map(inert, cells)) for cells in lines).encode()
    stream.write(text)
    stream.flush()


def _close_rows_file(sheet: Any) -> None:
    """After a failure XlsxWriter leaves it open, and on a full disk Python would complain of it at exit."""
    with suppress(OSError):
        sheet.row_data_fh.close()


def _write_excel_text(sheet, row: int, column: int, text: str, *style: object) -> int:  # type: ignore[no-untyped-def]
    """A number only where Excel would show the same digits; never a formula or a link."""
    if len(text) < 16 and text.lstrip("-").replace(".", "", 1).isdecimal() and text.count("-") < 2:
        number = float(text)
        if repr(number).removesuffix(".0") == text:
            return sheet.write_number(row, column, number)
    return sheet.write_string(row, column, text)


def _write_excel_number(sheet, row: int, column: int, number: float, *style: object) -> int:  # type: ignore[no-untyped-def]
    fits = abs(number) < (10**15 if isinstance(number, int) else float("inf"))
    return sheet.write_number(row, column, number) if fits else sheet.write_string(row, column, str(number))


def _plain(frame: pl.DataFrame, keep_nested: bool) -> pl.DataFrame:
    """Text in place of the types that the format has no spelling for."""

    def needs_text(dtype: pl.DataType) -> bool:
        is_textual = isinstance(dtype, pl.Categorical | pl.Enum | pl.Binary | pl.Duration | pl.Object)
        return is_textual or (dtype.is_nested() and not keep_nested)

    texts = [as_text(frame[name]) for name, dtype in frame.schema.items() if needs_text(dtype)]
    return frame.with_columns(texts) if texts else frame


def _escaped(cells: pl.Expr) -> pl.Expr:
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    return pl.when(is_formula).then("'" + cells).otherwise(cells).name.keep()
