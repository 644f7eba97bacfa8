"""A model as ONNX, from raw columns to verdict. The graph is traced from the forward pass that NumPy scores with."""

import re
from typing import Any

import numpy as np

from oddrow import __version__
from oddrow.analysis.evaluation import model_of
from oddrow.errors import InputError
from oddrow.files import PathLike, replacing
from oddrow.model.model import Model
from oddrow.tables.cells import BLANKS, TRUTHS, category_key
from oddrow.tables.names import free_result_names
from oddrow.tables.schema import UNSEEN, Column

try:
    import ndonnx as ndx
    from ndonnx.extensions import static_map
except ImportError as error:
    raise InputError("exporting needs Oddrow's `onnx` extra") from error


def to_onnx(fitted: Any, path: PathLike) -> None:
    """Write an estimator, or a `Model`, with one input vector for each column that it uses.

    Numbers and booleans are float64 with NaN for a blank; categories are strings with '' for a blank.
    The outputs are `anomaly_score`, `p_value` and `is_anomaly`.
    """
    model = model_of(fitted)
    features = model.schema.features
    inputs = {
        column.name: ndx.argument(shape=("rows",), dtype=ndx.utf8 if column.role == "category" else ndx.float64)
        for column in model.schema.columns
        if column in features
    }
    cells = ndx.concat([_cells(column, inputs[column.name])[:, None] for column in features], axis=1)
    scores = ndx.astype(model.scorer.converted(ndx.asarray).forward(cells), ndx.float64)
    results = scores, _p_values(model, scores), scores > model.threshold
    graph = ndx.build(inputs, dict(zip(free_result_names(list(inputs)), results, strict=False)))
    graph.producer_name, graph.producer_version = "oddrow", __version__
    with replacing(path) as stream:
        stream.write(graph.SerializeToString())


def _cells(column: Column, values: Any) -> Any:
    if column.role != "category":
        return values
    codes = {
        spelling: code
        for value in column.values
        for spelling in _spellings(value)
        if (code := column.read(spelling)) is not None and code != UNSEEN
    }
    return ndx.astype(static_map(values, codes, UNSEEN), ndx.float64)


def _spellings(value: str) -> set[str]:
    """ONNX cannot fold case as `read` does, so the graph lists the usual ways to write each value."""
    key = category_key(value)
    stems = {value, key, *(BLANKS if not key else ()), *(TRUTHS if key in ("true", "false") else ())}
    if re.fullmatch(r"-?\d+", key):
        stems.add(f"{key}.0")
    return {form for stem in stems for form in (stem, stem.lower(), stem.upper(), stem.title())} | (
        {"NaN"} if not key else set()
    )


def _p_values(model: Model, scores: Any) -> Any:
    """`p_values` is a step function, so one value for each step is all that the graph needs."""
    knots = model.calibration.knots
    steps = model.calibration.p_values(np.r_[knots, np.inf])
    passed, size = ndx.zeros_like(scores, dtype=ndx.int64), 1 << len(knots).bit_length()
    padded = ndx.asarray(np.r_[knots, np.full(size, np.inf)])
    while size := size // 2:  # a binary search, unrolled
        passed = passed + size * ndx.astype(ndx.take(padded, passed + (size - 1)) < scores, ndx.int64)
    return ndx.take(ndx.asarray(steps), passed)
