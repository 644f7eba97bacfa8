"""Columns that alone tell the labelled anomalies from the other rows. They are often made from the label."""

import numpy as np

from oddrow.columns.schema import Schema
from oddrow.errors import listed, option, warn
from oddrow.maths.spacing import thinned

_FEWEST_LABELS, _MOST_ROWS = 20, 5000  # of each class
_MANY_LABELS = 1000  # so many do not share one value by chance
_NEARLY_ALL, _ALL_BUT_SLIPS = 0.999, 0.9999  # of a class
_BLANK = -1e308  # below every number, so that blanks are a value of their own
# How far apart the two classes must lie, from 0 to 1. Less will do where one of them has a single value.
_APART, _APART_IF_ANOMALIES_AGREE, _APART_IF_NEVER_SET = 0.99, 0.7, 0.1


def warn_of_giveaways(schema: Schema, ordinary: np.ndarray, anomalies: np.ndarray) -> None:
    if min(len(ordinary), len(anomalies)) < _FEWEST_LABELS:
        return
    ordinary, anomalies = (np.nan_to_num(thinned(rows, _MOST_ROWS), nan=_BLANK) for rows in (ordinary, anomalies))
    telling = [
        column.name
        for column, slots in zip(schema.used, schema.slots, strict=True)
        if any(_gives_away(schema.features[slot].kind, ordinary[:, slot], anomalies[:, slot]) for slot in slots)
    ]
    if telling:
        remedy = option("column_roles={name: 'ignore'}", "--ignore")
        warn(f"{listed(telling)} alone can give the label away; if that is an accident, use {remedy}")


def _gives_away(kind: str, ordinary: np.ndarray, anomalies: np.ndarray) -> bool:
    values, codes = np.unique(np.r_[ordinary, anomalies], return_inverse=True)
    usual, odd = (np.bincount(part, minlength=len(values)) / len(part) for part in np.split(codes, [len(ordinary)]))
    if kind == "category":
        anomalies_agree = len(anomalies) > _MANY_LABELS and odd.max() > _NEARLY_ALL
        return bool(np.abs(usual - odd).sum() / 2 > (_APART_IF_ANOMALIES_AGREE if anomalies_agree else _APART))
    is_never_set = kind == "boolean" and usual.max() > _ALL_BUT_SLIPS
    return bool(np.abs(np.cumsum(usual - odd)).max() > (_APART_IF_NEVER_SET if is_never_set else _APART))
