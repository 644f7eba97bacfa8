"""k-means, principal axes, and mixtures fitted from them. These run only at fit, on NumPy."""

import numpy as np

from oddrow.maths.arrays import Array, namespace, squared_norm
from oddrow.maths.layers import Dense
from oddrow.maths.mixture import Mixture, with_ridge

_BLOCK = 1024  # rows whose distances to every centre fit in the cache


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
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(groups, column) for column in points.T], axis=1)
    return sums / sizes[:, None], groups


def squared_errors(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return ((points - centres[assign(points, centres)]) ** 2).sum(axis=1)


def k_means(
    points: np.ndarray, count: int, rng: np.random.Generator, rounds: int = 5, reach_out: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` centres, and each point's centre.

    With `reach_out`, half the seeds are drawn by squared distance from the others, so sparse regions get theirs.
    """
    # Seeds are distinct points, or a flood of equal rows would take them all.
    _, distinct = np.unique(points @ rng.standard_normal(points.shape[1], np.float32), return_index=True)
    candidates, count = points[rng.permutation(np.sort(distinct))], max(count, 1)
    far = count // 4 if reach_out and len(candidates) > count else 0
    centres = candidates[: count - 2 * far]
    for _ in range(2 if far else 0):
        waits = rng.exponential(size=len(candidates)) / (squared_errors(candidates, centres) + 1e-20)
        centres = np.r_[centres, candidates[np.argpartition(waits, far)[:far]]]
    for _ in range(rounds):
        centres, groups = group_means(points, assign(points, centres))
    return centres, groups


def principal_axes(points: np.ndarray, rank: int, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal columns that span the leading directions of centred points, by subspace iteration."""
    axes = rng.normal(size=(points.shape[1], min(rank + 8, points.shape[1]))).astype(points.dtype)
    for _ in range(3):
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
