"""From held-out scores to the weight of single cells' evidence, and to the calibration."""

from typing import NamedTuple

import numpy as np

from oddrow.engine.contamination import is_within_tail, normal_ceiling
from oddrow.engine.folds import HeldOut, Job, is_sound
from oddrow.model.calibration import USUAL_RATE, Calibration

_PLAIN = 0.05  # the quantile of the scores at which a row is among the plainest
_LEAST_WEIGHT = 0.1  # of the spread of shaken rows' scores, for a table whose own rows all score alike


class Verdicts(NamedTuple):
    weight: float
    scores: np.ndarray  # of the held-out rows
    calibration: Calibration


def judge(job: Job, held: HeldOut, rate: float) -> Verdicts:
    """Rows that are taken for anomalies play no part, so however many there are, all of them are flagged."""
    is_trusted = job.is_trusted[held.rows]
    is_normal = is_trusted | is_sound(held.lifts)
    expects_anomalies = job.recipe.expects_anomalies and not is_trusted.all()
    if expects_anomalies:
        inputs = held.final.scorer.measure(lambda inputs: inputs, job.features[held.rows])
        is_normal &= is_trusted | (held.method_scores <= normal_ceiling(held.method_scores, inputs))
        is_normal[is_normal] = is_trusted[is_normal] | is_within_tail(held.method_scores[is_normal])
    # A cell of strength 1 lifts a plain row to the usual threshold, whatever rate is asked for.
    plain, odd = np.quantile(held.method_scores[is_normal], [_PLAIN, 1 - USUAL_RATE])
    weight = float(odd - plain if odd > plain else _LEAST_WEIGHT * held.final.shaken_spread)
    scores, is_estimate = held.method_scores + weight * held.lifts, expects_anomalies or not is_normal.all()
    return Verdicts(weight, scores, Calibration.of(scores[is_normal], rate, is_estimate))
