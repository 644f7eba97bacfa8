"""Numbers far outside their column, and placeholders such as −999."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec.structs import replace

from oddrow.checks.strength import CERTAIN, Known, silent_depth
from oddrow.columns.number import PLACEHOLDERS
from oddrow.columns.schema import Schema
from oddrow.maths.arrays import Array, namespace, row_maxima
from oddrow.maths.params import Params
from oddrow.maths.robust import finite
from oddrow.maths.tails import EDGE_SHARE, Tail, Tails

_MOST_PLACEHOLDERS = 0.1  # of a column; a commoner one is how the column writes a blank
_FEWEST_OTHER_VALUES = 5  # distinct; among fewer, 99 is as likely a code or a price
_DEVIATIONS_PER_STRENGTH = 0.65  # about what makes a value ten times rarer, three to four deviations out
_OFTEN = 0.05  # of the rows


class FarValues(Params, frozen=True, dict=True):
    tails: Tails
    silent_depth: Annotated[Array, "numbers"]
    had_infinity: Annotated[Array, "numbers"]  # then infinity is a blank, and not an extreme value
    placeholders: Annotated[Array, "placeholders"]
    is_placeholder: Annotated[Array, "placeholders numbers"]  # 1 where the column's real values are nowhere near it
    deviations_per_strength: float = _DEVIATIONS_PER_STRENGTH
    placeholder_strength: float = CERTAIN

    def strengths(self, numbers: Array) -> Array:
        """(rows, numbers)."""
        xp = namespace(numbers)
        depths = xp.where(xp.isinf(numbers) & (self.had_infinity > 0), 0.0, self.tails(numbers))
        is_marker = (numbers[:, None, :] == self.placeholders[:, None]) & (self.is_placeholder > 0)
        marked = xp.max(xp.astype(is_marker, xp.float64), axis=1) * self.placeholder_strength
        return xp.maximum((depths - self.silent_depth) / self.deviations_per_strength, marked)

    def strongest(self, numbers: Array) -> Array:
        if not isinstance(numbers, np.ndarray):
            return namespace(numbers).max(self.strengths(numbers), axis=1)
        low, high = self._silent_range
        is_outside = (numbers < low) | (numbers > high)
        return row_maxima(numbers, is_outside, lambda cells, columns: self._of_columns(columns).strengths(cells))

    def _of_columns(self, columns: np.ndarray) -> Self:
        own = {name: getattr(self, name)[..., columns] for name in ("silent_depth", "had_infinity", "is_placeholder")}
        return replace(self, tails=self.tails.of_columns(columns), **own)

    @cached_property
    def _silent_range(self) -> tuple[np.ndarray, np.ndarray]:
        """Within it a value has no strength. It stops short of the placeholders, as nearly all rows do."""
        low, high = self.tails.inside(self.silent_depth)
        markers = np.where(self.is_placeholder > 0, self.placeholders[:, None], np.nan)
        is_low = markers < self.tails.upper.edge
        below, above = np.where(is_low, markers, -np.inf), np.where(markers >= self.tails.upper.edge, markers, np.inf)
        highest_below, lowest_above = np.nextafter(below.max(axis=0), np.inf), np.nextafter(above.min(axis=0), -np.inf)
        return np.maximum(low, highest_below), np.minimum(high, lowest_above)

    @classmethod
    def fit(cls, schema: Schema, known: Known) -> Self:
        count = schema.number_count
        raw, placeholders = known.features[:, :count], np.array(PLACEHOLDERS)
        numbers = finite(raw)
        is_trusted = known.is_vouched | (not known.may_hold_errors)
        is_placeholder = np.array([_placeholders_in(column, is_trusted) for column in numbers.T], bool)
        is_placeholder = is_placeholder.reshape(count, len(placeholders))
        for column in np.flatnonzero(np.isin(numbers, placeholders).any(axis=0)):
            stands_for_blank = np.isin(numbers[:, column], placeholders[is_placeholder[column]])
            numbers[stands_for_blank, column] = np.nan
        tails, allowances = fit_tails(numbers, known), np.array([one.allowance for one in schema.features[:count]])
        depth = silent_depth(tails, numbers, allowances + known.allowances, known, _OFTEN)
        had_infinity = np.isinf(raw).any(axis=0).astype(np.float32)
        return cls(tails, depth, had_infinity, placeholders, is_placeholder.T.astype(np.float32))


def fit_tails(values: np.ndarray, known: Known, least_slope: float = 0.0, edge_share: float = EDGE_SHARE) -> Tails:
    """Tails that reach to the vouched rows' values."""
    tails, vouched = Tails.fit(values, known.may_hold_errors, edge_share), values[known.is_vouched]
    return Tails(_reaching(tails.upper, vouched, least_slope), _reaching(tails.lower, -vouched, least_slope))


def _reaching(tail: Tail, values: np.ndarray, least_slope: float) -> Tail:
    edge = np.fmax.reduce(np.r_[tail.edge[None], values], axis=0)
    return replace(tail, edge=edge, slope=np.maximum(tail.slope, least_slope) + tail.bend * (edge - tail.edge))


def _placeholders_in(column: np.ndarray, is_trusted: np.ndarray) -> np.ndarray:
    """Which of the usual placeholders could be nothing else in this column."""
    candidates = np.array(PLACEHOLDERS)
    is_candidate = np.isin(column, candidates)
    others = np.sort(column[~is_candidate & ~np.isnan(column)])
    if np.count_nonzero(np.diff(others)) + 1 < _FEWEST_OTHER_VALUES:
        return np.zeros(len(candidates), bool)
    low, high = others[0], others[-1]
    is_apart = np.maximum(low - candidates, candidates - high) > high - low
    # Beside 0, −1 may be the next whole number.
    has_wrong_sign = (candidates < 0) & ((low > 0) | ((low == 0) & (candidates < -1)))
    is_each = column[is_candidate, None] == candidates
    is_usual = (is_each.sum(axis=0) > _MOST_PLACEHOLDERS * len(column)) | is_each[is_trusted[is_candidate]].any(axis=0)
    return (is_apart | has_wrong_sign) & ~is_usual
