"""Parquet files."""

import base64
import json
import os
import re

import numpy as np
import polars as pl

from oddrow.errors import InputError, quoted
from oddrow.tables.formats.indexed import indexed_source
from oddrow.tables.packing import Stream
from oddrow.tables.source import ReadOptions, Source

_PART_HOUR_ZONE = re.compile(rb"[+-]\d\d:(?!00)\d\d\0")
# pandas counts periods from 1970, as NumPy does these units.
_PERIOD_UNITS = {
    "Y-DEC": "Y",
    "A-DEC": "Y",
    "M": "M",
    "D": "D",
    "h": "h",
    "H": "h",
    "min": "m",
    "T": "m",
    "s": "s",
    "S": "s",
}
_QUARTERS = "Q-DEC"


def open_parquet(stream: Stream, options: ReadOptions) -> Source:
    content = stream.path or stream.whole()
    if _PART_HOUR_ZONE.search(base64.b64decode(pl.read_parquet_metadata(content).get("ARROW:schema", ""))):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"  # Polars would panic; such times become UTC below
    table = pl.scan_parquet(content, glob=False, hive_partitioning=False)

    def rows(start: int, count: int) -> pl.DataFrame:
        frame = table.slice(start, count).collect()
        return pl.DataFrame([_usable(column, stream.name) for column in frame])

    return indexed_source(stream.name, table.select(pl.len()).collect().item(), rows, options)


def _usable(column: pl.Series, source: str) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.dt.convert_time_zone("UTC")
    if not isinstance(dtype, pl.BaseExtension):
        return column
    stored = column.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return stored
    frequency = json.loads(dtype.ext_metadata() or "{}").get("freq")
    if frequency == _QUARTERS:
        return (stored // 4 + 1970).cast(pl.String) + "Q" + (stored % 4 + 1).cast(pl.String)
    if frequency not in _PERIOD_UNITS:
        raise InputError(
            f"{source}: column {quoted(column.name)} holds pandas periods of {quoted(frequency)}; save them as dates"
        )
    texts = np.datetime_as_string(stored.fill_null(0).to_numpy().astype(f"M8[{_PERIOD_UNITS[frequency]}]"))
    return pl.Series(column.name, texts.tolist(), pl.String).set(stored.is_null(), None)
