"""Two classifiers for very few anomalies, one linear and one of trees."""

from typing import Annotated, Self

import numpy as np

from oddrow.maths.arrays import Array, columns_at, look_up, namespace, row_sum, sigmoid, softplus
from oddrow.maths.params import Params, single_precision
from oddrow.methods.detector import settings
from oddrow.methods.detector.settings import BAGS, CUTS_TRIED, DEPTH, TREES


def _balanced(anomalies: int, others: int) -> tuple[np.ndarray, np.ndarray]:
    """Targets and weights for anomalies followed by other rows. Both classes weigh the same in all."""
    is_anomaly = np.arange(anomalies + others) < anomalies
    weights = np.where(is_anomaly, 1 / anomalies, 1 / others) / 2
    return is_anomaly.astype(np.float32), weights.astype(np.float32)


def fit_linear(anomalies: np.ndarray, others: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The slopes of a logistic model. An input with a small scale is penalised more."""
    from scipy.optimize import minimize

    targets, weights = _balanced(len(anomalies), len(others))
    design = ((np.r_[anomalies, others] - others.mean(axis=0)) * scales).astype(np.float32)
    ridge = settings.LINEAR_RIDGE / len(anomalies)

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        intercept, slopes = np.split(coefficients.astype(np.float32), [1])
        logits = design @ slopes + intercept
        pulls = weights * (sigmoid(logits) - targets)
        loss = weights @ (softplus(logits) - targets * logits) + ridge / 2 * slopes @ slopes
        return float(loss), np.r_[pulls.sum(), pulls @ design + ridge * slopes].astype(float)

    options = {"maxiter": settings.LINEAR_STEPS}
    return minimize(objective, np.zeros(len(scales) + 1), jac=True, method="L-BFGS-B", options=options).x[1:] * scales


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
    def fit(cls, anomalies: np.ndarray, others: np.ndarray, odds: np.ndarray, rng: np.random.Generator) -> Self:
        """Newton boosting, in all bags at once. `odds` are each input's chances of being tried for a cut."""
        count, other_count = min(len(anomalies), settings.BAG_ROWS), min(len(others), settings.BAG_ROWS)
        bags = [
            np.r_[rng.choice(anomalies, count, replace=False), rng.choice(others, other_count, replace=False)].T
            for _ in range(BAGS)
        ]
        by_input, each_bag = np.ascontiguousarray(bags), np.arange(BAGS)
        targets, weights = _balanced(count, other_count)
        ridge = settings.LEAF_RIDGE / count
        columns, thresholds = np.zeros((DEPTH, TREES, BAGS), int), np.zeros((DEPTH, TREES, BAGS))
        leaves, logits = np.zeros((TREES, BAGS, 2**DEPTH)), np.zeros((BAGS, len(targets)), np.float32)
        for tree in range(TREES):
            chance = sigmoid(logits)
            gradients = np.stack([weights * (targets - chance), weights * chance * (1 - chance)])
            leaf = np.zeros(logits.shape, int)
            for level in range(DEPTH):
                tried = rng.choice(len(odds), (BAGS, CUTS_TRIED), p=odds)
                values = by_input[each_bag[:, None], tried]
                cuts = _cuts_between(values, count, rng)
                answers = values > cuts[..., None]
                best = each_bag, _gains(_by_leaf(gradients, leaf, 2**level), answers, ridge).argmax(axis=1)
                columns[level, tree], thresholds[level, tree] = tried[best], cuts[best]
                leaf += answers[best] * 2**level
            slopes, curvatures = _by_leaf(gradients, leaf, 2**DEPTH).sum(axis=-1)
            leaves[tree] = settings.SHRINKAGE * slopes / (curvatures + ridge)
            logits += leaves[tree, each_bag[:, None], leaf].astype(np.float32)
        first_leaves = np.arange(TREES * BAGS) * 2.0**DEPTH
        questions = columns.reshape(DEPTH, -1), thresholds.reshape(DEPTH, -1)
        return single_precision(cls(*questions, leaves.ravel() / BAGS, first_leaves))


def _cuts_between(values: np.ndarray, anomalies: int, rng: np.random.Generator) -> np.ndarray:
    """For (bags, tries, rows), a cut somewhere between an anomaly and another row."""
    shape = (*values.shape[:-1], 1)
    anomalous = np.take_along_axis(values, rng.integers(anomalies, size=shape), axis=-1)
    other = np.take_along_axis(values, rng.integers(anomalies, values.shape[-1], size=shape), axis=-1)
    # The nudge keeps a cut off the value that many rows share, where rounding would decide.
    return (anomalous + (other - anomalous) * rng.random(shape) + settings.ROUNDING)[..., 0].astype(np.float32)


def _by_leaf(gradients: np.ndarray, leaf: np.ndarray, leaves: int) -> np.ndarray:
    """(2, bags, leaves, rows): each row's slope and curvature in its own leaf, and 0 in the others."""
    return gradients[:, :, None, :] * (leaf[:, None, :] == np.arange(leaves)[:, None])


def _gains(by_leaf: np.ndarray, answers: np.ndarray, ridge: float) -> np.ndarray:
    """How much each cut would lower the loss; (bags, tries)."""
    yes = by_leaf @ answers.mT.astype(np.float32)
    no = by_leaf.sum(axis=-1, keepdims=True) - yes
    on_yes, on_no = (slopes**2 / (curvatures + ridge) for slopes, curvatures in (yes, no))
    return (on_yes + on_no).sum(axis=1)
