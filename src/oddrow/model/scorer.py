"""From features to scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from oddrow.checks.evidence import Evidence
from oddrow.checks.novelty import Novelty
from oddrow.checks.strength import CERTAIN, Lift
from oddrow.maths.arrays import Array, namespace
from oddrow.maths.blocks import in_blocks
from oddrow.maths.fingerprints import fingerprints
from oddrow.maths.params import map_arrays
from oddrow.methods.base import MethodParams
from oddrow.methods.scaling import Scaler


@dataclass(frozen=True)
class Scorer:
    """The method's score, times `gain` plus `shift`, and then raised by the evidence of single cells.

    `gain` and `shift` put the folds of a scan on one scale, and are not saved.
    """

    scaler: Scaler
    params: MethodParams
    evidence: Evidence | Novelty
    gain: float = 1.0
    shift: float = 0.0

    def forward(self, features: Array) -> Array:
        return self.evidence.raised(self._of_method(features), features)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(self.forward, features)

    def method_scores(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(self._of_method, features)

    def strongest(self, features: np.ndarray) -> np.ndarray:
        """The strength of each row's strongest cell."""
        return in_blocks(self._cells.strongest, features)

    def with_lift(self, lift: Lift) -> Scorer:
        return replace(self, evidence=msgspec.structs.replace(self._cells, lift=lift))

    def raised_as_errors(self, scores: np.ndarray) -> np.ndarray:
        """For rows that are known by other means to be wrong."""
        return self._cells.lift(scores, np.full(len(scores), CERTAIN))

    def findings(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(self.evidence.findings, features)

    def strengths(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(lambda block: self.evidence.findings(block)["strength"].copy(), features)

    def measure(self, function: Callable[[Array], Array], features: np.ndarray) -> np.ndarray:
        """Another function of the rows' inputs."""
        return in_blocks(lambda block: function(self.scaler(block)), features)

    def converted(self, convert: Callable[[Array], Array]) -> Scorer:
        """The same scorer on another array library."""
        parts = {name: map_arrays(convert, getattr(self, name)) for name in ("scaler", "params", "evidence")}
        return replace(self, **parts)

    @property
    def _cells(self) -> Evidence:
        """For a scorer that is being fitted, or scans its own table. Only one from an old file has `Novelty`."""
        assert isinstance(self.evidence, Evidence)
        return self.evidence

    def _of_method(self, features: Array) -> Array:
        xp = namespace(features)
        return self.gain * xp.astype(self.params.score(self.scaler(features)), xp.float64) + self.shift


def folds_of(features: np.ndarray, count: int) -> np.ndarray:
    """Each row's fold follows from its content, so equal rows share one, in any chunk."""
    return (fingerprints(features) % np.uint64(count)).astype(int)


def out_of_fold(
    scorers: tuple[Scorer, ...], features: np.ndarray, of: Callable[[Scorer, np.ndarray], np.ndarray] = Scorer.scores
) -> np.ndarray:
    """Each row's score, or other result, from the one scorer that was fitted without it."""
    if len(scorers) == 1:
        return of(scorers[0], features)
    folds = folds_of(features, len(scorers))
    parts = [of(scorer, features[folds == fold]) for fold, scorer in enumerate(scorers)]
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]
