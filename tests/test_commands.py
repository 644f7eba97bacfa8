import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import flows

from oddrow import evaluate, load, read_table

LABELS = ("--label", "label", "--normal", "normal")


@pytest.fixture
def model(trained):
    return trained / "flows.oddrow"


@pytest.fixture
def test(trained):
    return trained / "test.csv"


@pytest.mark.parametrize("method", [("auto",), ("dvagmm", "--epochs", 30), ("csvae", "--epochs", 30)])
def test_fit_then_score_in_a_new_process_without_jax_or_scikit_learn(method, oddrow, trained, test):
    assert (
        "left out: identifier" in oddrow("fit", trained / "train.csv", *LABELS, "--method", *method, "-o", "model").err
    )
    script = (
        "import sys; from oddrow.cli.main import main; main(sys.argv[1:]);"
        "assert not {'jax', 'sklearn', 'scipy', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "score", "model", test, "-o", "out.csv", "--explain"], check=True)
    scored = read_table("out.csv")
    np.testing.assert_array_equal(scored["anomaly_score"], load("model").anomaly_score(read_table(test)))
    assert (scored["is_anomaly"][-20:] == "true").all()
    assert scored["reasons"].is_not_null().equals(scored["is_anomaly"] == "true")


def test_help_imports_no_array_library():
    script = "import sys, oddrow.cli.main as m; m.parser().format_help(); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit absent.csv", "absent.csv: no such file"),
        ("fit rows.csv --ignore nope", "no column 'nope'"),
        ("fit rows.csv --label nope --normal normal", "no column 'nope'"),
        ("fit rows.csv --label label --anomaly attack", "labels found: 'flood', 'leak', 'normal'"),
        ("fit rows.csv --label label", "--normal or --anomaly"),
        ("fit rows.csv --epochs 3", "--epochs"),
        ("fit rows.csv --false-alarm-rate 5", "between 0 and 1"),
        ("fit empty.csv", "no rows"),
        ("fit header.csv", "no rows"),
        ("score rows.csv rows.csv", "not an Oddrow model"),
        ("score absent rows.csv", "no such model"),
        ("score model narrow.csv", "'packets'"),
        ("score model rows.csv narrow.csv", "narrow.csv"),
        ("score model rows.csv --top 0", "top must be"),
        ("report model header.csv", "no rows"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_the_output(arguments, words, oddrow, model):
    table = flows(200, attacks=4)
    for name, content in {"rows": table, "header": table.clear(), "narrow": table.drop("packets")}.items():
        content.write_csv(f"{name}.csv")
    Path("empty.csv").touch()
    Path("model").symlink_to(model)
    Path("out.csv").write_text("earlier")
    oddrow(*arguments.split(), "-o", "out.csv", check=False).refused(words)
    assert Path("out.csv").read_text() == "earlier"


def flags(outcome):
    return pl.read_csv(outcome.out.encode())["is_anomaly"]


def test_rate_top_and_only_flagged(oddrow, model, test):
    assert (
        flags(oddrow("score", model, test)).sum()
        < 40
        < flags(oddrow("score", model, test, "--false-alarm-rate", "20%")).sum()
    )
    top = flags(oddrow("score", model, test, "--top", "5%"))
    assert top.to_list() == [False] * 380 + [True] * 20
    assert len(flags(oddrow("score", model, test, test, "--top", 7, "--only-flagged"))) == 7


def test_drift_names_the_column_that_moved(oddrow, model):
    flows(500, seed=3).write_csv("same.csv")
    flows(500, seed=3).with_columns(pl.col("duration") * 40).write_csv("moved.csv")
    assert oddrow("score", model, "same.csv").err.endswith("1% of normal rows would be.\n")
    assert oddrow("score", model, "moved.csv").err.endswith("Moved most since training: 'duration'.\n")


def test_evaluate_agrees_with_python_and_marks_new_kinds(oddrow, test):
    flows(1000, attacks=1).write_csv("train.csv")
    oddrow("fit", "train.csv", *LABELS, "-o", "model")
    printed, table = json.loads(oddrow("evaluate", "model", test, *LABELS, "--json").out), read_table(test)
    assert printed == evaluate(load("model"), table, table["label"], normal_label="normal").as_dict()
    assert [(kind["name"], kind["recall"], kind["seen_in_training"]) for kind in printed["kinds"]] == [
        ("flood", 1, True),
        ("leak", 1, False),
    ]
    assert "never seen" in oddrow("evaluate", "model", test, *LABELS).out


@pytest.mark.parametrize("method", [("auto",), ("dvagmm", "--epochs", 30)])
def test_scan_finds_rows_that_it_was_fitted_on(method, oddrow):
    table = flows(1000, attacks=2).drop("label")
    table[500, "service"] = "irc"
    table.write_csv("log.csv")
    shown = oddrow("scan", "log.csv", "-o", "out.csv", "--show", 3, "--method", *method).out
    assert {line.split()[0] for line in shown.splitlines()[1:]} == {"502", "1,000", "1,001"}
    assert "service 'irc'" in shown
    assert read_table("out.csv")["uid"].equals(table["uid"])


def test_feedback_replaces_twins_and_our_columns_are_no_features(oddrow):
    flows(1000, attacks=4).drop("label").write_csv("log.csv")
    oddrow("scan", "log.csv", "-o", "scored.csv")
    verdicts = pl.Series("verdict", ["fine"] * 3 + [None] * 995 + ["bad"] * 2)
    pl.read_csv("scored.csv", infer_schema=False).with_columns(verdicts).write_csv("marked.csv")
    oddrow("fit", "log.csv", "marked.csv", "--label", "verdict", "--normal", "fine", "-o", "model")
    model = load("model").model_
    assert {column.name for column in model.schema.used} == {"service", "packets", "bytes", "duration", "secure"}
    assert (model.training.rows, model.training.confirmed_normal, model.training.anomalies) == (1000, 3, 2)


def test_a_column_that_gives_the_label_away_is_named(oddrow):
    flows(600, attacks=60).with_columns(alert=pl.col("label") != "normal").write_csv("log.csv")
    assert "'alert' alone can give the label away" in oddrow("fit", "log.csv", *LABELS, "-o", "model").err


def test_demo(oddrow):
    outcome = oddrow("demo")
    first, second, third = outcome.out.split("who, when and what\n")[1].splitlines()[:3]
    assert "generated" in outcome.out
    assert ("ports" in first, "steady beat" in second, "10.0.0.19" in third) == (True, True, True)
    assert "Incidents" in Path("oddrow-demo.html").read_text()
