"""Which columns are to blame: for each, the odds that it alone was corrupted, given the rest of the row.

Normal rows are a mixture. Within a component the numbers are Student-t with full covariance, and
categories and blanks are independent. Leaving a column out of such a density is cheap, which is
what catches an ordinary value in the wrong company.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddrow.maths.arrays import Params
from oddrow.model.scorer import in_blocks

FREEDOM = 10.0  # degrees of freedom of the Student-t
_FARTHEST = 40.0
_PROFILE_ROWS = 2000


class Reading(NamedTuple):
    """Cells as the mixture sees them, with the rows along the last axis."""

    numbers: np.ndarray  # (numbers, n), transformed; 0 where blank
    is_blank: np.ndarray  # (numbers, n)
    outcomes: np.ndarray  # (discrete variables, n): positions in the table of outcomes


def read(params: Params, cells: np.ndarray) -> Reading:
    count = len(params["median"])
    raw, codes = cells.T[:count], cells.T[count:]
    is_blank = np.isnan(raw) | (np.isinf(raw) & (params["had_infinity"][:, None] > 0))
    with np.errstate(over="ignore"):
        softened = np.arcsinh(
            ((raw - params["median"][:, None]) / params["knee"][:, None]).clip(-1e30, 1e30).astype(np.float32)
        )
    numbers = np.where(is_blank, np.float32(0), (softened * params["gain"][:, None]).clip(-_FARTHEST, _FARTHEST))
    # A category's outcomes are: unseen, each frequent value, and all others.
    slots = np.minimum(codes + 1, params["last_outcomes"][:, None])
    outcomes = np.concatenate([is_blank[params["blank_columns"]], slots]).astype(np.intp)
    return Reading(numbers, is_blank, outcomes + params["starts"][:, None])


class _Posterior(NamedTuple):
    whole: np.ndarray  # (K, n): log density of the row
    without_number: np.ndarray  # (K, numbers, n)
    without_outcome: np.ndarray  # (K, discrete variables, n)
    pulls: np.ndarray  # (K, numbers, n): precision times offset


def _log_total(log_terms: np.ndarray) -> np.ndarray:
    peak = log_terms.max(axis=0)
    return peak + np.log(np.exp(np.maximum(log_terms - peak, -60)).sum(axis=0))


@dataclass(frozen=True)
class Explainer:
    params: Params

    def _posterior(self, reading: Reading) -> _Posterior:
        params, count = self.params, len(reading.numbers)
        offsets = reading.numbers - params["means"][:, :, None]
        if "precisions" in params:
            pulls = params["precisions"] @ offsets
        else:
            pulls = offsets * params["noise_precision"] - params["factors"] @ (params["factors"].T @ offsets)
        diagonal = params["diagonals"][:, :, None]
        distance = np.abs((offsets * pulls).sum(axis=1))
        rest = np.maximum(distance[:, None] - pulls * pulls / diagonal, 0)
        outcomes = params["log_shares"][:, reading.outcomes]
        base = params["log_peaks"][:, None] + outcomes.sum(axis=1)
        whole = base - (FREEDOM + count) / 2 * np.log(1 + distance / FREEDOM)
        without = base[:, None] - np.log(diagonal) / 2 - (FREEDOM + count - 1) / 2 * np.log(1 + rest / FREEDOM)
        return _Posterior(whole, without, whole[:, None] - outcomes, pulls)

    def _blame(self, cells: np.ndarray) -> np.ndarray:
        params, reading = self.params, read(self.params, cells)
        posterior, count = self._posterior(reading), len(reading.numbers)
        whole = _log_total(posterior.whole)
        conditional = _log_total(posterior.without_number) - whole
        # Several wild cells excuse one another, so lying outside the training range counts by itself.
        excess = np.maximum(reading.numbers - params["highest"][:, None], params["lowest"][:, None] - reading.numbers)
        outside = np.log(1 + np.maximum(excess, 0)) * 8 + (excess > 1e-4) * params["surprise"][:, None]
        blame = np.zeros(cells.shape[::-1], np.float32)
        blame[:count] = np.where(
            reading.is_blank, params["blank_surprise"][:, None], conditional + outside + params["offsets"][:, None]
        )
        discrete = _log_total(posterior.without_outcome) - whole + params["outcome_offsets"][reading.outcomes]
        blanks = len(params["blank_columns"])
        blame[params["blank_columns"]] = np.maximum(blame[params["blank_columns"]], discrete[:blanks])
        blame[count:] = discrete[blanks:]
        return np.logaddexp(0, blame.T)

    def blame(self, cells: np.ndarray) -> np.ndarray:
        """Rows by features; near 0 for an innocent cell, and about the log odds for a guilty one."""
        return in_blocks(self._blame, cells)

    def _expect(self, block: np.ndarray) -> np.ndarray:
        params, width = self.params, len(self.params["median"]) + len(self.params["last_outcomes"])
        reading, asked = read(params, block[:, :width]), block[:, width:].T.astype(np.intp)
        posterior, count, rows = self._posterior(reading), len(reading.numbers), np.arange(len(block))
        expected = np.zeros((*asked.shape, 2))
        if count:
            column = np.minimum(asked, count - 1)
            component = posterior.without_number[:, column, rows].argmax(axis=0)
            diagonal = params["diagonals"][component, column]
            middle = reading.numbers[column, rows] - posterior.pulls[component, column, rows] / diagonal
            ends = middle[..., None] + np.array([-2, 2]) / np.sqrt(diagonal)[..., None]
            values = np.sinh((ends / params["gain"][column, None]).clip(-70, 70)) * params["knee"][column, None]
            expected = (values + params["median"][column, None]).clip(
                params["range"][column, :1], params["range"][column, 1:]
            )
        if width > count:
            variable = np.maximum(asked - count, 0)
            component = posterior.without_outcome[:, variable + len(params["blank_columns"]), rows].argmax(axis=0)
            expected = np.where(
                (asked >= count)[..., None], params["commonest"][component, variable][..., None], expected
            )
        return expected.transpose(1, 0, 2)

    def expect(self, cells: np.ndarray, features: np.ndarray) -> np.ndarray:
        """For the (n, k) given features, what the rest of the row suggests; (n, k, 2).

        The two ends of a range for a number, and twice the likeliest code for a category.
        """
        return in_blocks(self._expect, np.c_[cells, features])

    def profile(self, cells: np.ndarray) -> np.ndarray:
        """Averages that describe a set of rows, from an even sample of them."""
        reading = read(self.params, cells[:: -(-len(cells) // _PROFILE_ROWS)])
        bounded = np.tanh(reading.numbers / 2)
        shares = np.bincount(reading.outcomes.ravel(), minlength=len(self.params["outcome_offsets"])) / bounded.shape[1]
        return np.r_[bounded.mean(axis=1), np.abs(bounded).mean(axis=1), reading.is_blank.mean(axis=1), shares]

    def movement(self, profile: np.ndarray) -> np.ndarray:
        """How far each feature's distribution lies from training's, from 0 to about 1."""
        count, blanks = len(self.params["median"]), len(self.params["blank_columns"])
        change = np.abs(profile - self.params["profile"])
        numbers = change[: 3 * count].reshape(3, count).max(axis=0)
        starts = self.params["starts"][blanks:]
        return np.r_[numbers, np.add.reduceat(change[3 * count :], starts) / 2 if len(starts) else []]
