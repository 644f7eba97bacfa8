"""Fully connected layers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from oddrow.maths.arrays import Array, Params, namespace, product


def init_layers(rng: np.random.Generator, sizes: Sequence[int]) -> Params:
    """Glorot's uniform weights and zero biases, keyed '0', '1', ..."""
    return {
        str(depth): {
            "weight": rng.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs)),
            "bias": np.zeros(outputs),
        }
        for depth, (inputs, outputs) in enumerate(pairwise(sizes))
    }


def dense(layer: Params, rows: Array) -> Array:
    outputs = product(rows, layer["weight"])
    outputs += layer["bias"]
    return outputs


def perceptron(layers: Params, rows: Array) -> Array:
    """tanh between the layers, and a linear output."""
    for depth in range(len(layers)):
        rows = dense(layers[str(depth)], namespace(rows).tanh(rows) if depth else rows)
    return rows
