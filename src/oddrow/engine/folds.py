"""Fitting a scorer, and getting scores for rows that it was not fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from oddrow.checks.evidence import Evidence
from oddrow.checks.groups import Pair
from oddrow.checks.strength import SURE, Known
from oddrow.columns.schema import Schema
from oddrow.context.habits import STRETCHES
from oddrow.context.timeline import FittedTimeline
from oddrow.engine.pacing import Pace
from oddrow.errors import TrainingError
from oddrow.maths.blocks import in_blocks
from oddrow.maths.fingerprints import fingerprints
from oddrow.maths.params import arrays_of
from oddrow.methods.base import Fitted, MethodParams, Recipe, Rows
from oddrow.methods.scaling import fit_scaler
from oddrow.model.scorer import Scorer, folds_of, inputs_of, out_of_fold
from oddrow.threads import in_parallel

# A fold's model saw fewer rows than the final one, so with few folds the threshold comes out too high.
_FOLDS, _FEWEST_FOLDS, _FOLDS_WHEN_COSTLY = 12, 5, 3
_CROSS_FIT_BELOW = 5000  # rows
_FOLD_VALUES = 2_000_000  # over all folds
_FEW_VALUES = 10_000  # the fit of so small a table is mostly Python, and threads would only wait for each other
_HELD_OUT = 0.2
_PROBE_ROWS = 2000
_FEEDBACK_SHARE = 0.2  # confirmed rows this few are all fitted on: each was marked to be learnt
_MOST_ERRORS = 0.5
_FEWEST_IN_STRETCH = 10
_WANDERING_ALLOWANCE = 20.0  # deviations


class Fit(NamedTuple):
    scorer: Scorer  # with no lift yet for the evidence of cells, as that is set from held-out scores
    fitted: Fitted
    shaken_spread: float  # of the scores of rows with noise added: a unit, where all real rows score alike


class HeldOut(NamedTuple):
    final: Fit
    rows: np.ndarray  # which ordinary rows were scored
    method_scores: np.ndarray
    strengths: np.ndarray
    folds: tuple[Scorer, ...] = ()


@dataclass(frozen=True)
class Job:
    """`features` are the unlabelled and the confirmed normal rows. They, and `anomalies`, begin with any signals."""

    recipe: Recipe
    schema: Schema
    features: np.ndarray
    is_confirmed: np.ndarray
    is_left_out: np.ndarray  # no fit learns such a row, but it counts for the threshold
    anomalies: np.ndarray
    is_noise: np.ndarray  # for each feature
    wanders: np.ndarray  # for each feature; such a one is no input
    is_excused: np.ndarray  # for each feature: only a wild value of it is wrong
    pairs: list[Pair]  # of a number and the category that sets its usual size
    verbose: bool
    pace: Pace | None = None  # of the rows in `features`, if they have an order in time
    timeline: FittedTimeline | None = None
    is_screened: bool = False  # an earlier model has taken out the anomalies

    @property
    def signal_count(self) -> int:
        return self.features.shape[1] - len(self.schema.features)

    @cached_property
    def is_trusted(self) -> np.ndarray:
        """Rows that are never set aside."""
        return self.is_confirmed | self.recipe.assume_clean

    @property
    def has_labels(self) -> bool:
        return self.recipe.learns_from_anomalies and len(self.anomalies) > 0

    @cached_property
    def is_input(self) -> np.ndarray:
        """Which features the method sees in full."""
        return ~(self.is_noise | self.wanders) & [feature.is_input for feature in self.schema.features]

    def fit(self, rows: np.ndarray, rng: np.random.Generator) -> Fit:
        rows, count = self._teachers(rows), self.signal_count
        features, is_trusted = self.features.T[:, rows].T, self.is_trusted[rows]
        allowances = _WANDERING_ALLOWANCE * self.is_excused[: self.schema.number_count]
        known = Known(features[:, count:], self.is_feedback[rows], not is_trusted.all(), self.has_labels, allowances)
        evidence = Evidence.fit(self.schema, known, self.pairs)
        if known.may_hold_errors:
            is_kept = is_trusted | is_sound(in_blocks(evidence.strongest, known.features))
            if not is_kept.all():
                rows, features = rows[is_kept], features.T[:, is_kept].T
        scaler, own_scaler, kinds = fit_scaler(self.schema, features[:, count:], self.is_input, self.recipe.input_style)
        shown = count if self._shows_signals else 0
        of_later, of_own = (partial(inputs_of, one, shown) for one in (scaler, own_scaler))
        features, odd = features[:, count - shown :], self.anomalies[:, count - shown :]
        ordinary, anomalies = in_blocks(of_own, features), in_blocks(of_later, odd)
        is_vouched = self.is_feedback[rows]
        ordinary[is_vouched] = in_blocks(of_later, features[is_vouched])  # to be learnt just as they will come again
        is_assisting = count > 0 and not self.leans_on_method
        inputs = Rows(ordinary, self.is_confirmed[rows], is_vouched, anomalies, kinds.after(shown), is_assisting)
        fitted = self.recipe.fit(inputs, rng, self.verbose)
        scorer = Scorer(scaler, fitted.params, evidence, signal_count=count, shown_signals=shown)
        return Fit(scorer, fitted, _probed(fitted.params, ordinary, rng))

    def held_out(self, rng: np.random.Generator, every_row: bool) -> HeldOut:
        """With `every_row`, as for a scan, each row gets a scorer that was fitted without it."""
        candidates = np.flatnonzero(~self.is_feedback)
        if self.pace is not None and not every_row and (trials := self._later_stretches(self.pace)):
            return self._tried_forward(trials, rng)
        if every_row or self._is_cheap:
            return self._cross_fitted(candidates, rng, every_row)
        held = np.sort(rng.permutation(candidates)[: max(1, round(_HELD_OUT * len(candidates)))])
        final, features = self.fit(np.setdiff1d(np.arange(len(self.features)), held), rng), self.features[held]
        return HeldOut(final, held, final.scorer.method_scores(features), final.scorer.strongest(features))

    @property
    def leans_on_method(self) -> bool:
        """With a timeline: whether the method has labels to learn from, or is one that the user chose."""
        return self.has_labels or not self.recipe.fits_quickly

    @property
    def _shows_signals(self) -> bool:
        """Otherwise they would only blur what the method learns of the rows themselves."""
        return self.leans_on_method or not self.is_input.any()

    def _teachers(self, rows: np.ndarray) -> np.ndarray:
        """A flood does not become the norm by its number of rows."""
        may_teach = ~self.is_left_out
        if self.pace is not None and self.timeline is not None:
            may_teach &= (self.pace.is_typical & ~self.pace.is_suspect) | self.is_feedback
        kept = rows[may_teach[rows]]
        return kept if len(kept) > 1 else rows

    def _later_stretches(self, pace: Pace) -> list[tuple[np.ndarray, np.ndarray]]:
        """Rows to fit on, and the stretch that follows them. A slow method is fitted only once."""
        trials = []
        for at in range(1, STRETCHES):
            earlier, later = (pace.stretches < at) | self.is_feedback, (pace.stretches == at) & ~self.is_feedback
            trials.append((np.flatnonzero(earlier), np.flatnonzero(later)))
        trials = [trial for trial in trials if min(map(len, trial)) >= _FEWEST_IN_STRETCH]
        return trials if self._can_refit else trials[-1:]

    def _tried_forward(self, trials: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> HeldOut:
        """Neighbours in time are near copies, so only a later stretch shows how later rows will score."""
        taught = [earlier for earlier, _ in trials]
        if self._can_refit:
            taught.append(np.arange(len(self.features)))
        fits = self._fit_each(taught, rng)
        scores, strengths = (
            np.concatenate(
                [of(fit.scorer, self.features[later]) for fit, (_, later) in zip(fits, trials, strict=False)]
            )
            for of in (Scorer.method_scores, Scorer.strongest)
        )
        return HeldOut(fits[-1], np.concatenate([later for _, later in trials]), scores, strengths)

    def _fit_each(self, row_sets: list[np.ndarray], rng: np.random.Generator) -> list[Fit]:
        tasks = list(zip(row_sets, rng.spawn(len(row_sets)), strict=True))
        if self.recipe.fits_quickly and self.features.size > _FEW_VALUES:
            return in_parallel(lambda task: self.fit(*task), tasks)
        return [self.fit(*task) for task in tasks]

    @cached_property
    def is_feedback(self) -> np.ndarray:
        return feedback_among(self.is_confirmed)

    @property
    def _can_refit(self) -> bool:
        """Whether the threshold can come from other fits, with the model then fitted on every row."""
        return self.recipe.fits_quickly and self.recipe.has_fixed_scale

    @property
    def _is_cheap(self) -> bool:
        """Whether those fits can be many folds."""
        return self._can_refit and len(self.features) < _CROSS_FIT_BELOW

    def _cross_fitted(self, candidates: np.ndarray, rng: np.random.Generator, keep_folds: bool) -> HeldOut:
        everything, features = np.arange(len(self.features)), self.features[candidates]
        affordable = max(min(_FOLDS, _FOLD_VALUES // self.features.size), _FEWEST_FOLDS)
        count = affordable if self._is_cheap else _FOLDS_WHEN_COSTLY
        folds = folds_of(features, count)
        # A fold drops one copy of each of its rows: a fresh row that repeats a training row finds it there, too.
        _, first, kinds, copies = np.unique(
            fingerprints(features), return_index=True, return_inverse=True, return_counts=True
        )
        first_copies, their_folds = candidates[first], folds[first]
        kept = [np.setdiff1d(everything, first_copies[their_folds == fold]) for fold in range(count)]
        kept = [rows if len(rows) else everything for rows in kept] + ([] if keep_folds else [everything])
        fits = self._fit_each(kept, rng)
        scorers = tuple(fit.scorer for fit in fits[:count])
        if not self.recipe.has_fixed_scale:
            scorers = _on_one_scale(scorers, features[rng.permutation(len(features))[:_PROBE_ROWS]])

        scores, strengths = (out_of_fold(scorers, features, of) for of in (Scorer.method_scores, Scorer.strongest))
        if not keep_folds:
            # A much-repeated row must count at the final model's own score, or chance could flag all its copies.
            final, is_repeated = fits[-1].scorer, copies[kinds] > 2
            own_scores = final.method_scores(features)
            scores[is_repeated], strengths[is_repeated] = (
                own_scores[is_repeated],
                final.strongest(features[is_repeated]),
            )
            # Fresh rows score no lower than training rows, so these bound the threshold where the folds came out low.
            ranks = np.argsort(scores, kind="stable")
            scores[ranks] = np.maximum(scores[ranks], np.sort(own_scores))
        return HeldOut(fits[-1], candidates, scores, strengths, scorers if keep_folds else ())


def feedback_among(is_confirmed: np.ndarray) -> np.ndarray:
    return is_confirmed & (is_confirmed.mean() <= _FEEDBACK_SHARE)


def is_sound(strengths: np.ndarray) -> np.ndarray:
    """Which rows have no plain error. If most rows seem to have one, it is the checks that are wrong."""
    has_error = strengths >= SURE
    return ~has_error | (has_error.mean() > _MOST_ERRORS)


def _probed(params: MethodParams, inputs: np.ndarray, rng: np.random.Generator) -> float:
    """The spread of the scores of a few training rows with noise added. A fit that went wrong is refused here."""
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
    return float(np.ptp(scores[len(probe) :]))


def _on_one_scale(scorers: tuple[Scorer, ...], probe: np.ndarray) -> tuple[Scorer, ...]:
    quantiles = np.array([np.quantile(scorer.method_scores(probe), [0.5, 0.95]) for scorer in scorers])
    spreads = np.diff(quantiles)[:, 0] + 1e-9
    gains = spreads.mean() / spreads
    shifts = quantiles[:, 0].mean() - gains * quantiles[:, 0]
    return tuple(replace(s, gain=float(g), shift=float(b)) for s, g, b in zip(scorers, gains, shifts, strict=True))
