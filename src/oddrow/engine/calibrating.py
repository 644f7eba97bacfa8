"""From held-out scores to the lift that single cells give, and to the calibration."""

from typing import NamedTuple

import numpy as np

from oddrow.checks.strength import Lift
from oddrow.context.blend import SignalBlend
from oddrow.context.timeline import FittedTimeline
from oddrow.engine.contamination import find_strays, normal_ceiling
from oddrow.engine.folds import HeldOut, Job, is_sound
from oddrow.engine.pacing import Pace
from oddrow.maths.blocks import in_blocks
from oddrow.model.calibration import USUAL_RATE, Calibration

_FOR_CELLS, _FOR_CELLS_IN_TIME = 0.4 * USUAL_RATE, 0.15 * USUAL_RATE  # in time, signals need more of the rate
_PLAIN = 0.05  # the quantile of the scores at which a row is among the plainest
_LEAST_REACH = 0.01  # of the spread of shaken rows' scores, for a table whose own rows all score alike
_STEEPNESS_IN_TIME = 0.3  # so that one wild cell is flagged, but does not outrank a scan
_NEARLY_AN_ALARM = 0.25  # in a series, a milder cell, such as a blank, must not outrank a fault's first signs
# The say of the method beside the signals: in a log, in a series, if it has labels, and if it was chosen.
# With more for labels, the threshold would rise past the signals of other kinds of attack.
_EVENT_WEIGHT, _SERIES_WEIGHT, _TAUGHT_WEIGHT, _CHOSEN_WEIGHT = 0.6, 0.25, 1.0, 2.0
# A few stretches show only a few of the ways in which normal rows change, so later rows get this much more room.
_EVENT_HEADROOM, _SERIES_HEADROOM = 1.3, 1.5


class Calibrated(NamedTuple):
    lift: Lift
    scores: np.ndarray  # of the held-out rows
    calibration: Calibration
    blend: SignalBlend | None


def judge(job: Job, held: HeldOut, rate: float) -> Calibrated:
    """Rows that are taken for anomalies play no part, so however many there are, all of them are flagged."""
    is_trusted, blend = job.is_trusted[held.rows], None
    is_normal = is_trusted | is_sound(held.strengths)
    expects_anomalies = job.recipe.expects_anomalies and not is_trusted.all()
    if job.timeline is not None and job.pace is not None:
        held, is_normal, blend = _with_signals(job, job.timeline, job.pace.of_rows(held.rows), held, is_normal)
    elif expects_anomalies:
        is_trusted = is_trusted | (job.is_screened & ~job.is_left_out[held.rows])
        scaler, features = held.final.scorer.scaler, job.features[held.rows]
        inputs = in_blocks(scaler, features)[:, : len(scaler.numbers.centre)]
        is_normal &= is_trusted | (held.method_scores <= normal_ceiling(held.method_scores, inputs))
        is_normal[is_normal] = is_trusted[is_normal] | ~find_strays(held.method_scores[is_normal], inputs[is_normal])
    # Labels say which rows the user wants first. Errors of other kinds are then flagged, but do not outrank those.
    steepness = 0.0 if job.has_labels else 1.0 if blend is None else _STEEPNESS_IN_TIME
    lift = _lift(held, is_normal, steepness, _FOR_CELLS if blend is None else _FOR_CELLS_IN_TIME)
    if job.timeline is not None and job.timeline.is_series:
        lift = lift.narrowed(_NEARLY_AN_ALARM)
    scores, is_estimate = lift(held.method_scores, held.strengths), expects_anomalies or not is_normal.all()
    calibration = Calibration.of(scores[is_normal], rate, is_estimate, will_come_again=bool(held.folds))
    return Calibrated(lift, scores, calibration, blend)


def _with_signals(
    job: Job, timeline: FittedTimeline, pace: Pace, held: HeldOut, is_sound: np.ndarray
) -> tuple[HeldOut, np.ndarray, SignalBlend]:
    """The held-out rows with blended scores, which of them are normal, and the blend."""
    is_normal = _unless_none(is_sound & ~pace.is_suspect, is_sound)
    weight = _SERIES_WEIGHT if timeline.is_series else _EVENT_WEIGHT
    if job.leans_on_method:
        weight = _TAUGHT_WEIGHT if job.recipe.fits_quickly else _CHOSEN_WEIGHT
    typical_scores = held.method_scores[_unless_none(is_normal & pace.is_typical, is_normal)]
    blend = SignalBlend.fit(typical_scores, weight, timeline.habits.power)
    headroom = _SERIES_HEADROOM if timeline.is_series else 1.0 if held.folds else _EVENT_HEADROOM
    scores = headroom * blend(held.method_scores, pace.signals.astype(float))
    return held._replace(method_scores=scores), is_normal, blend


def _unless_none(rows: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return rows if rows.any() else otherwise


def _lift(held: HeldOut, is_normal: np.ndarray, steepness: float, for_cells: float) -> Lift:
    """Strength 1 just clears the threshold of the usual rate, whatever rate is asked for."""
    scores, strengths = held.method_scores[is_normal], held.strengths[is_normal]
    # The normal rows that a cell lifts use up some of the rate. The method must keep the rest.
    unit = max(1.0, float(np.quantile(strengths, 1 - for_cells, method="lower")))
    left = USUAL_RATE - min(float(np.mean(strengths >= unit)), for_cells)
    plain, odd = np.quantile(scores, _PLAIN), Calibration.of(scores, left, is_estimate=False).threshold
    reach = max(odd - plain, _LEAST_REACH * held.final.shaken_spread)
    return Lift(float(plain), unit, float(reach), steepness)
