"""`oddrow.scan`, `columns_`, the scorer, and the kinds of table and label that Python users have."""

import pickle
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from samples import assert_same_model, correlated, flows, quick
from scipy import sparse
from sklearn import metrics
from sklearn.ensemble import IsolationForest
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oddrow import Detector, InputError, Model, OddrowWarning, evaluate, load, make_scorer, scan
from oddrow.analysis import plots
from oddrow.columns.shortcut import plain_features
from oddrow.engine.scoring import encoded
from oddrow.tables import memory

RESULTS = ["anomaly_score", "p_value", "is_anomaly", "reasons"]
LOG = flows(300, attacks=2).drop("label")


@pytest.fixture(scope="module")
def scanned():
    return scan(LOG)


@pytest.fixture(scope="module")
def model(trained):
    return load(trained / "flows.oddrow")


def test_scan_adds_its_columns_and_finds_the_attacks(scanned):
    assert scanned.columns == [*LOG.columns, *RESULTS, "incident"]
    assert scanned.drop(*RESULTS, "incident").equals(LOG)
    assert scanned["is_anomaly"][-2:].all()
    assert scanned["reasons"][-1].startswith("bytes")
    assert (scanned["reasons"] != "").equals(scanned["is_anomaly"])


def test_scan_keeps_a_pandas_index_and_leaves_the_table_as_it_was(scanned):
    table = LOG.to_pandas().set_axis([f"row {number % 200}" for number in range(300)])
    result = scan(table)
    assert list(table.columns) == LOG.columns
    pd.testing.assert_frame_equal(result, scanned.to_pandas().set_axis(table.index))


@pytest.mark.parametrize(
    ("convert", "kind", "back"),
    [
        (pl.DataFrame.to_arrow, pa.Table, pl.DataFrame),
        (pl.DataFrame.lazy, pl.LazyFrame, pl.LazyFrame.collect),
        (pl.DataFrame.to_dicts, list, pl.DataFrame),
        (lambda table: table.to_dict(as_series=False), dict, pl.DataFrame),
        (lambda table: dd.from_pandas(table.to_pandas(), 3), dd.DataFrame, lambda lazy: pl.DataFrame(lazy.compute())),
    ],
    ids=["arrow", "lazy", "records", "columns", "dask"],
)
def test_scan_returns_the_callers_kind_of_table(convert, kind, back, scanned):
    result = scan(convert(LOG))
    assert isinstance(result, kind)
    assert back(result).equals(scanned)


def test_scan_loses_no_column_whatever_its_name():
    table = pd.DataFrame(correlated(120), columns=["x", "x", 7, "p_value", ""])
    result = scan(table)
    pd.testing.assert_frame_equal(result.iloc[:, :5], table)
    assert list(result.columns[5:]) == [*(f"{name}_2" for name in RESULTS), "incident"]
    assert scan(table.to_numpy())["anomaly_score"].to_list() == result["anomaly_score_2"].to_list()


def test_scan_and_a_loaded_model_need_no_scikit_learn(trained):
    script = f"""
import sys, numpy as np, oddrow
oddrow.scan(np.random.default_rng(0).normal(size=(120, 3)))
oddrow.Model.load({str(trained / "flows.oddrow")!r}).reasons(oddrow.read_table({str(trained / "test.csv")!r}))
assert not {{"sklearn", "jax", "pandas"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_columns_give_each_role_and_why(model, trained):
    assert model.columns_ == Model.load(trained / "flows.oddrow").columns_
    assert model.columns_ == {
        "uid": ("ignored", "identifier"),
        "service": ("category", "text"),
        "packets": ("number", "numbers"),
        "bytes": ("number", "numbers"),
        "duration": ("number", "numbers"),
        "secure": ("boolean", "true or false, or 0 or 1"),
        "label": ("label", "as asked"),
    }
    table = LOG.to_pandas().astype({"packets": "category"}).assign(port=80, mass=LOG["bytes"].cast(str) + " kg")
    columns = quick(Detector, column_roles={"bytes": "ignore"}).fit(table).columns_
    assert [columns[name].why for name in ("packets", "port", "mass", "bytes")] == [
        "declared a category",
        "whole numbers, named as a port or an id",
        "numbers in kg",
        "as asked",
    ]
    assert not hasattr(Detector(), "columns_")


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.dok_matrix])
def test_a_sparse_matrix_is_its_dense_one(kind, monkeypatch):
    monkeypatch.setattr(memory, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(memory, "_FEWEST_CHUNK_ROWS", 50)
    dense = np.maximum(correlated(120), 0)
    ours, theirs = quick(Detector).fit(kind(dense)), quick(Detector).fit(dense)
    assert_same_model(ours, theirs)
    np.testing.assert_array_equal(ours.anomaly_score(kind(dense)), theirs.anomaly_score(dense))
    np.testing.assert_array_equal(ours.explain(kind(dense)), theirs.explain(dense))


@pytest.mark.usefixtures("few_folds")
def test_labels_whose_index_is_in_another_order_get_a_warning(model):
    table = flows(120, attacks=4).to_pandas()
    rows, labels = table.drop(columns="label").sample(frac=1, random_state=0), table["label"]
    for use in (
        lambda y: quick(Detector, anomaly_label="flood").fit(rows, y),
        lambda y: evaluate(model, rows, y, normal_label="normal"),
        lambda y: make_scorer(normal_label="normal")(model, rows, y),
    ):
        with pytest.warns(OddrowWarning, match=r"another order.*y\.loc\[X\.index\]"):
            use(labels)
        use(labels.loc[rows.index])
        use(labels.loc[rows.index].set_axis(range(1000, 1120)))  # an unrelated index promises nothing


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("detector", [quick(Detector), IsolationForest(random_state=0)], ids=repr)
def test_the_scorer_rewards_finding_anomalies(detector):
    rng = np.random.default_rng(0)
    rows, labels = np.r_[correlated(300), rng.normal(0, 8, (12, 5))], np.arange(312) // 300
    pipeline, folds = make_pipeline(StandardScaler(), detector), StratifiedKFold(2)
    scorer = pickle.loads(pickle.dumps(make_scorer(anomaly_label=1)))
    ours = cross_val_score(pipeline, rows, labels, scoring=scorer, cv=folds)
    assert ours.min() > 0.95
    np.testing.assert_allclose(ours, 1 - cross_val_score(pipeline, rows, labels, scoring="roc_auc", cv=folds))
    pipeline.fit(rows)
    assert make_scorer("average_precision", normal_label=0)(pipeline, rows, labels) == pytest.approx(
        metrics.average_precision_score(labels, -pipeline.score_samples(rows))
    )
    assert make_scorer("f1", anomaly_label=1)(pipeline, rows, labels) == pytest.approx(
        metrics.f1_score(labels, pipeline.predict(rows) == -1)
    )


def test_the_scorer_guesses_nothing():
    with pytest.raises(InputError, match="normal_label or anomaly_label"):
        make_scorer()
    with pytest.raises(InputError, match="metric must be one of 'auroc'"):
        make_scorer("roc_auc", anomaly_label=1)


def test_every_method_takes_a_dask_frame(model):
    table = flows(400, seed=1, attacks=20).to_pandas()
    parts = dd.from_pandas(table, npartitions=4).map_partitions(lambda part: part[part.index // 100 != 1])
    table = table[table.index // 100 != 1]  # which empties one partition
    assert model.reasons(parts).compute().tolist() == model.reasons(table)
    pd.testing.assert_frame_equal(model.explain(parts).compute(), model.explain(table))
    for name in ("p_value", "predict", "decision_function"):
        np.testing.assert_array_equal(getattr(model, name)(parts).compute(), getattr(model, name)(table))
    for top in (None, 7):
        lazy, local = (evaluate(model, one, one["label"], normal_label="normal", top=top) for one in (parts, table))
        assert lazy == local
    assert lazy.flagged == 7
    scores, scatter = Figure().subplots(2)
    assert plots.plot_scores(model, parts, scores).patches[0].get_data().values.sum() == 300
    assert sum(len(points.get_offsets()) for points in plots.plot_map(model, parts, scatter).collections) == 300


def test_a_dask_partitions_warning_reaches_the_caller():
    table = LOG.to_pandas().astype({"packets": str})
    table.loc[250, "packets"] = "oops"
    with pytest.warns(OddrowWarning, match="'oops' in column 'packets'"):
        quick(Detector).fit(dd.from_pandas(table, npartitions=3))


cells = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**20), 10**20),
    st.floats(),
    st.sampled_from(["http", " DNS", "1.234", "1,234", "2,5", "(7)", "yes", "n/a", "", "1e3", "inf", "x"]),
)


@pytest.mark.filterwarnings("ignore::oddrow.OddrowWarning")
@settings(max_examples=200)
@given(
    st.fixed_dictionaries(dict.fromkeys(["service", "packets", "secure"], cells)),
    st.sampled_from([None, ".", ","]),
    st.sampled_from([dict, lambda row: pd.DataFrame([row])]),
)
def test_the_shortcut_for_a_few_rows_gives_what_the_general_way_does(model, row, decimal, convert):
    schema, table = model.model_.schema, convert(row | {"bytes": 1.234, "duration": 2})
    if (quickly := plain_features(schema, table, decimal)) is not None:
        (chunk,) = memory.MemoryTable(table, decimal=decimal).chunks()
        np.testing.assert_array_equal(quickly, encoded(schema, chunk)[1])


def test_the_shortcut_serves_the_usual_single_row_and_matrix(model):
    for row in (LOG[:1], LOG[:1].to_pandas(), LOG.row(0, named=True)):
        assert plain_features(model.model_.schema, row, None).shape == (1, 5)
    matrix = correlated(120)
    schema, (chunk,) = quick(Detector).fit(matrix).model_.schema, memory.MemoryTable(matrix).chunks()
    np.testing.assert_array_equal(plain_features(schema, matrix, None), encoded(schema, chunk)[1])


def test_an_arrow_table_that_repeats_a_name_is_refused():
    with pytest.raises(InputError, match="same name"):
        scan(pa.table([[1, 2], [3, 4]], names=["x", "x"]))


def test_scan_runs_a_lazy_query_once(scanned):
    runs = []
    lazy = LOG.lazy().map_batches(lambda frame: runs.append(frame.height) or frame)
    assert scan(lazy).collect().equals(scanned)
    assert runs == [300]
