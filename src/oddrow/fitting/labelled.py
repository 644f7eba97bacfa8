"""Fitting the part of the default detector that learns from labelled anomalies."""

import numpy as np

from oddrow.fitting.members import fit_view
from oddrow.maths.arrays import Params, sigmoid, single_precision, softplus
from oddrow.methods.detector import evidence, hidden_units, smooth_vote, tree_vote
from oddrow.threads import in_parallel

_UNITS, _RIDGE = 192, 0.01
_ENERGY_SCALE = 0.1  # small, or the model would only repeat what the members already say
_TREES, _DEPTH, _SHRINKAGE, _LEAF_RIDGE = 64, 4, 0.2, 0.05
_CUTS_TRIED, _ENERGY_CUTS = 10, 0.2


def fit_labelled(
    rows: np.ndarray, energies: np.ndarray, ordinary: int, is_flag: np.ndarray, trust: float, rng: np.random.Generator
) -> tuple[Params, np.ndarray]:
    """The part, and its two votes on the first `ordinary` rows. The rows after those are anomalies.

    `trust`, from 0 to 1, is how much the learners may lean on the members' energies.
    """
    usual, is_anomaly = energies[:ordinary], np.arange(len(rows)) >= ordinary
    part = {"view": fit_view("soft standard", rows, is_flag)} | single_precision(
        {"energy_centre": usual.mean(axis=0), "energy_gain": 1 / (usual.std(axis=0) + 0.05)}
    )
    inputs = evidence(part, rows, energies)
    learners = list(zip((_fit_smooth, _fit_trees), rng.spawn(2), strict=True))
    part["smooth"], part["trees"] = in_parallel(
        lambda task: task[0](inputs, is_anomaly, energies.shape[1], trust, task[1]), learners
    )
    inputs = inputs[:ordinary]
    return part, np.c_[smooth_vote(part["smooth"], inputs), tree_vote(part["trees"], inputs)]


def _balanced(is_anomaly: np.ndarray) -> np.ndarray:
    return np.where(is_anomaly, 0.5 / is_anomaly.sum(), 0.5 / (~is_anomaly).sum()).astype(np.float32)


def _patience(is_anomaly: np.ndarray) -> float:
    """How much weaker the penalties can be than with ten labels."""
    return max(1.0, is_anomaly.sum() / 10) ** 0.75


def _fit_smooth(
    inputs: np.ndarray, is_anomaly: np.ndarray, members: int, trust: float, rng: np.random.Generator
) -> Params:
    """The last `members` inputs are energies."""
    from scipy.optimize import minimize

    columns = inputs.shape[1] - members
    scales = np.r_[np.full(columns, columns**-0.5), np.full(members, trust * _ENERGY_SCALE)]
    weight = rng.normal(size=(inputs.shape[1], _UNITS)) * np.r_[scales[:columns], np.zeros(members)][:, None]
    # Each unit bends at a training row, so that the bends fall where the data is.
    bias = -(inputs[rng.integers(len(inputs), size=_UNITS)] * weight.T).sum(axis=1)
    params = single_precision({"hidden": {"weight": weight, "bias": bias}})
    scales = np.r_[scales, np.full(_UNITS, 2.7 / np.sqrt(_UNITS))].astype(np.float32)
    design = np.concatenate([inputs, hidden_units(params, inputs)], axis=1) * scales
    design -= design.mean(axis=0)
    weights, signs, ridge = (
        _balanced(is_anomaly),
        np.where(is_anomaly, 1, -1).astype(np.float32),
        _RIDGE / _patience(is_anomaly),
    )

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = coefficients[1:].astype(np.float32)
        margins = signs * (design @ slopes + np.float32(coefficients[0]))
        pulls = -weights * signs * sigmoid(-margins)
        loss = weights @ softplus(-margins) + ridge / 2 * slopes @ slopes
        return float(loss), np.r_[pulls.sum(), pulls @ design + ridge * slopes].astype(float)

    solution = minimize(objective, np.zeros(len(scales) + 1), jac=True, method="L-BFGS-B", options={"maxiter": 60})
    direct, output = np.split((solution.x[1:] * scales)[:, None], [inputs.shape[1]])
    return params | single_precision({"direct": direct, "output": output})


def _fit_trees(
    inputs: np.ndarray, is_anomaly: np.ndarray, members: int, trust: float, rng: np.random.Generator
) -> Params:
    """Newton boosting. Each level takes the best of a few random cuts between an anomaly and another row."""
    by_column, anomalies = np.ascontiguousarray(inputs.T), np.flatnonzero(is_anomaly)
    patience = _patience(is_anomaly)
    trees, depth, ridge = _TREES, _DEPTH, _LEAF_RIDGE / patience
    tries = int(min(_CUTS_TRIED * patience**0.6, 48))
    weights, votes = _balanced(is_anomaly), np.zeros(len(inputs), np.float32)
    columns, thresholds, leaves = (np.zeros((depth, trees), int), np.zeros((depth, trees)), np.zeros((trees, 2**depth)))
    varies = (np.ptp(inputs[:, :-members], axis=0) > 0) + 1e-9
    # Energies get a fixed share of the tries, however wide the table is.
    share = trust**2 * _ENERGY_CUTS
    odds = np.r_[(1 - share) * varies / varies.sum(), np.full(members, share / members)]
    tried = rng.choice(len(odds), (trees, depth, tries), p=odds / odds.sum())
    ends = (
        inputs[rng.choice(anomalies, tried.shape), tried],
        inputs[rng.integers(len(inputs), size=tried.shape), tried],
    )
    # The nudge keeps a cut off the value that many rows share, where rounding would decide.
    cuts = (ends[0] + (ends[1] - ends[0]) * rng.uniform(0.1, 0.9, tried.shape) + 1e-3).astype(np.float32)
    rows = np.arange(len(inputs))
    for tree in range(trees):
        chance = sigmoid(votes)
        slope, curvature = weights * (is_anomaly - chance), weights * chance * (1 - chance)
        leaf = np.zeros(len(inputs), int)
        for level in range(depth):
            answers = by_column[tried[tree, level]] > cuts[tree, level][:, None]
            by_leaf = np.zeros((2, 2**level, len(inputs)), np.float32)
            by_leaf[0, leaf, rows], by_leaf[1, leaf, rows] = slope, curvature
            yes = by_leaf @ answers.T.astype(np.float32)
            no = by_leaf.sum(axis=2, keepdims=True) - yes
            best = (yes[0] ** 2 / (yes[1] + ridge) + no[0] ** 2 / (no[1] + ridge)).sum(axis=0).argmax()
            columns[level, tree], thresholds[level, tree] = tried[tree, level, best], cuts[tree, level, best]
            leaf += answers[best] * 2**level
        leaves[tree] = (
            _SHRINKAGE * np.bincount(leaf, slope, 2**depth) / (np.bincount(leaf, curvature, 2**depth) + ridge)
        )
        votes += leaves[tree, leaf].astype(np.float32)
    first_leaves = np.arange(trees) * 2.0**depth
    return single_precision(
        {"columns": columns, "thresholds": thresholds, "leaves": leaves.ravel(), "first_leaves": first_leaves}
    )
