"""Two classifiers for very few anomalies, one smooth and one of trees. Each has `fit` and `vote`."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from oddrow.maths.arrays import Array, columns_at, look_up, namespace, product, row_sum, sigmoid, softplus
from oddrow.maths.layers import Dense
from oddrow.maths.params import Params, single_precision

_UNITS, _RIDGE = 192, 0.01
_ENERGY_SCALE = 0.1  # small, or the model would only repeat what the members already say
_TREES, _DEPTH, _SHRINKAGE, _LEAF_RIDGE = 64, 4, 0.2, 0.05
_CUTS_TRIED, _ENERGY_CUTS = 10, 0.2


class Lesson(NamedTuple):
    inputs: np.ndarray
    is_anomaly: np.ndarray
    members: int  # the last so many inputs are the members' energies
    trust: float  # from 0 to 1: how much a learner may lean on those

    @property
    def weights(self) -> np.ndarray:
        """Both classes weigh the same in all."""
        is_anomaly = self.is_anomaly
        return np.where(is_anomaly, 0.5 / is_anomaly.sum(), 0.5 / (~is_anomaly).sum()).astype(np.float32)

    @property
    def patience(self) -> float:
        """How much weaker the penalties can be than with ten labels."""
        return max(1.0, self.is_anomaly.sum() / 10) ** 0.75


def _rectified(values: Array) -> Array:
    return namespace(values).maximum(values, 0.0)


class Smooth(Params, frozen=True):
    """A logistic model on the inputs and on random rectified units."""

    hidden: Dense
    direct: Annotated[Array, "evidence 1"]
    output: Annotated[Array, "units 1"]

    def vote(self, inputs: Array) -> Array:
        return (product(inputs, self.direct) + product(_rectified(self.hidden(inputs)), self.output))[:, 0]

    @classmethod
    def fit(cls, lesson: Lesson, rng: np.random.Generator) -> Self:
        from scipy.optimize import minimize

        inputs, is_anomaly, members, trust = lesson
        columns = inputs.shape[1] - members
        scales = np.r_[np.full(columns, columns**-0.5), np.full(members, trust * _ENERGY_SCALE)]
        weight = rng.normal(size=(inputs.shape[1], _UNITS)) * np.r_[scales[:columns], np.zeros(members)][:, None]
        # Each unit bends at a training row, so that the bends fall where the data is.
        bias = -(inputs[rng.integers(len(inputs), size=_UNITS)] * weight.T).sum(axis=1)
        hidden = single_precision(Dense(weight, bias))
        scales = np.r_[scales, np.full(_UNITS, 2.7 / np.sqrt(_UNITS))].astype(np.float32)
        design = np.concatenate([inputs, _rectified(hidden(inputs))], axis=1) * scales
        design -= design.mean(axis=0)
        weights, ridge = lesson.weights, _RIDGE / lesson.patience
        signs = np.where(is_anomaly, 1, -1).astype(np.float32)

        def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            slopes = coefficients[1:].astype(np.float32)
            margins = signs * (design @ slopes + np.float32(coefficients[0]))
            pulls = -weights * signs * sigmoid(-margins)
            loss = weights @ softplus(-margins) + ridge / 2 * slopes @ slopes
            return float(loss), np.r_[pulls.sum(), pulls @ design + ridge * slopes].astype(float)

        solution = minimize(objective, np.zeros(len(scales) + 1), jac=True, method="L-BFGS-B", options={"maxiter": 60})
        direct, output = np.split((solution.x[1:] * scales)[:, None], [inputs.shape[1]])
        return single_precision(cls(hidden, direct, output))


class Trees(Params, frozen=True):
    """Boosted trees that ask one question at each level, so a leaf's number is a sum of answers."""

    columns: Annotated[Array, "depth trees"]
    thresholds: Annotated[Array, "depth trees"]
    leaves: Annotated[Array, "leaves"]  # of all trees, end to end
    first_leaves: Annotated[Array, "trees"]

    def vote(self, inputs: Array) -> Array:
        xp, reached = namespace(inputs), self.first_leaves
        for level in range(self.columns.shape[0]):
            answers = columns_at(inputs, self.columns[level, :]) > self.thresholds[level, :]
            reached = reached + xp.astype(answers, inputs.dtype) * float(2**level)
        return row_sum(look_up(self.leaves, reached))

    def is_consistent(self) -> bool:
        depth, trees = self.columns.shape
        return len(self.leaves) == trees * 2**depth and np.array_equal(self.first_leaves, np.arange(trees) * 2**depth)

    @classmethod
    def fit(cls, lesson: Lesson, rng: np.random.Generator) -> Self:
        """Newton boosting. Each level takes the best of a few random cuts."""
        by_column, count = np.ascontiguousarray(lesson.inputs.T), len(lesson.inputs)
        weights, ridge = lesson.weights, _LEAF_RIDGE / lesson.patience
        tried, cuts = _random_cuts(lesson, rng)
        columns, thresholds = np.zeros((_DEPTH, _TREES), int), np.zeros((_DEPTH, _TREES))
        leaves, votes, rows = np.zeros((_TREES, 2**_DEPTH)), np.zeros(count, np.float32), np.arange(count)
        for tree in range(_TREES):
            chance = sigmoid(votes)
            slope, curvature = weights * (lesson.is_anomaly - chance), weights * chance * (1 - chance)
            leaf = np.zeros(count, int)
            for level in range(_DEPTH):
                answers = by_column[tried[tree, level]] > cuts[tree, level][:, None]
                by_leaf = np.zeros((2, 2**level, count), np.float32)
                by_leaf[0, leaf, rows], by_leaf[1, leaf, rows] = slope, curvature
                yes = by_leaf @ answers.T.astype(np.float32)
                no = by_leaf.sum(axis=2, keepdims=True) - yes
                best = (yes[0] ** 2 / (yes[1] + ridge) + no[0] ** 2 / (no[1] + ridge)).sum(axis=0).argmax()
                columns[level, tree], thresholds[level, tree] = tried[tree, level, best], cuts[tree, level, best]
                leaf += answers[best] * 2**level
            slopes, curvatures = (np.bincount(leaf, each, 2**_DEPTH) for each in (slope, curvature))
            leaves[tree] = _SHRINKAGE * slopes / (curvatures + ridge)
            votes += leaves[tree, leaf].astype(np.float32)
        return single_precision(cls(columns, thresholds, leaves.ravel(), np.arange(_TREES) * 2.0**_DEPTH))


def _random_cuts(lesson: Lesson, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Columns, and a cut in each between an anomaly and another row; both (trees, depth, tries)."""
    inputs, is_anomaly, members, trust = lesson
    tries = int(min(_CUTS_TRIED * lesson.patience**0.6, 48))
    varies = (np.ptp(inputs[:, :-members], axis=0) > 0) + 1e-9
    # Energies get a fixed share of the tries, however wide the table is.
    share = trust**2 * _ENERGY_CUTS
    odds = np.r_[(1 - share) * varies / varies.sum(), np.full(members, share / members)]
    tried = rng.choice(len(odds), (_TREES, _DEPTH, tries), p=odds / odds.sum())
    anomalous = inputs[rng.choice(np.flatnonzero(is_anomaly), tried.shape), tried]
    other = inputs[rng.integers(len(inputs), size=tried.shape), tried]
    # The nudge keeps a cut off the value that many rows share, where rounding would decide.
    return tried, (anomalous + (other - anomalous) * rng.uniform(0.1, 0.9, tried.shape) + 1e-3).astype(np.float32)
