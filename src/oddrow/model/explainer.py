"""Which features are to blame: for each, the odds that it alone was corrupted, given the rest of the row.

Normal rows are a mixture. Within a component the numbers are Student-t with full covariance, and
categories and blanks are independent. Leaving a feature out of such a density is cheap, which is
what catches an ordinary value in the wrong company.
"""

from typing import Annotated, NamedTuple

import numpy as np

from oddrow.columns.codec import UNSEEN
from oddrow.maths.arrays import Array
from oddrow.maths.blocks import in_blocks
from oddrow.maths.params import Params
from oddrow.maths.spacing import thinned

_PROFILE_ROWS = 2000
_PLAUSIBLE = 0.1  # of the likeliest


class Reading(NamedTuple):
    """Features as the mixture sees them, with the rows along the last axis."""

    numbers: np.ndarray  # (numbers, n), transformed; 0 where blank
    is_blank: np.ndarray  # (numbers, n)
    outcomes: np.ndarray  # (discrete variables, n): positions in the table of outcomes


class Lens(Params, frozen=True):
    """Makes a `Reading`. The discrete variables are the numbers that training had blank, then the categories."""

    median: Annotated[Array, "numbers"]
    knee: Annotated[Array, "numbers"]  # where asinh bends
    gain: Annotated[Array, "numbers"]
    had_infinity: Annotated[Array, "numbers"]
    blank_columns: Annotated[Array, "sometimes_blank"]
    last_outcomes: Annotated[Array, "categories"]
    starts: Annotated[Array, "variables"]  # of each one's outcomes in the table
    outcome_count: int
    farthest: float = 40.0  # deviations

    def __call__(self, features: np.ndarray) -> Reading:
        count = len(self.median)
        raw, codes = features.T[:count], features.T[count:]
        is_blank = np.isnan(raw) | (np.isinf(raw) & (self.had_infinity[:, None] > 0))
        with np.errstate(over="ignore"):
            offsets = (raw - self.median[:, None]) / self.knee[:, None]
        softened = np.arcsinh(offsets.clip(-1e30, 1e30).astype(np.float32)) * self.gain[:, None]
        numbers = np.where(is_blank, np.float32(0), softened.clip(-self.farthest, self.farthest))
        # A category's outcomes are: unseen, each frequent value, and all others.
        slots = np.minimum(codes + 1, self.last_outcomes[:, None])
        outcomes = np.concatenate([is_blank[self.blank_columns], slots]).astype(np.intp)
        return Reading(numbers, is_blank, outcomes + self.starts[:, None])

    def profile(self, features: np.ndarray) -> np.ndarray:
        """Averages that describe a set of rows, from an even sample of them."""
        reading = self(thinned(features, _PROFILE_ROWS))
        bounded = np.tanh(reading.numbers / 2)
        shares = np.bincount(reading.outcomes.ravel(), minlength=self.outcome_count) / bounded.shape[1]
        return np.r_[bounded.mean(axis=1), np.abs(bounded).mean(axis=1), reading.is_blank.mean(axis=1), shares]

    def is_consistent(self) -> bool:
        sizes = np.r_[np.full(len(self.blank_columns), 2), self.last_outcomes + 1]
        fills_the_table = np.array_equal(np.r_[self.starts, self.outcome_count], np.r_[0, np.cumsum(sizes)])
        return bool(fills_the_table and (sizes > 1).all() and (self.knee > 0).all() and (self.gain > 0).all())


class FullPrecision(Params, frozen=True, tag="full"):
    matrices: Annotated[Array, "components numbers numbers"]

    def times(self, offsets: np.ndarray) -> np.ndarray:
        return self.matrices @ offsets


class LowRankPrecision(Params, frozen=True, tag="low rank"):
    """noise_precision · I − factors · factorsᵀ."""

    noise_precision: float
    factors: Annotated[Array, "numbers rank"]

    def times(self, offsets: np.ndarray) -> np.ndarray:
        return offsets * self.noise_precision - self.factors @ (self.factors.T @ offsets)


class NumberDensity(Params, frozen=True):
    log_peaks: Annotated[Array, "components"]
    means: Annotated[Array, "components numbers"]
    precision: FullPrecision | LowRankPrecision
    diagonals: Annotated[Array, "components numbers"]  # of the precision
    freedom: float = 10.0  # degrees, of the Student-t

    def is_consistent(self) -> bool:
        return bool((self.diagonals > 0).all())


class _Posterior(NamedTuple):
    whole: np.ndarray  # (K, n): log density of the row
    without_number: np.ndarray  # (K, numbers, n)
    without_outcome: np.ndarray  # (K, discrete variables, n)
    pulls: np.ndarray  # (K, numbers, n): precision times offset


def _log_total(log_terms: np.ndarray) -> np.ndarray:
    peak = log_terms.max(axis=0)
    return peak + np.log(np.exp(np.maximum(log_terms - peak, -60)).sum(axis=0))


class Explainer(Params, frozen=True):
    lens: Lens
    density: NumberDensity
    log_shares: Annotated[Array, "components outcomes"]
    commonest: Annotated[Array, "components categories"]
    # What training showed. The first two are as the lens gives them, and the others in the user's units.
    lowest: Annotated[Array, "numbers"]
    highest: Annotated[Array, "numbers"]
    range: Annotated[Array, "numbers 2"]
    usual: Annotated[Array, "numbers 2"]
    is_whole: Annotated[Array, "numbers"]
    profile: Annotated[Array, "averages"]
    families: Annotated[Array, "features"]  # equal for features that move together
    # Added to the log odds.
    offsets: Annotated[Array, "numbers"]
    outcome_offsets: Annotated[Array, "outcomes"]
    surprise: Annotated[Array, "numbers"]  # of a value outside the training range
    blank_surprise: Annotated[Array, "numbers"]
    outside_weight: float = 8.0  # several wild cells excuse one another, so lying outside the range counts by itself

    def _posterior(self, reading: Reading) -> _Posterior:
        density, count = self.density, len(reading.numbers)
        freedom, diagonal = density.freedom, density.diagonals[:, :, None]
        offsets = reading.numbers - density.means[:, :, None]
        pulls = density.precision.times(offsets)
        distance = np.abs((offsets * pulls).sum(axis=1))
        rest = np.maximum(distance[:, None] - pulls * pulls / diagonal, 0)
        outcomes = self.log_shares[:, reading.outcomes]
        base = density.log_peaks[:, None] + outcomes.sum(axis=1)
        whole = base - (freedom + count) / 2 * np.log(1 + distance / freedom)
        without = base[:, None] - np.log(diagonal) / 2 - (freedom + count - 1) / 2 * np.log(1 + rest / freedom)
        return _Posterior(whole, without, whole[:, None] - outcomes, pulls)

    def _blame(self, features: np.ndarray) -> np.ndarray:
        reading, blank_columns = self.lens(features), self.lens.blank_columns
        posterior, count = self._posterior(reading), len(reading.numbers)
        whole = _log_total(posterior.whole)
        conditional = _log_total(posterior.without_number) - whole
        excess = np.maximum(reading.numbers - self.highest[:, None], self.lowest[:, None] - reading.numbers)
        outside = np.log(1 + np.maximum(excess, 0)) * self.outside_weight + (excess > 1e-4) * self.surprise[:, None]
        blame = np.zeros(features.shape[::-1], np.float32)
        filled = conditional + outside + self.offsets[:, None]
        blame[:count] = np.where(reading.is_blank, self.blank_surprise[:, None], filled)
        discrete = _log_total(posterior.without_outcome) - whole + self.outcome_offsets[reading.outcomes]
        blame[blank_columns] = np.maximum(blame[blank_columns], discrete[: len(blank_columns)])
        blame[count:] = discrete[len(blank_columns) :]
        return np.logaddexp(0, blame.T)

    def blame(self, features: np.ndarray) -> np.ndarray:
        """Rows by features; near 0 for an innocent one, and about the log odds for a guilty one."""
        return in_blocks(self._blame, features)

    def _expect(self, block: np.ndarray) -> np.ndarray:
        lens, count = self.lens, len(self.lens.median)
        width = count + len(lens.last_outcomes)
        reading, asked = lens(block[:, :width]), block[:, width:].T.astype(np.intp)
        posterior = self._posterior(reading)
        expected = np.zeros((*asked.shape, 2))
        if count:
            expected = self._expected_ranges(reading, posterior, np.minimum(asked, count - 1))
        if width > count:
            codes = self._expected_codes(reading, posterior, np.maximum(asked - count, 0))
            expected = np.where((asked >= count)[..., None], codes[..., None], expected)
        return expected.transpose(1, 0, 2)

    def _expected_ranges(self, reading: Reading, posterior: _Posterior, number: np.ndarray) -> np.ndarray:
        """Over every component that the rest of the row leaves plausible, as the likeliest is one of many."""
        lens, rows = self.lens, np.arange(number.shape[1])
        weights = posterior.without_number[:, number, rows]
        is_plausible = weights > weights.max(axis=0) + np.log(_PLAUSIBLE)
        diagonals = self.density.diagonals[:, number]
        middles = reading.numbers[number, rows] - posterior.pulls[:, number, rows] / diagonals
        low = np.where(is_plausible, middles - 2 / np.sqrt(diagonals), np.inf).min(axis=0)
        high = np.where(is_plausible, middles + 2 / np.sqrt(diagonals), -np.inf).max(axis=0)
        ends = (np.stack([low, high], axis=-1) / lens.gain[number, None]).clip(-70, 70)
        values = np.sinh(ends) * lens.knee[number, None] + lens.median[number, None]
        return values.clip(self.range[number, :1], self.range[number, 1:])

    def _expected_codes(self, reading: Reading, posterior: _Posterior, category: np.ndarray) -> np.ndarray:
        """UNSEEN unless the rest of the row speaks clearly for one value, and against the row's own."""
        rows, variable = np.arange(category.shape[1]), category + len(self.lens.blank_columns)
        weights = posterior.without_outcome[:, variable, rows]
        codes = self.commonest[weights.argmax(axis=0), category]

        def share_of(outcomes: np.ndarray) -> np.ndarray:
            return np.exp(_log_total(weights + self.log_shares[:, outcomes]) - _log_total(weights))

        theirs, ours = (
            share_of(self.lens.starts[variable] + codes.astype(int) + 1),
            share_of(reading.outcomes[variable, rows]),
        )
        return np.where((theirs > 0.5) & (ours < _PLAUSIBLE * theirs), codes, UNSEEN)

    def expect(self, features: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """For the (n, k) features in the given slots, what the rest of the row suggests; (n, k, 2).

        The two ends of a range for a number, and twice the expected code for a category.
        """
        return in_blocks(self._expect, np.c_[features, slots])

    def movement(self, profile: np.ndarray) -> np.ndarray:
        """How far each feature's distribution lies from training's, from 0 to about 1."""
        count, change = len(self.lens.median), np.abs(profile - self.profile)
        numbers = change[: 3 * count].reshape(3, count).max(axis=0)
        starts = self.lens.starts[len(self.lens.blank_columns) :]
        return np.r_[numbers, np.add.reduceat(change[3 * count :], starts) / 2 if len(starts) else []]

    def blank_shares(self) -> np.ndarray:
        """For each feature, the share of training rows in which it is NaN."""
        count = len(self.lens.median)
        return np.r_[self.profile[2 * count : 3 * count], np.zeros(len(self.lens.last_outcomes))]

    def usual_ranges(self) -> list[list[float]]:
        """For each feature, the middle of its training values. A category's is empty."""
        return self.usual.tolist() + [[]] * len(self.lens.last_outcomes)

    def is_consistent(self) -> bool:
        outcomes = self.lens.outcome_count
        return len(self.outcome_offsets) == outcomes and len(self.profile) == 3 * len(self.lens.median) + outcomes
