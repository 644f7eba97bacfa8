"""Numerics against SciPy, quadrature and finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from oddrow.maths import clustering, mixture, priors
from oddrow.maths.arrays import TILE, log_sum_exp, product, softplus


def random_mixture(seed, count, size):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(count, size, size))
    covariances = factors @ factors.mT + 0.1 * np.eye(size)
    return mixture.Mixture(rng.dirichlet(np.ones(count)), rng.normal(size=(count, size)), covariances)


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 6), st.sampled_from([1, 30, 1e4]))
def test_energy_is_scipys_negative_log_density(seed, count, size, distance):
    fitted = random_mixture(seed, count, size)
    points = distance * np.random.default_rng(seed).normal(size=(7, size))
    logs = [np.log(w) + stats.multivariate_normal(m, c).logpdf(points) for w, m, c in zip(*fitted, strict=True)]
    energy = mixture.factorise(fitted).energy(points)
    np.testing.assert_allclose(energy, -special.logsumexp(logs, axis=0), rtol=1e-7, atol=1e-9)


def test_moments_are_weighted_means_and_covariances():
    rng = np.random.default_rng(0)
    points, memberships = rng.normal(size=(200, 3)), rng.dirichlet(np.ones(4), 200)
    fitted = mixture.moments(points, memberships)
    np.testing.assert_allclose(fitted.weights, memberships.mean(axis=0))
    for k, weights in enumerate(memberships.T):
        np.testing.assert_allclose(fitted.means[k], np.average(points, axis=0, weights=weights))
        np.testing.assert_allclose(fitted.covariances[k], np.cov(points.T, aweights=weights, bias=True))


def test_clustering_recovers_planted_components():
    rng = np.random.default_rng(0)
    points = np.r_[rng.normal(0, 1, (3000, 2)), rng.normal(20, 2, (1000, 2))]
    groups = clustering.k_means(points, 2, rng, rounds=10)[1]
    fitted = clustering.shrunk_mixture(points, groups, 0.1, 1e-3, rng)
    order = np.argsort(fitted.means[:, 0])
    np.testing.assert_allclose(fitted.weights[order], [0.75, 0.25])
    np.testing.assert_allclose(fitted.means[order], [[0, 0], [20, 20]], atol=0.2)
    np.testing.assert_allclose(fitted.covariances[order], [np.eye(2), 4 * np.eye(2)], atol=0.4)


@given(st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=6))
def test_guarded_arithmetic_matches_scipy(values):
    rows = np.array([values])
    np.testing.assert_allclose(log_sum_exp(rows), special.logsumexp(rows, axis=1), atol=1e-9)
    np.testing.assert_allclose(softplus(rows), np.logaddexp(0, rows), atol=1e-9)


def test_tiled_product_is_the_product():
    rng = np.random.default_rng(0)
    rows, matrix = rng.normal(size=(3 * TILE, 7)), rng.normal(size=(7, 4))
    np.testing.assert_allclose(product(rows, matrix), rows @ matrix, atol=1e-12)


@pytest.mark.parametrize("spread", [2, 20, 100])
def test_complement_prior_integrates_to_one(spread):
    half = integrate.quad(lambda z: priors.complement_density(np.float64(z), spread), 0, 12 * spread, points=[1, 5])
    assert 2 * half[0] == pytest.approx(1, abs=1e-8)


def kl_by_quadrature(mean, deviation, spread):
    log_mass = np.log(1 - 1 / np.sqrt(spread**2 + 1))

    def integrand(u):
        z = mean + deviation * u
        log_prior = stats.norm.logpdf(z, 0, spread) + np.log(-np.expm1(-(z**2) / 2)) - log_mass
        return stats.norm.pdf(u) * (stats.norm.logpdf(u) - np.log(deviation) - log_prior)

    breaks = [u for z in (-3, 0, 3) if abs(u := (z - mean) / deviation) < 9]
    return integrate.quad(integrand, -9, 9, points=breaks or None, limit=200)[0]


@pytest.mark.parametrize("spread", [2, 20, 100])
@pytest.mark.parametrize("deviation", [0.001, 0.03, 1, 10])
def test_exact_kl_matches_quadrature_with_finite_gradients(deviation, spread):
    means = np.array([-30, -4, 0, 0.001, 0.05, 1, 30], np.float32)
    log_variances = np.full_like(means, 2 * np.log(deviation))
    expected = [kl_by_quadrature(float(mean), deviation, spread) for mean in means]
    np.testing.assert_allclose(priors.kl_to_complement(means, log_variances, spread), expected, atol=2e-3)
    gradients = jax.grad(lambda *q: priors.kl_to_complement(*q, spread).sum(), (0, 1))(
        jnp.array(means), jnp.array(log_variances)
    )
    assert np.isfinite(gradients).all()


@pytest.mark.parametrize(("mean", "deviation", "spread"), [(0, 1, 20), (1, 0.5, 20), (4, 1, 20), (2, 2, 3)])
def test_published_kl_is_the_papers_formula(mean, deviation, spread):
    variance, wide = deviation**2, spread**2
    expected = (
        np.sqrt(2 * np.pi / (variance + 1)) * np.exp(-(mean**2) / (2 * (variance + 1)))
        + (mean**2 + variance) / (2 * wide)
        + np.log(spread / deviation * (np.sqrt(wide + 1) - 1))
        - np.log(wide + 1) / 2
        + (np.log(2 * np.pi) - 1) / 2
    )
    assert priors.published_kl_to_complement(np.float64(mean), np.log(np.float64(variance)), spread) == pytest.approx(
        expected
    )
