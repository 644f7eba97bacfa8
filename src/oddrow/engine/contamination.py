"""Estimating which held-out scores belong to normal rows, when the unlabelled rows may hold anomalies.

A long tail is not enough, as normal rows have those too. The oddest rows are set aside only if they
stand apart in two ways at once: a valley in the scores below them, and distance from the other rows.
"""

import numpy as np

from oddrow.maths.spacing import stride
from oddrow.maths.tails import Tails

_LARGEST_SHARE = 0.3
_SECOND_KIND = 0.12  # of the rows; so many that are alike are more often another kind of normal than anomalies
_ALIKE = 0.5  # their distance from their own centre, beside that from the other rows
_FEWEST_ROWS, _FEWEST_LEVELS = 3, 15
_WINDOW = 0.4  # half the width in which scores are counted, in deviations of their bulk
_FARTHEST_CELL = 8.0  # deviations; one column alone must not make a group distant
_EVIDENCE = 12.5  # the valley's depth times the mean squared deviations of the group above it
_FLAT = 0.7  # about the depth that noise alone gives a level stretch of scores
_APART, _STEPS_APART = 3.0, 4  # a row must be so many deviations out in one measurement, or in so many flags or counts
_MOST_ROWS = 4000
_STRAY_SHARE = 0.06  # of the rows, by score, that may be strays
_STRAY_DEPTH = 5.0  # deviations beyond the tail of the other rows' distances
_ROWS_FOR_EACH_COLUMN, _MOST_COLUMNS = 4, 300  # for a covariance
_RIDGE = 0.003  # of each variance, so that rounding cannot pass for a broken relation


def find_strays(scores: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """A few high-scoring rows that lie far off the others' covariance. They are too few to leave a valley."""
    is_high = scores > np.quantile(scores, 1 - _STRAY_SHARE)
    measurements = numbers[:, ~_is_stepped(numbers[:_MOST_ROWS])].astype(float)
    rest, width = measurements[~is_high][:_MOST_ROWS], measurements.shape[1]
    if not 1 < width <= min(_MOST_COLUMNS, len(rest) / _ROWS_FOR_EACH_COLUMN):
        return np.zeros(len(scores), bool)
    covariance = np.cov(rest.T)
    whitener = np.linalg.inv(np.linalg.cholesky(covariance + np.diag(_RIDGE * covariance.diagonal() + 1e-9)))
    distances = np.linalg.norm((measurements - rest.mean(axis=0)) @ whitener.T, axis=1, keepdims=True)
    return is_high & (Tails.fit(distances, may_hold_errors=True).upper(distances)[:, 0] > _STRAY_DEPTH)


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
    step = stride(len(scores), _MOST_ROWS)
    evidence = {}
    for stretch in np.array_split(np.arange(len(levels) - 1), 16):
        at = stretch[depths[stretch].argmax()]
        if depths[at] > 1:
            evidence[levels[at]] = (depths[at] - _FLAT) * _distance(numbers[::step], scores[::step] > levels[at])
    best = max(evidence, key=evidence.__getitem__, default=np.inf)
    return float(best) if evidence.get(best, 0) > _EVIDENCE else np.inf


def _distance(numbers: np.ndarray, is_above: np.ndarray) -> float:
    """The typical mean squared deviation of a row above from the rows below.

    It is 0 if such a row differs only by a step or two, or if those above are a second kind of normal.
    """
    numbers = numbers[:, np.ptp(numbers, axis=0) > 0]
    above, below = numbers[is_above], numbers[~is_above]
    if not (above.size and below.size):
        return 0.0
    unit = below.std(axis=0) + 1e-3
    deviations = np.abs(above - below.mean(axis=0)) / unit
    if np.median((deviations > _APART) @ np.where(_is_stepped(below), 1 / _STEPS_APART, 1)) < 1:
        return 0.0
    distance, scatter = _typical_square(deviations), _typical_square(np.abs(above - np.median(above, axis=0)) / unit)
    is_second_kind = is_above.mean() > _SECOND_KIND and scatter < _ALIKE * distance
    return 0.0 if is_second_kind else distance


def _typical_square(deviations: np.ndarray) -> float:
    return float(np.median((np.minimum(deviations, _FARTHEST_CELL) ** 2).mean(axis=1)))


def _is_stepped(numbers: np.ndarray) -> np.ndarray:
    """Flags, small counts, and amounts that are mostly 0. A row stands apart whenever one is set, which is no sign."""
    ordered = np.sort(numbers, axis=0)
    levels = np.count_nonzero(np.diff(ordered, axis=0), axis=0)
    return (levels < _FEWEST_LEVELS) | ((ordered == ordered[len(ordered) // 2]).mean(axis=0) > 0.5)
