"""The three kinds of mixture. Each has `fit`, and `energy`: the log distance to its nearest component."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from oddrow.maths import clustering, mixture
from oddrow.maths.arrays import Array, namespace, product, squared_norm
from oddrow.maths.layers import Dense
from oddrow.maths.params import Params, single_precision

# A distance is a difference of squares. Adding this share of them keeps it far above float32's error.
_ROUNDING_FLOOR = 2e-3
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


class Cells(Params, frozen=True, tag="cells"):
    """Many axis-aligned components, each with its own variances, in all columns."""

    distances: Dense  # from [x², x] to the squared distance to each component

    def energy(self, viewed: Array) -> Array:
        xp = namespace(viewed)
        nearest = xp.min(self.distances(xp.concat([viewed * viewed, viewed], axis=1)), axis=1)
        return xp.log(1 + xp.abs(nearest))

    @classmethod
    def fit(cls, viewed: np.ndarray, rng: np.random.Generator, grain: Grain) -> Self:
        count = min(grain.cells, len(viewed) // _ROWS_IN_CELL)
        centres, groups = clustering.k_means(viewed, count, rng, reach_out=grain.reaches_out)
        squares, sizes = (viewed - centres[groups]) ** 2, np.bincount(groups)
        own = clustering.group_means(squares, groups)[0] * sizes[:, None]
        variances = (own + _CELL_POOLING * squares.mean(axis=0)) / (sizes[:, None] + _CELL_POOLING) + 2 * _RIDGE
        variances *= _narrowing(variances, viewed, grain)[:, None]
        centres = clustering.blurred(centres, 0.05 * variances / centres.shape[1], rng)
        weight = np.c_[(1 + _ROUNDING_FLOOR) / variances, -2 * centres / variances].T
        return single_precision(cls(Dense(weight, (centres**2 / variances).sum(axis=1))))


class Prototypes(Params, frozen=True, tag="prototypes"):
    """Hundreds of small round components."""

    whitening: Annotated[Array | None, "inputs inputs"]
    centres: Dense
    floor: float  # on the squared distance, as nearer than this says nothing
    rounding_floor: float = _ROUNDING_FLOOR

    def energy(self, viewed: Array) -> Array:
        if self.whitening is not None:
            viewed = product(viewed, self.whitening)
        nearest = clustering.nearest_distance(self.centres, viewed)
        return namespace(viewed).log(nearest + self.floor + self.rounding_floor * squared_norm(viewed))

    @classmethod
    def fit(cls, viewed: np.ndarray, rng: np.random.Generator, grain: Grain) -> Self:
        count, whitening = min(grain.prototypes, len(viewed) // 3), None
        if grain.whitens and viewed.shape[1] <= _WIDEST_WHITENED:
            centres, groups = clustering.k_means(viewed, count, rng, rounds=2, reach_out=grain.reaches_out)
            residuals = viewed - centres[groups]
            scatter = residuals.T @ residuals / len(viewed)
            scatter /= np.trace(scatter) / len(scatter) + 1e-6
            whitening = np.linalg.inv(np.linalg.cholesky(scatter + 0.1 * np.eye(len(scatter)))).T
            viewed = viewed @ whitening.astype(np.float32)
        centres, groups = clustering.k_means(viewed, count, rng, reach_out=grain.reaches_out)
        errors = ((viewed - centres[groups]) ** 2).sum(axis=1)
        floor = 0.1 * np.median(errors) + 1e-3 * errors.mean() + 1e-3 * viewed.var(axis=0).sum() + 1e-6
        centres = clustering.blurred(centres, 0.05 * floor / centres.shape[1], rng)
        return single_precision(cls(whitening, clustering.centres_layer(centres), float(floor)))


class Subspace(Params, frozen=True):
    axes: Annotated[Array, "inputs rank"]
    outside_precision: float  # of the squared distance from the subspace


class Local(Params, frozen=True, tag="local"):
    """Full-covariance components in the leading directions, plus what those directions miss."""

    subspace: Subspace | None
    whiteners: Dense  # with no weights or volumes: a small or wide component is as normal as any other

    def energy(self, viewed: Array) -> Array:
        xp, outside = namespace(viewed), 0.0
        if self.subspace is not None:
            inside = product(viewed, self.subspace.axes)
            missed = viewed - product(inside, self.subspace.axes.mT)
            viewed, outside = inside, squared_norm(missed) * self.subspace.outside_precision
        return xp.log(1 + xp.min(mixture.distances(self.whiteners, viewed), axis=1) + outside)

    @classmethod
    def fit(cls, viewed: np.ndarray, rng: np.random.Generator, grain: Grain) -> Self:
        subspace = None
        if viewed.shape[1] > _RANK:
            axes = clustering.principal_axes(viewed, _RANK, rng)
            inside = viewed @ axes
            outside = np.abs(squared_norm(viewed) - squared_norm(inside)).mean()
            viewed, subspace = inside, Subspace(axes, float(8 / (outside + 16 * _RIDGE)))
        count = min(grain.local, _LOCAL_PRODUCTS // viewed.shape[1] ** 2, len(viewed) // 20)
        _, groups = clustering.k_means(viewed, count, rng, reach_out=grain.reaches_out)
        fitted = clustering.shrunk_mixture(viewed, groups, _POOLING, _RIDGE, rng)
        narrowing = _narrowing(np.linalg.diagonal(fitted.covariances), viewed, grain)
        density = mixture.factorise(fitted._replace(covariances=fitted.covariances * narrowing[:, None, None]))
        return single_precision(cls(subspace, density.whiteners))


Member = Cells | Prototypes | Local


def _narrowing(variances: np.ndarray, viewed: np.ndarray, grain: Grain) -> np.ndarray:
    """A factor for each component's variances. In a wide one, fitted to scattered rows, anything looks typical."""
    return np.minimum(1, grain.widest * (viewed.var(axis=0) + 4 * _RIDGE).sum() / variances.sum(axis=1))
