"""Pictures of a model's work on a table. Each function draws on Matplotlib axes and returns them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oddrow.api.measuring import tallied
from oddrow.api.model import model_of
from oddrow.engine.scoring import score
from oddrow.triage import charts


def plot_scores(model: Any, table: Any, ax: Axes | None = None) -> Axes:
    """The distribution of anomaly scores, and the threshold."""
    fitted = model_of(model)
    scores = np.asarray(fitted.anomaly_score(table))
    return charts.draw_scores(_or_new(ax), scores, scores > fitted.threshold, np.ones(len(scores)), fitted.threshold)


def plot_map(model: Any, table: Any, ax: Axes | None = None) -> Axes:
    """A sample of the rows in the two directions that spread them most. Like rows lie close together."""
    fitted = model_of(model)
    features = np.concatenate(list(score(fitted, fitted.runner(table), lambda scored: scored.features)))
    features = features[np.random.default_rng(0).permutation(len(features))[: 2 * charts.MAP_ROWS]]
    return charts.draw_map(_or_new(ax), fitted, features, fitted.scores(features) > fitted.threshold)


def plot_roc(
    model: Any, table: Any, labels: Any, *, normal_label: Any = None, anomaly_label: Any = None, ax: Axes | None = None
) -> Axes:
    """Recall against the false-alarm rate. Labels are read as in `oddrow.evaluate`."""
    tally = tallied(model_of(model), table, labels, normal_label, anomaly_label)
    return charts.draw_roc(_or_new(ax), tally.curves())


def plot_precision_recall(
    model: Any, table: Any, labels: Any, *, normal_label: Any = None, anomaly_label: Any = None, ax: Axes | None = None
) -> Axes:
    """Precision against recall. Labels are read as in `oddrow.evaluate`."""
    tally = tallied(model_of(model), table, labels, normal_label, anomaly_label)
    return charts.draw_precision_recall(_or_new(ax), tally.curves())


def _or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
