"""What formats that know their number of rows share."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from oddrow.tables import limits
from oddrow.tables.account import Account
from oddrow.tables.names import distinct
from oddrow.tables.series import flattened
from oddrow.tables.source import Chunk, ReadOptions, Source, with_points

_CHUNK_CELLS = 2_000_000
_NARROWEST = 8  # columns; a narrower table still gets no more rows in a chunk


def indexed_source(
    name: str,
    height: int,
    rows: Callable[[int, int], pl.DataFrame],
    options: ReadOptions,
    numbers: np.ndarray | None = None,
) -> Source:
    """`rows` takes a start and a count. `numbers` are those of a sheet's rows, whose others the caller counts."""
    schema = rows(0, 0).schema
    limits.check(len(schema), limits.COLUMNS, f"{name}: the number of columns", "columns")
    names = dict(zip(schema, distinct(schema), strict=True))

    def chunks(account: Account) -> Iterator[Chunk]:
        is_sheet = numbers is not None  # where one column can mix typed numbers with text
        marks = options.marks(trusts_points=is_sheet)
        step = _CHUNK_CELLS // max(len(schema), _NARROWEST)
        account.lines += height
        for start in range(0, height, step):
            frame = rows(start, step).rename(names)
            stop = start + frame.height
            lines = np.arange(start + 1, stop + 1) if numbers is None else numbers[start:stop]
            yield with_points(Chunk(frame, flattened(frame), name, lines, unit="row"), marks, account)

    renamed = pl.Schema(zip(names.values(), schema.values(), strict=True))
    return Source(name, lambda: renamed, chunks, headings={new: old for old, new in names.items()}, unit="row")
