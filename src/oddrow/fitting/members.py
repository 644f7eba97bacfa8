"""Fitting the default detector's views and mixtures."""

from typing import Literal, NamedTuple

import numpy as np

from oddrow.maths import clustering, mixture
from oddrow.maths.arrays import Params, single_precision, squared_norm
from oddrow.methods.detector import ROUNDING_FLOOR
from oddrow.methods.features import typical_deviation

ViewKind = Literal["standard", "range", "soft", "soft standard"]

# A column's scale is deviation ** power · range ** (1 − power).
_POWERS: dict[ViewKind, float] = {"standard": 1.0, "range": 0.0, "soft": 0.5, "soft standard": 1.0}
_KNEE = 2.0  # typical deviations; asinh bends here
_FLAG_DEVIATION = 0.3  # or one rare category would outweigh all numbers
_RIDGE, _POOLING = 0.003, 0.15
_RANK = 24
_LOCAL_PRODUCTS = 16_000  # multiplications that one row may cost a local mixture
_WIDEST_WHITENED = 64
_ROWS_IN_CELL, _CELL_POOLING = 10, 3


class Grain(NamedTuple):
    """How closely mixtures follow the rows: at most so many components of each kind."""

    prototypes: int = 256
    cells: int = 160
    local: int = 96
    whitens: bool = True  # prototypes measure distance against the scatter within their clusters
    reaches_out: bool = True  # into sparse regions
    widest: float = 0.3  # a component's total variance, as a share of the table's


COARSE = Grain(prototypes=12, cells=12, local=1, whitens=False, reaches_out=False, widest=np.inf)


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


def fit_prototypes(viewed: np.ndarray, rng: np.random.Generator, grain: Grain) -> Params:
    count = min(grain.prototypes, len(viewed) // 3)
    params: Params = {}
    if grain.whitens and viewed.shape[1] <= _WIDEST_WHITENED:
        centres, groups = clustering.k_means(viewed, count, rng, rounds=2, reach_out=grain.reaches_out)
        residuals = viewed - centres[groups]
        scatter = residuals.T @ residuals / len(viewed)
        scatter /= np.trace(scatter) / len(scatter) + 1e-6
        params["whitening"] = np.linalg.inv(np.linalg.cholesky(scatter + 0.1 * np.eye(len(scatter)))).T
        viewed = viewed @ params["whitening"].astype(np.float32)
    centres, groups = clustering.k_means(viewed, count, rng, reach_out=grain.reaches_out)
    errors = ((viewed - centres[groups]) ** 2).sum(axis=1)
    floor = 0.1 * np.median(errors) + 1e-3 * errors.mean() + 1e-3 * viewed.var(axis=0).sum() + 1e-6
    centres = clustering.blurred(centres, 0.05 * floor / centres.shape[1], rng)
    return single_precision(params | clustering.centres_layer(centres) | {"floor": floor})


def _narrowing(variances: np.ndarray, viewed: np.ndarray, grain: Grain) -> np.ndarray:
    """A factor for each component's variances. In a wide one, fitted to scattered rows, anything looks typical."""
    return np.minimum(1, grain.widest * (viewed.var(axis=0) + 4 * _RIDGE).sum() / variances.sum(axis=1))


def fit_local(viewed: np.ndarray, rng: np.random.Generator, grain: Grain) -> Params:
    params: Params = {}
    if viewed.shape[1] > _RANK:
        params["axes"] = clustering.principal_axes(viewed, _RANK, rng)
        inside = viewed @ params["axes"]
        outside = np.abs(squared_norm(viewed) - squared_norm(inside)).mean()
        params["outside_precision"] = 8 / (outside + 16 * _RIDGE)
        viewed = inside
    count = min(grain.local, _LOCAL_PRODUCTS // viewed.shape[1] ** 2, len(viewed) // 20)
    _, groups = clustering.k_means(viewed, count, rng, reach_out=grain.reaches_out)
    fitted = clustering.shrunk_mixture(viewed, groups, _POOLING, _RIDGE, rng)
    narrowing = _narrowing(np.linalg.diagonal(fitted.covariances), viewed, grain)
    factorised = mixture.factorise(fitted._replace(covariances=fitted.covariances * narrowing[:, None, None]))
    del factorised["log_peak"]  # a small or wide component is as normal as any other
    return single_precision(params | factorised)


def fit_cells(viewed: np.ndarray, rng: np.random.Generator, grain: Grain) -> Params:
    """One layer over [x², x] that gives the squared distance to each axis-aligned component."""
    count = min(grain.cells, len(viewed) // _ROWS_IN_CELL)
    centres, groups = clustering.k_means(viewed, count, rng, reach_out=grain.reaches_out)
    squares, sizes = (viewed - centres[groups]) ** 2, np.bincount(groups)
    own = clustering.group_means(squares, groups)[0] * sizes[:, None]
    variances = (own + _CELL_POOLING * squares.mean(axis=0)) / (sizes[:, None] + _CELL_POOLING) + 2 * _RIDGE
    variances *= _narrowing(variances, viewed, grain)[:, None]
    centres = clustering.blurred(centres, 0.05 * variances / centres.shape[1], rng)
    bias = (centres**2 / variances).sum(axis=1)
    return single_precision(
        {"weight": np.c_[(1 + ROUNDING_FLOOR) / variances, -2 * centres / variances].T, "bias": bias}
    )
