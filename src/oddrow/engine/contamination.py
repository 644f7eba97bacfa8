"""Estimating which held-out scores belong to normal rows, when the unlabelled rows may hold anomalies.

A long tail is not enough, as normal rows have those too. The oddest rows are set aside only if they
stand apart in two ways at once: a valley in the scores below them, and distance from the other rows.
"""

import numpy as np

from oddrow.maths.tails import Tails

_LARGEST_SHARE = 0.3
_FEWEST_ROWS, _FEWEST_LEVELS = 3, 15
_WINDOW = 0.4  # half the width in which scores are counted, in deviations of their bulk
_FARTHEST_CELL = 8.0  # deviations; one column alone must not make a group distant
_EVIDENCE = 12.5  # the valley's depth times the mean squared deviations of the group above it
_FLAT = 0.7  # about the depth that noise alone gives a level stretch of scores
_APART, _STEPS_APART = 3.0, 4  # a row must be so many deviations out in one measurement, or in so many flags or counts
_MOST_ROWS = 4000
_BEYOND_TAIL = 4.5  # deviations; three normal rows in a million


def is_within_tail(scores: np.ndarray) -> np.ndarray:
    """False for the few scores that the tail of the others cannot account for."""
    return Tails.fit(scores[:, None], may_hold_errors=True).upper(scores[:, None])[:, 0] < _BEYOND_TAIL


def normal_ceiling(scores: np.ndarray, numbers: np.ndarray) -> float:
    """The score above which rows are taken for anomalies; infinity if none stand apart. `numbers` are scaled."""
    ordered = np.sort(scores)
    lowest, highest = (ordered[int((1 - _LARGEST_SHARE) * len(ordered))], ordered[-min(_FEWEST_ROWS, len(ordered))])
    # Among a few much-repeated rows every gap is a valley.
    if not highest > lowest or len(np.unique(ordered[ordered <= lowest])) < _FEWEST_LEVELS:
        return np.inf
    above_median = ordered[ordered > np.median(ordered)]
    window = _WINDOW * (np.quantile(above_median, 0.68) - np.median(ordered))
    levels = np.linspace(lowest, highest, 256)
    crowding = np.searchsorted(ordered, levels + window, "right") - np.searchsorted(ordered, levels - window)
    # The root is the count's noise, which a valley must be deeper than.
    depths = np.maximum.accumulate(crowding[::-1])[::-1] / (crowding + np.sqrt(crowding) / 2 + 1.5)
    step = -(-len(scores) // _MOST_ROWS)
    evidence = {}
    for stretch in np.array_split(np.arange(len(levels) - 1), 16):
        at = stretch[depths[stretch].argmax()]
        if depths[at] > 1:
            evidence[levels[at]] = (depths[at] - _FLAT) * _distance(numbers[::step], scores[::step] > levels[at])
    best = max(evidence, key=evidence.__getitem__, default=np.inf)
    return float(best) if evidence.get(best, 0) > _EVIDENCE else np.inf


def _distance(numbers: np.ndarray, is_above: np.ndarray) -> float:
    """The typical mean squared deviation of a row above from the rows below; 0 if it differs only by a step or two."""
    numbers = numbers[:, np.ptp(numbers, axis=0) > 0]
    below = numbers[~is_above]
    if not (is_above.any() and below.size):
        return 0.0
    deviations = np.abs(numbers[is_above] - below.mean(axis=0)) / (below.std(axis=0) + 1e-3)
    # A flag, a count or an amount that is mostly 0 leaves a valley whenever it is set, which is no sign of anything.
    levels = np.count_nonzero(np.diff(np.sort(below, axis=0), axis=0), axis=0)
    is_stepped = (levels < _FEWEST_LEVELS) | ((below == np.median(below, axis=0)).mean(axis=0) > 0.5)
    if np.median((deviations > _APART) @ np.where(is_stepped, 1 / _STEPS_APART, 1)) < 1:
        return 0.0
    return float(np.median((np.minimum(deviations, _FARTHEST_CELL) ** 2).mean(axis=1)))
