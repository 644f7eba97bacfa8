"""From features to the inputs that a method sees, and how far a row leaves all that training showed.

Inputs are, in order: scaled numbers, a flag for each number that was ever blank, a flag for
each frequent category value, and for each category the rarity of any other value.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from oddrow.columns.codec import UNSEEN, Feature
from oddrow.columns.schema import Schema
from oddrow.maths.arrays import Array, clamp, columns_at, look_up, namespace, row_sum
from oddrow.maths.layers import Standardiser
from oddrow.maths.params import Params
from oddrow.maths.robust import finite, typical_deviation

Scaling = Literal["auto", "standard", "soft", "range"]

_LARGEST_DEVIATION = 1e33  # sums of these are still float32
_LEAST_FLAG_DEVIATION = 0.2  # or the rarest normal values would outweigh everything else
_MOST_FLAGS, _FLAGS_AMONG_MANY = 80, 24
_SURPRISING = 0.005  # new category values count as novel if fewer training rows than this share had one


class InputStyle(NamedTuple):
    """How a method wants its inputs."""

    scaling: Scaling = "standard"
    keeps_shares: bool = False  # columns of proportions that are mostly near 0 or 1 stay as they are
    scales_flags: bool = False  # categories are put in deviations too, so that a rare value stands out
    saturates: bool = False  # the method's score stops rising far from the data, so novelty must take over early


class InputKinds(NamedTuple):
    """What kind of value each input holds."""

    is_binary: np.ndarray  # (inputs,)
    groups: np.ndarray  # (inputs, categories): 1 where the input belongs to the category

    @property
    def is_flag(self) -> np.ndarray:
        return self.groups.sum(axis=1) > 0


class NumberScaler(Params, frozen=True):
    centre: Annotated[Array, "numbers"]
    scale: Annotated[Array, "numbers"]
    low: Annotated[Array, "numbers"]  # scaled; a value beyond these two ends is novel
    high: Annotated[Array, "numbers"]
    to_deviations: Annotated[Array, "numbers"]
    is_constant: Annotated[Array, "numbers"]
    never_blank: Annotated[Array, "numbers"]
    blank_columns: Annotated[Array, "sometimes_blank"]
    blank_above: Annotated[Array, "numbers"]  # where positive, a larger value counts as a blank
    is_softened: Annotated[Array | None, "numbers"]
    largest_deviation: float = _LARGEST_DEVIATION
    largest_input: float = 1e4  # beyond it only novelty rises, so no method has to survive wilder inputs

    def __call__(self, numbers: Array) -> tuple[list[Array], Array]:
        xp, has_blank_flags = namespace(numbers), self.blank_columns.shape[0] > 0
        scaled = xp.astype(clamp((numbers - self.centre) / self.scale, self.largest_deviation), xp.float32)
        is_blank = xp.isnan(scaled)
        if has_blank_flags:
            is_blank = is_blank | ((xp.abs(numbers) > self.blank_above) & (self.blank_above > 0))
        scaled = xp.where(is_blank, 0.0, scaled)
        blank = xp.astype(is_blank, xp.float32)
        excess = xp.abs(scaled - xp.minimum(xp.maximum(scaled, self.low), self.high)) * (1 - blank)
        surprises = xp.astype(excess > 0, xp.float32) * self.is_constant + blank * self.never_blank
        novelty = xp.max(surprises, axis=1) + xp.log(1 + row_sum(excess * self.to_deviations))
        scaled = clamp(scaled, self.largest_input)
        if self.is_softened is not None:
            scaled = scaled + self.is_softened * (xp.asinh(scaled) - scaled)
        return [scaled, columns_at(blank, self.blank_columns)] if has_blank_flags else [scaled], novelty


class CategoryScaler(Params, frozen=True):
    flag_columns: Annotated[Array, "flags"]
    flag_codes: Annotated[Array, "flags"]
    rarity: Annotated[Array, "values"]  # of every category's values, end to end
    starts: Annotated[Array, "categories"]  # where each one's code 0 is in `rarity`
    never_unseen: Annotated[Array, "categories"]
    standardiser: Standardiser | None

    def __call__(self, codes: Array) -> tuple[list[Array], Array]:
        xp = namespace(codes)
        codes = xp.astype(codes, xp.float32)
        flags = look_up(self.rarity, codes + self.starts)
        if self.flag_codes.shape[0]:
            is_value = columns_at(codes, self.flag_columns) == self.flag_codes
            flags = xp.concat([xp.astype(is_value, xp.float32), flags], axis=1)
        novelty = xp.max(xp.astype(codes < 0, xp.float32) * self.never_unseen, axis=1)
        return [flags if self.standardiser is None else self.standardiser(flags)], novelty


class Scaler(Params, frozen=True):
    numbers: NumberScaler
    categories: CategoryScaler | None
    novelty_weight: float = 0.0  # in the units of the method's score, so it is set after the method's fit

    def __call__(self, features: Array) -> tuple[Array, Array]:
        """Inputs (n, inputs), and novelty (n,): 0 for a row within what training showed, and unbounded above."""
        count = self.numbers.centre.shape[0]
        results = [self.numbers(features[:, :count])] if count else []
        if self.categories is not None:
            results.append(self.categories(features[:, count:]))
        parts = [part for inputs, _ in results for part in inputs]
        first, *others = (novelty for _, novelty in results)
        return namespace(features).concat(parts, axis=1) if len(parts) > 1 else parts[0], sum(others, first)


def is_short_table(rows: int, width: int) -> bool:
    return width > 30 and rows < 2 * width


def flag_count(category: Feature) -> int:
    return category.repeated_values if category.repeated_values <= _MOST_FLAGS else _FLAGS_AMONG_MANY


def fit_scaler(schema: Schema, features: np.ndarray, style: InputStyle) -> tuple[Scaler, InputKinds]:
    if style.scaling == "auto":
        # Among so many columns, most fresh rows would lie far out in some that were seldom non-zero.
        style = style._replace(scaling="soft" if is_short_table(*features.shape) else "standard")
    count = schema.number_count
    is_boolean = np.array([feature.kind == "boolean" for feature in schema.features[:count]], bool)
    numbers, is_binary = _fit_numbers(features[:, :count], is_boolean, style)
    categories = _fit_categories(schema.categories, features[:, count:], style) if schema.categories else None

    each_category = np.arange(len(schema.categories))
    owners = np.r_[categories.flag_columns if categories else [], each_category]
    leading = np.r_[is_binary, np.ones(len(numbers.blank_columns), bool)]
    groups = np.r_[np.full(len(leading), -1), owners][:, None] == each_category
    return Scaler(numbers, categories), InputKinds(np.r_[leading, np.zeros(len(owners), bool)], groups)


def _fit_numbers(raw: np.ndarray, is_boolean: np.ndarray, style: InputStyle) -> tuple[NumberScaler, np.ndarray]:
    """The scaler, and which numbers it leaves as they are, between 0 and 1."""
    numbers = finite(raw)
    blank = np.isnan(numbers)
    median, typical = typical_deviation(numbers)
    filled = np.where(blank, median, numbers)
    low, high = filled.min(axis=0), filled.max(axis=0)
    # One wild training value must not flatten the rest of its column.
    offsets = (filled - median).clip(-1e6 * typical, 1e6 * typical)
    unit = np.where(typical > 0, typical, 1.0)
    centre, spread = median + offsets.mean(axis=0), (offsets / unit).std(axis=0) * unit
    is_constant = high - low <= 1e-12 * np.abs(median) + 1e-150
    spread = np.where(is_constant, np.maximum(np.abs(median), 1.0), spread)
    is_binary = is_boolean
    if style.keeps_shares:
        is_near_the_ends = (np.abs(filled - 0.5) > 0.45).mean(axis=0) > 0.5
        is_binary = is_boolean | ((low >= 0) & (high <= 1) & ~is_constant & is_near_the_ends)
    scale = np.where(is_constant, spread, np.ptp(offsets, axis=0)) if style.scaling == "range" else spread
    centre, scale = np.where(is_binary, 0.0, centre), np.where(is_binary, 1.0, scale)
    margin = np.where(is_constant, 1e-6, 1.0 if style.saturates else 1000.0) * spread
    scaler = NumberScaler(
        centre=centre,
        scale=scale,
        low=clamp((low - margin - centre) / scale, _LARGEST_DEVIATION).astype(np.float32),
        high=clamp((high + margin - centre) / scale, _LARGEST_DEVIATION).astype(np.float32),
        to_deviations=np.minimum(scale / spread, 1e3).astype(np.float32),
        is_constant=is_constant.astype(np.float32),
        never_blank=(~blank.any(axis=0)).astype(np.float32),
        blank_columns=np.flatnonzero(blank.any(axis=0)),
        # Infinity is a blank in a column that had it in training, and an extreme value in any other.
        blank_above=np.where(np.isinf(raw).any(axis=0), 1e300, -1.0),
        is_softened=(~is_binary).astype(np.float32) if style.scaling == "soft" else None,
    )
    return scaler, is_binary


def _fit_categories(categories: tuple[Feature, ...], codes: np.ndarray, style: InputStyle) -> CategoryScaler:
    flag_counts = list(map(flag_count, categories))
    rarities = []
    for category, flagged in zip(categories, flag_counts, strict=True):
        others = np.r_[0.5, category.counts[flagged:]]  # an unseen value counts as half a row
        rarity = 1 + np.log(others.max() / others) / 4
        rarities.append(np.r_[rarity[0], np.zeros(flagged), rarity[1:]])
    unseen = (codes == UNSEEN).sum(axis=0)
    scaler = CategoryScaler(
        flag_columns=np.repeat(np.arange(len(categories)), flag_counts),
        flag_codes=np.concatenate([np.arange(count) for count in flag_counts]).astype(np.float32),
        rarity=np.concatenate(rarities).astype(np.float32),
        starts=np.cumsum([1, *map(len, rarities[:-1])]).astype(np.float32),
        never_unseen=(unseen <= _SURPRISING * len(codes)).astype(np.float32),
        standardiser=None,
    )
    if not style.scales_flags or style.scaling == "range":
        return scaler
    (flags,), _ = scaler(codes[:: -(-len(codes) // 50_000)])
    gain = 1 / np.maximum(flags.std(axis=0), _LEAST_FLAG_DEVIATION)
    return replace(scaler, standardiser=Standardiser(flags.mean(axis=0), gain))
