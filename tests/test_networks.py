"""Losses, gradients and the training loop."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from samples import EVERY, NETWORKS, correlated, flows, quick
from scipy import special, stats
from sklearn.metrics import roc_auc_score
from sklearn.svm import OneClassSVM

from oddrow import DVAGMM, ComplementaryVAE, TrainingError, baselines
from oddrow.engine.scoring import score
from oddrow.maths.layers import perceptron
from oddrow.maths.params import arrays_of, with_arrays
from oddrow.methods import csvae, dsebm
from oddrow.methods.base import Rows
from oddrow.methods.dvagmm import Dvagmm
from oddrow.methods.networks import loop
from oddrow.methods.networks.batches import Batch
from oddrow.methods.scaling import InputKinds

pytestmark = pytest.mark.usefixtures("full_compilation")

NUMBERS = InputKinds(np.zeros(5, bool), np.zeros((5, 0)))


def prepared(network, anomalies=0):
    rng = np.random.default_rng(0)
    network = network.sized_for(100, 5)
    batch = Batch(correlated(40), rng.normal(size=(40, network.noise_width(5))), anomalies)
    params = network.prepare(network.init(rng, NUMBERS), batch.rows, network.stages()[-1], rng)
    return network, params, batch


@pytest.mark.parametrize("kind", NETWORKS)
def test_gradients_match_finite_differences_of_the_numpy_loss(kind):
    network, params, batch = prepared(kind().request().recipe, anomalies=5 * (kind is ComplementaryVAE))
    stage = network.stages()[-1]

    def loss(trained, rows, noise):
        return sum(
            network.loss(with_arrays(params, trained), batch._replace(rows=rows, noise=noise), stage.variant).values()
        )

    with jax.enable_x64():
        vector, unravel = ravel_pytree(
            {name: array for name, array in arrays_of(params).items() if name.startswith(stage.trains)}
        )
        gradient = jax.jit(jax.grad(lambda v: loss(unravel(v), jnp.array(batch.rows), jnp.array(batch.noise))))(vector)
        for direction in np.random.default_rng(1).normal(size=(3, len(vector))):
            up, down = (
                loss(jax.tree.map(np.asarray, unravel(vector + step * direction)), *batch[:2]) for step in (1e-6, -1e-6)
            )
            assert float(gradient @ direction) == pytest.approx((up - down) / 2e-6, rel=1e-4)


def test_dvagmm_loss_is_the_papers():
    network, params, batch = prepared(Dvagmm(dropout=0.0))
    rows, (mean, log_variance) = batch.rows, np.hsplit(perceptron(params.compression.encoder, batch.rows), 2)
    code = mean + np.exp(log_variance / 2) * batch.noise[:, :1]
    rebuilt = perceptron(params.compression.decoder, code)
    distance = np.linalg.norm(rows - rebuilt, axis=1)
    cosine = (rows * rebuilt).sum(axis=1) / (np.linalg.norm(rows, axis=1) * np.linalg.norm(rebuilt, axis=1) + 1e-3)
    z = np.c_[code, cosine, distance]
    gammas = special.softmax(perceptron(params.estimation, z), axis=1).T
    covariances = [np.cov(z.T, aweights=gamma, bias=True) for gamma in gammas]
    density = sum(
        gamma.mean() * stats.multivariate_normal(np.average(z, 0, gamma), covariance).pdf(z)
        for gamma, covariance in zip(gammas, covariances, strict=True)
    )
    expected = {
        "reconstruction": np.mean(distance**2),
        "kl": np.mean(mean**2 + np.exp(log_variance) - 1 - log_variance) / 2,
        "energy": -0.1 * np.log(density).mean(),
        "covariance": 0.005 * sum((1 / np.diag(covariance)).sum() for covariance in covariances),
    }
    assert network.loss(params, batch, 0) == pytest.approx(expected, rel=1e-3)


def test_reconstruction_is_gaussian_bernoulli_or_categorical_by_column():
    rng = np.random.default_rng(0)
    kinds = InputKinds(np.array([0, 1, 0, 0, 0], bool), np.array([[0], [0], [1], [1], [1]], bool))
    params = csvae.ComplementaryVae().sized_for(100, 5).init(rng, kinds)
    row, code = np.array([[0.7, 1, 0, 1, 0]]), rng.normal(size=(1, 2))
    outputs = perceptron(params.decoder, code)[0]
    log_density = (
        stats.norm.logpdf(0.7, outputs[0], np.sqrt(1.05))
        + special.log_expit(outputs[1])
        + special.log_softmax(outputs[2:])[1]
    )
    assert params.reconstruction(row, code)[0] == pytest.approx(-log_density)


def test_a_category_without_flags_is_rebuilt_as_the_number_that_its_rarity_is():
    """As source ports are. Taken for a choice among one value, its loss would fall for as long as its logit did."""
    rng = np.random.default_rng(0)
    kinds = InputKinds(np.zeros(3, bool), np.array([[1, 0], [1, 0], [0, 1]], bool))
    params = csvae.ComplementaryVae().sized_for(100, 3).init(rng, kinds)
    row, code = np.array([[1, 0, 0.3]]), rng.normal(size=(1, 2))
    outputs = perceptron(params.decoder, code)[0]
    log_density = special.log_softmax(outputs[:2])[0] + stats.norm.logpdf(0.3, outputs[2], np.sqrt(1.05))
    assert params.reconstruction(row, code)[0] == pytest.approx(-log_density)


def test_dsebm_gradient_is_the_gradient_of_its_energy():
    _, params, batch = prepared(dsebm.Dsebm())
    expected = jax.grad(lambda rows: params.energy(rows).sum())(jnp.array(batch.rows))
    np.testing.assert_allclose(params.energy_gradient(batch.rows), expected, atol=1e-5)


def test_one_class_svm_ranks_as_scikit_learn_does():
    train, test = correlated(600), 1.5 * correlated(200, seed=1)
    mean, deviation = train.mean(axis=0), train.std(axis=0)
    theirs = -OneClassSVM(nu=0.3).fit((train - mean) / deviation).score_samples((test - mean) / deviation)
    assert stats.spearmanr(quick(baselines.OCSVM, nu=0.3).fit(train).anomaly_score(test), theirs)[0] > 0.95


@pytest.mark.parametrize("kind", EVERY)
def test_numpy_scores_equal_jax_scores(kind):
    model = quick(kind).fit(flows(600).drop("label")).model_
    (scored,) = score(model, model.runner(flows(50, seed=1, attacks=6)), lambda scored: scored)
    with jax.enable_x64():
        under_jax = jax.jit(model.scorer.converted(jnp.asarray).forward)(scored.features)
    np.testing.assert_allclose(scored.scores, under_jax, rtol=2e-4, atol=1e-4)


def test_given_epochs_run_in_full_and_the_loss_falls():
    model = quick(DVAGMM, epochs=60, batch_size=100, learning_rate=3e-3).fit(correlated(1250))
    assert model.n_steps_ == 60 * 10  # a fifth of the rows is held out for calibration
    assert set(model.loss_history_) == {"reconstruction", "kl", "energy", "covariance"}
    assert model.loss_history_["reconstruction"][-1] < 0.7 * model.loss_history_["reconstruction"][0]


def test_a_second_fit_of_the_same_shape_compiles_nothing():
    quick(DVAGMM).fit(correlated(600))
    compiled = loop._compiled_block()._cache_size()
    quick(DVAGMM, epochs=7, random_state=1, learning_rate=0.01).fit(correlated(620, seed=1))
    assert loop._compiled_block()._cache_size() == compiled


@pytest.mark.parametrize("kind", [DVAGMM, ComplementaryVAE, baselines.PAE])
def test_divergence_is_an_error_and_leaves_no_model(kind):
    estimator = quick(kind, learning_rate=1e6)
    with pytest.raises(TrainingError, match=r"diverged|collapsed"):
        estimator.fit(correlated(600))
    assert not hasattr(estimator, "model_")


def test_five_labels_among_many_rows_reach_every_batch():
    rows, anomalies = np.zeros((100_000, 1), np.float32), np.ones((5, 1), np.float32)
    feed = loop.feed(csvae.ComplementaryVae().sized_for(*rows.shape), rows, anomalies, 256, np.random.default_rng(0))
    table = np.asarray(feed.rows)
    assert {table[next(feed.plan)[:-1]].sum() for _ in range(500)} == {32}


def test_copies_of_a_labelled_row_take_some_columns_from_a_normal_row_and_keep_categories_whole():
    # Four numbers, then the three flags of one category.
    kinds = InputKinds(np.arange(7) >= 4, (np.arange(7) >= 4)[:, None].astype(float))
    normal = np.c_[np.zeros((60, 4)), np.eye(3)[np.arange(60) % 2]]
    unmarked = np.zeros(60, bool)
    rows = Rows(normal, unmarked, unmarked, np.array([[9.0, 9, 9, 9, 0, 0, 1]]), kinds)
    copies = csvae.varied_anomalies(rows, np.random.default_rng(0))
    assert (copies[:, 4:].sum(axis=1) == 1).all()
    is_kept = copies[:, [0, 1, 2, 3, 6]] > 0
    # A copy's chance of swapping each column is uniform from 0 to 0.6.
    assert is_kept.mean(axis=0) == pytest.approx(0.7, abs=0.02)
    assert is_kept.all(axis=1).mean() == pytest.approx((1 - 0.4**6) / 6 / 0.6, abs=0.02)


def test_without_labels_the_complementary_vae_is_a_plain_vae():
    rows = correlated(600)
    np.testing.assert_array_equal(
        *(quick(kind).fit(rows).anomaly_score(rows) for kind in (ComplementaryVAE, baselines.VAE))
    )


@pytest.mark.parametrize("divergence", ["exact", "published"])
def test_labels_teach_the_complementary_vae_a_kind_that_a_plain_one_misses(divergence):
    def hidden(count, seed):  # an ordinary-looking corner
        return 0.15 * np.random.default_rng(seed).normal(size=(count, 5)) + [0.9, -0.9, 0.9, 0, 0]

    normal = np.random.default_rng(0).normal(size=(1800, 5))
    train, labels = np.r_[normal[:1500], hidden(10, 1)], np.arange(1510) >= 1500
    test, truth = np.r_[normal[1500:], hidden(50, 2)], np.arange(350) >= 300
    plain = quick(baselines.VAE, epochs=100).fit(train[:1500])
    taught = quick(ComplementaryVAE, epochs=100, anomaly_label=True, divergence=divergence).fit(train, labels)
    assert roc_auc_score(truth, plain.anomaly_score(test)) < 0.6
    assert roc_auc_score(truth, taught.anomaly_score(test)) > 0.9


def test_jax_in_double_precision_trains_the_same_model():
    table = flows(600).drop("label")
    with jax.enable_x64(True):
        wide = quick(DVAGMM).fit(table)
    np.testing.assert_array_equal(wide.anomaly_score(table), quick(DVAGMM).fit(table).anomaly_score(table))
