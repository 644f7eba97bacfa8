"""Fitting a scorer, and getting scores for rows that it was not fitted on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from oddrow.columns.schema import Schema
from oddrow.errors import TrainingError
from oddrow.maths.blocks import in_blocks
from oddrow.maths.fingerprints import fingerprints
from oddrow.maths.params import arrays_of
from oddrow.methods.base import Fitted, MethodParams, Recipe, Rows
from oddrow.methods.scaling import fit_scaler
from oddrow.model.scorer import Scorer, folds_of, out_of_fold
from oddrow.threads import in_parallel

# A fold's model saw fewer rows than the final one, so with few folds the threshold comes out too high.
_FOLDS, _FEWEST_FOLDS, _FOLDS_WHEN_COSTLY = 12, 5, 3
_CROSS_FIT_BELOW = 5000  # rows
_FOLD_VALUES = 2_000_000  # over all folds
_HELD_OUT = 0.2
_PROBE_ROWS = 2000
_FEEDBACK_SHARE = 0.2  # confirmed rows this few are all fitted on: each was marked to be learnt


class HeldOut(NamedTuple):
    scorer: Scorer
    fitted: Fitted
    rows: np.ndarray  # which ordinary rows were scored
    scores: np.ndarray
    folds: tuple[Scorer, ...] = ()


@dataclass(frozen=True)
class Job:
    """`features` are the unlabelled and the confirmed normal rows."""

    recipe: Recipe
    schema: Schema
    features: np.ndarray
    is_confirmed: np.ndarray
    anomalies: np.ndarray
    verbose: bool

    def fit(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[Scorer, Fitted]:
        features = self.features.T[:, rows].T
        scaler, kinds = fit_scaler(self.schema, features, self.recipe.input_style)
        ordinary, anomalies = (in_blocks(lambda block: scaler(block)[0], part) for part in (features, self.anomalies))
        fitted = self.recipe.fit(Rows(ordinary, self.is_confirmed[rows], anomalies, kinds), rng, self.verbose)
        usual, shaken = _probed(fitted.params, ordinary, rng)
        # Something never seen lifts a typical row past the rows that are as rare as such surprises are.
        rarity = np.clip(_share_of_sole_deviants(features), 1e-4, 0.5)
        low, high = np.quantile(usual, [0.05, 1 - rarity])
        weight = max(high - low, 0.1 * np.ptp(shaken) if high == low else 0) * min(2, 0.001 / rarity)
        return Scorer(msgspec.structs.replace(scaler, novelty_weight=float(weight)), fitted.params), fitted

    def held_out(self, rng: np.random.Generator, every_row: bool) -> HeldOut:
        """With `every_row`, as for a scan, each row gets a scorer that was fitted without it."""
        count = len(self.features)
        is_feedback = self.is_confirmed & (self.is_confirmed.mean() <= _FEEDBACK_SHARE)
        candidates = np.flatnonzero(~is_feedback)
        if every_row or self._is_cheap:
            return self._cross_fitted(candidates, rng, every_row)
        held = np.sort(rng.permutation(candidates)[: max(1, round(_HELD_OUT * len(candidates)))])
        scorer, fitted = self.fit(np.setdiff1d(np.arange(count), held), rng)
        return HeldOut(scorer, fitted, held, scorer.scores(self.features[held]))

    @property
    def _is_cheap(self) -> bool:
        """Whether the threshold can come from many folds, with the model then fitted on every row."""
        return self.recipe.fits_quickly and self.recipe.has_fixed_scale and len(self.features) < _CROSS_FIT_BELOW

    def _cross_fitted(self, candidates: np.ndarray, rng: np.random.Generator, keep_folds: bool) -> HeldOut:
        everything, features = np.arange(len(self.features)), self.features[candidates]
        affordable = max(min(_FOLDS, _FOLD_VALUES // self.features.size), _FEWEST_FOLDS)
        count = affordable if self._is_cheap else _FOLDS_WHEN_COSTLY
        folds = folds_of(features, count)
        # A fold drops one copy of each of its rows: a fresh row that repeats a training row finds it there, too.
        _, first, kinds, copies = np.unique(
            fingerprints(features), return_index=True, return_inverse=True, return_counts=True
        )
        kept = [np.setdiff1d(everything, candidates[first[folds[first] == fold]]) for fold in range(count)]
        kept = [rows if len(rows) else everything for rows in kept] + ([] if keep_folds else [everything])
        tasks = list(zip(kept, rng.spawn(len(kept)), strict=True))
        fits = (
            in_parallel(lambda task: self.fit(*task), tasks)
            if self.recipe.fits_quickly
            else [self.fit(*task) for task in tasks]
        )
        scorers = tuple(scorer for scorer, _ in fits[:count])
        if not self.recipe.has_fixed_scale:
            scorers = _on_one_scale(scorers, features[rng.permutation(len(features))[:_PROBE_ROWS]])
        scores = out_of_fold(scorers, features)
        if not keep_folds:
            # A much-repeated row must count at the final model's own score, or chance could flag all its copies.
            is_repeated = copies[kinds] > 2
            scores[is_repeated] = fits[-1][0].scores(features[is_repeated])
        return HeldOut(*fits[-1], candidates, scores, scorers if keep_folds else ())


def _probed(params: MethodParams, inputs: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Scores of some training rows, and of a few with noise added. A fit that went wrong is refused here."""
    probe = inputs[rng.permutation(len(inputs))[:_PROBE_ROWS]]
    shaken = probe[:100] + rng.standard_normal(probe[:100].shape, np.float32)

    def quiet_score(block: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return params.score(block)

    scores = in_blocks(quiet_score, np.r_[probe, shaken])
    if not all(np.isfinite(array).all() for array in (scores, *arrays_of(params).values())):
        raise TrainingError.of("diverged", "its scores are not finite")
    if np.ptp(scores) <= 1e-6 * np.abs(scores).max():
        raise TrainingError.of("collapsed", "every row gets the same score")
    return scores[: len(probe)], scores[len(probe) :]


def _share_of_sole_deviants(features: np.ndarray) -> float:
    """How many rows alone differ from all others in some column: the chance that a fresh row does so too."""
    filled = np.nan_to_num(features, nan=-1e308)
    differs = filled != np.sort(filled[:3], axis=0)[min(1, len(features) - 1)]
    return float(differs[:, differs.sum(axis=0) == 1].any(axis=1).mean())


def _on_one_scale(scorers: tuple[Scorer, ...], probe: np.ndarray) -> tuple[Scorer, ...]:
    quantiles = np.array([np.quantile(scorer.scores(probe), [0.5, 0.95]) for scorer in scorers])
    spreads = np.diff(quantiles)[:, 0] + 1e-9
    gains = spreads.mean() / spreads
    shifts = quantiles[:, 0].mean() - gains * quantiles[:, 0]
    return tuple(replace(s, gain=float(g), shift=float(b)) for s, g, b in zip(scorers, gains, shifts, strict=True))
