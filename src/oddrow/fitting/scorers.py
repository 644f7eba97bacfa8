"""Fitting a scorer, and getting scores for rows that it was not fitted on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oddrow.errors import TrainingError
from oddrow.fitting.recipe import Fitted, Recipe, Rows
from oddrow.methods import SCORES
from oddrow.methods.features import encode, fit_features
from oddrow.model.scorer import Scorer, folds_of, in_blocks, out_of_fold
from oddrow.model.store import flatten
from oddrow.tables.schema import Schema, fingerprints
from oddrow.threads import in_parallel

# A fold's model saw fewer rows than the final one, so with few folds the threshold comes out too high.
_FOLDS, _FEWEST_FOLDS, _FOLDS_WHEN_COSTLY = 12, 5, 3
_CROSS_FIT_BELOW = 5000  # rows
_FOLD_CELLS = 2_000_000  # over all folds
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
    """`cells` are the unlabelled and the confirmed normal rows."""

    recipe: Recipe
    schema: Schema
    cells: np.ndarray
    is_confirmed: np.ndarray
    anomalies: np.ndarray

    def fit(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[Scorer, Fitted]:
        cells, recipe = self.cells.T[:, rows].T, self.recipe
        params, kinds = fit_features(self.schema, cells, recipe.encoding)
        ordinary, anomalies = (
            in_blocks(lambda block: encode(params, block)[0], part) for part in (cells, self.anomalies)
        )
        fitted = recipe.fit(Rows(ordinary, self.is_confirmed[rows], anomalies, kinds), rng)
        probe = ordinary[rng.permutation(len(ordinary))[:_PROBE_ROWS]]
        shaken = probe[:100] + rng.standard_normal(probe[:100].shape, np.float32)
        with np.errstate(all="ignore"):
            scores = in_blocks(lambda block: _quietly(recipe.name, fitted, block), np.r_[probe, shaken])
        if not (
            np.isfinite(scores).all() and all(np.isfinite(array).all() for array in flatten(fitted.params).values())
        ):
            raise TrainingError("training diverged: its scores are not finite; lower the learning rate")
        if np.ptp(scores) <= 1e-6 * np.abs(scores).max():
            raise TrainingError("training collapsed: every row gets the same score; lower the learning rate")
        # Something never seen lifts a typical row past the rows that are as rare as such surprises are.
        rarity = np.clip(_share_of_sole_deviants(cells), 1e-4, 0.5)
        low, high = np.quantile(scores[: len(probe)], [0.05, 1 - rarity])
        weight = max(high - low, 0.1 * np.ptp(scores[len(probe) :]) if high == low else 0) * min(2, 0.001 / rarity)
        return Scorer(recipe.name, params, fitted.params, float(weight)), fitted

    def held_out(self, rng: np.random.Generator, every_row: bool) -> HeldOut:
        """With `every_row`, as for a scan, each row gets a scorer that was fitted without it."""
        count = len(self.cells)
        is_feedback = self.is_confirmed & (self.is_confirmed.mean() <= _FEEDBACK_SHARE)
        candidates = np.flatnonzero(~is_feedback)
        if every_row or (self.recipe.is_stable and count < _CROSS_FIT_BELOW):
            return self._cross_fitted(candidates, rng, every_row)
        held = np.sort(rng.permutation(candidates)[: max(1, round(_HELD_OUT * len(candidates)))])
        scorer, fitted = self.fit(np.setdiff1d(np.arange(count), held), rng)
        return HeldOut(scorer, fitted, held, scorer.scores(self.cells[held]))

    def _cross_fitted(self, candidates: np.ndarray, rng: np.random.Generator, keep_folds: bool) -> HeldOut:
        everything, cells = np.arange(len(self.cells)), self.cells[candidates]
        is_cheap = self.recipe.is_stable and len(everything) < _CROSS_FIT_BELOW
        count = max(min(_FOLDS, _FOLD_CELLS // self.cells.size), _FEWEST_FOLDS) if is_cheap else _FOLDS_WHEN_COSTLY
        folds = folds_of(cells, count)
        # A fold drops one copy of each of its rows: a fresh row that repeats a training row finds it there, too.
        _, first, kinds, copies = np.unique(
            fingerprints(cells), return_index=True, return_inverse=True, return_counts=True
        )
        kept = [np.setdiff1d(everything, candidates[first[folds[first] == fold]]) for fold in range(count)]
        kept = [rows if len(rows) else everything for rows in kept] + ([] if keep_folds else [everything])
        tasks = list(zip(kept, rng.spawn(len(kept)), strict=True))
        fits = (
            in_parallel(lambda task: self.fit(*task), tasks)
            if self.recipe.is_stable
            else [self.fit(*task) for task in tasks]
        )
        scorers = tuple(scorer for scorer, _ in fits[:count])
        if not self.recipe.is_stable:
            scorers = _on_one_scale(scorers, cells[rng.permutation(len(cells))[:_PROBE_ROWS]])
        scores = out_of_fold(scorers, cells)
        if not keep_folds:
            # A much-repeated row must count at the final model's own score, or chance could flag all its copies.
            is_repeated = copies[kinds] > 2
            scores[is_repeated] = fits[-1][0].scores(cells[is_repeated])
        return HeldOut(*fits[-1], candidates, scores, scorers if keep_folds else ())


def _quietly(method: str, fitted: Fitted, features: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # a diverged model is reported once, by the caller
        return SCORES[method](fitted.params, features)


def _share_of_sole_deviants(cells: np.ndarray) -> float:
    """How many rows alone differ from all others in some column: the chance that a fresh row does so too."""
    filled = np.nan_to_num(cells, nan=-1e308)
    differs = filled != np.sort(filled[:3], axis=0)[min(1, len(cells) - 1)]
    return float(differs[:, differs.sum(axis=0) == 1].any(axis=1).mean())


def _on_one_scale(scorers: tuple[Scorer, ...], probe: np.ndarray) -> tuple[Scorer, ...]:
    quantiles = np.array([np.quantile(scorer.scores(probe), [0.5, 0.95]) for scorer in scorers])
    spreads = np.diff(quantiles)[:, 0] + 1e-9
    gains = spreads.mean() / spreads
    shifts = quantiles[:, 0].mean() - gains * quantiles[:, 0]
    return tuple(replace(s, gain=float(g), shift=float(b)) for s, g, b in zip(scorers, gains, shifts, strict=True))
