"""Which rows are confirmed normal, which are known anomalies, and which are neither."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import InputError, listed
from oddrow.tables.cells import is_blank, text_of, value_key

UNLABELLED, NORMAL, ANOMALY = 0, 1, 2
_AS_NUMBERS = {"true": "1", "false": "0"}  # a boolean column is saved as either


def label_key(label: object) -> str:
    key = value_key(label).casefold()
    return _AS_NUMBERS.get(key, key)


def label_text(label: object) -> str:
    """A label to show. A blank makes pandas hold whole numbers as floats, which must not show."""
    text = text_of(label)
    return text.removesuffix(".0") if text.lstrip("-").removesuffix(".0").isdigit() else text


def several(labels: Any) -> tuple[object, ...]:
    """From None, one label, or a collection of them."""
    if isinstance(labels, set | frozenset):
        return tuple(sorted(labels, key=str))
    if isinstance(labels, tuple | list | np.ndarray):
        return tuple(labels)
    return () if labels is None else (labels,)


@dataclass(frozen=True)
class LabelRule:
    """With `rest_are_anomalies`, every other label that is not blank marks an anomaly."""

    normal: tuple[object, ...] = ()
    anomaly: tuple[object, ...] = ()
    rest_are_anomalies: bool = False

    def __post_init__(self) -> None:
        if both := [label for label in self.normal if label_key(label) in map(label_key, self.anomaly)]:
            raise InputError(f"{listed(both)} cannot mark both normal rows and anomalies")

    @classmethod
    def of_two_classes(cls, normal: Any, anomaly: Any) -> LabelRule:
        """If only normal labels are named, the rest are anomalies: the rule of the command, and of evaluation."""
        normal, anomaly = several(normal), several(anomaly)
        return cls(normal, anomaly, rest_are_anomalies=bool(normal) and not anomaly)

    @property
    def names_any(self) -> bool:
        return bool(self.normal or self.anomaly)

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
