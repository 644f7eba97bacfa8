"""Checking a model from a file before use, so that a damaged one fails at once and not on a user's rows."""

from typing import TYPE_CHECKING

import numpy as np

from oddrow.maths.arrays import Params
from oddrow.tables.schema import UNSEEN, Schema
from oddrow.tables.source import ReadOptions

if TYPE_CHECKING:
    from oddrow.model.model import Model


def is_sound(model: "Model") -> bool:
    """Wrong shapes and indices may also raise, as every part is run on the extreme cells."""
    features, numbers, calibration = model.schema.features, model.schema.number_count, model.calibration
    explainer, dialect = model.explainer, model.reading_dialect
    ReadOptions(delimiter=dialect.delimiter, decimal=dialect.decimal)
    cells = np.array([[UNSEEN] * len(features), [len(column.values) - 1 for column in features]], float)
    with np.errstate(all="ignore"):
        scores, blame = model.score_cells(cells), explainer.blame(cells)
        ends = explainer.expect(cells, np.array([[0, max(numbers - 1, 0), len(features) - 1]] * 2))
        moved = explainer.movement(explainer.profile(cells))
        results = np.r_[scores, blame.ravel(), ends.ravel(), moved, calibration.p_values(scores), model.threshold]
    return bool(
        _is_sound_schema(model.schema)
        and _is_sound_explainer(explainer.params, model.schema)
        and ("labelled" not in model.scorer.params or _are_sound_trees(model.scorer.params["labelled"]["trees"]))
        and np.isfinite(results).all()
        and (scores.shape, moved.shape) == ((2,), (len(features),))
        and model.scorer.features["centre"].shape == (numbers,)
        and calibration.knots.shape == calibration.above.shape
        and (np.diff(calibration.knots) >= 0).all()
        and ((calibration.above >= 0) & (calibration.above <= calibration.count)).all()
        and all(model.training.history.values())
        and dialect.quote in (None, '"', "'")
        and dialect.comment in (None, "#", "%")
    )


def _is_sound_explainer(params: Params, schema: Schema) -> bool:
    """Broadcasting would let a wrong shape through the probe."""
    numbers, components = schema.number_count, len(params["log_peaks"])
    sizes = np.array([len(column.values) for column in schema.categories])
    shapes = (
        dict.fromkeys(("median", "knee", "gain", "is_whole"), (numbers,))
        | dict.fromkeys(("usual", "range"), (numbers, 2))
        | dict.fromkeys(("means", "diagonals"), (components, numbers))
        | {"last_outcomes": sizes.shape, "commonest": (components, len(sizes))}
    )
    return bool(
        all(params[name].shape == shape for name, shape in shapes.items())
        and all((params[name] > 0).all() for name in ("knee", "gain", "diagonals"))
        and ((params["commonest"] >= UNSEEN) & (params["commonest"] < sizes)).all()
    )


def _are_sound_trees(params: Params) -> bool:
    """The probe reaches only a few of the leaves."""
    depth, trees = params["columns"].shape
    return len(params["leaves"]) == trees * 2**depth and np.array_equal(
        params["first_leaves"], np.arange(trees) * 2**depth
    )


def _is_sound_schema(schema: Schema) -> bool:
    used = [position for position, column in enumerate(schema.columns) if column.role != "ignored"]
    return (
        sorted(schema.order) == used
        and len(set(schema.names)) == len(schema.names)
        and schema.features[schema.number_count :] == schema.categories
        and all(len(column.values) == len(column.counts) > 0 and min(column.counts) > 0 for column in schema.categories)
    )
