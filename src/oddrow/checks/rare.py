"""Cells that are odd by being seldom: a new or rare value, a blank, a change in a column that hardly changes.

Each counts by the share of training rows that had, in any column, a cell as seldom as it.
"""

from typing import Annotated, Self

import numpy as np

from oddrow.checks.strength import CERTAIN, SURE, Known
from oddrow.columns.frequencies import Frequencies
from oddrow.columns.schema import Schema
from oddrow.maths.arrays import Array, columns_at, look_up, namespace
from oddrow.maths.params import Params
from oddrow.maths.spacing import thinned

_SILENT_SHARE = 0.01  # a cell says nothing if this share of the rows has one as seldom
_NEVER = 0.1  # rows' worth of what training never showed
_GLANCE = 101  # rows, to find the value that nearly all have
_STRONGEST = 0.9 * SURE  # being seldom proves no error


class RareValues(Params, frozen=True):
    """All but `slots`, `usual` and `starts` are strengths."""

    blank: Annotated[Array, "numbers"]
    slots: Annotated[Array, "steady"]  # of the numbers that nearly always have one value
    usual: Annotated[Array, "steady 2"]  # that value, give or take rounding
    changed: Annotated[Array, "steady"]
    values: Annotated[Array, "codes"]  # of every category's values, end to end
    starts: Annotated[Array, "categories"]  # where each one's code 0 is in `values`

    def strongest(self, features: Array) -> Array:
        xp = namespace(features)
        first, *others = (xp.max(part, axis=1) for part in self._parts(features).values())
        for other in others:
            first = xp.maximum(first, other)
        return xp.astype(first, xp.float64)

    def strengths(self, features: np.ndarray) -> np.ndarray:
        """(rows, features)."""
        count, result = len(self.blank), np.zeros(features.shape)
        slots = {"blank": slice(count), "changed": self.slots, "values": slice(count, None)}
        for kind, part in self._parts(features).items():
            result[:, slots[kind]] += part
        return result

    def _parts(self, features: Array) -> dict[str, Array]:
        xp, count, parts = namespace(features), self.blank.shape[0], {}
        if count:
            parts["blank"] = xp.astype(xp.isnan(features[:, :count]), xp.float32) * self.blank
        if self.slots.shape[0]:
            steady = columns_at(features, self.slots)
            differs = (steady < self.usual[:, 0]) | (steady > self.usual[:, 1])
            parts["changed"] = xp.astype(differs, xp.float32) * self.changed
        if self.starts.shape[0]:
            parts["values"] = look_up(self.values, features[:, count:] + self.starts)
        return parts

    @classmethod
    def fit(cls, schema: Schema, known: Known) -> Self:
        """Each kind of cell gets two counts of like cells: as a later row finds it, and as a training row does."""
        count, rows = schema.number_count, len(known.features)
        numbers, codes = known.features[:, :count], known.features[:, count:].T.astype(int) + 1
        is_blank = ~np.isfinite(numbers)
        blanks = is_blank.sum(axis=0)
        # Where most columns have blanks, the one that happens to have none is no different.
        blanks = blanks + (np.median(blanks) if count > 2 else 0)
        slots, usual, is_changed = _steady(numbers)
        changes = is_changed.sum(axis=0)
        frequencies = [Frequencies(category, own - 1) for category, own in zip(schema.categories, codes, strict=True)]
        own_counts = [np.where(is_blank, blanks - 1, rows), np.where(is_changed, changes - 1, rows)]
        own_counts += [one.own_as_rare[own, None] for one, own in zip(frequencies, codes, strict=True)]
        rarest = np.sort(np.min([part.min(axis=1, initial=rows) for part in own_counts], axis=0))

        def strength(counts: np.ndarray, is_vouched: np.ndarray) -> np.ndarray:
            share = (np.maximum(np.searchsorted(rarest, counts, "right"), counts) + _NEVER) / rows
            return np.where(is_vouched, 0, np.clip(np.log10(_SILENT_SHARE / share), 0, _STRONGEST)).astype(np.float32)

        values = []
        for category, one, own in zip(schema.categories, frequencies, codes, strict=True):
            is_vouched = np.isin(np.arange(len(one.counts)), own[known.is_vouched])
            values.append(strength(one.as_rare, is_vouched))
            values[-1][[code + 1 for code in category.faults if not is_vouched[code + 1]]] = CERTAIN
        return cls(
            blank=strength(blanks, is_blank[known.is_vouched].any(axis=0)),
            slots=slots,
            usual=usual,
            changed=strength(changes, is_changed[known.is_vouched].any(axis=0)),
            values=np.concatenate([np.zeros(0, np.float32), *values]),
            starts=np.cumsum([1.0, *map(len, values)])[:-1],
        )


def _steady(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that nearly always have one value, the bounds of that value, and which of their cells differ."""
    some = np.sort(thinned(numbers, _GLANCE), axis=0)  # so common a value is the median of any sample
    middle = np.maximum(np.isfinite(some).sum(axis=0) - 1, 0) // 2
    median = np.nan_to_num(some[middle, np.arange(numbers.shape[1])]).clip(-1e300, 1e300)
    usual = median[:, None] + np.array([-1e-6, 1e-6]) * np.maximum(np.abs(median), 1e-100)[:, None]
    differs = (numbers < usual[:, 0]) | (numbers > usual[:, 1])
    slots = np.flatnonzero(differs.sum(axis=0) <= _SILENT_SHARE * np.isfinite(numbers).sum(axis=0))
    return slots, usual[slots], differs[:, slots]
