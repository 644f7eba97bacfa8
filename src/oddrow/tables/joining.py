"""Putting the columns of several files, or chunks, under one set of names and types without changing a cell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from oddrow.errors import listed, warn
from oddrow.tables.names import positions
from oddrow.tables.series import as_written, flattened
from oddrow.tables.source import Chunk

_DECIMAL_DIGITS, _INTEGER_DIGITS = 38, 20  # the most that a Decimal has, and a 64-bit integer


@dataclass
class Columns:
    """The columns of a whole table, under which each file's own are matched by name."""

    schema: pl.Schema = field(default_factory=pl.Schema)
    _dropped: set[str] = field(default_factory=set)

    def include(self, schema: pl.Schema) -> None:
        renamed = pl.Schema(zip(self.renames(schema.names()).values(), schema.values(), strict=True))
        self.schema = common_schema([self.schema, renamed])

    def renames(self, names: Sequence[str]) -> dict[str, str]:
        known = tuple(self.schema)
        found = zip(names, positions(tuple(names), known), strict=True)
        return {name: name if at is None else known[at] for name, at in found}

    def aligned(self, chunk: Chunk, keeps_late: bool = False) -> pl.DataFrame:
        """The cells under the table's columns, each in its own type. Late columns are those that the table lacks.

        A live stream's columns include the model's, which has the fields of an object as `flow.state` and the like.
        """
        if chunk.frame.schema == self.schema:
            return chunk.frame
        frame = chunk.frame.rename(self.renames(chunk.frame.columns))
        own = frame.schema
        late = [name for name in own if name not in self.schema]
        fields = [name for name, dtype in self.schema.items() if name not in own and dtype == pl.Null and "." in name]
        if keeps_late:
            kept = [name for name in (*self.schema, *late) if name not in fields]
        else:
            kept = self.schema.names()
            self._report_dropped(flattened(pl.DataFrame(schema={name: own[name] for name in late})).columns)
            frame = frame.hstack([chunk.values[name] for name in fields if name in chunk.values.columns])
        own = frame.schema
        return pl.DataFrame(converted(frame, pl.Schema({name: own.get(name, pl.Null()) for name in kept})))

    def _report_dropped(self, names: list[str]) -> None:
        if unnamed := [name for name in names if name not in self.schema and name not in self._dropped]:
            self._dropped.update(unnamed)
            warn(f"only JSON Lines output can take columns that first appear after the header: {listed(unnamed)}")


def common_schema(schemas: Iterable[pl.Schema]) -> pl.Schema:
    types: dict[str, pl.DataType] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            types[name] = _common_type(types.get(name, dtype), dtype)
    return pl.Schema(types)


def joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    schema = exact_schema(common_schema(frame.schema for frame in frames), frames)
    return pl.concat([as_schema(frame, schema) for frame in frames])


def exact_schema(schema: pl.Schema, frames: Iterable[pl.DataFrame]) -> pl.Schema:
    """With text for each type that would change a cell of these frames."""
    unfit = {
        column.name
        for frame in frames
        if frame.schema != schema
        for column in converted(frame, schema)
        if column.dtype != schema[column.name]
    }
    return pl.Schema({name: pl.String() if name in unfit else dtype for name, dtype in schema.items()})


def as_schema(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return frame if frame.schema == schema else pl.DataFrame(converted(frame, schema))


def converted(frame: pl.DataFrame, schema: pl.Schema) -> list[pl.Series]:
    """Each of the schema's columns, in its type if that changes no cell."""
    present = {column.name: column for column in frame}
    return [
        _converted(present[name], dtype) if name in present else pl.Series(name, dtype=dtype).clear(frame.height)
        for name, dtype in schema.items()
    ]


def _converted(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    own = column.dtype
    if own == dtype:
        return column
    if dtype == pl.String:
        return as_written(column)
    if _common_type(dtype, own) != dtype:  # in a live stream, the first rows cannot vouch for later ones
        return column
    if own == pl.Null:
        return pl.Series(column.name, dtype=dtype).clear(len(column))
    if isinstance(dtype, pl.Struct):
        fields = pl.DataFrame(height=len(column)).hstack(column.struct.unnest().get_columns())
        whole = pl.DataFrame(converted(fields, pl.Schema(dtype.to_schema()))).to_struct(column.name)
        return pl.select(pl.when(column.is_not_null()).then(whole).alias(column.name)).to_series()
    if isinstance(dtype, pl.List):
        items = _converted(column.explode(), dtype.inner)  # type: ignore[arg-type]
        return pl.Series(column.name, column.to_list(), dtype) if items.dtype == dtype.inner else column
    cast = column.cast(dtype, strict=False)
    return cast if cast.cast(own, strict=False).equals(column) else column


def _common_type(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    """Where types clash, it is text."""
    if one == other or other == pl.Null:
        return one
    if one == pl.Null:
        return other
    if isinstance(one, pl.Struct) and isinstance(other, pl.Struct):
        return pl.Struct(common_schema(pl.Schema(each.to_schema()) for each in (one, other)))
    if isinstance(one, pl.List) and isinstance(other, pl.List):
        return pl.List(_common_type(one.inner, other.inner))  # type: ignore[arg-type]
    if not (one.is_numeric() and other.is_numeric()):
        return pl.String()
    if one.is_float() or other.is_float():
        return pl.Float64()
    if one.is_integer() and other.is_integer():
        return pl.Int64()
    (whole, scale), (other_whole, other_scale) = _digits(one), _digits(other)
    scale = max(scale, other_scale)
    return pl.Decimal(min(max(whole, other_whole) + scale, _DECIMAL_DIGITS), scale)


def _digits(dtype: pl.DataType) -> tuple[int, int]:
    """Before and after the point."""
    if isinstance(dtype, pl.Decimal):
        return (dtype.precision or _DECIMAL_DIGITS) - dtype.scale, dtype.scale
    return _INTEGER_DIGITS, 0
