"""Writing a workbook. A cell that Excel would round, shift or run is written as text."""

import io
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import polars as pl

from oddrow.errors import InputError

MOST_ROWS, LONGEST_CELL = 1_048_575, 32_767
_DIGITS = 15  # that Excel shows of a number
_FIRST_DAY = 1900, 3, 1  # before it, Excel's calendar is wrong or has no dates
_OPTIONS = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "use_zip64": True}


def workbook(titles: Sequence[str], frames: Iterable[pl.DataFrame]) -> memoryview:
    """`frames` have no nested columns."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    kept, height = [], 0
    for frame in frames:
        kept.append(frame)
        if (height := height + frame.height) > MOST_ROWS:
            raise InputError(f"Excel holds at most {MOST_ROWS:,} rows; write CSV or Parquet, or use --only-flagged")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        book = Workbook(content := io.BytesIO(), _OPTIONS | {"tmpdir": folder})
        sheet = book.add_worksheet()
        cleanup.callback(_close_rows_file, sheet)
        for kind, handler in _HANDLERS.items():
            sheet.add_write_handler(kind, handler)
        sheet.freeze_panes(1, 0)
        for column, title in enumerate(titles):
            sheet.write_string(0, column, title)
        rows = (row for frame in kept for row in _within_python(frame).iter_rows())
        for number, row in enumerate(rows, 1):
            if sheet.write_row(number, 0, row):
                raise InputError(f"row {number:,} has a cell over Excel's {LONGEST_CELL:,} characters; write CSV")
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    return content.getbuffer()


def _within_python(frame: pl.DataFrame) -> pl.DataFrame:
    """Python's times lack nanoseconds and the years past 9999, so a column with such becomes text."""

    def is_beyond(column: pl.Series) -> bool:
        has_nanoseconds = column.dtype != pl.Date and (column.dt.nanosecond() % 1000 != 0).any()
        return has_nanoseconds or (column.dtype != pl.Time and not column.dt.year().is_between(1, 9999).all())

    return frame.with_columns(
        column.cast(pl.String) for column in frame if column.dtype.is_temporal() and is_beyond(column)
    )


def _close_rows_file(sheet: Any) -> None:
    """After a failure XlsxWriter leaves it open, and on a full disk Python would complain of it at exit."""
    with suppress(OSError):
        sheet.row_data_fh.close()


class _AllDigits(float):
    """XlsxWriter would cut a float to 16 digits, where some need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).upper()


def _write_text(sheet: Any, row: int, column: int, text: str, *style: object) -> int:
    """A number only where Excel would show the same digits; never a formula or a link."""
    if len(text) <= _DIGITS and text.lstrip("-").replace(".", "", 1).isdecimal() and text.count("-") < 2:
        number = float(text)
        if repr(number).removesuffix(".0") == text:
            return sheet.write_number(row, column, number)
    return sheet.write_string(row, column, text)


def _write_float(sheet: Any, row: int, column: int, number: float, *style: object) -> int:
    if abs(number) < float("inf"):
        return sheet.write_number(row, column, _AllDigits(number))
    return sheet.write_string(row, column, str(number))


def _write_exact(sheet: Any, row: int, column: int, number: int | Decimal, *style: object) -> int:
    text = str(number) if isinstance(number, int) else format(number, "f")
    digits = (text.rstrip("0") if "." in text else text).replace(".", "").lstrip("-0")
    return sheet.write_number(row, column, number) if len(digits) <= _DIGITS else sheet.write_string(row, column, text)


def _write_time(sheet: Any, row: int, column: int, moment: date | time, *style: object) -> int:
    """Excel has no zones, and nothing finer than a millisecond."""
    is_early = isinstance(moment, date) and (moment.year, moment.month, moment.day) < _FIRST_DAY
    is_finer = isinstance(moment, datetime | time) and (moment.tzinfo is not None or moment.microsecond % 1000)
    if is_early or is_finer or isinstance(moment, time):
        return sheet.write_string(row, column, moment.isoformat())
    return sheet.write_datetime(row, column, moment)


_HANDLERS: dict[type, object] = {str: _write_text, float: _write_float, int: _write_exact, Decimal: _write_exact}
_HANDLERS |= dict.fromkeys((date, datetime, time), _write_time)
