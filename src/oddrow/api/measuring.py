"""Measuring a model on labelled rows: `oddrow.evaluate`, and a scorer for scikit-learn's searches."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.api.model import Model, model_of
from oddrow.engine.top import Top
from oddrow.errors import listed, refuse_unless
from oddrow.tables.labels import LabelRule
from oddrow.tables.memory import labels_for
from oddrow.triage.evaluation import Evaluation, Tally, tally_of

_METRICS = ("auroc", "average_precision", "precision", "recall", "f1")


def evaluate(
    model: Any,
    table: Any,
    labels: Any,
    *,
    normal_label: Any = None,
    anomaly_label: Any = None,
    top: int | float | None = None,
) -> Evaluation:
    """Measure a fitted estimator, or a `Model`, on labelled rows.

    Name the labels of the normal rows or of the anomalies; the other labels are then the other class.
    Rows are flagged at the model's threshold, or with `top`, the oddest so many (an int) or that share (a float).
    """
    fitted = model_of(model)
    return tallied(fitted, table, labels, normal_label, anomaly_label, top).evaluation(fitted.training.anomaly_kinds)


def tallied(
    model: Model, table: Any, labels: Any, normal_label: Any, anomaly_label: Any, top: int | float | None = None
) -> Tally:
    rule = _two_classes(normal_label, anomaly_label)
    return tally_of(model, model.runner(table, labels), rule, top=None if top is None else Top.of(top))


def make_scorer(metric: str = "auroc", *, normal_label: Any = None, anomaly_label: Any = None) -> _Scorer:
    """A `scoring` for `cross_val_score` and `GridSearchCV`, on any outlier detector or a pipeline that ends in one.

    scikit-learn's own "roc_auc" rewards the reverse, as its detectors give anomalies the low scores. `metric` is
    "auroc", "average_precision", "precision", "recall" or "f1", and labels are read as in `evaluate`.
    """
    refuse_unless(metric in _METRICS, f"metric must be one of {listed(_METRICS)}")
    return _Scorer(metric, _two_classes(normal_label, anomaly_label))


@dataclass(frozen=True)
class _Scorer:
    metric: str
    rule: LabelRule

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        scores = -np.asarray(estimator.decision_function(X), float)  # flagged above 0
        tally = Tally(self.rule)
        tally.add(scores, scores > 0, labels_for(X, y, len(scores)))
        return getattr(tally.evaluation([]), self.metric)


def _two_classes(normal_label: Any, anomaly_label: Any) -> LabelRule:
    rule = LabelRule.of_two_classes(normal_label, anomaly_label)
    refuse_unless(rule.names_any, "say which labels are which, with normal_label or anomaly_label")
    return rule
