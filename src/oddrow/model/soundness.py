"""Checking a model from a file before use, so that a damaged one fails at once and not on a user's rows."""

import numpy as np

from oddrow.columns.codec import UNSEEN
from oddrow.context.timeline import FittedTimeline
from oddrow.maths.params import check_params
from oddrow.model.fitted import FittedModel
from oddrow.model.scorer import with_signals
from oddrow.tables.source import ReadOptions


def check_soundness(model: FittedModel) -> None:
    """Raises ValueError, or whatever a wrong shape or index makes a part raise when it is run."""
    schema, dialect = model.schema, model.dialect
    sizes = {"numbers": schema.number_count, "categories": len(schema.categories), "features": len(schema.features)}
    sizes["codes"] = sum(len(category.counts) + 1 for category in schema.categories)
    scorer = model.scorer
    for part in (scorer.scaler, scorer.params, scorer.evidence, model.calibration, model.explainer):
        check_params(part, sizes)
    if model.timeline is not None and scorer.blend is not None:
        for own in (model.timeline.windows, model.timeline.habits, scorer.blend):
            check_params(own, {})
    ReadOptions(delimiter=dialect.delimiter, decimal=dialect.decimal)
    value_counts = np.array([len(category.counts) for category in schema.categories])
    commonest = model.explainer.commonest
    is_sound = (
        sorted(schema.order) == [at for at, column in enumerate(schema.columns) if column.features]
        and len(set(schema.names)) == len(schema.names)
        and ((commonest >= UNSEEN) & (commonest < value_counts)).all()
        and all(model.training.history.values())
        and isinstance(model.training.label_column, str | None)
        and dialect.quote in (None, '"', "'")
        and dialect.comment in (None, "#", "%")
        and _runs_on_extreme_rows(model)
    )
    if not is_sound:
        raise ValueError("the model's parts disagree")


def _signals_of_two_rows(timeline: FittedTimeline) -> np.ndarray:
    return timeline.signals(np.ones(2, timeline.windows.context_type()))


def _runs_on_extreme_rows(model: FittedModel) -> bool:
    features, explainer = model.schema.features, model.explainer
    rows = np.array([[UNSEEN] * len(features), [len(feature.counts) - 1 for feature in features]], float)
    slots = np.array([[0, max(model.schema.number_count - 1, 0), len(features) - 1]] * len(rows))
    with np.errstate(all="ignore"):
        whole = rows if model.timeline is None else with_signals(_signals_of_two_rows(model.timeline), rows)
        scores, moved = model.scores(whole), explainer.movement(explainer.lens.profile(rows))
        results = scores, moved, model.blame(whole), explainer.expect(rows, slots), model.calibration.p_values(scores)
    has_shapes = scores.shape == (len(rows),) and moved.shape == (len(features),)
    return has_shapes and all(np.isfinite(result).all() for result in (*results, model.threshold))
