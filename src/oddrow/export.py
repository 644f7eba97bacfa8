"""A model as ONNX, from raw columns to alarms. The graph is traced from the forward pass that NumPy scores with."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddrow.api.model import model_of
from oddrow.errors import InputError, option
from oddrow.files import PathLike, replacing
from oddrow.model.fitted import FittedModel
from oddrow.tables.names import free_result_names
from oddrow.version import __version__

try:
    import ndonnx as ndx
    from ndonnx.extensions import static_map
except ImportError as error:
    raise InputError("exporting needs Oddrow's `onnx` extra") from error


def to_onnx(fitted: Any, path: PathLike) -> None:
    """Write an estimator, or a `Model`, with one input vector for each column that it uses.

    Numbers and booleans are float64 with NaN for a blank; times are float64 seconds since 1970;
    categories are strings with '' for a blank.
    The outputs are `anomaly_score`, `p_value` and `is_anomaly`.
    """
    model = model_of(fitted)
    if model.timeline is not None:
        remedy = option("time=None, which is --rows-only in the command", "--rows-only")
        raise InputError(f"ONNX cannot keep the windows of a model with a time; fit again with {remedy}")
    schema = model.schema
    inputs = {
        column.name: ndx.argument(shape=("rows",), dtype=ndx.utf8 if column.takes_text else ndx.float64)
        for column in schema.columns
        if column.features
    }
    encoded = list(schema.derive(lambda at: schema.used[at].encode_in_graph(inputs[schema.used[at].name], _look_up)))
    features = ndx.concat([encoded[column][part][:, None] for column, part in schema.origins], axis=1)
    scores = model.scorer.converted(ndx.asarray).forward(features)
    results = scores, _p_values(model, scores), scores > model.threshold
    graph = _built(inputs, dict(zip(free_result_names(list(inputs)), results, strict=False)))
    graph.producer_name, graph.producer_version = "oddrow", __version__
    with replacing(path) as stream:
        stream.write(graph.SerializeToString())


def _built(inputs: dict[str, Any], outputs: dict[str, Any]) -> Any:
    """The builder names its inner values as it likes, so a column gets its own name only afterwards."""
    stand_ins = {f"input {at}": name for at, name in enumerate(inputs)}
    model = ndx.build(dict(zip(stand_ins, inputs.values(), strict=True)), outputs)
    # The blank that ends these is in no column's name.
    renamed = {name: f"{name} " for name in inputs} | stand_ins
    graph = model.graph
    for value in (*graph.input, *graph.initializer, *graph.value_info):
        value.name = renamed.get(value.name, value.name)
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [renamed.get(name, name) for name in names]
    return model


def _look_up(texts: Any, numbers: Mapping[str, float], other: float) -> Any:
    return ndx.astype(static_map(texts, dict(numbers), other), ndx.float64)


def _p_values(model: FittedModel, scores: Any) -> Any:
    """`p_values` is a step function, so one value for each step is all that the graph needs."""
    knots = model.calibration.knots
    steps = model.calibration.p_values(np.r_[knots, np.inf])
    passed, size = ndx.zeros_like(scores, dtype=ndx.int64), 1 << len(knots).bit_length()
    padded = ndx.asarray(np.r_[knots, np.full(size, np.inf)])
    while size := size // 2:  # a binary search, unrolled
        passed = passed + size * ndx.astype(ndx.take(padded, passed + (size - 1)) < scores, ndx.int64)
    return ndx.take(ndx.asarray(steps), passed)
