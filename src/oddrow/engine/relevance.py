"""Finding the features that are only noise, such as source ports, from the data.

A method learns how columns go together. A category that goes with no other column, or whole numbers drawn evenly from
a wide range, would only blur what it learns from the rest. The checks of single cells still watch them.
"""

import numpy as np

from oddrow.columns.schema import Schema
from oddrow.maths.spacing import thinned

MANY_VALUES = 100  # of a category

_ROWS, _CELLS = 4000, 400_000  # looked at; the second is over all features
_NUMBER_BINS, _CATEGORY_BINS = 6, 16
_RELATED = 4.5  # deviations of a chi-squared statistic; chance rarely gives this among thousands of pairs
_WIDE_RANGE, _FEWEST_DRAWS = 1000, 100
_EVEN = 2.0  # Kolmogorov's statistic, which even draws pass 999 times in 1,000


def find_noise(schema: Schema, ordinary: np.ndarray, anomalies: np.ndarray) -> np.ndarray:
    """A mask over the features. A feature that tells the labelled anomalies apart is no noise."""
    count, most = schema.number_count, max(min(_ROWS, _CELLS // ordinary.shape[1]), 200)
    ordinary, anomalies = (thinned(rows, most) for rows in (ordinary, anomalies))
    is_noise = np.array([slot >= count or _is_drawn_evenly(values) for slot, values in enumerate(ordinary.T)])
    if not is_noise.any():
        return is_noise
    rows, suspects = np.r_[ordinary, anomalies], np.flatnonzero(is_noise)
    bins = [_binned(values, is_number=slot < count) for slot, values in enumerate(rows.T)]
    own_bins = [one[: len(ordinary)] for one in bins]
    relations = _relations([own_bins[slot] for slot in suspects], own_bins)
    columns = np.array([origin.column for origin in schema.origins])
    relations[columns[suspects, None] == columns] = 0  # a column's features go together by their making
    if len(anomalies):
        is_labelled = (np.arange(len(rows)) >= len(ordinary)).astype(int)
        relations = np.c_[relations, _relations([bins[slot] for slot in suspects], [is_labelled])]
    is_noise[suspects] = relations.max(axis=1) < _RELATED
    can_serve = np.array([one.is_input and np.ptp(own) > 0 for one, own in zip(schema.features, own_bins, strict=True)])
    # A method needs some input. Where nothing goes with anything, it gets all but the longest lists of values.
    has_many_values = np.array([len(feature.counts) >= MANY_VALUES for feature in schema.features])
    choices = is_noise, is_noise & has_many_values
    return next((choice for choice in choices if (can_serve & ~choice).any()), np.zeros_like(is_noise))


def _is_drawn_evenly(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    if len(values) < _FEWEST_DRAWS or (values != values.round()).any() or not _WIDE_RANGE <= np.ptp(values) < 2**64:
        return False
    shares = (np.sort(values) - values.min()) / np.ptp(values)
    distance = np.abs(shares - np.linspace(0, 1, len(values))).max()
    return bool(distance * np.sqrt(len(np.unique(values))) < _EVEN)


def _binned(values: np.ndarray, is_number: bool) -> np.ndarray:
    """Numbers by quantile, with blanks apart; a category by its commonest values."""
    if is_number:
        ordered = np.sort(values[~np.isnan(values)])
        cuts = ordered[np.arange(_NUMBER_BINS + 1) * (len(ordered) - 1) // _NUMBER_BINS] if len(ordered) else ordered
        # Both sides, so that a much-repeated value has a bin of its own.
        places = np.searchsorted(cuts[1:-1], values) + np.searchsorted(cuts[1:-1], values, "right")
        return np.unique(np.where(np.isnan(values), -1, places), return_inverse=True)[1]
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-sizes, kind="stable")), _CATEGORY_BINS - 1)[groups]


def _relations(some: list[np.ndarray], others: list[np.ndarray]) -> np.ndarray:
    """For each pair, how many deviations its table of counts lies from independence."""
    (ours, our_starts), (theirs, their_starts) = _one_hot(some), _one_hot(others)
    expected = np.outer(ours.sum(axis=0), theirs.sum(axis=0)) / len(ours)
    # The half row keeps one chance meeting of two rare values from passing for a relation.
    terms = (ours.T @ theirs - expected) ** 2 / (expected + 0.5)
    statistic = np.add.reduceat(np.add.reduceat(terms, our_starts, axis=0), their_starts, axis=1)
    freedom = np.maximum(np.outer([one.max() for one in some], [one.max() for one in others]), 1)
    variance = 2 / (9 * freedom)  # Wilson and Hilferty: the cube root is close to normal
    return (np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance)


def _one_hot(bins: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """And where each one's flags start."""
    sizes = np.array([one.max() + 1 for one in bins])
    starts, flags = np.cumsum(sizes) - sizes, np.zeros((len(bins[0]), sizes.sum()), np.float32)
    flags[np.arange(len(flags)), np.array(bins) + starts[:, None]] = 1
    return flags, starts
