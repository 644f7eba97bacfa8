"""Fitting newer rows with an earlier model as the judge of which may teach, so that no attack becomes the norm.

Leaving out the flagged rows is not enough. The few that an attack gets past the old model would be learnt as normal,
and more of them each day. And the threshold would sink each day, as the normal rows have lost their tail.
"""

from dataclasses import dataclass, replace

import numpy as np

from oddrow.context.timeline import Timeline
from oddrow.engine.drift import Drift
from oddrow.engine.fitting import fit
from oddrow.engine.request import FitRequest
from oddrow.engine.runners import Runner
from oddrow.engine.sampling import Advice, Sample
from oddrow.engine.scoring import Scored, features_of
from oddrow.errors import InputError, listed, option
from oddrow.model.calibration import percent
from oddrow.model.fitted import FLAGGED_BEFORE, FittedModel
from oddrow.tables.labels import ANOMALY, NORMAL, UNLABELLED
from oddrow.tables.source import Chunk
from oddrow.triage.likeness import directions, marked_neighbours, points_of
from oddrow.triage.verdicts.entries import Verdicts
from oddrow.triage.verdicts.identity import RowIndex
from oddrow.triage.verdicts.teaching import FromVerdicts

_MOST_FLAGGED = 0.5
_NEARLY_FLAGGED = 0.3  # of the rows that pass, by score; the others are too plain to belong to an attack
_CROWDED = 0.5  # the share of a row's neighbours that are flagged
# Flagged rows that are taken for false alarms, in times the expected number. Drift adds some. Those from a crowd
# are too few for the threshold to come to lie among them.
_ALONE_IN_TAIL, _CROWDED_IN_TAIL = 1.5, 0.5
_BEYOND_DRIFT = 4.0  # times the false-alarm rate, as a share of the rows
_LESSON_ROWS = 1000  # of the crowds; more teach no more
_SAME_KIND = 0.8  # the cosine between two rows' directions
_PARDONS = 500  # confirmed rows that a crowd's are held against


def refit(old: FittedModel, runner: Runner, verdicts: Verdicts) -> FittedModel:
    """With the old model's settings, but for `assume_clean`, which spoke of other rows."""
    request = FitRequest.repeating(old, verdicts.path)
    request = replace(request, recipe=replace(request.recipe, assume_clean=False))
    return fit(runner, request, teacher=_Predecessor(verdicts, old))


@dataclass(frozen=True)
class _Predecessor(FromVerdicts):
    old: FittedModel

    @property
    def timeline(self) -> Timeline | None:
        return self.old.timeline

    def advice(self, chunk: Chunk) -> Advice:
        speakers = self.verdicts.speakers(RowIndex(chunk.values))
        if self.old.timeline is not None and chunk.context is None:  # a second reading will bring it
            return Advice(self.verdicts.statuses(speakers))
        margins = Scored.of(self.old, chunk).scores - self.old.threshold
        # An expected row is neither a surprise nor to be learnt, as its rule may end.
        margins[self.verdicts.are("expected", speakers) & (margins > 0)] = np.inf
        return Advice(self.verdicts.statuses(speakers), margins)

    def revised(self, sample: Sample, timeline: Timeline | None) -> Sample:
        sample = super().revised(sample, timeline)
        status, margins = (sample.about[name].to_numpy(writable=True) for name in ("status", "margin"))
        is_open = (status == UNLABELLED) & (margins < np.inf)
        is_flagged, features = is_open & (margins > 0), features_of(self.old, sample.as_chunk())[1]
        self._check_share(features, is_flagged, is_open | (status == NORMAL))

        is_crowded = self._crowded(features, margins, is_open)
        # A small crowd may be the front of a drift, and the model must be able to follow that.
        is_attack = (is_flagged & is_crowded).mean() >= _BEYOND_DRIFT * self.old.calibration.rate_that_holds
        is_dropped = sample.is_left_out | (is_crowded & is_attack)
        kept = int((~is_dropped & (status != ANOMALY)).sum())
        is_dropped[self._mildest(margins, is_flagged & ~is_crowded, _ALONE_IN_TAIL * kept)] = False
        if not is_attack:
            is_dropped[self._mildest(margins, is_flagged & is_crowded, _CROWDED_IN_TAIL * kept)] = False
        lesson = self._lesson(features, is_flagged & is_crowded & is_attack, status == NORMAL)
        status[lesson], is_dropped[lesson] = ANOMALY, False
        sample = sample.with_about(status=status).without(is_dropped)
        return replace(sample, taught_kinds=(*sample.taught_kinds, *[FLAGGED_BEFORE] * bool(len(lesson))))

    def _check_share(self, features: np.ndarray, is_flagged: np.ndarray, is_counted: np.ndarray) -> None:
        if is_flagged.sum() <= _MOST_FLAGGED * is_counted.sum():
            return
        moved = Drift.of_features(self.old, features[is_flagged]).moved(self.old)
        remedy = option("fit a new model", "mark them in `oddrow review`, or start again with `oddrow fit`")
        raise InputError(
            f"the model flags most of these rows ({percent(is_flagged.sum() / is_counted.sum())})"
            + (f", which moved most in {listed(moved)}" if moved else "")
            + f". They are an attack, or the normal has changed at a stroke. If they are normal, {remedy}"
        )

    def _crowded(self, features: np.ndarray, margins: np.ndarray, is_open: np.ndarray) -> np.ndarray:
        """Which rows lie among flagged ones, whether or not they are flagged themselves."""
        is_flagged, is_crowded = is_open & (margins > 0), np.zeros(len(margins), bool)
        if is_flagged.any() and len(passed := margins[is_open & ~is_flagged]):
            doubtful = np.flatnonzero(is_open & (margins >= np.quantile(passed, 1 - _NEARLY_FLAGGED, method="higher")))
            is_crowded[doubtful] = marked_neighbours(self.old, features, is_flagged, doubtful) >= _CROWDED
        return is_crowded

    def _mildest(self, margins: np.ndarray, among: np.ndarray, rows: float) -> np.ndarray:
        """At most as many as the false alarms of so many `rows`. They teach nothing, but count for the threshold."""
        rate, found = self.old.calibration.rate_that_holds, np.flatnonzero(among)
        return found[np.argsort(margins[found], kind="stable")[: round(rows * rate / (1 - rate))]]

    def _lesson(self, features: np.ndarray, is_in_crowd: np.ndarray, is_confirmed: np.ndarray) -> np.ndarray:
        """Rows of the crowds, to be learnt as anomalies, but for those that are like a row confirmed as normal.

        In time, signals keep finding an attack, and such a lesson would only unsettle the threshold.
        """
        rows, rng = np.flatnonzero(is_in_crowd), np.random.default_rng(0)
        if self.old.timeline is not None or len(rows) < _BEYOND_DRIFT * self.old.calibration.rate_that_holds * len(
            features
        ):
            return rows[:0]
        rows = rng.permutation(rows)[:_LESSON_ROWS]
        if not is_confirmed.any():
            return rows
        others, confirmed = (
            rng.permutation(np.flatnonzero(among))[:_PARDONS] for among in (~is_in_crowd, is_confirmed)
        )
        centre = points_of(self.old, features[others]).mean(axis=0)
        odd, pardoned = (directions(points_of(self.old, features[own]), centre) for own in (rows, confirmed))
        return rows[(odd @ pardoned.T).max(axis=1) < _SAME_KIND]
