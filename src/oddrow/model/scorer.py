"""From features to scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from oddrow.checks.evidence import Evidence
from oddrow.checks.novelty import Novelty
from oddrow.checks.strength import CERTAIN, Lift
from oddrow.context.blend import SignalBlend
from oddrow.maths.arrays import Array, namespace
from oddrow.maths.blocks import in_blocks
from oddrow.maths.fingerprints import fingerprints
from oddrow.maths.params import map_arrays
from oddrow.methods.base import MethodParams
from oddrow.methods.scaling import Scaler


@dataclass(frozen=True)
class Scorer:
    """The method's score, times `gain` plus `shift`, and then raised by the evidence of single cells.

    `gain` and `shift` put the folds of a scan on one scale, and are not saved. With a timeline, a row's signals go
    before its features. `blend` adds the method's score to them.
    """

    scaler: Scaler
    params: MethodParams
    evidence: Evidence | Novelty
    gain: float = 1.0
    shift: float = 0.0
    signal_count: int = 0
    shown_signals: int = 0  # to the method: all or none
    blend: SignalBlend | None = None  # like the lift, it is set from held-out scores

    def forward(self, features: Array) -> Array:
        scores = self._of_method(features)
        if self.blend is not None:
            scores = self.blend(scores, features[:, : self.signal_count])
        return self.evidence.raised(scores, self.own(features))

    def own(self, features: Array) -> Array:
        """Without the signals."""
        return features[:, self.signal_count :] if self.signal_count else features

    def inputs(self, features: Array) -> Array:
        return inputs_of(self.scaler, self.shown_signals, features if self.shown_signals else self.own(features))

    def scores(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(self.forward, features)

    def method_scores(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(self._of_method, features)

    def strongest(self, features: np.ndarray) -> np.ndarray:
        """The strength of each row's strongest cell."""
        return in_blocks(self._cells.strongest, self.own(features))

    def finished(self, lift: Lift, blend: SignalBlend | None) -> Scorer:
        return replace(self, evidence=msgspec.structs.replace(self._cells, lift=lift), blend=blend)

    def raised_as_errors(self, scores: np.ndarray) -> np.ndarray:
        """For rows that are known by other means to be wrong."""
        return self._cells.lift(scores, np.full(len(scores), CERTAIN))

    def findings(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(self.evidence.findings, self.own(features))

    def strengths(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(lambda block: self.evidence.findings(block)["strength"].copy(), self.own(features))

    def measure(self, function: Callable[[Array], Array], features: np.ndarray) -> np.ndarray:
        """Another function of the rows' inputs."""
        return in_blocks(lambda block: function(self.inputs(block)), features)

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
        return self.gain * xp.astype(self.params.score(self.inputs(features)), xp.float64) + self.shift


def with_signals(signals: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.concatenate([signals.T, features.T], dtype=float).T


def inputs_of(scaler: Scaler, signal_count: int, features: Array) -> Array:
    """Signals already share one scale, but have long tails."""
    if not signal_count:
        return scaler(features)
    own = scaler(features[:, signal_count:])
    inputs = np.empty((len(own), signal_count + own.shape[1]), own.dtype, order="F")
    inputs[:, :signal_count], inputs[:, signal_count:] = np.arcsinh(features[:, :signal_count]), own
    return inputs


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
