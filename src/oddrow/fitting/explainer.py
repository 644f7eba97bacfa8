"""Fitting the mixture that explains alarms."""

import numpy as np

from oddrow.maths import clustering
from oddrow.maths.arrays import Params, single_precision
from oddrow.methods.features import finite_numbers, flag_count, typical_deviation
from oddrow.model.explainer import Explainer, Reading, read
from oddrow.tables.schema import Schema

_KNEE = 2.5  # typical deviations; asinh bends here
_COMPONENTS, _POOLING, _RIDGE = 24, 1.0, 0.002
_NUMBER_OFFSET = -2.0
_WIDEST_FULL, _RANK = 256, 64  # past this many numbers, the covariance has low rank
_PRODUCTS = 32_000  # multiplications that explaining one row may take
_NEVER_SEEN = 30.0  # blame for what training never showed


def fit_explainer(schema: Schema, cells: np.ndarray, rng: np.random.Generator) -> Explainer:
    numbers = finite_numbers(schema, cells)
    is_blank = np.isnan(numbers)
    median, typical = typical_deviation(numbers)
    ordered = np.sort(np.where(is_blank, median, numbers).T, axis=1)
    is_constant = typical == 0
    knee = np.where(is_constant, 1e-4 * np.maximum(np.abs(median), 1), _KNEE * typical)
    blank_columns = np.flatnonzero(is_blank.any(axis=0))
    sizes = np.array([2] * len(blank_columns) + [flag_count(column) + 2 for column in schema.categories], int)
    tail = len(cells) // 200
    exact = {"median": median, "knee": knee, "range": ordered[:, [0, -1]], "usual": ordered[:, [tail, -1 - tail]]}
    params = exact | single_precision(
        {
            "gain": np.ones(len(median)),
            "had_infinity": np.isinf(cells[:, : len(median)]).any(axis=0),
            "is_whole": (ordered == ordered.round()).all(axis=1),
            "blank_columns": blank_columns,
            "last_outcomes": sizes[len(blank_columns) :] - 1,
            "starts": np.cumsum(sizes) - sizes,
            "surprise": _NEVER_SEEN * is_constant,
            "blank_surprise": np.where(is_blank.any(axis=0), -10.0, _NEVER_SEEN),
        }
    )
    params["gain"] = (1 / np.where(is_constant, 1, read(params, cells).numbers.std(axis=1) + 1e-6)).astype(np.float32)
    reading = read(params, cells)
    groups = _groups(reading, sizes, rng)
    params |= single_precision(
        _fit_numbers(reading.numbers.T, groups, rng) | _fit_outcomes(reading, groups, sizes, len(blank_columns))
    )
    # Leaving out a number changes the density's dimension; this makes blames comparable across kinds.
    params["offsets"] = np.full(len(median), _NUMBER_OFFSET, np.float32)
    return Explainer(params | {"profile": Explainer(params).profile(cells)})


def _groups(reading: Reading, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count, rows = reading.numbers.shape
    components = min(_COMPONENTS, _PRODUCTS // max(count, 1) ** 2, 800 // (count + len(sizes)), rows // 60)
    if components < 2:
        return np.zeros(rows, int)
    flags = np.zeros((rows, sizes.sum()), np.float32)
    flags[np.arange(rows), reading.outcomes] = 2.0
    return clustering.k_means(np.c_[reading.numbers.T, flags], components, rng, rounds=8)[1]


def _fit_numbers(numbers: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Params:
    ends = {"lowest": numbers.min(axis=0), "highest": numbers.max(axis=0)}
    count, shares = numbers.shape[1], np.bincount(groups) / len(groups)
    if count == 0:
        empty = np.zeros((len(shares), 0))
        return ends | {
            "means": empty,
            "precisions": empty[:, :, None][:, :, :0],
            "diagonals": empty,
            "log_peaks": np.log(shares),
        }
    # With few rows for the columns, a weak ridge would find exact relations that are only chance.
    ridge = _RIDGE + 0.5 * min(1.0, count / len(numbers)) ** 2
    if count <= _WIDEST_FULL:
        fitted = clustering.shrunk_mixture(numbers, groups, _POOLING, ridge, rng)
        precisions = np.linalg.inv(fitted.covariances)
        return ends | {
            "means": fitted.means,
            "precisions": precisions,
            "diagonals": np.linalg.diagonal(precisions),
            "log_peaks": np.log(shares) + np.linalg.slogdet(precisions)[1] / 2,
        }
    centred = numbers - numbers.mean(axis=0)
    axes = clustering.principal_axes(centred, min(_RANK, len(numbers) // 4 + 1), rng)
    variances = (centred @ axes).var(axis=0)
    noise = max(centred.var(axis=0).sum() - variances.sum(), 0) / count + ridge
    factors = axes * np.sqrt(1 / noise - 1 / (variances + noise))
    return ends | {
        "means": numbers.mean(axis=0, keepdims=True),
        "noise_precision": 1 / noise,
        "factors": factors,
        "diagonals": 1 / noise - (factors**2).sum(axis=1)[None],
        "log_peaks": np.zeros(1),
    }


def _fit_outcomes(reading: Reading, groups: np.ndarray, sizes: np.ndarray, blanks: int) -> Params:
    components, starts = groups.max() + 1, np.cumsum(sizes) - sizes
    pairs = (groups * sizes.sum() + reading.outcomes).ravel()
    counts = np.bincount(pairs, minlength=components * sizes.sum()).reshape(components, sizes.sum())
    overall = (counts.sum(axis=0) + 0.1) / len(groups)
    shares = (counts + overall) / (np.bincount(groups)[:, None] + 1)
    commonest = [
        shares[:, start : start + size - 1].argmax(axis=1) - 1
        for start, size in zip(starts[blanks:], sizes[blanks:], strict=True)
    ]
    is_new = np.isin(np.arange(sizes.sum()), starts[blanks:]) & (overall < 0.005 + 0.2 / len(groups))
    return {
        "log_shares": np.log(shares),
        "outcome_offsets": _NEVER_SEEN * is_new - np.log(np.repeat(sizes, sizes)),
        "commonest": np.array(commonest, int).reshape(-1, components).T,
    }
