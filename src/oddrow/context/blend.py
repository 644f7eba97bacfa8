"""One score from a row's signals and the method's score."""

from typing import Self

import numpy as np

from oddrow.maths.params import Params
from oddrow.maths.surprise import Surprise

_LEAST_SLOPE = 1e-6  # of the scores' size, for a method that scores nearly all rows alike


class SignalBlend(Params, frozen=True):
    surprise: Surprise  # of the method's score
    weight: float  # of that
    power: float  # the parts add up as this norm

    @classmethod
    def fit(cls, method_scores: np.ndarray, weight: float, power: float) -> Self:
        least_slope = _LEAST_SLOPE * (1 + float(np.abs(method_scores).mean()))
        return cls(Surprise.fit(method_scores[:, None], least_slope), weight, power)

    def __call__(self, method_scores: np.ndarray, signals: np.ndarray) -> np.ndarray:
        total = (self.weight * self.surprise(method_scores[:, None])[:, 0]) ** self.power
        for signal in signals.T:
            total += signal**self.power
        return total ** (1 / self.power)

    def is_consistent(self) -> bool:
        return self.power >= 1 and self.weight >= 0 and len(self.surprise.slopes) == 1
