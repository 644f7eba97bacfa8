"""Which rows are confirmed normal, which are known anomalies, and which are neither."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import InputError, listed
from oddrow.tables.cells import is_blank, text_of, value_key
from oddrow.tables.frames import as_series, as_text, is_from

UNLABELLED, NORMAL, ANOMALY = 0, 1, 2
_AS_NUMBERS = {"True": "1", "true": "1", "False": "0", "false": "0"}  # in Python, True is 1


def label_key(label: object) -> str:
    return value_key(label).casefold()


@dataclass(frozen=True)
class LabelRule:
    """With `rest_are_anomalies`, every other label that is not blank marks an anomaly."""

    normal: tuple[object, ...] = ()
    anomaly: tuple[object, ...] = ()
    rest_are_anomalies: bool = False

    def __post_init__(self) -> None:
        if both := [label for label in self.normal if label_key(label) in map(label_key, self.anomaly)]:
            raise InputError(f"{listed(both)} cannot mark both normal rows and anomalies")

    def status_of(self, label: object) -> int:
        key = label_key(label)
        if key in map(label_key, self.normal):
            return NORMAL
        if key in map(label_key, self.anomaly) or (self.rest_are_anomalies and not is_blank(label)):
            return ANOMALY
        return UNLABELLED

    def statuses(self, labels: pl.Series) -> np.ndarray:
        distinct = labels.unique()
        statuses = [self.status_of(label) for label in distinct]
        return labels.replace_strict(distinct, statuses, return_dtype=pl.Int8).to_numpy().astype(np.int8)

    def describe_absent(self, found: Iterable[object]) -> str | None:
        """A complaint about named labels that occur nowhere: more likely a slip than a fact."""
        labels = list(found)
        keys = set(map(label_key, labels))
        if not (absent := [label for label in (*self.normal, *self.anomaly) if label_key(label) not in keys]):
            return None
        seen = listed(sorted({text_of(label) for label in labels} - {""}), 40) or "none"
        return f"no row has the label {listed(absent)} (labels found: {seen})"


def python_rule(normal: Any, anomaly: Any, rest_are_anomalies: bool = False) -> LabelRule:
    def several(labels: Any) -> tuple[object, ...]:
        is_many = isinstance(labels, tuple | list | set | frozenset | np.ndarray)
        return (
            () if labels is None else tuple(_AS_NUMBERS.get(str(one), one) for one in (labels if is_many else [labels]))
        )

    return LabelRule(several(normal), several(anomaly), rest_are_anomalies)


def python_labels(y: Any, rows: int) -> pl.Series:
    is_column = isinstance(y, pl.Series | list | tuple) or (is_from("pandas", y) and y.ndim == 1)
    column = as_series(y if is_column else np.asarray(y).ravel())
    if len(column) != rows:
        raise InputError(f"y has {len(column):,} labels for {rows:,} rows")
    return as_text(column).replace(_AS_NUMBERS)
