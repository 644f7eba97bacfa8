"""Gaussian mixtures: moments from soft memberships, and the energy of rows."""

import math
from typing import Annotated, NamedTuple

from oddrow.maths.arrays import EPSILON, Array, log_sum_exp, namespace, product, sums_of_squares
from oddrow.maths.layers import Dense
from oddrow.maths.params import Params


class Mixture(NamedTuple):
    weights: Array  # (K,)
    means: Array  # (K, d)
    covariances: Array  # (K, d, d)


def moments(points: Array, memberships: Array) -> Mixture:
    """φ_k = Σ_i γ_ik / N, and the γ-weighted mean and covariance of each component; (n, d) and (n, K)."""
    xp = namespace(points)
    mass = xp.sum(memberships, axis=0) + EPSILON
    shares = memberships.mT / mass[:, None]
    means = shares @ points
    centred = points.mT - means[:, :, None]
    return Mixture(mass / points.shape[0], means, (centred * shares[:, None, :]) @ centred.mT)


def with_ridge(mixture: Mixture, absolute: float, relative: float = 0.0) -> Mixture:
    """Variances raised just enough that each covariance has a Cholesky factor."""
    covariances = mixture.covariances
    identity = namespace(covariances).eye(covariances.shape[-1], dtype=covariances.dtype)
    return mixture._replace(covariances=covariances + identity * (absolute + relative * covariances))


class Density(Params, frozen=True):
    """A mixture in the form that scores rows."""

    whiteners: Dense  # of all components, side by side
    log_peak: Annotated[Array, "components"]

    def energy(self, points: Array) -> Array:
        """E(z) = −log Σ_k φ_k N(z; m_k, Σ_k)."""
        return -log_sum_exp(self.log_peak - distances(self.whiteners, points) / 2)

    def is_consistent(self) -> bool:
        size, outputs = self.whiteners.weight.shape
        return outputs == size * len(self.log_peak)


def factorise(mixture: Mixture) -> Density:
    xp = namespace(mixture.means)
    count, size = mixture.means.shape
    factors = xp.linalg.cholesky(mixture.covariances)
    whiteners = xp.linalg.inv(factors)
    log_volumes = xp.sum(xp.log(xp.linalg.diagonal(factors)), axis=1) + size / 2 * math.log(2 * math.pi)
    weight = xp.reshape(whiteners, (count * size, size)).mT
    bias = -xp.reshape(whiteners @ mixture.means[:, :, None], (-1,))
    return Density(Dense(weight, bias), xp.log(mixture.weights) - log_volumes)


def distances(whiteners: Dense, points: Array) -> Array:
    """Squared Mahalanobis distance to each component; (n, K)."""
    xp, (size, outputs) = namespace(points), whiteners.weight.shape
    # The bias rides in the product, which saves a pass over the widest array of all.
    affine = xp.concat([whiteners.weight, whiteners.bias[None, :]], axis=0)
    whitened = product(xp.concat([points, xp.ones_like(points[:, :1])], axis=1), affine)
    return sums_of_squares(xp.reshape(whitened.mT, (outputs // size, size, -1))).mT
