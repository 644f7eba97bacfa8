"""Fitting the mixture that explains alarms."""

import numpy as np
from msgspec.structs import replace

from oddrow.columns.codec import UNSEEN, Feature
from oddrow.columns.schema import Schema
from oddrow.engine.families import find_families
from oddrow.maths import clustering
from oddrow.maths.params import as_single, single_precision
from oddrow.maths.robust import finite, typical_deviation
from oddrow.model.explainer import Explainer, FullPrecision, Lens, LowRankPrecision, NumberDensity, Reading

_KNEE = 2.5  # typical deviations; asinh bends here
_COMPONENTS, _POOLING, _RIDGE = 24, 1.0, 0.002
_NUMBER_OFFSET = -2.0  # leaving out a number changes the density's dimension; this makes blames comparable
_NEVER, _ONLY_IF_OUTSIDE = -100.0, -12.0  # log odds
_WIDEST_FULL, _RANK = 256, 64  # past this many numbers, the covariance has low rank
_MOST_FLAGS = 300  # by which rows are grouped
_PRODUCTS = 32_000  # multiplications that explaining one row may take
_TERMS = 800  # likewise: one for each feature in each component
_ROWS_FOR_A_COMPONENT = 60  # fewer could not give it a shape
_ROWS_FOR_AN_OUTLIER = 200  # one in so many lies beyond each end of a usual range
_MOST_OUTCOMES, _OUTCOMES_AMONG_MANY = 80, 24  # values of one category that are told apart


def fit_explainer(schema: Schema, features: np.ndarray, is_input: np.ndarray, rng: np.random.Generator) -> Explainer:
    """A feature that is no input of the method is blamed only for its own value, and nothing is expected of it."""
    raw = features[:, : schema.number_count]
    numbers = finite(raw)
    is_blank = np.isnan(numbers)
    median, typical = typical_deviation(numbers)
    is_constant, blank_columns = typical == 0, np.flatnonzero(is_blank.any(axis=0))
    blanks = len(blank_columns)
    told_apart = map(_outcome_count, schema.categories, is_input[len(median) :], strict=True)
    sizes = np.array([2] * blanks + [count + 2 for count in told_apart], int)
    lens = Lens(
        median=median,
        knee=np.where(is_constant, 1e-4 * np.maximum(np.abs(median), 1), _KNEE * typical),
        gain=np.ones(len(median), np.float32),
        had_infinity=as_single(np.isinf(raw).any(axis=0)),
        blank_columns=blank_columns,
        last_outcomes=sizes[blanks:] - 1,
        starts=np.cumsum(sizes) - sizes,
        outcome_count=int(sizes.sum()),
    )
    lens = replace(lens, gain=as_single(1 / np.where(is_constant, 1, lens(features).numbers.std(axis=1) + 1e-6)))
    reading = lens(features)
    groups = _groups(reading, lens, rng)
    shares = _outcome_shares(reading, groups, lens)
    # Each category's first outcome is "unseen", and its last "any other".
    commonest = [
        shares[:, start : start + last].argmax(axis=1) - 1
        for start, last in zip(lens.starts[blanks:], lens.last_outcomes, strict=True)
    ]
    ordered = np.nan_to_num(np.sort(numbers.T, axis=1))  # blanks go last
    last = np.maximum((~is_blank).sum(axis=0) - 1, 0)
    tail = (last + 1) // _ROWS_FOR_AN_OUTLIER
    return Explainer(
        lens=lens,
        density=single_precision(_fit_numbers(reading.numbers.T, groups, rng)),
        log_shares=as_single(np.log(shares)),
        commonest=as_single(
            np.where(is_input[len(median) :], np.array(commonest, int).reshape(-1, len(shares)).T, int(UNSEEN))
        ),
        lowest=reading.numbers.min(axis=1),
        highest=reading.numbers.max(axis=1),
        range=np.take_along_axis(ordered, np.c_[0 * last, last], axis=1),
        usual=np.take_along_axis(ordered, np.c_[tail, last - tail], axis=1),
        is_whole=as_single((ordered == ordered.round()).all(axis=1)),
        profile=lens.profile(features),
        families=find_families(features, reading.numbers),
        offsets=as_single(np.where(is_input[: len(median)], _NUMBER_OFFSET, _ONLY_IF_OUTSIDE)),
        outcome_offsets=as_single(-np.log(np.repeat(sizes, sizes))),
        surprise=np.zeros(len(median), np.float32),
        blank_surprise=as_single(np.where(is_blank.any(axis=0), _NEVER, np.log(len(features)))),
    )


def _outcome_count(category: Feature, is_input: bool) -> int:
    repeated = np.flatnonzero(np.array(category.counts) > 1)
    count = int(repeated.max(initial=-1)) + 1
    return count if count <= _MOST_OUTCOMES else _OUTCOMES_AMONG_MANY * int(is_input)


def _groups(reading: Reading, lens: Lens, rng: np.random.Generator) -> np.ndarray:
    count, rows = reading.numbers.shape
    affordable = min(_PRODUCTS // max(count, 1) ** 2, _TERMS // (count + len(lens.starts)))
    components = min(_COMPONENTS, affordable, rows // _ROWS_FOR_A_COMPONENT)
    if components < 2:
        return np.zeros(rows, int)
    # The commonest outcomes have a flag each, and the rest share a last one, which is dropped.
    ranks = np.argsort(np.argsort(-np.bincount(reading.outcomes.ravel(), minlength=lens.outcome_count), kind="stable"))
    flags = np.zeros((rows, min(lens.outcome_count, _MOST_FLAGS) + 1), np.float32)
    flags[np.arange(rows), np.minimum(ranks, _MOST_FLAGS)[reading.outcomes]] = 2.0
    return clustering.k_means(np.c_[reading.numbers.T, flags[:, :-1]], components, rng, rounds=8)[1]


def _fit_numbers(numbers: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> NumberDensity:
    count, shares = numbers.shape[1], np.bincount(groups) / len(groups)
    if count == 0:
        empty = np.zeros((len(shares), 0))
        return NumberDensity(np.log(shares), empty, FullPrecision(np.zeros((len(shares), 0, 0))), empty)
    # With few rows for the columns, a weak ridge would find exact relations that are only chance.
    ridge = _RIDGE + 0.5 * min(1.0, count / len(numbers)) ** 2
    if count <= _WIDEST_FULL:
        fitted = clustering.shrunk_mixture(numbers, groups, _POOLING, ridge, rng)
        precisions = np.linalg.inv(fitted.covariances)
        log_peaks = np.log(shares) + np.linalg.slogdet(precisions)[1] / 2
        return NumberDensity(log_peaks, fitted.means, FullPrecision(precisions), np.linalg.diagonal(precisions))
    mean = numbers.mean(axis=0, keepdims=True)
    centred = numbers - mean
    axes = clustering.principal_axes(centred, min(_RANK, len(numbers) // 4 + 1), rng)
    variances = (centred @ axes).var(axis=0)
    noise = max(centred.var(axis=0).sum() - variances.sum(), 0) / count + ridge
    factors = axes * np.sqrt(1 / noise - 1 / (variances + noise))
    diagonals = 1 / noise - (factors**2).sum(axis=1)[None]
    return NumberDensity(np.zeros(1), mean, LowRankPrecision(float(1 / noise), factors), diagonals)


def _outcome_shares(reading: Reading, groups: np.ndarray, lens: Lens) -> np.ndarray:
    """Each outcome's share in each component, drawn a little to its share overall."""
    shape = groups.max() + 1, lens.outcome_count
    pairs = (groups * lens.outcome_count + reading.outcomes).ravel()
    counts = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    overall = (counts.sum(axis=0) + 0.1) / len(groups)
    return (counts + overall) / (np.bincount(groups)[:, None] + 1)
