"""Cells to the features that every method sees, and how far a row leaves all that training showed.

Features are, in order: scaled numbers, a flag for each number that was ever blank, a flag for
each frequent category value, and for each category the rarity of any other value.
"""

from typing import Literal, NamedTuple

import numpy as np

from oddrow.maths.arrays import Array, Params, clamp, columns_at, look_up, namespace, row_sum
from oddrow.tables.schema import UNSEEN, Column, Schema

Scaling = Literal["auto", "standard", "soft", "range"]

_LARGEST_CELL = 1e150  # its square is still a float64
_SMALLEST_UNIT = 1e-140  # the largest cell in such units is still a float64
_LARGEST_DEVIATION = 1e33  # sums of these are still float32
_LARGEST_FEATURE = 1e4
_LEAST_FLAG_DEVIATION = 0.2  # or the rarest normal values would outweigh everything else
_MOST_FLAGS, _FLAGS_AMONG_MANY = 80, 24
_SURPRISING = 0.005  # new category values count as novel if fewer training rows than this share had one


class Encoding(NamedTuple):
    """How a method wants its features."""

    scaling: Scaling = "standard"
    keeps_shares: bool = False  # columns of proportions that are mostly near 0 or 1 stay as they are
    scales_flags: bool = False  # categories are put in deviations too, so that a rare value stands out
    saturates: bool = False  # the method's score stops rising far from the data, so novelty must take over early


class InputKinds(NamedTuple):
    """What kind of value each feature holds."""

    is_binary: np.ndarray  # (F,)
    groups: np.ndarray  # (F, categories): 1 where the feature belongs to the category

    @property
    def is_flag(self) -> np.ndarray:
        return self.groups.sum(axis=1) > 0


def is_short_table(rows: int, width: int) -> bool:
    return width > 30 and rows < 2 * width


def typical_deviation(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the median distance from it of the values that differ (0 if none does)."""
    ordered = np.sort(numbers.T, axis=1)  # blanks go last
    filled, columns = np.count_nonzero(~np.isnan(ordered), axis=1), np.arange(len(ordered))
    median = np.nan_to_num(ordered[columns, np.maximum(filled - 1, 0) // 2])
    distances = np.sort(np.abs(ordered - median[:, None]), axis=1)
    equal = np.count_nonzero(distances == 0, axis=1)
    typical = np.nan_to_num(distances[columns, np.maximum(filled + equal - 1, 0) // 2])
    return median, np.where(typical > 0, np.maximum(typical, _SMALLEST_UNIT), 0)


def finite_numbers(schema: Schema, cells: np.ndarray) -> np.ndarray:
    numbers = cells[:, : schema.number_count]
    return np.where(np.isinf(numbers), np.nan, numbers.clip(-_LARGEST_CELL, _LARGEST_CELL))


def flag_count(column: Column) -> int:
    repeated = sum(count > 1 for count in column.counts)
    return repeated if repeated <= _MOST_FLAGS else _FLAGS_AMONG_MANY


def fit_features(schema: Schema, cells: np.ndarray, encoding: Encoding) -> tuple[Params, InputKinds]:
    scaling = encoding.scaling
    if scaling == "auto":
        # Among so many columns, most fresh rows would lie far out in some that were seldom non-zero.
        scaling = "soft" if is_short_table(*cells.shape) else "standard"
    numbers, codes = finite_numbers(schema, cells), cells[:, schema.number_count :]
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
    is_binary = np.array([column.role == "boolean" for column in schema.features[: schema.number_count]], bool)
    if encoding.keeps_shares:
        is_binary |= (low >= 0) & (high <= 1) & ~is_constant & ((np.abs(filled - 0.5) > 0.45).mean(axis=0) > 0.5)
    scale = np.where(is_constant, spread, np.ptp(offsets, axis=0)) if scaling == "range" else spread
    centre, scale = np.where(is_binary, 0.0, centre), np.where(is_binary, 1.0, scale)
    margin = np.where(is_constant, 1e-6, 1.0 if encoding.saturates else 1000.0) * spread
    params: Params = {
        "centre": centre,
        "scale": scale,
        "low": clamp((low - margin - centre) / scale, _LARGEST_DEVIATION).astype(np.float32),
        "high": clamp((high + margin - centre) / scale, _LARGEST_DEVIATION).astype(np.float32),
        "to_deviations": np.minimum(scale / spread, 1e3).astype(np.float32),
        "is_constant": is_constant.astype(np.float32),
        "never_blank": (~blank.any(axis=0)).astype(np.float32),
        "blank_columns": np.flatnonzero(blank.any(axis=0)),
        # Infinity is a blank in a column that had it in training, and an extreme value in any other.
        "blank_above": np.where(np.isinf(cells[:, : schema.number_count]).any(axis=0), 1e300, -1.0),
    }
    if scaling == "soft":
        params["is_softened"] = (~is_binary).astype(np.float32)
    if schema.categories:
        params["categories"] = _fit_categories(schema.categories, codes)
        if encoding.scales_flags and scaling != "range":
            flags = _encode_categories(params["categories"], codes[:: -(-len(codes) // 50_000)])
            params["categories"] |= {
                "centre": flags.mean(axis=0),
                "gain": 1 / np.maximum(flags.std(axis=0), _LEAST_FLAG_DEVIATION),
            }
    owners = np.r_[params.get("categories", {}).get("flag_columns", []), np.arange(codes.shape[1])]
    leading = np.r_[is_binary, np.ones(len(params["blank_columns"]), bool)]
    groups = np.r_[np.full(len(leading), -1), owners][:, None] == np.arange(codes.shape[1])
    return params, InputKinds(np.r_[leading, np.zeros(len(owners), bool)], groups)


def _fit_categories(columns: tuple[Column, ...], codes: np.ndarray) -> Params:
    flags = list(map(flag_count, columns))
    rarities = []
    for column, flagged in zip(columns, flags, strict=True):
        others = np.r_[0.5, column.counts[flagged:]]  # an unseen value counts as half a row
        rarity = 1 + np.log(others.max() / others) / 4
        rarities.append(np.r_[rarity[0], np.zeros(flagged), rarity[1:]])
    unseen = (codes == UNSEEN).sum(axis=0)
    return {
        "flag_columns": np.repeat(np.arange(len(columns)), flags),
        "flag_codes": np.concatenate([np.arange(count) for count in flags]).astype(np.float32),
        "rarity": np.concatenate(rarities).astype(np.float32),
        "starts": np.cumsum([1, *map(len, rarities[:-1])]).astype(np.float32),
        "never_unseen": (unseen <= _SURPRISING * len(codes)).astype(np.float32),
    }


def encode(params: Params, cells: Array) -> tuple[Array, Array]:
    """Features (n, F), and novelty (n,): 0 for a row within what training showed, and unbounded above."""
    xp, count = namespace(cells), params["centre"].shape[0]
    parts: list[Array] = []
    novelties = []
    if count:
        parts, novelty = _encode_numbers(params, cells[:, :count])
        novelties.append(novelty)
    if categories := params.get("categories"):
        codes = xp.astype(cells[:, count:], xp.float32)
        parts.append(_encode_categories(categories, codes))
        novelties.append(_any(xp.astype(codes < 0, xp.float32) * categories["never_unseen"]))
    return xp.concat(parts, axis=1) if len(parts) > 1 else parts[0], sum(novelties[1:], novelties[0])


def _encode_categories(params: Params, codes: Array) -> Array:
    xp = namespace(codes)
    flags = look_up(params["rarity"], codes + params["starts"])
    if params["flag_codes"].shape[0]:
        is_value = columns_at(codes, params["flag_columns"]) == params["flag_codes"]
        flags = xp.concat([xp.astype(is_value, xp.float32), flags], axis=1)
    return (flags - params["centre"]) * params["gain"] if "gain" in params else flags


def _encode_numbers(params: Params, numbers: Array) -> tuple[list[Array], Array]:
    xp = namespace(numbers)
    scaled = xp.astype(clamp((numbers - params["centre"]) / params["scale"], _LARGEST_DEVIATION), xp.float32)
    is_blank = xp.isnan(scaled)
    if params["blank_columns"].shape[0]:
        is_blank = is_blank | ((xp.abs(numbers) > params["blank_above"]) & (params["blank_above"] > 0))
    scaled = xp.where(is_blank, 0.0, scaled)
    blank = xp.astype(is_blank, xp.float32)
    excess = xp.abs(scaled - xp.minimum(xp.maximum(scaled, params["low"]), params["high"])) * (1 - blank)
    surprises = xp.astype(excess > 0, xp.float32) * params["is_constant"] + blank * params["never_blank"]
    novelty = _any(surprises) + xp.log(1 + row_sum(excess * params["to_deviations"]))
    scaled = clamp(scaled, _LARGEST_FEATURE)
    if "is_softened" in params:
        scaled = scaled + params["is_softened"] * (xp.asinh(scaled) - scaled)
    parts = [scaled, columns_at(blank, params["blank_columns"])] if params["blank_columns"].shape[0] else [scaled]
    return parts, novelty


def _any(flags: Array) -> Array:
    return namespace(flags).max(flags, axis=1)
