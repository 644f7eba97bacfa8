"""From features to the inputs that a method sees.

Inputs are, in order: scaled numbers, a flag for each number that is often blank, a flag for
each frequent category value, and for each category the rarity of any other value.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from oddrow.columns.codec import Feature
from oddrow.columns.frequencies import Frequencies
from oddrow.columns.schema import Schema
from oddrow.maths.arrays import Array, clamp, columns_at, look_up, namespace
from oddrow.maths.layers import Standardiser
from oddrow.maths.params import Params
from oddrow.maths.robust import finite, typical_deviation
from oddrow.maths.spacing import thinned

Scaling = Literal["auto", "standard", "soft", "range"]

_LEAST_FLAG_DEVIATION = 0.2  # or the rarest normal values would outweigh everything else
_MOST_FLAGS, _FLAGS_AMONG_MANY = 80, 24  # for one category
_SCALING_ROWS = 50_000  # enough to tell a flag's mean and deviation
_FLAGS_IN_ALL = 256  # a fit's time grows with the inputs
_SHARE_AMONG_MANY = 0.005  # of the rows; there the flag of a rarer value would say only that training had it
_OFTEN_BLANK = 0.03  # rarer blanks are left to the checks of single cells, as their flags would outweigh all else


class InputStyle(NamedTuple):
    """How a method wants its inputs."""

    scaling: Scaling = "standard"
    keeps_shares: bool = False  # columns of proportions that are mostly near 0 or 1 stay as they are
    scales_flags: bool = False  # categories are put in deviations too, so that a rare value stands out


class InputKinds(NamedTuple):
    """What kind of value each input holds."""

    is_binary: np.ndarray  # (inputs,)
    groups: np.ndarray  # (inputs, categories): 1 where the input belongs to the category
    zeros: np.ndarray = np.zeros(0)  # what a 0 in each of the leading numbers becomes, and NaN for a boolean

    @property
    def is_flag(self) -> np.ndarray:
        return self.groups.sum(axis=1) > 0

    def after(self, count: int) -> InputKinds:
        """With so many plain numbers before these inputs."""
        is_binary, groups = np.pad(self.is_binary, (count, 0)), np.pad(self.groups, ((count, 0), (0, 0)))
        return InputKinds(is_binary, groups, np.pad(self.zeros, (count, 0), constant_values=np.nan))


class NumberScaler(Params, frozen=True):
    slots: Annotated[Array | None, "scaled"]  # of the numbers that the method sees, unless it sees all
    centre: Annotated[Array, "scaled"]
    scale: Annotated[Array, "scaled"]
    blank_columns: Annotated[Array, "often_blank"]
    blank_above: Annotated[Array, "scaled"]  # where positive, a larger value counts as a blank
    is_softened: Annotated[Array | None, "scaled"]
    largest_input: float = 1e4  # beyond it only the evidence of cells rises, so no method has to survive wilder inputs
    had_infinity: bool = False

    def __call__(self, features: Array) -> list[Array]:
        xp = namespace(features)
        numbers = features[:, : self.centre.shape[0]] if self.slots is None else columns_at(features, self.slots)
        scaled = xp.astype(clamp((numbers - self.centre) / self.scale, self.largest_input), xp.float32)
        is_blank = xp.isnan(scaled)
        if self.had_infinity:
            is_blank = is_blank | ((xp.abs(numbers) > self.blank_above) & (self.blank_above > 0))
        scaled = xp.where(is_blank, 0.0, scaled)
        if self.is_softened is not None:
            scaled = scaled + self.is_softened * (xp.asinh(scaled) - scaled)
        if not self.blank_columns.shape[0]:
            return [scaled]
        return [scaled, columns_at(xp.astype(is_blank, xp.float32), self.blank_columns)]


class CategoryScaler(Params, frozen=True):
    flag_columns: Annotated[Array, "flags"]
    flag_codes: Annotated[Array, "flags"]
    rarity: Annotated[Array, "codes"]  # of every category's values, end to end
    starts: Annotated[Array, "categories"]  # where each one's code 0 is in `rarity`
    stand_ins: Annotated[Array | None, "codes"]  # the code that the method sees in place of each
    standardiser: Standardiser | None

    def __call__(self, codes: Array) -> Array:
        xp = namespace(codes)
        codes = xp.astype(codes, xp.float32)
        if self.stand_ins is not None:
            codes = look_up(self.stand_ins, codes + self.starts)
        flags = look_up(self.rarity, codes + self.starts)
        if self.flag_codes.shape[0]:
            is_value = columns_at(codes, self.flag_columns) == self.flag_codes
            flags = xp.concat([xp.astype(is_value, xp.float32), flags], axis=1)
        return flags if self.standardiser is None else self.standardiser(flags)


class Scaler(Params, frozen=True):
    numbers: NumberScaler
    categories: CategoryScaler | None

    def __call__(self, features: Array) -> Array:
        """(n, inputs)."""
        parts = self.numbers(features) if self.numbers.centre.shape[0] else []
        if self.categories is not None:
            parts.append(self.categories(features[:, -self.categories.starts.shape[0] :]))
        return namespace(features).concat(parts, axis=1) if len(parts) > 1 else parts[0]


class FittedScaler(NamedTuple):
    for_later_rows: Scaler
    for_own_rows: Scaler  # which do not count themselves among the rows that have their value
    kinds: InputKinds


def is_short_table(rows: int, width: int) -> bool:
    return width > 30 and rows < 2 * width


def fit_scaler(schema: Schema, features: np.ndarray, is_shown: np.ndarray, style: InputStyle) -> FittedScaler:
    if style.scaling == "auto":
        # Among so many columns, most fresh rows would lie far out in some that were seldom non-zero.
        style = style._replace(scaling="soft" if is_short_table(*features.shape) else "standard")
    count = schema.number_count
    slots = np.flatnonzero(is_shown[:count])
    is_boolean = np.array([schema.features[slot].kind == "boolean" for slot in slots], bool)
    numbers, is_binary = _fit_numbers(features[:, slots], is_boolean, style)
    numbers = numbers if len(slots) == count else replace(numbers, slots=slots)
    later = own = None
    if schema.categories:
        later, own = _fit_categories(schema, features[:, count:], is_shown[count:], style)

    each_category = np.arange(len(schema.categories))
    owners = np.r_[later.flag_columns if later else [], each_category]
    leading = np.r_[is_binary, np.ones(len(numbers.blank_columns), bool)]
    groups = np.r_[np.full(len(leading), -1), owners][:, None] == each_category
    zeros = np.where(is_binary, np.nan, numbers(np.zeros((1, count)))[0][0])
    kinds = InputKinds(np.r_[leading, np.zeros(len(owners), bool)], groups, zeros)
    return FittedScaler(Scaler(numbers, later), Scaler(numbers, own), kinds)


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
    had_infinity = np.isinf(raw).any(axis=0)
    scaler = NumberScaler(
        slots=None,
        centre=centre,
        scale=scale,
        blank_columns=np.flatnonzero(blank.mean(axis=0) >= _OFTEN_BLANK),
        # Infinity is a blank in a column that had it in training, and an extreme value in any other.
        blank_above=np.where(had_infinity, 1e300, -1.0),
        is_softened=(~is_binary).astype(np.float32) if style.scaling == "soft" else None,
        had_infinity=bool(had_infinity.any()),
    )
    return scaler, is_binary


def _fit_categories(
    schema: Schema, codes: np.ndarray, may_have_flags: np.ndarray, style: InputStyle
) -> tuple[CategoryScaler, CategoryScaler]:
    """For later rows, and for the training rows."""
    frequencies = [Frequencies(category, own) for category, own in zip(schema.categories, codes.T, strict=True)]
    flags = _choose_flags(frequencies, may_have_flags)

    def rarities(is_own: bool) -> np.ndarray:
        tables = []
        for one, flagged in zip(frequencies, flags, strict=True):
            # Beside flags, this input also stands for "some other value", so that a category's inputs sum to 1 or more.
            table = bool(len(flagged)) + one.rarity(is_own) / 4
            table[flagged + 1] = 0
            tables.append(table)
        return np.concatenate(tables).astype(np.float32)

    own = CategoryScaler(
        flag_columns=np.repeat(np.arange(len(flags)), list(map(len, flags))),
        flag_codes=np.concatenate(flags).astype(np.float32),
        rarity=rarities(is_own=True),
        starts=np.cumsum([1, *(len(one.counts) for one in frequencies[:-1])]).astype(np.float32),
        stand_ins=_stand_ins(schema.categories, frequencies),
        standardiser=None,
    )
    if style.scales_flags and style.scaling != "range":
        inputs = own(thinned(codes, _SCALING_ROWS))
        gain = 1 / np.maximum(inputs.std(axis=0), _LEAST_FLAG_DEVIATION)
        own = replace(own, standardiser=Standardiser(inputs.mean(axis=0), gain))
    return replace(own, rarity=rarities(is_own=False)), own


def _stand_ins(categories: tuple[Feature, ...], frequencies: list[Frequencies]) -> np.ndarray | None:
    """A seldom blank passes for the commonest value, as among numbers it passes for the mean."""
    tables, is_needed = [np.arange(len(one.rows), dtype=np.float32) - 1 for one in frequencies], False
    for category, one, table in zip(categories, frequencies, tables, strict=True):
        if category.blank is not None and one.rows[category.blank + 1] < _OFTEN_BLANK * one.rows.sum():
            table[category.blank + 1], is_needed = one.rows.argmax() - 1, True
    return np.concatenate(tables) if is_needed else None


def _choose_flags(frequencies: list[Frequencies], may_have_flags: np.ndarray) -> list[np.ndarray]:
    """The codes of each category that get a flag."""
    chosen = []
    for one, is_allowed in zip(frequencies, may_have_flags, strict=True):
        rows = one.rows[1:] * is_allowed
        codes = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows > 1)]
        if len(codes) > _MOST_FLAGS:
            codes = codes[rows[codes] >= _SHARE_AMONG_MANY * one.rows.sum()][:_FLAGS_AMONG_MANY]
        chosen.append(codes)
    # Over the budget, each category keeps its commonest values, and at least one.
    sizes = np.array(list(map(len, chosen)))
    most = max((n for n in range(1, _MOST_FLAGS + 1) if np.minimum(sizes, n).sum() <= _FLAGS_IN_ALL), default=1)
    return [codes[:most] for codes in chosen]
