"""The part of the detector that learns from labelled anomalies: two learners vote on a row's likeness to them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddrow.maths.arrays import Array, clamp, namespace
from oddrow.maths.layers import Standardiser
from oddrow.maths.params import Params, single_precision
from oddrow.methods.detector.learners import Lesson, Smooth, Trees
from oddrow.methods.detector.views import View, fit_view
from oddrow.threads import in_parallel


class Evidence(Params, frozen=True):
    """What the learners look at: the row, and how odd each member finds it."""

    view: View
    energy_standardiser: Standardiser
    widest: float = 6.0  # the learners saw nothing farther out, so they must not extrapolate

    def __call__(self, rows: Array, energies: Array) -> Array:
        both = [self.view(rows), self.energy_standardiser(energies)]
        return clamp(namespace(rows).concat(both, axis=1), self.widest)


class Labelled(Params, frozen=True):
    evidence: Evidence
    smooth: Smooth
    trees: Trees

    def votes(self, rows: Array, energies: Array) -> list[Array]:
        """Two columns, each (n, 1)."""
        inputs = self.evidence(rows, energies)
        return [self.smooth.vote(inputs)[:, None], self.trees.vote(inputs)[:, None]]


def fit_labelled(
    rows: np.ndarray, energies: np.ndarray, ordinary: int, is_flag: np.ndarray, trust: float, rng: np.random.Generator
) -> Labelled:
    """The rows after the first `ordinary` ones are anomalies."""
    usual = energies[:ordinary]
    standardiser = single_precision(Standardiser(usual.mean(axis=0), 1 / (usual.std(axis=0) + 0.05)))
    evidence = Evidence(fit_view("soft standard", rows, is_flag), standardiser)
    lesson = Lesson(evidence(rows, energies), np.arange(len(rows)) >= ordinary, energies.shape[1], trust)
    smooth_rng, trees_rng = rng.spawn(2)
    fits: list[Callable[[], Any]] = [lambda: Smooth.fit(lesson, smooth_rng), lambda: Trees.fit(lesson, trees_rng)]
    smooth, trees = in_parallel(lambda fit: fit(), fits)
    return Labelled(evidence, smooth, trees)
