"""Numbers far from what their group has: an amount for that vendor, a rate for that grade."""

from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from oddrow.checks.far import fit_tails
from oddrow.checks.strength import Known, silent_depth
from oddrow.columns.schema import Schema
from oddrow.maths.arrays import Array, columns_at, look_up, namespace, row_maxima
from oddrow.maths.params import Params
from oddrow.maths.robust import finite
from oddrow.maths.spacing import thinned
from oddrow.maths.tails import Tails

_FEWEST_ROWS = 5  # in a group, before it has a habit
_LEAST_EXPLAINED = 0.25  # of a number's variance, by its category
_MOSTLY_ONE_VALUE = 0.6
_MOST_PAIRS = 16
_SEARCH_ROWS, _SEARCH_CELLS = 5000, 20_000_000  # the second is over all pairs of a number and a category
_POOLING = 8.0  # rows' worth of the other groups' spread that each group's own is drawn to
_LEAST_SPREAD = 0.05  # of the column's; a fixed price may still change a little
_LEAST_SLOPE = 0.7  # spreads, for one deviation: offsets that are nearly all 0 must not make the tail steep
_OFTEN, _FEW_ERRORS = 0.02, 5  # a share of the rows, and a number
_HABIT_SPREADS = 2.5  # how far out such rows may lie
_WILD = 1e30  # so far out a value needs no group to be found
# Unlike a far value, one that is wrong for its group often escapes the method, so it counts sooner.
_ALLOWANCE, _EDGE_SHARE, _DEVIATIONS_PER_STRENGTH = -0.7, 0.01, 0.5
_SKEWED = 2.5  # one half of a column this much longer than the other: then it is ratios that matter


class Pair(NamedTuple):
    """The slots of two features."""

    number: int
    key: int


class GroupValues(Params, frozen=True, dict=True):
    """A number is put through asinh, and taken as an offset from its group's centre, in units of its group's spread."""

    numbers: Annotated[Array, "pairs"]  # slots
    keys: Annotated[Array, "pairs"]
    knee: Annotated[Array, "pairs"]
    floor: Annotated[Array, "pairs"]  # a value not above it is left out, as a refund is among payments
    starts: Annotated[Array, "pairs"]  # where each key's code 0 is in the two tables
    centres: Annotated[Array, "groups"]
    gains: Annotated[Array, "groups"]  # 1 / spread, and 0 for a group without a habit
    tails: Tails  # of the offsets
    silent_depth: Annotated[Array, "pairs"]
    deviations_per_strength: float = _DEVIATIONS_PER_STRENGTH

    def strengths(self, features: Array) -> Array:
        """(rows, pairs)."""
        return self._strengths_of(self._offsets(features))

    def strongest(self, features: Array) -> Array:
        offsets = self._offsets(features)
        if not isinstance(offsets, np.ndarray):
            return namespace(offsets).max(self._strengths_of(offsets), axis=1)

        def of_cells(cells: np.ndarray, pairs: np.ndarray) -> np.ndarray:
            return replace(
                self, tails=self.tails.of_columns(pairs), silent_depth=self.silent_depth[pairs]
            )._strengths_of(cells)

        low, high = self._silent_range
        return row_maxima(offsets, (offsets < low) | (offsets > high), of_cells)

    def expected(self, features: np.ndarray) -> np.ndarray:
        """The range of nearly all of each row's group; (rows, pairs, 2)."""
        at = (features[:, self.keys] + self.starts).astype(int)
        spreads = 1 / np.where(self.gains[at] > 0, self.gains[at], 1)
        ends = self.centres[at, None] + spreads[..., None] * np.array(self.tails.ends(0.0)).T
        return np.maximum(np.sinh(ends.clip(-70, 70)), self.floor[:, None]) * self.knee[:, None]

    @cached_property
    def _silent_range(self) -> tuple[np.ndarray, np.ndarray]:
        return self.tails.inside(self.silent_depth)

    def _offsets(self, features: Array) -> Array:
        xp, at = namespace(features), columns_at(features, self.keys) + self.starts
        ratios = columns_at(features, self.numbers) / self.knee
        ratios = xp.where((ratios > self.floor) & (ratios < _WILD), ratios, xp.nan)
        # ONNX has asinh in single precision only.
        softened = xp.astype(xp.asinh(xp.astype(ratios, xp.float32)), xp.float64)
        return (softened - look_up(self.centres, at)) * look_up(self.gains, at)

    def _strengths_of(self, offsets: Array) -> Array:
        """Quick to raise an alarm, and slow to be sure of an error."""
        xp, steps = namespace(offsets), (self.tails(offsets) - self.silent_depth) / self.deviations_per_strength
        return xp.minimum(xp.maximum(steps, 0.0), 1.0) + xp.log(xp.maximum(steps, 1.0)) / 2

    @classmethod
    def fit(cls, schema: Schema, known: Known, pairs: list[Pair]) -> Self:
        shapes, centres, gains, offsets = [], [], [], []
        for number, key in pairs:
            softened, *shape = _softened(known.features[:, number])
            groups = known.features[:, key].astype(int) + 1
            shapes.append(shape)
            centre, gain, offset = _habits(softened, groups, len(schema.features[key].counts) + 1)
            centres.append(centre)
            gains.append(gain)
            offsets.append(offset)
        (numbers, keys), (knee, floor) = np.array(pairs).T, np.array(shapes).T
        starts = np.cumsum([1.0, *map(len, centres[:-1])])
        # A group often has a second habit, such as a newer price, so only a very few rows are taken for errors.
        values = np.array(offsets).T
        tails = fit_tails(values, known._replace(may_hold_errors=False), _LEAST_SLOPE, _EDGE_SHARE)
        often = min(max(_OFTEN, _FEW_ERRORS / len(values)), 0.5)
        depth = silent_depth(tails, values, np.full(len(pairs), _ALLOWANCE), known, often)
        return cls(numbers, keys, knee, floor, starts, np.concatenate(centres), np.concatenate(gains), tails, depth)


def find_pairs(schema: Schema, features: np.ndarray) -> list[Pair]:
    """Each number with the category that says most about it, if any says much."""
    numbers = [slot for slot, feature in enumerate(schema.features) if feature.kind == "number" and feature.is_amount]
    keys = range(schema.number_count, len(schema.features))
    if not (numbers and keys):
        return []
    affordable = min(_SEARCH_ROWS, _SEARCH_CELLS // (len(numbers) * len(keys)) + 1)
    rows = thinned(features, affordable)
    found = []
    for number in numbers:
        values = _softened(rows[:, number])[0]
        filled, values = rows[~np.isnan(values)], values[~np.isnan(values)]
        # Where most rows share one value, the others are exceptions in any group.
        if len(filled) < 2 * _FEWEST_ROWS or np.mean(values == np.median(values)) > _MOSTLY_ONE_VALUE:
            continue
        values = values.clip(*np.quantile(values, [0.025, 0.975]))  # errors must not choose the key
        share, key = max((_explained(values, filled[:, key].astype(int) + 1), key) for key in keys)
        if share > _LEAST_EXPLAINED:
            found.append((share, Pair(number, key)))
    return [pair for _, pair in sorted(found, reverse=True)[:_MOST_PAIRS]]


def _explained(values: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance that goes when each value is guessed from the others of its group."""
    sizes, sums = np.bincount(groups)[groups], np.bincount(groups, values)[groups]
    has_habit = (sizes >= _FEWEST_ROWS) & (groups > 0)
    guesses = np.where(has_habit, (sums - values) / np.maximum(sizes - 1, 1), values.mean())
    return float(1 - ((values - guesses) ** 2).mean() / values.var()) if values.var() > 0 else 0.0


def _softened(raw: np.ndarray) -> tuple[np.ndarray, float, float]:
    """And the knee and floor. A small knee turns a skewed column into logarithms; a large one leaves any other be."""
    values = finite(raw)
    sizes = np.abs(values[np.abs(values) > 0])
    if not len(sizes):
        return values, 1.0, -_WILD
    low, quartile, median, high = np.nanquantile(values, [0.05, 0.25, 0.5, 0.95])
    is_skewed = quartile >= 0 and high - median > _SKEWED * (median - max(low, 0))
    knee = max(float(np.quantile(sizes, 0.1) if is_skewed else 10 * np.quantile(sizes, 0.9)), 1e-100)
    floor = 0.0 if is_skewed else -_WILD
    return np.where((values / knee > floor) & (values / knee < _WILD), np.arcsinh(values / knee), np.nan), knee, floor


def _habits(values: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's centre and gain, and each row's offset. Medians, so that a group's errors do not move them."""
    is_filled = ~np.isnan(values) & (groups > 0)
    sizes = np.bincount(groups[is_filled], minlength=count)
    is_used = is_filled & (sizes[groups] >= _FEWEST_ROWS)
    if not is_used.any():
        return np.zeros(count), np.zeros(count), np.full(len(values), np.nan)
    used, members = values[is_used], groups[is_used]
    centres = _quantile_of_each(used, members, count, 0.5)
    distances = np.abs(used - centres[members])
    # The third quartile, as half of a group's rows often have its very median.
    own, pooled = _quantile_of_each(distances, members, count, 0.75), np.quantile(distances, 0.75)
    spreads = np.sqrt((sizes * own**2 + _POOLING * pooled**2) / (sizes + _POOLING))
    # What more than a few of a group's rows do is a habit too, however far from the rest.
    few = np.maximum(_FEW_ERRORS, _EDGE_SHARE * sizes)
    spreads = np.maximum(
        spreads, _quantile_of_each(distances, members, count, 1 - few / (sizes + few)) / _HABIT_SPREADS
    )
    least = _LEAST_SPREAD * np.quantile(np.abs(used - np.median(used)), 0.9) + 1e-6
    gains = (sizes >= _FEWEST_ROWS) / np.maximum(spreads, least)
    return centres, gains, np.where(is_used, (values - centres[groups]) * gains[groups], np.nan)


def _quantile_of_each(values: np.ndarray, groups: np.ndarray, count: int, share: float | np.ndarray) -> np.ndarray:
    """0 for a group without values."""
    ordered, sizes = values[np.lexsort((values, groups))], np.bincount(groups, minlength=count)
    at = np.cumsum(sizes) - sizes + np.round(share * (sizes - 1)).astype(int)
    return np.where(sizes > 0, ordered[at.clip(0, len(ordered) - 1)], 0.0)
