"""The scikit-learn face, and the kinds of table that it takes."""

import pickle

import joblib
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from samples import MAIN, correlated, flows, quick
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from oddrow import ComplementaryVAE, Detector, OddrowError, OddrowWarning, baselines

pytestmark = pytest.mark.filterwarnings("ignore::oddrow.OddrowWarning")


@pytest.mark.usefixtures("few_folds")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        Detector(),
        Detector(anomaly_label=1),
        ComplementaryVAE(epochs=20, anomaly_label=1),  # the networks share all that these checks reach
        baselines.OCSVM(),
    ],
    ids=repr,
)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 30
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


@pytest.mark.usefixtures("few_folds")
def test_pipeline_grid_search_and_joblib():
    rows, labels = np.r_[correlated(300), correlated(30, seed=1) + 4], np.arange(330) // 300
    pipeline = make_pipeline(StandardScaler(), quick(Detector, anomaly_label=1))
    folds = [(np.arange(330) % 2 == half, np.arange(330) % 2 != half) for half in (0, 1)]
    search = GridSearchCV(
        pipeline,
        {"detector__assume_clean": [False, True]},
        scoring=lambda model, X, y: roc_auc_score(y, -model.score_samples(X)),
        cv=[tuple(map(np.flatnonzero, fold)) for fold in folds],
        n_jobs=2,
    ).fit(rows, labels)
    assert search.best_score_ > 0.99
    (elsewhere,) = joblib.Parallel(2)([joblib.delayed(search.predict)(rows)])
    np.testing.assert_array_equal(elsewhere, pickle.loads(pickle.dumps(search.best_estimator_)).predict(rows))
    np.testing.assert_array_equal(pipeline.fit_predict(rows, labels), pipeline.fit(rows, labels).predict(rows))


@pytest.mark.parametrize("kind", MAIN)
def test_pandas_polars_and_arrow_give_one_model(kind):
    table = flows(600).drop("label")
    expected = quick(kind).fit(table).anomaly_score(table)
    for other in (
        table.to_pandas(),
        table.to_pandas().convert_dtypes(),
        table.to_arrow(),
        table.lazy(),
        table.to_dicts(),
    ):
        np.testing.assert_array_equal(quick(kind).fit(other).anomaly_score(other), expected)


def test_the_rate_can_change_without_a_refit():
    model, rows = quick(Detector, assume_clean=True).fit(correlated(3000)), correlated(3000, seed=1)
    for rate in (0.01, 0.2):
        model.set_params(false_alarm_rate=rate)
        np.testing.assert_array_equal(model.predict(rows) == -1, model.p_value(rows) <= rate)
        np.testing.assert_array_equal(model.predict(rows) == -1, model.decision_function(rows) < 0)


def test_too_few_rows_state_the_rate_that_holds():
    with pytest.warns(OddrowWarning, match="the rate that holds is 2.5%"):
        model = quick(Detector, assume_clean=True).fit(correlated(39))
    assert model.false_alarm_rate_ == 0.025


cells = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-5, 5),
    st.integers(),
    st.floats(),
    st.text(max_size=3),
    st.sampled_from(["1,5", "n/a", "007"]),
)
columns = st.sampled_from(
    [cells, st.floats(), st.floats(-10, 10), st.integers(0, 2), st.sampled_from(["a", "b", None])]
)


@st.composite
def tables(draw):
    rows = draw(st.integers(0, 25))
    names = draw(st.lists(st.text(max_size=3), min_size=1, max_size=4, unique=True))
    return {name: draw(st.lists(draw(columns), min_size=rows, max_size=rows)) for name in names}


@pytest.mark.usefixtures("few_folds")
@settings(max_examples=40)
@given(tables(), st.booleans())
@example({"tiny": [0.0, 5e-324, -1.0]}, False)
def test_any_table_scores_finitely_or_is_refused(table, assume_clean):
    try:
        model = quick(Detector, assume_clean=assume_clean).fit(table)
    except OddrowError:
        return
    assert np.isfinite(model.anomaly_score(table)).all()
    assert np.isfinite(model.explain(table).to_numpy()).all()
    assert all(model.reasons(table, only_flagged=False))


@pytest.mark.usefixtures("few_folds")
@settings(max_examples=10)
@given(st.randoms(), st.sampled_from(MAIN))
def test_shuffling_rows_and_columns_changes_no_score(random, kind):
    table = flows(600).drop("label")
    shuffled = table[random.sample(range(600), 600)].select(random.sample(table.columns, table.width))
    np.testing.assert_array_equal(*(quick(kind).fit(one).anomaly_score(table) for one in (table, shuffled)))
