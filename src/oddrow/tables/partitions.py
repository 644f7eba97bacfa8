"""Dask DataFrames: each partition goes through the same code as a table in memory, on its own worker."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddrow.errors import InputError
from oddrow.tables.frames import is_from
from oddrow.tables.labels import python_labels
from oddrow.tables.sampling import Sample, Sampling, merge

_FAN_IN = 4


def as_tree(items: list[Any], join: Callable[..., Any]) -> Any:
    """One item from many, joined a few at a time so that no worker holds more than those."""
    while len(items) > 1:
        items = [join(*items[start : start + _FAN_IN]) for start in range(0, len(items), _FAN_IN)]
    return items[0]


def merge_some(*samples: Sample | None) -> Sample | None:
    return merge(sample for sample in samples if sample is not None)


def sample_partitions(table: Any, y: Any, sampling: Sampling) -> Sample | None:
    from dask.delayed import delayed

    if y is not None and not (is_from("dask", y) and y.npartitions == table.npartitions):
        raise InputError("with a Dask table, y must be a Dask Series with the same partitions")
    # Unoptimised, as the optimiser may fuse the partitions of the table and of y differently.
    parts = table.to_delayed(optimize_graph=False)
    labels = [None] * len(parts) if y is None else y.to_delayed(optimize_graph=False)
    sampler = delayed(_PartSampler(sampling))
    samples = [sampler(*pair, number) for number, pair in enumerate(zip(parts, labels, strict=True))]
    return as_tree(samples, delayed(merge_some)).compute()


class _PartSampler:
    """Not a dataclass, which Dask would take apart."""

    def __init__(self, sampling: Sampling) -> None:
        self.sampling = sampling

    def __call__(self, part: Any, y: Any, number: int) -> Sample | None:
        labels = None if y is None else python_labels(y, len(part))
        return Sample.of_table(part, labels, self.sampling, number) if len(part) else None


def per_partition(method: Callable[[Any], np.ndarray], table: Any, dtype: type) -> Any:
    """`method(table)`, or for a Dask table a lazy Series of it."""
    if not is_from("dask", table):
        return method(table)
    import pandas as pd

    name = method.__name__
    return table.map_partitions(lambda part: pd.Series(method(part), part.index, name=name), meta=(name, dtype))
