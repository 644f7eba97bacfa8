"""From features to scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from oddrow.maths.arrays import Array
from oddrow.maths.blocks import in_blocks
from oddrow.maths.fingerprints import fingerprints
from oddrow.maths.params import map_arrays
from oddrow.methods.base import MethodParams
from oddrow.methods.scaling import Scaler


@dataclass(frozen=True)
class Scorer:
    """score = gain · (the method's score + its weight for novelty · novelty) + shift.

    `gain` and `shift` put the folds of a scan on one scale, and are not saved.
    """

    scaler: Scaler
    params: MethodParams
    gain: float = 1.0
    shift: float = 0.0

    def forward(self, features: Array) -> Array:
        inputs, novelty = self.scaler(features)
        return self.gain * (self.params.score(inputs) + self.scaler.novelty_weight * novelty) + self.shift

    def scores(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(self.forward, features).astype(float)

    def measure(self, function: Callable[[Array], Array], features: np.ndarray) -> np.ndarray:
        """Another function of the rows' inputs."""
        return in_blocks(lambda block: function(self.scaler(block)[0]), features)

    def converted(self, convert: Callable[[Array], Array]) -> "Scorer":
        """The same scorer on another array library."""
        return replace(self, scaler=map_arrays(convert, self.scaler), params=map_arrays(convert, self.params))


def folds_of(features: np.ndarray, count: int) -> np.ndarray:
    """Each row's fold follows from its content, so equal rows share one, in any chunk."""
    return (fingerprints(features) % np.uint64(count)).astype(int)


def out_of_fold(scorers: tuple[Scorer, ...], features: np.ndarray) -> np.ndarray:
    """Each row's score from the one scorer that was fitted without it."""
    folds, scores = folds_of(features, len(scorers)), np.empty(len(features))
    for fold, scorer in enumerate(scorers):
        scores[folds == fold] = scorer.scores(features[folds == fold])
    return scores
