"""Models that earlier releases saved still give what they gave then. tests/saved/make.py makes them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import EVERY

from oddrow import load, read_table
from oddrow.model import store

SAVED = Path(__file__).parent / "saved"
MODELS = sorted(SAVED.rglob("*.oddrow"))

pytestmark = pytest.mark.filterwarnings("ignore:.*is not a (number|time)")  # some rows hold stray words on purpose
each_model = pytest.mark.parametrize("path", MODELS, ids=lambda path: str(path.relative_to(SAVED).with_suffix("")))


def expected_of(path):
    return json.loads((path.parent / "expected.json").read_text())[path.stem]


def assert_as_recorded(model, path):
    rows, expected = read_table(path.parent / "rows.csv"), expected_of(path)
    np.testing.assert_allclose(model.anomaly_score(rows), expected["scores"], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(model.p_value(rows), expected["p_values"], rtol=1e-6)
    assert model.predict(rows).tolist() == expected["verdicts"]
    blame = model.explain(rows).to_numpy()
    np.testing.assert_allclose(blame.sum(axis=1), expected["blame"], rtol=1e-3, atol=1e-3)
    assert blame.argmax(axis=1)[-3:].tolist() == expected["blamed"]


@each_model
def test_scores_p_values_verdicts_and_blame_stay_and_survive_saving_again(path, tmp_path):
    assert_as_recorded(load(path), path)
    load(path).save(tmp_path / "again")
    assert_as_recorded(load(tmp_path / "again"), path)


@each_model
def test_the_command_gives_them_too(path, oddrow):
    printed = oddrow("score", path, path.parent / "rows.csv", "--explain-all").out
    scored, expected = pl.read_csv(printed.encode(), infer_schema=False), expected_of(path)
    np.testing.assert_allclose(scored["anomaly_score"].cast(float), expected["scores"], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(scored["p_value"].cast(float), expected["p_values"], rtol=1e-6)
    assert [-1 if flag == "true" else 1 for flag in scored["is_anomaly"]] == expected["verdicts"]
    assert scored["reasons"].null_count() == 0
    assert "Threshold" in oddrow("info", path).out


def test_scoring_any_method_imports_nothing_that_only_fitting_or_frames_need(tmp_path):
    script = """
import sys
from pathlib import Path
from oddrow.cli.main import main
for model in sys.argv[1:]:
    assert main(["score", model, str(Path(model).with_name("rows.csv")), "--explain", "-o", "out.csv"]) == 0
    assert not {"jax", "sklearn", "pandas", "narwhals"} & set(sys.modules)
    assert "scipy" not in sys.modules or Path(model).parent.name in ("log", "series")  # for their windows
"""
    subprocess.run(
        [sys.executable, "-c", script, *sorted(MODELS, key=lambda path: path.parent.name in ("log", "series"))],
        cwd=tmp_path,
        check=True,
    )


@pytest.mark.parametrize("number", range(1, store.FORMAT + 1))
def test_each_format_has_a_saved_model_of_every_estimator(number):
    assert {type(load(path)) for path in (SAVED / f"format-{number}").rglob("*.oddrow")} == set(EVERY)
