"""The one scale on which every check speaks: a cell's strength.

At 0 the cell adds nothing. At 1 it lifts the plainest row to the usual threshold. From `SURE` on it is taken for an
error: a training row that has it is kept from the method and from the calibration.
"""

from typing import NamedTuple

import numpy as np

from oddrow.maths.tails import deviations_at

SURE = 2.0
CERTAIN = 3.0  # of a cell that is wrong by its form, such as a placeholder

SILENT_SHARE = 0.01  # a cell says nothing if this share of normal rows has one as odd
DEVIATIONS_PER_STRENGTH = 0.65  # about what makes a value ten times rarer, three to four deviations out
_OFTEN = 0.05  # so many rows with a far value are no errors, but the table's way


class Known(NamedTuple):
    """The rows that checks are fitted on."""

    features: np.ndarray
    is_vouched: np.ndarray  # one of a few rows that a user confirmed, so none of its cells may count against it
    may_hold_errors: bool


def silent_depth(depths: np.ndarray) -> float:
    """The deviations up to which a value says nothing, from the (rows, columns) depths of the training values.

    More columns give chance more tries. Real tails can be heavier than their fit, which the rows then show.
    """
    by_chance = deviations_at(SILENT_SHARE / (2 * max(depths.shape[1], 1)))
    return max(by_chance, float(np.quantile(depths.max(axis=1, initial=0), 1 - _OFTEN, method="lower")))
