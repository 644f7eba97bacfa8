"""Sampling, live streams and export."""

import json
import sys

import numpy as np
import onnxruntime
import polars as pl
import pytest
from samples import MAIN, flows, quick

from oddrow import load
from oddrow.engine import sampling
from oddrow.export import to_onnx
from oddrow.tables import packing


def test_a_long_file_is_sampled_evenly_with_labels_and_categories_from_all_of_it(oddrow, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 5000)
    monkeypatch.setattr(packing, "BLOCK_BYTES", 2**16)
    table = flows(60_000, attacks=6).with_columns(position=pl.int_range(60_000) + 0.5)
    table[[40_000, 50_000], "service"] = "irc"
    table.write_csv("long.csv")
    table.write_parquet("long.parquet")
    for name in ("csv", "parquet"):
        notes = oddrow("fit", f"long.{name}", "--label", "label", "--normal", "normal", "-o", name).err
        assert "uniform sample of 5,006 of the 60,000 rows" in notes
    model = load("csv").model_
    position = [column.name for column in model.schema.used].index("position")
    assert model.scorer.scaler.numbers.centre[position] == pytest.approx(30_000, rel=0.03)
    assert model.schema.used[-1].values[-1] == "irc"
    np.testing.assert_array_equal(model.anomaly_score(table[:99]), load("parquet").anomaly_score(table[:99]))


def exchange(process, line, answers=1):
    process.stdin.write(line.encode() + b"\n")
    process.stdin.flush()
    return [process.stdout.readline().decode().rstrip() for _ in range(answers)]


def test_a_live_stream_answers_each_row_and_survives_bad_lines_and_rotation(start, trained):
    process = start("score", trained / "flows.oddrow", "-")
    header, first = exchange(process, "C1,http,30,12000,1.0,true,", answers=2)
    assert header == "uid,service,packets,bytes,duration,secure,label,anomaly_score,p_value,is_anomaly"
    assert first.startswith("C1,http,30,12000,1.0,true,,")
    assert first.endswith(",false")
    exchange(process, 'broken,"line', answers=0)
    assert exchange(process, "C2,http,30,99000000,1.0,true,")[0].endswith(",true")
    assert b"line 2" in process.stderr.readline()
    exchange(process, "uid,service,bytes,packets,duration,secure,label", answers=0)
    assert exchange(process, "C1,http,12000,30,1.0,true,") == [first]
    process.stdout.close()
    exchange(process, "C3,http,12000,30,1.0,true,", answers=0)
    assert process.wait() == 0
    assert process.stderr.read() == b""


def test_a_live_stream_of_json_may_lack_keys(start, trained):
    process = start("score", trained / "flows.oddrow", "-", "--format", "jsonl")
    row = {"service": "http", "packets": 30, "bytes": 12_000, "secure": True}
    rows = [row, row | {"duration": 1.5}, row | {"bytes": 0.5}]
    answers = [json.loads(exchange(process, json.dumps(one))[0]) for one in rows]
    assert [answer["anomaly_score"] for answer in answers] == load(trained / "flows.oddrow").anomaly_score(
        rows
    ).tolist()
    assert (answers[1]["duration"], answers[2]["bytes"]) == (1.5, 0.5)


def test_scan_and_top_read_a_pipe(start, trained):
    for command in (["scan", "-", "--format", "csv"], ["score", trained / "flows.oddrow", "-"]):
        printed = start(*command, "--top", 5).communicate((trained / "test.csv").read_bytes())[0]
        assert pl.read_csv(printed)["is_anomaly"].value_counts(sort=True).rows() == [(False, 395), (True, 5)]


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("kind", MAIN)
@pytest.mark.parametrize("labels", [None, ("flood", "leak")])
def test_onnx_runtime_gives_the_same_results(kind, labels, tmp_path):
    train = flows(1500, attacks=10 if labels else 0)
    model = quick(kind, anomaly_label=labels).fit(train.drop("label"), train["label"])
    to_onnx(model, tmp_path / "model.onnx")
    test = flows(500, seed=1, attacks=10)
    test[1, "service"], test[2, "service"], test[3, "service"] = "irc", None, "HTTP"
    test[4, "bytes"] = None
    test[5, "duration"] = np.inf
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    feed = {
        name: test[name].fill_null("").to_numpy() if name == "service" else test[name].cast(float).to_numpy()
        for name in (one.name for one in session.get_inputs())
    }
    scores, p_values, flags = session.run(["anomaly_score", "p_value", "is_anomaly"], feed)
    np.testing.assert_allclose(scores, model.anomaly_score(test), rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(p_values, model.model_.calibration.p_values(scores))
    np.testing.assert_array_equal(flags, model.predict(test) == -1)


def test_export_without_its_extra_says_so(oddrow, trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "ndonnx", None)
    monkeypatch.delitem(sys.modules, "oddrow.export")
    oddrow("export", trained / "flows.oddrow", "-o", "model.onnx", check=False).refused("`onnx` extra")


def test_onnx_takes_numbers_alone_under_any_names(tmp_path):
    names = ["Constant_0_output", "input 0"]
    table = pl.DataFrame(np.random.default_rng(0).random((600, len(names))), names)
    to_onnx(model := quick(MAIN[0]).fit(table), tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (scores,) = session.run(["anomaly_score"], {name: table[name].to_numpy() for name in names})
    np.testing.assert_allclose(scores, model.anomaly_score(table), rtol=1e-4)
