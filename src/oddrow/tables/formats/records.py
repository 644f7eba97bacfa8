"""JSON Lines, Zeek's JSON logs, and JSON arrays of objects."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.tables import limits
from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.packing import Stream, line_blocks, peek
from oddrow.tables.series import flattened
from oddrow.tables.source import Chunk, ReadOptions, Source

_BULK_BYTES = 2**16  # a smaller block is quicker through the json module
_MOST_BULK_KEYS = 400
_DEEPEST = 32


def open_json_lines(stream: Stream, options: ReadOptions) -> Source:
    head, blocks = peek(stream, options.encoding, lambda head: bool(head.strip()))

    def frames(source: Iterator[bytes], reporting: ReadOptions | None) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        line = 0
        for block in source:
            frame, lines = _parse(block, line, stream.name, reporting)
            line += block.count(b"\n") or block.count(b"\r")
            if frame.height:
                yield frame, lines

    def chunks() -> Iterator[Chunk]:
        marks = _marks(options)
        for frame, lines in frames(blocks(), options):
            yield Chunk(frame, marks.apply(flattened(frame)), stream.name, lines, is_sparse=True, decimal=marks.usual)

    # A key may first appear on the last line, and a table's columns are needed before its first row.
    shapes = [frame.clear() for frame, _ in frames(iter([head]) if stream.is_live else blocks(), None)]
    if stream.is_live and options.expected:
        present = {name for shape in shapes for name in flattened(shape).columns}
        shapes.append(pl.DataFrame(schema={name: pl.Null for name in options.expected.names if name not in present}))
    schema = common_schema([shape.schema for shape in shapes])
    limits.check(len(schema), limits.COLUMNS, f"{stream.name}: the number of keys", "columns")
    return Source(stream.name, schema, chunks)


def open_json_array(stream: Stream, options: ReadOptions) -> Source:
    whole = stream.whole()
    text = b"".join(
        line_blocks(Stream(stream.name, b"", lambda: iter([whole])), options.encoding) if options.encoding else [whole]
    )
    try:
        records = json.loads(text.decode("utf-8-sig"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{stream.name} is not valid JSON: {error}") from error
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise InputError(f"{stream.name}: expected a JSON array of objects, one for each row")
    frame = _frame_of(records, stream.name)
    marks, lines = _marks(options), np.arange(1, frame.height + 1)
    values = marks.apply(flattened(frame))
    chunk = Chunk(frame, values, stream.name, lines, is_sparse=True, unit="row", decimal=marks.usual)
    return Source(stream.name, frame.schema, lambda: iter([chunk] if frame.height else []))


def _marks(options: ReadOptions) -> DecimalMarks:
    return DecimalMarks(options.decimal, options.expected_decimal, trusts_points=True)


def common_schema(schemas: list[pl.Schema]) -> pl.Schema:
    """Types that hold the cells of all. Where types clash, text does."""
    types: dict[str, pl.DataType] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            known = types.setdefault(name, dtype)
            if known == pl.Null or dtype in (known, pl.Null):
                types[name] = dtype if known == pl.Null else known
            elif isinstance(known, pl.Struct) and isinstance(dtype, pl.Struct):
                types[name] = pl.Struct(common_schema([pl.Schema(known.to_schema()), pl.Schema(dtype.to_schema())]))
            elif known.is_numeric() and dtype.is_numeric():
                types[name] = pl.Int64() if known.is_integer() and dtype.is_integer() else pl.Float64()
            else:
                types[name] = pl.String()
    return pl.Schema(types)


def _parse(
    block: bytes, lines_before: int, source: str, reporting: ReadOptions | None
) -> tuple[pl.DataFrame, np.ndarray]:
    lines = block.splitlines()
    if (
        len(block) > _BULK_BYTES
        and max(map(len, lines)) <= limits.CELL_BYTES
        and (frame := _regular(block, lines)) is not None
    ):
        return frame, np.arange(lines_before + 1, lines_before + 1 + frame.height)
    records, numbers = [], []
    for number, line in enumerate(lines, lines_before + 1):
        if not line.strip() or line.startswith((b"#", b"//", b"```")):
            continue
        try:
            record = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            if isinstance(error, UnicodeDecodeError) and reporting and not reporting.skip_bad_lines:
                raise
            record = None
        if isinstance(record, dict):
            records.append(record)
            numbers.append(number)
        elif reporting:
            reporting.bad_line(source, number, "it is not a JSON object")
    return _frame_of(records, source), np.array(numbers, int)


def _regular(block: bytes, lines: list[bytes]) -> pl.DataFrame | None:
    # Polars builds every column before we can count them, and recurses without a limit.
    if max(line.count(b"{") + line.count(b"[") for line in lines) > _DEEPEST:
        return None
    try:
        keys = pl.Series([block]).cast(pl.String).str.extract_all(r'"[^"]*"\s*:')[0]
        if keys.n_unique() > _MOST_BULK_KEYS:
            return None
        frame = pl.read_ndjson(block, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.height == len(lines) and all(line.startswith(b"{") for line in lines) else None


def _frame_of(records: list[dict[str, Any]], source: str, depth: int = 0) -> pl.DataFrame:
    names = dict.fromkeys(name for record in records for name in record)
    limits.check(len(names), limits.COLUMNS, f"{source}: the number of keys", "columns")
    limits.check(len(names) * len(records), limits.SHEET_CELLS, f"{source}: a stretch of rows by their keys", "cells")
    limits.check(depth, _DEEPEST, f"{source}: the nesting of objects", "levels")
    return pl.DataFrame({name: _column([record.get(name) for record in records], source, depth) for name in names})


def _column(cells: list[Any], source: str, depth: int) -> pl.Series:
    filled = [cell for cell in cells if cell is not None]
    kinds = set(map(type, filled))
    if kinds == {dict} and any(filled):
        return _frame_of([cell or {} for cell in cells], source, depth + 1).to_struct()
    if kinds == {list} and {type(item) for cell in filled for item in cell} in ({str}, {float}):
        return pl.Series(
            cells, dtype=pl.List(pl.String if any(cell and isinstance(cell[0], str) for cell in filled) else pl.Float64)
        )
    largest = 2**63 if kinds == {int} else 2**53
    if kinds <= {int, float} and all(abs(cell) < largest for cell in filled if isinstance(cell, int)):
        return pl.Series(
            cells, dtype=pl.Null if not kinds else pl.Int64 if kinds == {int} else pl.Float64, strict=False
        )
    if kinds == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    texts = [cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False) for cell in cells]
    limits.check(max(len(text or "") for text in texts), limits.CELL_BYTES, f"{source}: a cell", "bytes")
    return pl.Series(texts, dtype=pl.String)
