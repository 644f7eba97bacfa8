"""Public files, as their publishers saved them. These need ODDROW_DATA."""

import csv
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from oddrow import Detector, read_table
from oddrow.export import to_onnx

FILES = {
    "flows/cicids2017_webattacks_raw_sample.csv": ["--label", "Label", "--normal", "BENIGN"],
    "flows/cicids2017_cleaned_multiclass_sample.csv": ["--label", "Attack Type", "--normal", "Normal Traffic"],
    "flows/iot23_conn.log.labeled": ["--label", "label", "--normal", "Benign", "--ignore", "detailed-label"],
    "tables/sick.arff": ["--label", "Class", "--normal", "negative"],
    "tables/arrhythmia.data": ["--label", "c280", "--normal", "1"],
    "tables/bank-additional.csv": ["--label", "y", "--anomaly", "yes"],
    "tables/ai4i2020.xlsx": ["--label", "Machine failure", "--normal", "0", "--ignore", "TWF,HDF,PWF,OSF,RNF"],
    "nsl-kdd/KDDTest+.txt.gz": ["--label", "c42", "--normal", "normal", "--ignore", "c43"],
    "nsl-kdd/KDDTrain+_20Percent.txt.gz": ["--ignore", "c42", "--ignore", "c43"],
}


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("name", FILES)
def test_rows_and_cells_come_back(name, oddrow, data):
    oddrow("fit", data / name, *FILES[name], "-o", "model")
    oddrow("score", "model", data / name, "-o", "out.csv")
    original, scored = read_table(data / name), read_table("out.csv")
    assert scored[:, :-3].equals(original)
    assert scored["anomaly_score"].is_finite().all()


def test_cells_are_those_that_the_csv_module_reads(oddrow, data):
    source = data / "flows/cicids2017_webattacks_raw_sample.csv"
    oddrow("scan", source, "--ignore", "Label", "-o", "out.csv")
    original, scored = (
        list(csv.reader(path.read_text("utf-8-sig").splitlines())) for path in (source, Path("out.csv"))
    )
    assert [row[:-5] for row in scored] == original


@pytest.mark.usefixtures("full_compilation")
def test_dvagmm_from_the_raw_kdd_log(oddrow, data):
    labels = "--label", "c42", "--normal", "normal."
    oddrow(
        "fit", data / "kdd99/kddcup.data_10_percent.gz", "--method", "dvagmm", *labels, "--epochs", 20, "-o", "model"
    )
    result = json.loads(oddrow("evaluate", "model", data / "kdd99/corrected.gz", *labels, "--json").out)
    assert result["rows"] == 311_029
    assert result["auroc"] >= 0.96


def test_onnx_keeps_its_precision_on_heavy_tailed_columns(data, tmp_path):
    table = read_table(data / "flows/cicids2017_webattacks_raw_sample.csv")
    model = Detector(assume_clean=True, random_state=0).fit(table.filter(Label="BENIGN").drop("Label")[::2])
    to_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    types = {one.name: str if "string" in one.type else float for one in session.get_inputs()}
    (scores,) = session.run(
        ["anomaly_score"], {name: table[name].cast(kind).to_numpy() for name, kind in types.items()}
    )
    np.testing.assert_allclose(scores, model.anomaly_score(table), rtol=1e-4)
