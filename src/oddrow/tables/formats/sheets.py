"""Excel and OpenDocument spreadsheets."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import InputError, listed, option, quoted
from oddrow.tables import limits
from oddrow.tables.account import Account, Aside
from oddrow.tables.formats.arrays import open_npz
from oddrow.tables.formats.indexed import indexed_source
from oddrow.tables.header import Header, find_header, names_are_values, repeats_header
from oddrow.tables.lines import HEAD_LINES
from oddrow.tables.names import distinct, name_key
from oddrow.tables.packing import Stream
from oddrow.tables.series import LARGEST_EXACT
from oddrow.tables.source import Chunk, ReadOptions, Source

_FILLED_CELL = rb' r="%s"[^>]*(?<!/)>'  # one that only has a style closes itself


def open_zipped(stream: Stream, options: ReadOptions) -> Source:
    """Spreadsheets and .npz files are both zip archives, and both are read into memory."""
    content = stream.whole()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check(unpacked, limits.IN_MEMORY_BYTES, f"{stream.name}: its unpacked size", "bytes")
        limits.check_packing(unpacked, len(content), stream.name)
        if all(name.endswith(".npy") for name in archive.namelist()):
            return open_npz(stream.name, content, options)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_extent(archive.read(name), stream.name)
    return _of_workbook(stream.name, content, options)


def open_old_workbook(stream: Stream, options: ReadOptions) -> Source:
    return _of_workbook(stream.name, stream.whole(), options)


def _check_extent(sheet: bytes, name: str) -> None:
    """The filled cells are loaded as a full rectangle, so one far cell can ask for billions."""
    last = max(sheet.rfind(b"<row ", 0, max(sheet.rfind(b"</c>"), 0)), 0)
    height = re.match(rb'<row [^>]*?r="(\d+)"', sheet[last : last + 200])
    columns = set(re.findall(_FILLED_CELL % rb"([A-Z]{2,3})\d+", sheet)) or {b"Z"}
    width = max(sum(26**place * (letter - 64) for place, letter in enumerate(c[::-1])) for c in columns)
    limits.check(width * int(height[1] if height else 0), limits.SHEET_CELLS, f"{name}: a sheet", "cells")


def _table_sheet(name: str, content: bytes, wanted: str | None) -> tuple[list[list[Any]], int]:
    """Its rows, and the number of the first."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"{name} has no sheet {quoted(wanted)}; it has {listed(book.sheet_names)}")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in ([wanted] if wanted else visible)]
        filled = [sheet for sheet in sheets if sheet.height]
        # A cover or a page of notes is no rival to a table.
        tables = [sheet for sheet in filled if sheet.height > 2 and sheet.width > 1] or filled
        if len(tables) > 1:
            titles = listed(sheet.name for sheet in tables)
            raise InputError(f"{name} has tables on sheets {titles}; choose one with {option('sheet=', '--sheet')}")
        return (tables[0].to_python(preserve_errors=True), (tables[0].start or (0, 0))[0] + 1) if tables else ([], 1)
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a spreadsheet: {error}") from error


def _of_workbook(name: str, content: bytes, options: ReadOptions) -> Source:
    rows, first = _table_sheet(name, content, options.sheet)
    head = [list(map(_spelled, row)) for row in rows[:HEAD_LINES]]
    header = find_header(head, name, options) if any(map(any, head)) else Header([], [Aside.BLANK] * len(rows))
    aside = _rows_aside(rows, head, header)
    kept = [at for at in range(len(rows)) if at not in aside]
    names = distinct(header.headings)
    cells = {column: [rows[row][at] for row in kept] for at, column in enumerate(names)}
    frame = pl.DataFrame({column: _typed(own) for column, own in cells.items()})
    errors = {column: _errors_among(own) for column, own in cells.items() if frame[column].dtype == pl.String}
    numbers = np.array(kept, int) + first
    source = indexed_source(name, frame.height, frame.slice, options, numbers)

    def chunks(account: Account) -> Iterator[Chunk]:
        account.lines += len(aside)
        for at, why in aside.items():
            account.set_aside(why, first + at)
        if header.doubt:
            account.remark(first + header.doubted_row, header.doubt)
        for column, places in errors.items():
            if places:
                more = f", as do {len(places) - 1:,} more rows" if len(places) > 1 else ""
                error = frame[column][places[0]]
                account.remark(int(numbers[places[0]]), f"column {quoted(column)} holds the error {error}{more}")
        return source.chunks(account)

    return replace(source, chunks=chunks, headings=dict(zip(names, header.headings, strict=True)))


def _rows_aside(rows: list[list[Any]], head: list[list[str]], header: Header) -> dict[int, Aside]:
    aside = dict(enumerate(header.above_data))
    may_repeat = not names_are_values(header.headings, head[len(aside) :])
    keys = set(map(name_key, header.headings))
    for at in range(len(aside), len(rows)):
        row = rows[at]
        if all(cell == "" for cell in row):
            aside[at] = Aside.BLANK
        elif (
            may_repeat
            and name_key(_spelled(row[0])) in keys
            and repeats_header(list(map(_spelled, row)), header.headings)
        ):
            aside[at] = Aside.REPEATED_HEADER
    return aside


def _is_error(cell: object) -> bool:
    return type(cell).__name__ == "CellError"  # by name, as the library is imported only when needed


def _errors_among(cells: list[Any]) -> list[int]:
    return [at for at, cell in enumerate(cells) if _is_error(cell)]


def _spelled(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if _is_error(cell) else str(cell)


def _typed(cells: list[Any]) -> pl.Series:
    cells = [None if cell == "" else cell for cell in cells]
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64, strict=False)
        is_whole = ((numbers == numbers.round()) & (numbers.abs() < LARGEST_EXACT)).all()
        return numbers.cast(pl.Int64) if is_whole else numbers
    if datetime in kinds:  # a sheet cannot tell midnight from a date
        cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
        kinds.discard(date)
    if len(kinds) == 1 and not _errors_among(cells):
        return pl.Series(cells)
    return pl.Series([None if cell is None else _spelled(cell) for cell in cells], dtype=pl.String)
