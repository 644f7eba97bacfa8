"""Dask DataFrames: each partition goes through the same code as a table in memory, on its own worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.base import compute
from dask.dataframe.dispatch import make_meta
from dask.delayed import delayed

from oddrow.engine.dask_tasks import Task, merged_as_tree
from oddrow.engine.runners import Local, Merge, Work
from oddrow.errors import InputError
from oddrow.tables.memory import MemoryTable


@dataclass(frozen=True)
class OnPartitions:
    frame: Any
    y: Any
    decimal: str | None
    folder: None = None

    def __post_init__(self) -> None:
        y = self.y
        if y is not None and not (isinstance(y, dd.Series) and y.npartitions == self.frame.npartitions):
            raise InputError("with a Dask table, y must be a Dask Series with the same partitions")

    @property
    def table(self) -> MemoryTable:
        return MemoryTable(make_meta(self.frame))

    def each[Result](self, work: Work[Result], title: str) -> Iterator[Result]:
        for outcome in compute(*self._pending(lambda local: list(local.each(work)))):
            yield from outcome.received() or ()

    def merged[Result](self, work: Work[Result], merge: Merge[Result], title: str) -> Result | None:
        pending = self._pending(lambda local: local.merged(work, merge))
        return merged_as_tree(pending, merge, lambda join, *some: delayed(join)(*some)).compute().received()

    def _pending(self, run: Callable[[Local], Any]) -> list[Any]:
        # Unoptimised, as the optimiser may fuse the partitions of the table and of y differently.
        parts = self.frame.to_delayed(optimize_graph=False)
        labels = [None] * len(parts) if self.y is None else self.y.to_delayed(optimize_graph=False)
        task = delayed(Task(_on_partition, run, self.decimal))
        return [task(*pair, number) for number, pair in enumerate(zip(parts, labels, strict=True))]


def _on_partition(run: Callable[[Local], Any], decimal: str | None, part: Any, y: Any, number: int) -> Any:
    return run(Local(MemoryTable(part, y, decimal, number))) if len(part) else None


def lazy_frame(frame: Any, function: Callable[[Any], Any]) -> Any:
    """`function`, from pandas to pandas, on each partition. On no rows it gives the result's columns and types."""
    return frame.map_partitions(function, meta=function(make_meta(frame)))


def numbered_frame(frame: Any, function: Callable[[Any, int], Any]) -> Any:
    """The same, for a function that also takes the number that `OnPartitions` gave each partition."""
    parts = frame.to_delayed(optimize_graph=False)
    parts = [delayed(function)(part, at) for at, part in enumerate(parts)]
    return dd.from_delayed(
        parts, function(make_meta(frame), 0), frame.divisions if frame.known_divisions else None, verify_meta=False
    )


def as_series(values: Any, part: Any, name: str, dtype: type) -> Any:
    return pd.Series(values, part.index, dtype, name)
