import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from oddrow.engine.top import Top
from oddrow.model.calibration import Calibration
from oddrow.tables.labels import LabelRule
from oddrow.triage import evaluation
from oddrow.triage.evaluation import Tally

scores = st.one_of(st.integers(-3, 3).map(float), st.floats(-1e9, 1e9))


@given(st.lists(st.tuples(scores, st.booleans()), max_size=40), st.integers(1, 5))
def test_figures_match_scikit_learn_in_any_number_of_chunks(pairs, chunks):
    values, truth = map(np.array, zip(*pairs, (0.5, True), (0.5, False), strict=True))
    tally = Tally(LabelRule(anomaly=("true",)))
    for part in np.array_split(np.arange(len(values)), chunks):
        tally.add(values[part], values[part] > 0, pl.Series(truth[part]))
    result = tally.evaluation([])
    assert result.auroc == pytest.approx(metrics.roc_auc_score(truth, values))
    assert result.average_precision == pytest.approx(metrics.average_precision_score(truth, values))
    assert (result.precision, result.recall, result.f1) == pytest.approx(
        metrics.precision_recall_fscore_support(truth, values > 0, average="binary")[:3]
    )
    assert result.false_alarm_rate == pytest.approx(np.mean(values[~truth] > 0))


def test_merging_neighbouring_scores_barely_moves_the_figures(monkeypatch):
    monkeypatch.setattr(evaluation, "_MOST_LEVELS", 5000)
    rng, tally = np.random.default_rng(0), Tally(LabelRule(anomaly=("true",)))
    truth = rng.random(100_000) < 0.1
    values = rng.normal(truth + 10.0)
    for part in np.array_split(np.arange(len(values)), 20):
        tally.add(values[part], values[part] > 0, pl.Series(truth[part]))
    assert tally.curves().auroc == pytest.approx(metrics.roc_auc_score(truth, values), abs=1e-5)


def test_blank_labels_are_neither_class():
    tally = Tally(LabelRule(normal=("ok",), rest_are_anomalies=True))
    tally.add(np.arange(5.0), np.arange(5) > 2, pl.Series(["ok", None, "N/A", "DoS", "dos "]))
    result = tally.evaluation(["DOS"])
    assert (result.rows, result.unlabelled, result.kinds) == (3, 2, [evaluation.Kind("DoS", 2, 1.0, True)])


@given(st.lists(scores, min_size=1, max_size=50), st.integers(1, 60))
def test_top_flags_exactly_the_highest_and_the_earliest_among_ties(values, count):
    expected = np.sort(np.argsort(-np.array(values), kind="stable")[:count])
    np.testing.assert_array_equal(np.flatnonzero(Top.of(count).flags(np.array(values))), expected)


@given(st.integers(0, 100), st.sampled_from([300, 5000]), st.sampled_from([0, 1, 6]))
def test_p_values_never_fall_below_the_conformal_ones_within_the_calibration_scores(seed, count, digits):
    known, fresh = np.random.default_rng(seed).normal(10, 2, (2, count)).round(digits)
    exact = (1 + count - np.searchsorted(np.sort(known), fresh)) / (1 + count)
    given_ones = Calibration.of(known, 0.01, is_estimate=False).p_values(fresh)
    assert (given_ones >= exact)[fresh <= known.max()].all()
    assert (given_ones <= 1.02 * exact + 4 / count).all()


@pytest.mark.parametrize(
    "law", [stats.norm(20), stats.expon(), stats.gumbel_r(5), stats.gamma(3)], ids=lambda law: law.dist.name
)
def test_p_values_go_on_past_the_highest_calibration_score_and_the_rate_still_holds(law):
    calibrations = [Calibration.of(law.rvs(300, random_state=seed), 1e-4, is_estimate=False) for seed in range(200)]
    assert 1e-6 < np.mean([law.sf(one.threshold) for one in calibrations]) < 2e-4
    p_values = calibrations[0].p_values(law.isf([1e-5, 1e-9, 1e-14]))
    assert 1 / 301 > p_values[0] > p_values[1] > p_values[2] > 0
