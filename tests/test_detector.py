"""What the default detector promises: its rate, its use of labels, and a model of bounded size."""

import numpy as np
import pytest
from samples import correlated, quick
from sklearn.metrics import roc_auc_score

from oddrow import Detector, scan
from oddrow.engine.scoring import score
from oddrow.methods.detector.settings import ROUNDING
from oddrow.methods.detector.views import INSIDE, coordinates_of

WIDTH = 8


def gaussian(rows, seed, centre=0.0, spread=1.0):
    return np.random.default_rng(seed).normal(centre, spread, (rows, WIDTH))


def auroc(model, normal, anomalies):
    truth = np.arange(len(normal) + len(anomalies)) >= len(normal)
    return roc_auc_score(truth, model.anomaly_score(np.r_[normal, anomalies]))


def with_labels(normal, anomalies, **settings):
    labels = np.arange(len(normal) + len(anomalies)) >= len(normal)
    return quick(Detector, anomaly_label=True, **settings).fit(np.r_[normal, anomalies], labels)


@pytest.mark.parametrize("labels", [0, 10])
@pytest.mark.parametrize("shape", [np.asarray, np.exp, np.round])
def test_the_rate_holds_on_clean_rows(shape, labels):
    def rate(seed):
        model = quick(Detector, assume_clean=True, anomaly_label=1 if labels else None)
        model.fit(shape(np.r_[gaussian(2000, seed), gaussian(labels, 50, centre=2)]), np.arange(2000 + labels) // 2000)
        return np.mean(model.predict(shape(gaussian(5000, 99))) == -1)

    assert 0.005 < np.mean([rate(seed) for seed in range(3)]) < 0.015


@pytest.mark.parametrize(("centre", "spread"), [(5, 0.3), (0, 6)])
def test_anomalies_among_unlabelled_rows_do_not_set_the_threshold(centre, spread):
    model = quick(Detector).fit(np.r_[gaussian(2850, 0), gaussian(150, 1, centre, spread)])
    assert np.mean(model.predict(gaussian(500, 2, centre, spread)) == -1) > 0.9
    assert np.mean(model.predict(gaussian(5000, 3)) == -1) < 0.03


def test_a_heavy_tail_is_not_taken_for_anomalies():
    model = quick(Detector).fit(np.exp(1.5 * gaussian(4000, 0)))
    assert np.mean(model.predict(np.exp(1.5 * gaussian(5000, 1))) == -1) < 0.03


def test_a_second_large_mode_is_normal():
    def rows(count, seed):
        return np.r_[gaussian(3 * count, seed, spread=0.3), gaussian(count, seed + 1, centre=6)]

    model = quick(Detector).fit(rows(1000, 0))
    assert np.mean(model.predict(rows(1000, 2)) == -1) < 0.03


@pytest.mark.parametrize("count", [600, 800])
def test_a_large_tight_crowd_is_a_second_kind_of_normal_and_a_scattered_one_is_not(count):
    usual = gaussian(4000 - count, 0)
    tight = quick(Detector).fit(np.r_[usual, gaussian(count, 1, centre=6)])
    assert np.mean(tight.predict(gaussian(1000, 2, centre=6)) == -1) < 0.1
    scattered = quick(Detector).fit(np.r_[usual, gaussian(count, 1, spread=8)])
    assert np.mean(scattered.predict(gaussian(1000, 2, spread=8)) == -1) > 0.9


def test_one_label_helps_and_a_thousand_help_more():
    normal, test, centre = gaussian(3000, 0), gaussian(2000, 1), np.r_[1.5, -1.5, 1.5, np.zeros(5)]
    known, later = gaussian(1000, 2, centre, 0.6), gaussian(300, 3, centre, 0.6)
    none = auroc(quick(Detector, assume_clean=True).fit(normal), test, later)
    one, many = (auroc(with_labels(normal, known[:count], assume_clean=True), test, later) for count in (1, 1000))
    assert none + 0.1 < one < many
    assert many > 0.96


def test_labels_do_not_hide_a_new_kind_and_a_wrong_one_does_little_harm():
    normal, test = gaussian(3000, 0), gaussian(2000, 1)
    model = with_labels(normal, np.r_[gaussian(9, 2, centre=1.5), gaussian(1, 3)])
    assert auroc(model, test, gaussian(200, 4, centre=1.5)) > 0.97
    assert auroc(model, test, gaussian(200, 5, centre=-3)) > 0.97


def test_confirming_a_false_alarm_makes_rows_like_it_less_odd():
    rows, alike = np.r_[gaussian(3000, 0), gaussian(15, 1, 4, 0.2)], gaussian(50, 2, 4, 0.2)
    before = quick(Detector).fit(rows)
    after = quick(Detector, normal_label="fine").fit(rows, [None] * 3013 + ["fine"] * 2)
    assert np.mean(before.predict(alike) == -1) > 0.9
    assert np.mean(after.predict(alike) == -1) < 0.1


def test_the_model_stops_growing(tmp_path):
    sizes = []
    for rows in (20_000, 80_000):
        quick(Detector).fit(correlated(rows)).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0] < 200_000


def test_no_centre_gives_a_training_row_back():
    """With three rows repeated, every cloud's mean is one of them. What is stored must be near it, and not it."""
    rows = correlated(3)
    model = quick(Detector, assume_clean=True).fit(np.tile(rows, (100, 1))).model_
    (scored,) = score(model, model.runner(rows), lambda scored: scored)
    params, panel = model.scorer.params, model.scorer.params.members.panels[0]
    places = panel.view(params.columns(model.scorer.scaler(scored.features)).softened)
    balls = panel.groups.weight[:, : panel.groups.ends[-1]].T
    stored = [
        (coordinates_of(balls) / balls[:, [INSIDE]] / -2 * (1 + ROUNDING), coordinates_of(places)),
        (model.explainer.density.means, model.explainer.lens(scored.features).numbers.T),
    ]
    for centres, seen in stored:
        gaps = np.abs(centres[:, None] - seen).max(axis=2).min(axis=1) / np.abs(seen).max()
        assert gaps.min() > 1e-4  # float32 keeps seven digits
        assert gaps.max() < 0.05


def test_scattered_anomalies_get_no_wide_component_to_hide_in():
    model = quick(Detector, assume_clean=True).fit(np.r_[gaussian(2850, 0), gaussian(150, 1, spread=6)])
    assert auroc(model, gaussian(2000, 2), gaussian(300, 3, spread=6)) > 0.995


@pytest.mark.parametrize("assume_clean", [False, True])
def test_a_broken_relation_is_found_among_many_columns(assume_clean):
    rows, rng = correlated(4000, width=40), np.random.default_rng(1)
    shuffled = rng.permuted(rows[3000:], axis=0)  # every cell is usual for its column
    assert auroc(quick(Detector, assume_clean=assume_clean).fit(rows[:2000]), rows[2000:3000], shuffled) > 0.99


def test_a_value_between_those_of_a_price_list_is_odd():
    def rows(count, seed, prices):
        return np.c_[gaussian(count, seed)[:, :3], np.random.default_rng(seed).choice(prices, count)]

    listed = [4.5, 5, 9.5, 12, 20, 25]
    model = quick(Detector, assume_clean=True).fit(rows(3000, 0, listed))
    assert auroc(model, rows(1000, 1, listed), rows(200, 2, [4.8, 11.7])) > 0.97


def test_seeds_agree_on_the_oddest_rows():
    table = np.exp(correlated(3000, width=30) / 2)
    tops = [set(np.argsort(scan(table, random_state=seed)["anomaly_score"])[-30:]) for seed in range(3)]
    assert len(set.intersection(*tops)) >= 27
