"""Python and the command are faces on one engine: the same request gives the same model and the same results."""

import inspect
import io
import json
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import EVERY, assert_same_model, correlated, flows, quick
from sklearn.base import clone

from oddrow import DVAGMM, ComplementaryVAE, Detector, InputError, OddrowWarning, evaluate, load, read_table, scan
from oddrow.engine import sampling
from oddrow.tables import memory, packing

pytestmark = pytest.mark.filterwarnings("ignore:.*calibration rows are too few")

TABLE = flows(160, attacks=6)
TABLE[list(range(0, 150, 5)), "label"] = None
WRITERS = {
    "csv": TABLE.write_csv,
    "european csv": lambda path: TABLE.write_csv(path, separator=";", decimal_comma=True),
    "json lines": TABLE.write_ndjson,
    "parquet": TABLE.write_parquet,
    "excel": lambda path: Path(path).write_bytes(TABLE.write_excel(io.BytesIO()).filename.getvalue()),
}
NORMAL = {"label_column": "label", "normal_label": "normal", "other_labels": "anomaly"}
REQUESTS = {
    "": Detector(),
    "--clean --seed 3 --false-alarm-rate 5%": Detector(assume_clean=True, random_state=3, false_alarm_rate=0.05),
    "--ignore label,SECURE --category packets --number bytes": Detector(
        column_roles={"label": "ignore", "SECURE": "ignore", "packets": "category", "bytes": "number"}
    ),
    "--label label --normal normal": Detector(**NORMAL),
    "--label LABEL --anomaly flood --anomaly leak": Detector(label_column="LABEL", anomaly_label=("flood", "leak")),
    "--label label --normal normal --anomaly leak": Detector(
        **NORMAL | {"other_labels": "unlabelled"}, anomaly_label="leak"
    ),
    "--label label --normal normal --method dvagmm --epochs 5": DVAGMM(epochs=5, **NORMAL),
    "--label label --normal normal --method csvae --epochs 5": ComplementaryVAE(epochs=5, **NORMAL),
}


def seeded(estimator):
    return clone(estimator).set_params(random_state=estimator.random_state or 0, time="auto")


def assert_same_results(printed, scores, p_values, flagged, reasons):
    scored = pl.read_csv(printed.encode(), infer_schema=False)
    np.testing.assert_array_equal(scored["anomaly_score"].cast(float), scores)
    np.testing.assert_array_equal(scored["p_value"].cast(float), p_values)
    np.testing.assert_array_equal(scored["is_anomaly"] == "true", flagged)
    assert scored["reasons"].fill_null("").to_list() == list(reasons)


# Each request meets two formats, and each format at least three requests.
@pytest.mark.parametrize(("options", "file"), list(zip([*REQUESTS] * 2, cycle(WRITERS))))
@pytest.mark.usefixtures("few_folds")
def test_both_faces_and_a_refitted_clone_give_one_model(options, file, oddrow):
    WRITERS[file]("table")
    oddrow("fit", "table", *options.split(), "-o", "model")
    table, theirs = read_table("table"), load("model")
    ours = seeded(REQUESTS[options]).fit(table)
    assert_same_model(ours, theirs)
    assert_same_model(clone(theirs).fit(table), theirs)
    printed = oddrow("score", "model", "table", "--explain").out
    assert_same_results(
        printed, ours.anomaly_score(table), ours.p_value(table), ours.predict(table) < 0, ours.reasons(table)
    )


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("options", [options for options, one in REQUESTS.items() if isinstance(one, Detector)])
def test_both_faces_scan_alike(options, oddrow):
    TABLE.write_csv("table")
    scanned = scan(pd.read_csv("table"), **seeded(REQUESTS[options]).get_params())
    printed = oddrow("scan", "table", *options.split(), "--format", "csv").out
    assert_same_results(printed, *(scanned[name] for name in ("anomaly_score", "p_value", "is_anomaly", "reasons")))


def test_a_sampled_table_gives_one_model_however_it_is_cut_into_chunks(oddrow, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 5000)
    monkeypatch.setattr(packing, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(memory, "_CHUNK_CELLS", 1)
    flows(20_000, attacks=6).write_csv("table")
    oddrow("fit", "table", "--label", "label", "--normal", "normal", "-o", "model")
    assert load("model").model_.training.sampled_rows == 5006
    assert_same_model(seeded(Detector(**NORMAL)).fit(pd.read_csv("table")), load("model"))


@pytest.mark.usefixtures("few_folds")
def test_feedback_joined_to_its_original_gives_the_commands_model(oddrow):
    TABLE.drop("label").write_csv("log.csv")
    oddrow("scan", "log.csv", "-o", "scored.csv")
    verdicts = pl.Series("verdict", ["fine"] * 3 + [None] * 155 + ["bad"] * 2)
    pl.read_csv("scored.csv", infer_schema=False).with_columns(verdicts).write_csv("marked.csv")
    oddrow("fit", "log.csv", "marked.csv", "--label", "verdict", "--normal", "fine", "-o", "model")
    assert_same_model(clone(load("model")).fit(read_table("log.csv", "marked.csv")), load("model"))


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("kind", EVERY)
def test_a_loaded_model_refits_to_itself_even_if_its_seed_was_drawn(kind, tmp_path):
    rows, labels = TABLE.drop("label"), TABLE["label"]
    quick(kind, random_state=None, anomaly_label="flood").fit(rows, labels).save(tmp_path / "first")
    clone(load(tmp_path / "first")).fit(rows, labels).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_each_way_of_naming_the_normal_label_keeps_its_meaning(oddrow):
    TABLE.write_csv("table")
    oddrow("fit", "table", "--label", "label", "--normal", "normal", "-o", "model")
    rows, labels = TABLE.drop("label"), TABLE["label"]
    assert load("model").model_.training.anomalies == 6
    assert clone(load("model")).fit(rows, labels).model_.training.anomalies == 6
    assert Detector(normal_label="normal").fit(rows, labels).model_.training.anomalies == 0


@pytest.mark.parametrize("name", ["command-detector", "command-dvagmm"])
def test_a_clone_of_a_format_1_model_still_knows_the_attacks(name):
    saved, table = load(Path(__file__).parent / f"saved/format-1/connections/{name}.oddrow"), flows(160, attacks=6)
    again = clone(saved).fit(table.drop("label"), table["label"])
    assert again.model_.training.anomalies == 6
    assert again.model_.training.anomaly_kinds == saved.model_.training.anomaly_kinds


@pytest.mark.parametrize("named", [1, 1.0, True, "1", "true", "Yes"])
@pytest.mark.parametrize("written", [("0", "1"), ("0.0", "1.0"), ("False", "True"), ("FALSE", "TRUE"), ("no", "yes")])
def test_a_label_matches_the_same_rows_through_both_faces(named, written, oddrow, trained):
    flows(40, attacks=6).with_columns(label=np.repeat(written, [34, 6])).write_csv("table")
    model = trained / "flows.oddrow"
    printed = json.loads(oddrow("evaluate", model, "table", "--label", "label", "--anomaly", named, "--json").out)
    assert printed["anomalies"] == 6
    for table in (read_table("table"), pd.read_csv("table")):
        assert evaluate(load(model), table, table["label"], anomaly_label=named).anomalies == 6


def test_scan_takes_the_detectors_parameters():
    defaults = {name: one.default for name, one in inspect.signature(scan).parameters.items()}
    assert defaults == {"table": inspect.Parameter.empty, "y": None} | seeded(Detector()).get_params()


class TestDecimalMarks:
    """A model fitted on text such as 1.234,5 reads 1.234 as over a thousand, in any company and through any face."""

    @pytest.fixture(params=[(",", "."), (".", ",")], ids=["decimal comma", "decimal point"])
    def marks(self, request, oddrow):
        decimal, group = request.param
        amounts = np.random.default_rng(0).normal(1200, 200, 200)
        written = [f"{amount:,.1f}".translate(str.maketrans(",.", group + decimal)) for amount in amounts]
        pl.DataFrame({"amount": written, "size": np.arange(200) % 7}).write_csv("train", separator=";")
        oddrow("fit", "train", "-o", "model")
        return request.param

    @pytest.mark.parametrize("neighbours", [[], ["987"], ["987", "1{group}100{decimal}5"], ["1{group}000"] * 20])
    def test_a_row_scores_the_same_beside_any_others(self, marks, neighbours, oddrow):
        decimal, group = marks
        cells = [cell.format(decimal=decimal, group=group) for cell in ["1{group}234", *neighbours]]
        table, model = pl.DataFrame({"amount": cells, "size": 3}), load("model")
        (expected,) = model.anomaly_score({"amount": 1234, "size": 3})
        for kind in (table, table.to_pandas(), table.to_dicts(), table.to_numpy()):
            assert model.anomaly_score(kind)[0] == expected
        table.write_csv("later.csv", separator=";")
        table.write_parquet("later.parquet")
        for name in ("later.csv", "later.parquet"):
            assert pl.read_csv(oddrow("score", "model", name).out.encode())["anomaly_score"][0] == expected

    @pytest.mark.usefixtures("marks")
    @pytest.mark.parametrize("neighbour", [1.111, "n/a"])
    def test_a_float_is_never_read_as_grouped_digits(self, neighbour, oddrow):
        rows, model = [{"amount": 1.234, "size": 3}, {"amount": neighbour, "size": 3}], load("model")
        (expected,) = model.anomaly_score(pl.DataFrame(rows[:1]))
        assert model.anomaly_score(rows)[0] == model.anomaly_score(pd.DataFrame(rows * 9))[0] == expected
        Path("later.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert pl.read_csv(oddrow("score", "model", "later.jsonl").out.encode())["anomaly_score"][0] == expected

    def test_a_model_fitted_in_python_keeps_the_mark_too(self, marks):
        model = quick(Detector).fit(pl.read_csv("train", separator=";", infer_schema=False))
        assert model.predict({"amount": f"1{marks[1]}234", "size": 3}) == 1

    @pytest.mark.filterwarnings("ignore:.*is not a number")
    @pytest.mark.parametrize("form", ["{} kg", "€{}", "({})", "{}"])
    def test_text_that_read_table_gave_a_point_is_not_read_by_the_comma_again(self, form, oddrow):
        weights = [form.format(f"{weight:.3f}".replace(".", ",")) for weight in 12 + correlated(120)[:, 0]]
        pl.DataFrame({"weight": [*weights[1:], "broken"], "share": "0,5"}).write_csv("table", separator=";")
        oddrow("fit", "table", "-o", "model")
        expected = pl.read_csv(oddrow("score", "model", "table").out.encode(), infer_schema=False)["anomaly_score"]
        table, model = read_table("table"), load("model")
        np.testing.assert_array_equal(model.anomaly_score(table), expected.cast(float))
        assert model.anomaly_score(table[:1]) == float(expected[0])

    def test_an_unclear_cell_matters_only_in_a_column_that_is_read(self):
        table = pl.DataFrame({"x": correlated(50)[:, 0], "note": "1,234"})
        with pytest.raises(InputError, match=r"column 'note'.*'1,234'"):
            quick(Detector).fit(table)
        assert len(quick(Detector, column_roles={"note": "ignore"}).fit(table).anomaly_score(table)) == 50


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"random_state": -1}, "random_state must"),
        ({"false_alarm_rate": 5}, "false_alarm_rate must"),
        ({"column_roles": dict.fromkeys(TABLE.columns, "ignore")}, "keep one with column_roles="),
        ({"label_column": "label"}, "label_column needs normal_label or anomaly_label"),
        ({"other_labels": "anomaly"}, "needs a normal_label"),
        ({"other_labels": "normal"}, "other_labels must be one of"),
        ({"epochs": -1}, "epochs must"),
    ],
)
def test_pythons_errors_name_pythons_options(settings, words):
    with pytest.raises(InputError, match=words) as refusal:
        DVAGMM(**settings).fit(TABLE)
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--seed -1", "--seed must"),
        ("--method dvagmm --epochs -1", "--epochs must"),
        (f"--ignore {','.join(TABLE.columns)}", "keep one with --number or --category"),
    ],
)
def test_the_commands_errors_name_its_own(options, words, oddrow):
    TABLE.write_csv("table")
    oddrow("fit", "table", *options.split(), "-o", "model", check=False).refused(words)


def test_warnings_name_pythons_options():
    table = flows(300, attacks=30).with_columns(alert=pl.col("label") != "normal")
    with pytest.warns(OddrowWarning, match="give the label away.*column_roles="):
        quick(Detector, **NORMAL).fit(table)
    with pytest.warns(OddrowWarning, match="there is no column 'verdict'.*fitting without it"):
        quick(Detector, label_column="verdict", anomaly_label="bad").fit(TABLE)


def test_a_label_column_takes_nothing_from_a_matrix_that_lacks_it():
    """As when a model of a headerless file, with its labels first, is cloned and given the other columns and `y`."""
    rows, labels = np.r_[correlated(115), correlated(5, seed=1) + 3], np.arange(120) // 115
    model = quick(Detector, label_column="c1", anomaly_label=1).fit(rows, labels)
    assert [column.role for column in model.columns_.values()] == ["number"] * 5
    assert model.model_.training.anomalies == 5


def test_a_label_column_that_only_a_later_file_has_is_still_the_label(oddrow):
    TABLE.drop("label").write_csv("log.csv")
    TABLE[-20:].write_csv("judged.csv")
    files = "log.csv", "judged.csv", "--label", "label"
    oddrow("fit", *files, "--normal", "normal", "--ignore", "label", "-o", "model")
    assert load("model").columns_["label"].role == "label"
    assert load("model").column_roles is None
    oddrow("fit", *files, "--normal", "fine", "-o", "model", check=False).refused("in column 'label', no row has")
