"""Finding rows that were entered twice, in a table where rows do not repeat by chance or by habit."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from oddrow.columns.codec import AS_ASKED
from oddrow.columns.ignored import IDENTIFIER, OUR_OUTPUT, ROW_COUNTER
from oddrow.columns.schema import Schema
from oddrow.engine.runners import Runner
from oddrow.engine.sampling import Sample
from oddrow.errors import quoted
from oddrow.model.repeats import Repeats, row_hashes
from oddrow.tables.source import Chunk

_FEW_ROWS, _FEW_SHARE = 6, 0.01  # with more repeats than both, they are the table's habit
_BY_CHANCE = 0.05  # of the repeats found, at most, may be expected of chance
_MOST_ROWS = 5_000_000  # two hashes and an identifier of each are held in memory


def find_repeats(runner: Runner, sample: Sample, schema: Schema) -> Repeats | None:
    """Rows equal in all but their identifiers. The later is the repeat; without identifiers, both are."""
    unused = {column.name: column.why for column in schema.columns if not column.features}
    identifiers = [name for name, why in unused.items() if why in (IDENTIFIER, ROW_COUNTER)]
    content = [name for name in schema.names if unused.get(name) not in (IDENTIFIER, ROW_COUNTER, OUR_OUTPUT, AS_ASKED)]
    hashed = partial(_hashed, content=content, identifiers=identifiers)
    rows, total = hashed(sample.rows), sample.totals.total()
    if total > _MOST_ROWS or _are_many(rows):
        return None
    if sample.is_partial:
        rows = pl.concat(runner.each(partial(_of_chunk, hashed=hashed), "Comparing"))
    count = rows.height - rows["content"].n_unique()
    if not count or _are_many(rows):
        return None
    if _chance_repeats(sample.rows, content) * (total / sample.rows.height) ** 2 > _BY_CHANCE * count:
        return None
    return Repeats((*content, *identifiers), _reasons(rows, identifiers))


def _reasons(rows: pl.DataFrame, identifiers: Sequence[str]) -> dict[int, str]:
    originals: dict[int, tuple[int, str]] = {}
    reasons = {}
    for content, whole, name in rows.filter(pl.col("content").is_duplicated()).rows():
        if content not in originals:
            originals[content] = whole, name
        elif whole == originals[content][0]:
            reasons[whole] = "entered twice"
        else:
            reasons[whole] = f"entered twice (the same as {identifiers[0]} {quoted(originals[content][1])})"
    return reasons


def _hashed(rows: pl.DataFrame, content: Sequence[str], identifiers: Sequence[str]) -> pl.DataFrame:
    hashes = {"content": row_hashes(rows, content), "whole": row_hashes(rows, [*content, *identifiers])}
    has_name = identifiers and identifiers[0] in rows.columns
    name = rows[identifiers[0]] if has_name else pl.lit(None)
    return pl.DataFrame(hashes).with_columns(name=name.cast(pl.String) + "")  # a copy, which frees the chunk


def _of_chunk(chunk: Chunk, hashed: partial[pl.DataFrame]) -> pl.DataFrame:
    return hashed(chunk.values)


def _are_many(rows: pl.DataFrame) -> bool:
    return rows.height - rows["content"].n_unique() > max(_FEW_ROWS, _FEW_SHARE * rows.height)


def _chance_repeats(rows: pl.DataFrame, names: Sequence[str]) -> float:
    """Pairs of rows that differ in one column alone, times the chance that two cells there agree, at its worst."""
    distinct = rows.filter(row_hashes(rows, names).is_first_distinct())
    hashes = [distinct[name].hash(seed).to_numpy() for seed, name in enumerate(names)]
    whole, all_pairs = np.sum(hashes, axis=0), max(distinct.height * (distinct.height - 1) / 2, 1)
    # A sum of hashes, less one of them, is a hash of the other columns.
    return max(_pairs(whole - own) * (_pairs(own) + 1) / all_pairs for own in hashes)


def _pairs(hashes: np.ndarray) -> float:
    """Of equal ones."""
    counts = pl.Series(hashes).unique_counts().cast(pl.Float64)
    return float((counts * (counts - 1)).sum()) / 2
