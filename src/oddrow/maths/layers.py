"""Layers: fully connected ones, and rescaling column by column."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np

from oddrow.maths.arrays import Array, namespace, product
from oddrow.maths.params import Params


class Dense(Params, frozen=True):
    weight: Annotated[Array, "fan_in fan_out"]
    bias: Annotated[Array, "fan_out"]

    def __call__(self, rows: Array) -> Array:
        outputs = product(rows, self.weight)
        outputs += self.bias
        return outputs


class Standardiser(Params, frozen=True):
    centre: Annotated[Array, "columns"]
    gain: Annotated[Array, "columns"]

    def __call__(self, rows: Array) -> Array:
        return (rows - self.centre) * self.gain


Layers = tuple[Dense, ...]


def init_layers(rng: np.random.Generator, sizes: Sequence[int]) -> Layers:
    """Glorot's uniform weights and zero biases."""
    return tuple(
        Dense(rng.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs)), np.zeros(outputs))
        for inputs, outputs in pairwise(sizes)
    )


def perceptron(layers: Layers, rows: Array) -> Array:
    """tanh between the layers, and a linear output."""
    for depth, layer in enumerate(layers):
        rows = layer(namespace(rows).tanh(rows) if depth else rows)
    return rows
