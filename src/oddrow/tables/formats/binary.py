"""Parquet, spreadsheets and NumPy files."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import InputError, listed, option, quoted
from oddrow.tables import limits
from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.header import LOOKED_AT, find_header, repeats_names
from oddrow.tables.names import distinct, name_key
from oddrow.tables.packing import Stream
from oddrow.tables.series import flattened, from_columns, from_matrix
from oddrow.tables.source import Chunk, ReadOptions, Source

_CHUNK_CELLS = 2_000_000


def _source(
    name: str,
    schema: pl.Schema,
    height: int,
    rows: Callable[[int, int], pl.DataFrame],
    options: ReadOptions,
    numbers: np.ndarray | None = None,
) -> Source:
    limits.check(len(schema), limits.COLUMNS, f"{name}: the number of columns", "columns")
    names = dict(zip(schema, distinct(schema), strict=True))

    def chunks() -> Iterator[Chunk]:
        is_sheet = numbers is not None  # where one column can mix typed numbers with text
        marks = DecimalMarks(options.decimal, options.expected_decimal, trusts_points=is_sheet)
        step = _CHUNK_CELLS // max(len(schema), 8)
        for start in range(0, height, step):
            frame = rows(start, step).rename(names)
            stop = start + frame.height
            lines = np.arange(start + 1, stop + 1) if numbers is None else numbers[start:stop]
            yield Chunk(frame, marks.apply(flattened(frame)), name, lines, unit="row", decimal=marks.usual)

    headings = {new: old for old, new in names.items()}
    return Source(name, pl.Schema(zip(names.values(), schema.values(), strict=True)), chunks, headings=headings)


def open_parquet(stream: Stream, options: ReadOptions) -> Source:
    table = pl.scan_parquet(stream.path, glob=False) if stream.path else pl.scan_parquet(stream.whole())
    height = table.select(pl.len()).collect().item()
    return _source(stream.name, table.collect_schema(), height, lambda *span: table.slice(*span).collect(), options)


def open_npy(stream: Stream, options: ReadOptions) -> Source:
    array = np.load(stream.path, mmap_mode="r") if stream.path else np.load(io.BytesIO(stream.whole()))
    return _of_arrays(stream.name, {"": array}, options)


def open_zipped(stream: Stream, options: ReadOptions) -> Source:
    """Spreadsheets and .npz files are both zip archives, and both are read into memory."""
    content = stream.whole()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check(unpacked, limits.IN_MEMORY_BYTES, f"{stream.name}: its unpacked size", "bytes")
        limits.check_packing(unpacked, len(content), stream.name)
        if all(name.endswith(".npy") for name in archive.namelist()):
            return _of_arrays(stream.name, dict(np.load(io.BytesIO(content))), options)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_extent(archive.read(name), stream.name)
    return _of_workbook(stream.name, content, options)


def open_old_workbook(stream: Stream, options: ReadOptions) -> Source:
    return _of_workbook(stream.name, stream.whole(), options)


def _of_arrays(name: str, arrays: dict[str, np.ndarray], options: ReadOptions) -> Source:
    """One matrix gives c1, c2, ...; a vector beside it, such as `y`, gives a column of that name."""
    if any(array.ndim not in (1, 2) for array in arrays.values()) or len({len(a) for a in arrays.values()}) != 1:
        raise InputError(f"{name}: expected matrices and vectors with the same number of rows")
    matrices = sum(array.ndim == 2 and array.shape[1] > 1 for array in arrays.values())

    def rows(start: int, count: int) -> pl.DataFrame:
        parts = []
        for key, whole in arrays.items():
            array = np.array(whole[start : start + count])
            if array.dtype.names:
                parts.append(from_columns(array.dtype.names, [array[field] for field in array.dtype.names]))
            elif array.ndim == 1 or array.shape[1] == 1:
                parts.append(from_columns([key], [array.ravel()]))
            else:
                parts.append(from_matrix(array).select(pl.all().name.prefix(f"{key}." if matrices > 1 else "")))
        return pl.DataFrame([column for part in parts for column in part])

    return _source(name, rows(0, 0).schema, len(next(iter(arrays.values()))), rows, options)


def _check_extent(sheet: bytes, name: str) -> None:
    """The sheet is loaded as a full rectangle, so one far cell can ask for billions."""
    last = sheet.rfind(b"<row ")
    height = re.match(rb'<row [^>]*?r="(\d+)"', sheet[max(last, 0) : last + 200])
    columns = set(re.findall(rb' r="([A-Z]{2,3})\d', sheet)) or {b"Z"}
    width = max(sum(26**place * (letter - 64) for place, letter in enumerate(c[::-1])) for c in columns)
    limits.check(width * int(height[1] if height else 0), limits.SHEET_CELLS, f"{name}: a sheet", "cells")


def _of_workbook(name: str, content: bytes, options: ReadOptions) -> Source:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"{name} has no sheet {quoted(options.sheet)}; it has {listed(book.sheet_names)}")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = [
            book.get_sheet_by_name(title, load_merged_cells=False)
            for title in ([options.sheet] if options.sheet else visible)
        ]
        filled = [sheet for sheet in sheets if sheet.height]
        # A cover or a page of notes is no rival to a table.
        tables = [sheet for sheet in filled if sheet.height > 2 and sheet.width > 1] or filled
        if len(tables) > 1:
            titles = listed(sheet.name for sheet in tables)
            raise InputError(f"{name} has tables on sheets {titles}; choose one with {option('sheet=', '--sheet')}")
        rows = tables[0].to_python() if tables else []
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a spreadsheet: {error}") from error
    header = find_header([list(map(_spelled, row)) for row in rows[:LOOKED_AT]], name, options)
    names = distinct(header.headings)
    keys = set(map(name_key, names))

    def is_data(row: list[Any]) -> bool:
        is_header = isinstance(row[0], str) and name_key(row[0]) in keys and repeats_names(list(map(str, row)), keys)
        return not is_header and any(cell != "" for cell in row)

    kept = [at for at in range(header.first_data_row, len(rows)) if is_data(rows[at])]
    frame = pl.DataFrame({column: _typed([rows[row][at] for row in kept]) for at, column in enumerate(names)})
    first_row = (tables[0].start or (0, 0))[0] + 1
    source = _source(name, frame.schema, frame.height, frame.slice, options, np.array(kept, int) + first_row)
    source.headings = dict(zip(names, header.headings, strict=True))
    return source


def _spelled(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _typed(cells: list[Any]) -> pl.Series:
    cells = [None if cell == "" else cell for cell in cells]
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64, strict=False)
        is_whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if is_whole else numbers
    if len(kinds) == 1:
        return pl.Series(cells)
    return pl.Series([None if cell is None else _spelled(cell) for cell in cells], dtype=pl.String)
