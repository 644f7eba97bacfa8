"""k-means, principal axes, and mixtures fitted from them. These run only at fit, on NumPy."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oddrow.maths.arrays import Array, namespace, squared_norm
from oddrow.maths.layers import Dense
from oddrow.maths.mixture import Mixture, with_ridge

_BLOCK = 1024  # rows whose distances to every centre fit in the cache
_POINTLIKE = 1e-6  # a variance within which float32 cannot tell the nearer of two centres
_SPARE_AXES, _POWER_STEPS = 8, 3  # with these, subspace iteration finds the leading axes nearly exactly


def centres_layer(centres: np.ndarray) -> Dense:
    """A layer that gives ‖x − c‖² − ‖x‖² for each centre c."""
    return Dense(-2 * centres.T, (centres**2).sum(axis=1))


def nearest_distance(layer: Dense, points: Array) -> Array:
    """Squared distance to the nearest centre of `centres_layer`; the array API, as scoring needs it."""
    xp = namespace(points)
    return xp.abs(xp.min(layer(points), axis=1) + squared_norm(points))


def assign(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    layer = centres_layer(centres.astype(points.dtype))
    blocks = (points[start : start + _BLOCK] for start in range(0, len(points), _BLOCK))
    return np.concatenate([(block @ layer.weight + layer.bias).argmin(axis=1) for block in blocks])


def group_means(points: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means of the groups that have members, and the groups renumbered to match."""
    sizes = np.bincount(groups)
    groups, sizes = (np.cumsum(sizes > 0) - 1)[groups], sizes[sizes > 0]
    width = points.shape[1]
    cells = groups * width + np.arange(width)[:, None]  # one count serves all columns
    sums = np.bincount(cells.ravel(), points.T.ravel()).reshape(-1, width)
    return sums / sizes[:, None], groups


def k_means(points: np.ndarray, count: int, rng: np.random.Generator, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` centres, and each point's centre."""
    # Seeds are distinct points, or a flood of equal rows would take them all.
    _, distinct = np.unique(points @ rng.standard_normal(points.shape[1], np.float32), return_index=True)
    centres = points[rng.permutation(np.sort(distinct))[: max(count, 1)]]
    for _ in range(rounds):
        centres, groups = group_means(points, assign(points, centres))
    return centres, groups


class Groups(NamedTuple):
    centres: np.ndarray
    scatters: np.ndarray  # (groups, d, d): the sums of products of the offsets from each centre
    sizes: np.ndarray


def halved(points: np.ndarray, times: int, least: int, rounds: int) -> Groups:
    """Groups made by cutting each across its longest axis, if it has `least` points, and then `rounds` of k-means.

    Nothing is drawn at random, so like points give like groups.
    """
    centres, members = group_means(points, np.zeros(len(points), int))
    groups = _groups_of(points, centres, members)
    for _ in range(times):
        variances, axes = np.linalg.eigh(groups.scatters / groups.sizes[:, None, None])
        is_cut = (groups.sizes >= least) & (variances[:, -1] > _POINTLIKE)
        if len(centres) == 1 and not is_cut.any():
            break
        # The halves of a Gaussian have their means √(2/π) deviations out.
        steps = np.sqrt(2 / np.pi * variances[is_cut, -1:]) * axes[is_cut, :, -1]
        centres = np.concatenate([centres[~is_cut], centres[is_cut] - steps, centres[is_cut] + steps])
        for _ in range(rounds):
            centres, members = group_means(points, assign(points, centres))
        groups = _groups_of(points, centres, members)
    return groups


def _groups_of(points: np.ndarray, centres: np.ndarray, members: np.ndarray) -> Groups:
    sizes, order = np.bincount(members), np.argsort(members, kind="stable")
    offsets = points[order] - centres[members[order]]
    parts = (offsets[start:end] for start, end in pairwise([0, *sizes.cumsum().tolist()]))
    return Groups(centres, np.array([part.T @ part for part in parts]), sizes)


def principal_axes(points: np.ndarray, rank: int, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal columns that span the leading directions of centred points, by subspace iteration."""
    axes = rng.normal(size=(points.shape[1], min(rank + _SPARE_AXES, points.shape[1]))).astype(points.dtype)
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(points.T @ (points @ axes))[0]
    projected = (points @ axes).astype(float)
    return (axes @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :rank]).astype(points.dtype)


def blurred(centres: np.ndarray, variance: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """The centre of one row, or of equal rows, would be that row; a model must not hold it."""
    return centres + rng.normal(size=centres.shape) * np.sqrt(variance)


def shrunk_mixture(
    points: np.ndarray, groups: np.ndarray, pooling: float, ridge: float, rng: np.random.Generator
) -> Mixture:
    """One Gaussian for each group, its covariance drawn to the pooled one by `pooling` · (d + 2) rows."""
    means, groups = group_means(points, groups)
    residuals, sizes = points - means[groups], np.bincount(groups)
    scatters = np.stack([part.T @ part for part in (residuals[groups == k] for k in range(len(means)))])
    prior = pooling * (points.shape[1] + 2)
    covariances = (scatters + prior * scatters.sum(axis=0) / len(points)) / (sizes + prior)[:, None, None]
    means = blurred(means, 0.05 * ridge / means.shape[1], rng)
    return with_ridge(Mixture(sizes / len(points), means, covariances), ridge)
