"""Fitting the default detector's views and mixtures.

`caution`, from 0 to 1, makes small components count for less: among unlabelled rows they may be anomalies.
"""

from typing import Literal

import numpy as np

from oddrow.maths import clustering, mixture
from oddrow.maths.arrays import Params, single_precision, squared_norm
from oddrow.methods.features import typical_deviation

ViewKind = Literal["standard", "range", "soft", "soft standard"]

# A column's scale is deviation ** power · range ** (1 − power).
_POWERS: dict[ViewKind, float] = {"standard": 1.0, "range": 0.0, "soft": 0.5, "soft standard": 1.0}
_KNEE = 2.0  # typical deviations; asinh bends here
_FLAG_DEVIATION = 0.3  # or one rare category would outweigh all numbers
_RIDGE, _POOLING = 0.003, 0.15
_RANK = 24
_LOCAL_PRODUCTS = 24_000  # multiplications that one row may cost a local mixture
_WIDEST_WHITENED = 64
_CELLS, _ROWS_IN_CELL, _CELL_POOLING = 160, 10, 3


def fit_view(kind: ViewKind, rows: np.ndarray, is_flag: np.ndarray) -> Params:
    params: Params = {}
    if kind.startswith("soft"):
        median, typical = typical_deviation(rows)
        params = {"median": median, "softness": 1 / (_KNEE * np.where(typical > 1e-20, typical, 1))}
        rows = np.arcsinh((rows - median) * params["softness"])
    deviation, extent = rows.std(axis=0), np.ptp(rows, axis=0)
    scale = deviation ** _POWERS[kind] * extent ** (1 - _POWERS[kind])
    if kind == "standard":
        scale = np.where(is_flag, np.maximum(scale, _FLAG_DEVIATION), scale)
    varies = extent > 0
    scale = np.where(varies & (scale > 1e-20), scale, 1)
    # On average a varying column then has variance 1, which gives the ridges their meaning.
    typical_size = np.sqrt(np.mean((deviation / scale)[varies] ** 2)) if varies.any() else 1
    gain = 1 / (scale * max(typical_size, 1e-6))
    return single_precision(params | {"centre": rows.mean(axis=0), "gain": gain})


def fit_prototypes(viewed: np.ndarray, rng: np.random.Generator, most: int, whiten: bool) -> Params:
    """With `whiten`, distances are measured against the scatter within the clusters."""
    count = min(most, len(viewed) // 3)
    params: Params = {}
    if whiten and viewed.shape[1] <= _WIDEST_WHITENED:
        centres, groups = clustering.k_means(viewed, count, rng, rounds=2)
        residuals = viewed - centres[groups]
        scatter = residuals.T @ residuals / len(viewed)
        scatter /= np.trace(scatter) / len(scatter) + 1e-6
        params["whitening"] = np.linalg.inv(np.linalg.cholesky(scatter + 0.1 * np.eye(len(scatter)))).T
        viewed = viewed @ params["whitening"].astype(np.float32)
    centres, groups = clustering.k_means(viewed, count, rng)
    errors = ((viewed - centres[groups]) ** 2).sum(axis=1)
    # The last term stays above float32's error in a difference of squares.
    floor = 0.1 * np.median(errors) + 1e-3 * errors.mean() + 1e-3 * viewed.var(axis=0).sum() + 1e-6
    centres = clustering.blurred(centres, 0.05 * floor / centres.shape[1], rng)
    return single_precision(params | clustering.centres_layer(centres) | {"floor": floor})


def fit_local(viewed: np.ndarray, rng: np.random.Generator, caution: float, most: int = 96) -> Params:
    params: Params = {}
    if viewed.shape[1] > _RANK:
        params["axes"] = clustering.principal_axes(viewed, _RANK, rng)
        inside = viewed @ params["axes"]
        outside = np.abs(squared_norm(viewed) - squared_norm(inside)).mean()
        params["outside_precision"] = 8 / (outside + 16 * _RIDGE)
        viewed = inside
    count = min(most, _LOCAL_PRODUCTS // viewed.shape[1] ** 2, len(viewed) // 20)
    _, groups = clustering.k_means(viewed, count, rng)
    factorised = mixture.factorise(clustering.shrunk_mixture(viewed, groups, _POOLING, _RIDGE, rng))
    log_peak = factorised.pop("log_peak")
    return single_precision(params | factorised | {"penalty": caution * (log_peak.max() - log_peak)})


def fit_cells(viewed: np.ndarray, rng: np.random.Generator, caution: float) -> Params:
    """One layer over [x², x] that gives the squared distance to each axis-aligned component."""
    centres, groups = clustering.k_means(viewed, min(_CELLS, len(viewed) // _ROWS_IN_CELL), rng)
    squares, sizes = (viewed - centres[groups]) ** 2, np.bincount(groups)
    own = clustering.group_means(squares, groups)[0] * sizes[:, None]
    variances = (own + _CELL_POOLING * squares.mean(axis=0)) / (sizes[:, None] + _CELL_POOLING) + 2 * _RIDGE
    centres = clustering.blurred(centres, 0.05 * variances / centres.shape[1], rng)
    bias = (centres**2 / variances).sum(axis=1) + 4 * caution * np.log(sizes.max() / sizes)
    return single_precision({"weight": np.c_[1 / variances, -2 * centres / variances].T, "bias": bias})
