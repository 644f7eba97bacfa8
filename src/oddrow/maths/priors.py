"""The normal prior, its complement, and the KL divergence from N(μ, σ²) to each, for one latent dimension."""

import math

import numpy as np

from oddrow.maths.arrays import Array, namespace

_PEAK = 1 / math.sqrt(2 * math.pi)


def _series_rule(terms: int = 8, nodes: int = 56, log_end: float = 34.0) -> tuple[np.ndarray, np.ndarray]:
    """Points k and weights w with Σ_{k≥1} f(k)/k ≈ Σ w f(k): the first terms, then Gauss-Legendre in log k."""
    log_start = math.log(terms + 0.5)
    positions, weights = np.polynomial.legendre.leggauss(nodes)
    half = (log_end - log_start) / 2
    first = np.arange(1.0, terms + 1)
    return np.r_[first, np.exp(log_start + half * (positions + 1))], np.r_[1 / first, half * weights]


def _log_mass(spread: float) -> float:
    return math.log(1 - 1 / math.sqrt(spread**2 + 1))


def normal_density(z: Array, spread: float = 1.0) -> Array:
    return _PEAK / spread * namespace(z).exp(-((z / spread) ** 2) / 2)


def complement_density(z: Array, spread: float) -> Array:
    """p_a(z) = N(z; 0, s²) · (1/√(2π) − N(z; 0, 1)) / Y."""
    return normal_density(z, spread) * (1 - normal_density(z) / _PEAK) / math.exp(_log_mass(spread))


def kl_to_normal(mean: Array, log_variance: Array, spread: float = 1.0) -> Array:
    second_moment = mean**2 + namespace(mean).exp(log_variance)
    return (second_moment / spread**2 - 1 - log_variance) / 2 + math.log(spread)


def _overlap(mean: Array, variance: Array, k: Array) -> Array:
    """E_q[exp(−k z²/2)], arranged so that a huge k overflows neither the value nor its gradient."""
    xp, width = namespace(mean), 1 / k + variance
    return xp.exp(-(mean**2) / (2 * width) - xp.log(width * k) / 2)


def kl_to_complement(mean: Array, log_variance: Array, spread: float) -> Array:
    """Exact: the repelling term is E_q[−log(1 − exp(−z²/2))] = Σ_k E_q[exp(−k z²/2)] / k."""
    xp = namespace(mean)
    points, weights = (xp.asarray(values, dtype=mean.dtype) for values in _series_rule())
    repulsion = _overlap(mean[..., None], xp.exp(log_variance)[..., None], points) @ weights
    return kl_to_normal(mean, log_variance, spread) + _log_mass(spread) + repulsion


def published_kl_to_complement(mean: Array, log_variance: Array, spread: float) -> Array:
    """The paper's approximation: √(2π) times the series' first term, and a constant of log √(2π)."""
    repulsion = _overlap(mean, namespace(mean).exp(log_variance), 1.0) / _PEAK
    return kl_to_normal(mean, log_variance, spread) + _log_mass(spread) - math.log(_PEAK) + repulsion
