"""A new method or a new role is its own code and one line in a list. Here is one of each, through every face."""

import pickle
from dataclasses import dataclass, fields
from typing import Annotated, ClassVar

import numpy as np
import onnxruntime
import polars as pl
import pytest
from samples import MAIN, assert_same_model, flows, quick
from sklearn.base import clone

from oddrow import Detector, InputError, baselines, load
from oddrow.api.estimators import OutlierEstimator
from oddrow.api.loading import estimator_class
from oddrow.columns import roles
from oddrow.columns.codec import Codec, Feature, Wording
from oddrow.export import to_onnx
from oddrow.maths.arrays import Array, squared_norm
from oddrow.methods.base import Fitted, MethodParams, Recipe
from oddrow.methods.registry import METHODS, Method


class CentroidParams(MethodParams, frozen=True):
    centre: Annotated[Array, "inputs"]

    def score(self, rows):
        return squared_norm(rows - self.centre)


@dataclass(frozen=True, kw_only=True)
class Centroid(Recipe):
    """The distance from a quantile of each input."""

    quantile: float = 0.5

    params_type = CentroidParams

    def fit(self, rows, rng, verbose):
        return Fitted(CentroidParams(np.quantile(rows.ordinary, self.quantile, axis=0)))


def test_a_registered_method_is_an_estimator_a_choice_a_model_file_and_a_graph(oddrow, monkeypatch):
    monkeypatch.setitem(METHODS, "centroid", Method(f"{__name__}:Centroid", "Centroid", choice="centre"))
    table = flows(602, attacks=2).drop("label")
    table.write_csv("log.csv")
    table[:600].write_csv("normal.csv")
    oddrow("fit", "normal.csv", "--method", "centre", "-o", "model")
    model = load("model")
    assert type(model) is baselines.Centroid
    assert_same_model(baselines.Centroid(random_state=0, time="auto").fit(table[:600]), model)
    assert clone(model).set_params(quantile=0.9).fit(table[:600]).threshold_ != model.threshold_
    assert pickle.loads(pickle.dumps(model)).predict(table[-2:]).tolist() == [-1, -1]
    assert "bytes" in oddrow("scan", "log.csv", "--method", "centre", "--show", 2).out
    assert "Method: centroid" in oddrow("info", "model").out
    oddrow("export", "model", "-o", "model.onnx")
    feed = {name: table[name].cast(str if name == "service" else float).to_numpy() for name in table.columns[1:]}
    (scores,) = onnxruntime.InferenceSession("model.onnx").run(["anomaly_score"], feed)
    np.testing.assert_allclose(scores, model.anomaly_score(table), rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_an_estimators_own_parameters_are_its_recipes(method):
    common = {setting.name for setting in fields(OutlierEstimator)}
    own = {name: value for name, value in estimator_class(method)().get_params().items() if name not in common}
    assert own == {
        setting.name: setting.default for setting in fields(METHODS[method].recipe) if setting.name not in common
    }


class Request(Codec, frozen=True):
    """'GET /index' as a category and two numbers: whether it is a GET, the path's length, and its digits."""

    counts: tuple[int, int]

    role: ClassVar[str] = "request"

    @classmethod
    def decide(cls, survey):
        if survey.cells.dtype != pl.String or not survey.cells.str.contains(" /").all():
            return None
        gets = survey.cells.str.starts_with("GET").sum()
        return cls(survey.name, "a verb and a path", survey.spelling, (gets, len(survey.cells) - gets))

    @property
    def features(self):
        return Feature("category", self.counts), Feature("number"), Feature("number")

    def encode(self, cells, place):
        parts = ~cells.str.starts_with("GET"), cells.str.len_chars(), cells.str.count_matches(r"\d")
        return [part.to_numpy() for part in parts]

    def describe(self, suspect):
        what = ("verb", "length", "digits")[suspect.part]
        return Wording(what, f"{self.name} {suspect.cell[:6]} has odd {what}")


@pytest.mark.parametrize("kind", MAIN)
def test_a_role_of_several_features_is_fitted_saved_and_blamed_as_one_column(kind, oddrow, monkeypatch):
    monkeypatch.setattr(roles, "CODECS", [Request, *roles.CODECS])
    rng = np.random.default_rng(0)
    requests = [
        f"{rng.choice(['GET', 'GET', 'PUT'])} /{'a' * rng.integers(5, 40)}{rng.integers(999)}" for _ in range(600)
    ]
    table = flows(600).drop("label").insert_column(2, pl.Series("request", requests))
    quick(kind).fit(table).save("model")
    model, rows = load("model"), table[[1] * 4]
    assert model.columns_["request"] == ("request", "a verb and a path")
    assert len(model.model_.schema.features) == 8
    rows[0, "request"], rows[1, "request"] = "GET /" + "a" * 900 + "123", "GET /" + "1" * 25
    rows[2, "bytes"], rows[3, "service"] = 10**8, "irc"
    blame = model.explain(rows)
    assert blame.columns == table.columns
    assert [table.columns[at] for at in blame.to_numpy().argmax(axis=1)] == ["request", "request", "bytes", "service"]
    first = [reason.split(";")[0] for reason in model.reasons(rows)]
    assert first[:2] == ["request GET /a has odd length", "request GET /1 has odd digits"]
    assert (first[2][:10], first[3]) == ("bytes 100M", "service 'irc' never seen")
    assert model.anomaly_score(rows.row(0, named=True)) == model.anomaly_score(rows)[0]
    table.with_columns(pl.col("request") + "a" * 200).write_csv("moved.csv")
    assert oddrow("score", "model", "moved.csv").err.endswith("Moved most since training: 'request'.\n")
    assert "a verb and a path" in oddrow("info", "model").out


def test_a_role_that_onnx_cannot_compute_is_refused_by_name(monkeypatch, tmp_path):
    monkeypatch.setattr(roles, "CODECS", [Request, *roles.CODECS])
    model = quick(Detector).fit({"request": ["GET /a", "PUT /b1", "GET /ccc"] * 40})
    with pytest.raises(InputError, match=r"column 'request'.*column_roles="):
        to_onnx(model, tmp_path / "model.onnx")
