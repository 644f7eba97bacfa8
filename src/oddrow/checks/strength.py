"""The one scale on which every check speaks, a cell's strength, and how it raises a method's score.

At 0 a cell says nothing. At 1 it lifts any row over the usual threshold. From `SURE` on it is taken for an error:
a training row that has it is kept from the method and from the calibration.
"""

from typing import NamedTuple

import numpy as np

from oddrow.maths.arrays import Array, namespace
from oddrow.maths.params import Params
from oddrow.maths.spacing import thinned
from oddrow.maths.tails import Tails, deviations_at

SURE = 2.0
CERTAIN = 3.0  # of a cell that is wrong by its form, such as a placeholder

_SILENT_SHARE = 0.003  # a value says nothing if chance gives this share of the rows one as far out
_OFTEN_IF_CLEAN = 0.005
_BESIDE_LABELS = 2.0  # further deviations
_DEPTH_ROWS = 5000  # enough to tell how often rows have a far value


class Lift(Params, frozen=True):
    """A floor under a row's score. The rest of the row cannot drown a cell, and mild cells leave the ranking alone."""

    plain: float = 0.0  # the floor at strength 0, among the scores of the plainest rows
    unit: float = 1.0  # the strength that counts as 1, which is more where many normal rows have a strong cell
    reach: float = 0.0  # from there to the floor at strength 1
    steepness: float = 0.0  # reaches, for each further factor of e in strength
    nudge: float = 0.01  # the same, but added to any score, which then keeps rising where a method's has levelled off

    def narrowed(self, width: float) -> Lift:
        """The same from strength 1 on, but with the floor among the plainest rows at strength 1 − `width`."""
        reach = self.reach / width
        return Lift(self.plain + self.reach - reach, self.unit, reach, self.steepness * width, self.nudge * width)

    def __call__(self, scores: Array, strengths: Array) -> Array:
        xp, strengths = namespace(scores), strengths / self.unit
        steps = xp.minimum(strengths, 1.0) + self.steepness * xp.log(xp.maximum(strengths, 1.0))
        raised = xp.maximum(scores, self.plain + self.reach * steps) + self.nudge * self.reach * xp.log(1 + strengths)
        return xp.where(strengths > 0, raised, scores)


class Known(NamedTuple):
    """The rows that checks are fitted on."""

    features: np.ndarray
    is_vouched: np.ndarray  # one of a few rows that a user confirmed, so none of its cells may count against it
    may_hold_errors: bool
    has_labels: bool = False  # the method learns from labelled anomalies, which only a gross cell should overrule
    allowances: np.ndarray | float = 0.0  # for each number, beyond its feature's own


def silent_depth(tails: Tails, values: np.ndarray, allowances: np.ndarray, known: Known, often: float) -> np.ndarray:
    """For each column of the training values, the deviations up to which a value says nothing.

    More columns give chance more tries. And real tails can be heavier than their fit: if the share `often` of the rows
    has a value so far out, that is the table's way. Among rows that hold no errors, a far smaller share shows that.
    """
    often = often if known.may_hold_errors else _OFTEN_IF_CLEAN
    tries = max(int((allowances <= 0).sum()), 1)
    with np.errstate(over="ignore"):
        depths = tails(thinned(values, _DEPTH_ROWS)) - allowances
    usual = np.quantile(depths.max(axis=1), 1 - often, method="lower")
    depth = allowances + max(deviations_at(_SILENT_SHARE / (2 * tries)), float(usual))
    # Strength must start from 0 at an edge, or rounding could carry a crowd of ties there into an alarm.
    return np.maximum.reduce([depth, tails.upper.depth, tails.lower.depth]) + _BESIDE_LABELS * known.has_labels
