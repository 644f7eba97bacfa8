"""From held-out scores to the lift that single cells give, and to the calibration."""

from typing import NamedTuple

import numpy as np

from oddrow.checks.strength import Lift
from oddrow.engine.contamination import find_strays, normal_ceiling
from oddrow.engine.folds import HeldOut, Job, is_sound
from oddrow.maths.blocks import in_blocks
from oddrow.model.calibration import USUAL_RATE, Calibration

_FOR_CELLS = 0.4 * USUAL_RATE
_PLAIN = 0.05  # the quantile of the scores at which a row is among the plainest
_LEAST_REACH = 0.01  # of the spread of shaken rows' scores, for a table whose own rows all score alike


class Verdicts(NamedTuple):
    lift: Lift
    scores: np.ndarray  # of the held-out rows
    calibration: Calibration


def judge(job: Job, held: HeldOut, rate: float) -> Verdicts:
    """Rows that are taken for anomalies play no part, so however many there are, all of them are flagged."""
    is_trusted = job.is_trusted[held.rows]
    is_normal = is_trusted | is_sound(held.strengths)
    expects_anomalies = job.recipe.expects_anomalies and not is_trusted.all()
    if expects_anomalies:
        scaler, features = held.final.scorer.scaler, job.features[held.rows]
        inputs = in_blocks(scaler, features)[:, : len(scaler.numbers.centre)]
        is_normal &= is_trusted | (held.method_scores <= normal_ceiling(held.method_scores, inputs))
        is_normal[is_normal] = is_trusted[is_normal] | ~find_strays(held.method_scores[is_normal], inputs[is_normal])
    lift = _lift(held, is_normal, job.has_labels)
    scores, is_estimate = lift(held.method_scores, held.strengths), expects_anomalies or not is_normal.all()
    return Verdicts(
        lift, scores, Calibration.of(scores[is_normal], rate, is_estimate, will_come_again=bool(held.folds))
    )


def _lift(held: HeldOut, is_normal: np.ndarray, has_labels: bool) -> Lift:
    """Strength 1 just clears the threshold of the usual rate, whatever rate is asked for."""
    scores, strengths = held.method_scores[is_normal], held.strengths[is_normal]
    # The normal rows that a cell lifts use up some of the rate. The method must keep the rest.
    unit = max(1.0, float(np.quantile(strengths, 1 - _FOR_CELLS, method="lower")))
    left = USUAL_RATE - min(float(np.mean(strengths >= unit)), _FOR_CELLS)
    plain, odd = np.quantile(scores, _PLAIN), Calibration.of(scores, left, is_estimate=False).threshold
    reach = max(odd - plain, _LEAST_REACH * held.final.shaken_spread)
    # Labels say which rows the user wants first. Errors of other kinds are then flagged, but do not outrank those.
    return Lift(float(plain), unit, float(reach), steepness=0.0 if has_labels else 1.0)
