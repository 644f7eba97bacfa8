"""Inputs that break comparable tools, for every estimator."""

import subprocess
import sys
from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import EVERY, MAIN, correlated, flows, quick
from sklearn.metrics import roc_auc_score

from oddrow import DVAGMM, ComplementaryVAE, Detector, InputError, OddrowWarning, baselines

every = pytest.mark.parametrize("kind", EVERY)
few_rows = pytest.mark.filterwarnings("ignore:.*calibration rows are too few")


@cache
def on_flows(kind):
    return quick(kind).fit(flows(1500).drop("label").with_columns(version=pl.lit(3.0)))


def fresh(rows=60):
    return flows(rows, seed=1).drop("label").with_columns(version=pl.lit(3.0))


def changed(table, column, value):
    return table.with_columns(pl.when(pl.int_range(pl.len()) == 1).then(pl.lit(value)).otherwise(column).alias(column))


@every
def test_three_distinct_rows_repeated(kind):
    rows = np.tile(correlated(3), (200, 1))
    model = quick(kind).fit(rows)
    assert np.isfinite(model.anomaly_score(rows)).all()
    assert (model.predict(rows) == 1).all()  # ties at the threshold must not exceed the rate
    assert model.predict(rows[:1] + 50) == -1


@pytest.mark.parametrize("seed", range(8))
def test_repeated_rows_never_exceed_the_rate(seed):
    rows = np.tile(correlated(5, seed), (60, 1))
    assert (quick(Detector, random_state=seed).fit(rows).predict(rows) == 1).all()


@every
def test_a_row_of_zeros_after_scaling(kind):
    half = correlated(280)
    rows = np.r_[half, -half, np.zeros((40, 5))]
    assert np.isfinite(quick(kind).fit(rows).anomaly_score(rows)).all()


@pytest.mark.usefixtures("few_folds")
@few_rows
@pytest.mark.parametrize("kind", MAIN)
@pytest.mark.parametrize(
    ("rows", "width", "batch"), [(65, 5, 64), (10, 5, 1024), (200, 1, None), (40, 300, None), (20, 2000, None)]
)
def test_odd_shapes(kind, rows, width, batch):
    table = np.random.default_rng(0).normal(size=(rows + 1, width))
    model = quick(kind, **({} if kind is Detector else {"batch_size": batch})).fit(table[1:])
    usual, far = model.anomaly_score(np.r_[table[:1], table[:1] + 15])
    assert np.isfinite(usual)
    assert far > max(usual, model.threshold_)


@every
@pytest.mark.parametrize(
    ("table", "cause"),
    [(np.zeros((0, 3)), "no rows"), (np.ones((1, 3)), "1 sample"), (np.full((50, 3), 2.0), "constant")],
)
def test_nothing_to_learn_is_refused_with_its_cause(kind, table, cause):
    with pytest.raises(InputError, match=cause):
        quick(kind).fit(table)


@every
@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("version", 3.1, "version 3.1 (expected 3)"),
        ("service", "irc", "service 'irc' never seen"),
        ("bytes", None, "bytes is blank"),
        ("bytes", float("inf"), "bytes inf"),
    ],
)
def test_what_training_never_showed_is_flagged_named_and_affects_no_other_row(kind, column, value, words):
    model, table = on_flows(kind), changed(fresh(), column, value)
    scores = model.anomaly_score(table)
    assert np.isfinite(scores).all()
    assert scores[1] > model.threshold_
    assert model.reasons(table)[1].startswith(words)
    np.testing.assert_array_equal(np.delete(scores, 1), np.delete(model.anomaly_score(fresh()), 1))


@every
def test_a_wholly_blank_row_is_odd(kind):
    assert on_flows(kind).predict(fresh().clear(1)) == -1


@every
@pytest.mark.parametrize("sign", [1, -1])
def test_scores_keep_rising_with_distance(kind, sign):
    rows = correlated(600)
    far = np.zeros((5, 5))
    far[:, 2] = sign * rows[:, 2].std() * np.array([10, 100, 1e3, 1e10, 1e30])
    scores = quick(kind).fit(rows).anomaly_score(far)
    assert np.isfinite(scores).all()
    assert (np.diff(scores) > 0).all()


@every
def test_the_worst_of_ten_seeds_finds_planted_anomalies(kind):
    planted = 6 * correlated(600).std(axis=0) * np.random.default_rng(1).choice([-1, 1], (20, 5))
    test, truth = np.r_[correlated(200, seed=2), planted], np.arange(220) >= 200
    models = (quick(kind, random_state=seed).fit(correlated(600)) for seed in range(10))
    assert min(roc_auc_score(truth, model.anomaly_score(test)) for model in models) > 0.95


@every
def test_a_score_does_not_depend_on_the_rows_around_it(kind):
    model, table = on_flows(kind), fresh(3000)
    scores, order = model.anomaly_score(table), np.random.default_rng(0).permutation(3000)
    np.testing.assert_array_equal(model.anomaly_score(table[order]), scores[order])
    np.testing.assert_array_equal([model.anomaly_score(table.row(at, named=True))[0] for at in range(20)], scores[:20])


@pytest.mark.parametrize("kind", MAIN)
def test_a_seed_gives_the_same_model_in_a_new_process_and_leaves_global_state(kind, tmp_path, request):
    quick(kind).fit(correlated(600)).save(tmp_path / "here")
    script = f"""
import random
from samples import *
random.seed(1), np.random.seed(1)
quick({kind.__name__}).fit(correlated(600)).save({str(tmp_path / "there")!r})
assert (random.random(), np.random.rand()) == (random.Random(1).random(), np.random.RandomState(1).rand())
"""
    subprocess.run([sys.executable, "-c", script], cwd=request.path.parent, check=True)
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


@every
def test_fresh_rows_are_flagged_at_the_rate_and_not_by_quota(kind):
    model = quick(kind, false_alarm_rate=0.05).fit(correlated(6000))
    assert np.mean(model.predict(correlated(10_000, seed=1)) == -1) == pytest.approx(0.05, abs=0.02)
    assert (model.predict(correlated(100, seed=1) + 30) == -1).all()


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        (
            Detector,
            {
                "assume_clean": True,
                "random_state": 1,
                "anomaly_label": None,
                "normal_label": 0,
                "column_roles": {"c1": "ignore"},
            },
        ),
        (
            DVAGMM,
            {
                "epochs": 5,
                "batch_size": 64,
                "hidden_sizes": (7,),
                "latent_size": 2,
                "learning_rate": 0.01,
                "scaling": "range",
            },
        ),
        (
            DVAGMM,
            {"n_components": 2, "estimation_size": 5, "dropout": 0.1, "energy_weight": 1.0, "covariance_weight": 1.0},
        ),
        (ComplementaryVAE, {"spread": 3.0, "kl_weight": 5.0, "n_draws": 3, "divergence": "published", "scoring": "kl"}),
        (baselines.DCN, {"n_components": 2, "cluster_weight": 2.0}),
        (baselines.DSEBM, {"noise": 0.1, "scoring": "reconstruction"}),
        (baselines.OCSVM, {"nu": 0.4, "max_rows": 100, "scaling": "range"}),
    ],
)
def test_each_option_has_an_effect(kind, changes):
    rows, labels = np.r_[correlated(600), correlated(5, seed=1) + 3], np.arange(605) // 600

    def scores(**change):
        return quick(kind, **{"anomaly_label": 1} | change).fit(rows, labels).anomaly_score(rows)

    usual = scores()
    assert [name for name, value in changes.items() if np.array_equal(usual, scores(**{name: value}))] == []


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize(
    ("normal", "anomaly", "named"),
    [
        (0, 1, 1),
        (1, -1, -1),
        (False, True, True),
        (False, True, 1),
        (np.nan, 1.0, 1),
        (None, "attack", "attack"),
        ("ok", "DoS ", ("dos",)),
    ],
)
def test_labels_in_any_spelling_give_one_model(normal, anomaly, named):
    rows = np.r_[correlated(300), correlated(5, seed=1) + 3]
    expected = quick(Detector, anomaly_label="yes").fit(rows, ["no"] * 300 + ["yes"] * 5)
    model = quick(Detector, anomaly_label=named).fit(rows, np.array([normal] * 300 + [anomaly] * 5))
    assert model.model_.training.anomalies == 5
    np.testing.assert_array_equal(model.anomaly_score(rows), expected.anomaly_score(rows))


def test_a_label_that_occurs_nowhere_warns_and_fits_without_labels():
    rows = correlated(300)
    with pytest.warns(OddrowWarning, match="no row has the label 'attack'.*'ok'"):
        model = quick(Detector, anomaly_label="attack").fit(rows, ["ok"] * 300)
    np.testing.assert_array_equal(model.anomaly_score(rows), quick(Detector).fit(rows).anomaly_score(rows))


@every
def test_columns_are_matched_by_name(kind):
    model, table = on_flows(kind), fresh()
    shuffled = table.select(*reversed(table.columns), extra=1).drop("uid").rename({"bytes": " BYTES "})
    np.testing.assert_array_equal(model.anomaly_score(shuffled), model.anomaly_score(table))
    with pytest.raises(InputError, match=r"lacks 1 column.*'packets'"):
        model.anomaly_score(table.drop("packets"))


def test_identifiers_and_counters_are_left_out_but_times_text_and_unique_measurements_stay():
    rng, rows = np.random.default_rng(0), 2000
    table = flows(rows).with_columns(
        number=pl.int_range(rows),
        ts=1.7e9 + pl.int_range(rows) * 0.37,
        day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(rows) % 30),
        remark=pl.format("the user wrote note {}", pl.int_range(rows)),
        octets=rng.integers(10**9, 2 * 10**9, rows),
        weight=rng.normal(size=rows),
    )
    columns = quick(Detector).fit(table).columns_
    left_out = {name: column.why for name, column in columns.items() if column.role == "ignored"}
    assert left_out == {"uid": "identifier", "number": "row counter"}
    assert [columns[name].role for name in ("ts", "day", "remark", "octets")] == ["time", "time", "text", "number"]


def test_thousands_of_categories_have_bounded_width_and_new_ones_count():
    hosts = np.random.default_rng(0).zipf(1.3, 30_000) % 60_000
    table = pl.DataFrame(
        {"host": [f"10.0.{host // 256}.{host % 256}" for host in hosts], "x": correlated(30_000)[:, 0]}
    )
    model = quick(Detector, assume_clean=True).fit(table)
    assert table["host"].n_unique() > 3000
    assert model.model_.scorer.measure(lambda inputs: inputs, np.zeros((1, 2))).shape[1] < 30
    common, new = model.anomaly_score({"host": ["10.0.0.1", "192.0.2.1"], "x": [0.0, 0.0]})
    assert new > common
