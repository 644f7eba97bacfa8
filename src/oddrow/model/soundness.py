"""Checking a model from a file before use, so that a damaged one fails at once and not on a user's rows."""

from typing import TYPE_CHECKING

import numpy as np

from oddrow.tables.schema import UNSEEN, Schema
from oddrow.tables.source import ReadOptions

if TYPE_CHECKING:
    from oddrow.model.model import Model


def is_sound(model: "Model") -> bool:
    """Wrong shapes and indices may also raise, as every part is run on the extreme cells."""
    features, numbers, calibration = model.schema.features, model.schema.number_count, model.calibration
    explainer, layout = model.explainer, model.reading_layout
    ReadOptions(delimiter=layout.delimiter, decimal=layout.decimal)
    cells = np.array([[UNSEEN] * len(features), [len(column.values) - 1 for column in features]], float)
    with np.errstate(all="ignore"):
        scores, blame = model.score_cells(cells), explainer.blame(cells)
        ends = explainer.expect(cells, np.array([[0, max(numbers - 1, 0), len(features) - 1]] * 2))
        moved = explainer.movement(explainer.profile(cells))
        results = np.r_[scores, blame.ravel(), ends.ravel(), moved, calibration.p_values(scores), model.threshold]
    commonest = explainer.params["commonest"] if model.schema.categories else np.zeros(0)
    return bool(
        _is_sound_schema(model.schema)
        and np.isfinite(results).all()
        and (scores.shape, moved.shape) == ((2,), (len(features),))
        and model.scorer.features["centre"].shape == explainer.params["is_whole"].shape == (numbers,)
        and explainer.params["usual"].shape == explainer.params["range"].shape == (numbers, 2)
        and ((commonest >= UNSEEN) & (commonest < cells[1, numbers:] + 1)).all()
        and all(explainer.params[name].shape == (numbers,) for name in ("median", "knee", "gain"))
        and len(explainer.params["diagonals"]) == len(explainer.params["means"]) == len(explainer.params["log_peaks"])
        and (not len(commonest) or commonest.shape == (len(explainer.params["means"]), len(features) - numbers))
        and calibration.knots.shape == calibration.above.shape
        and (np.diff(calibration.knots) >= 0).all()
        and ((calibration.above >= 0) & (calibration.above <= calibration.count)).all()
        and all(model.training.history.values())
        and layout.quote in (None, '"', "'")
        and layout.comment in (None, "#", "%")
    )


def _is_sound_schema(schema: Schema) -> bool:
    used = [position for position, column in enumerate(schema.columns) if column.role != "ignored"]
    return (
        sorted(schema.order) == used
        and len(set(schema.names)) == len(schema.names)
        and schema.features[schema.number_count :] == schema.categories
        and all(len(column.values) == len(column.counts) > 0 and min(column.counts) > 0 for column in schema.categories)
    )
