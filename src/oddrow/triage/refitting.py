"""Fitting newer rows with an earlier model as the judge of which may teach, so that no attack becomes the norm.

Leaving out the flagged rows is not enough. The few that an attack gets past the old model would be learnt as normal,
and more of them each day. And the threshold would sink each day, as the normal rows have lost their tail.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddrow.context.timeline import Timeline
from oddrow.engine.drift import Drift
from oddrow.engine.fitting import fit
from oddrow.engine.request import FitRequest
from oddrow.engine.runners import Runner
from oddrow.engine.sampling import Advice, Sample
from oddrow.engine.scoring import Scored, features_of
from oddrow.errors import InputError, collecting_warnings, listed, option, warn
from oddrow.model.calibration import percent
from oddrow.model.fitted import FLAGGED_BEFORE, FittedModel
from oddrow.tables.labels import ANOMALY, NORMAL, UNLABELLED
from oddrow.tables.source import Chunk
from oddrow.triage.likeness import directions, marked_neighbours, points_of
from oddrow.triage.verdicts.entries import Verdicts
from oddrow.triage.verdicts.identity import RowIndex
from oddrow.triage.verdicts.teaching import MARKED, FromVerdicts

_MOST_FLAGGED = 0.5
_NEARLY_FLAGGED = 0.3  # of the rows that pass, by score; the others are too plain to belong to an attack
_CROWDED = 0.5  # the share of a row's neighbours that are flagged
# The next three are in times the false-alarm rate.
_MOST_IN_TAIL = 2.5  # flagged rows that are taken for false alarms; with fewer, drift can outrun the threshold
_BEYOND_DRIFT = 4.0  # rows in crowds; fewer may be the front of a drift, which must not be learnt as an attack
_PLAINLY_ODD = 0.1  # a p-value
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

    expects_labels = False

    @property
    def timeline(self) -> Timeline | None:
        return self.old.timeline

    def advice(self, chunk: Chunk) -> Advice:
        speakers = self.verdicts.speakers(RowIndex(chunk.values))
        if self.old.timeline is not None and chunk.context is None:  # a second reading will bring it
            return self.verdicts.as_advice(speakers)
        margins = Scored.of(self.old, chunk).scores - self.old.threshold
        # An expected row is neither a surprise nor to be learnt, as its rule may end.
        margins[self.verdicts.are("expected", speakers) & (margins > 0)] = np.inf
        return self.verdicts.as_advice(speakers)._replace(margins=margins)

    def revised(self, sample: Sample, timeline: Timeline | None) -> Sample:
        _Screening.of(self.old, sample).check_share()
        lost_kinds = self._lost_kinds(sample)
        sample = super().revised(sample, timeline)
        screening, status = _Screening.of(self.old, sample), sample.about["status"].to_numpy(writable=True)
        is_dropped = sample.is_left_out | screening.is_crowded
        is_dropped[screening.normal_tail(kept=int((~is_dropped & (status != ANOMALY)).sum()))] = False
        lessons = {(FLAGGED_BEFORE,): screening.crowds(), lost_kinds: screening.like_the_labelled()}
        kinds = sample.taught_kinds
        for names, rows in lessons.items():
            if names and len(rows):
                status[rows], is_dropped[rows], kinds = ANOMALY, False, kinds + names
        if lost_kinds and not len(lessons[lost_kinds]):
            warn(
                f"no row is like the old model's labelled anomalies ({listed(lost_kinds, 3)}), so the new one does "
                "not know them; to keep them, pass the labelled rows beside the new ones"
            )
        return replace(sample.with_about(status=status).without(is_dropped), taught_kinds=kinds)

    def _lost_kinds(self, sample: Sample) -> tuple[str, ...]:
        """The labels that taught the old model, if these rows have none. A model does not hold its training rows."""
        request = FitRequest.repeating(self.old, None)
        if not request.recipe.learns_from_anomalies or any(
            request.labels.status_of(label) == ANOMALY for label in sample.labels
        ):
            return ()
        return tuple(kind for kind in self.old.training.anomaly_kinds if kind not in (MARKED, FLAGGED_BEFORE))


@dataclass(frozen=True)
class _Screening:
    """What the old model makes of a sample's rows."""

    old: FittedModel
    sample: Sample
    margins: np.ndarray
    is_open: np.ndarray  # no label, verdict or rule speaks for it
    is_confirmed: np.ndarray  # as normal

    @classmethod
    def of(cls, old: FittedModel, sample: Sample) -> _Screening:
        status, margins = sample.about["status"].to_numpy(), sample.about["margin"].to_numpy()
        return cls(old, sample, margins, (status == UNLABELLED) & (margins < np.inf), status == NORMAL)

    @cached_property
    def features(self) -> np.ndarray:
        with collecting_warnings():  # the rows' first scoring has given them, with their places
            return features_of(self.old, self.sample.as_chunk())[1]

    @property
    def is_flagged(self) -> np.ndarray:
        return self.is_open & (self.margins > 0)

    @property
    def rate(self) -> float:
        return self.old.calibration.rate_that_holds

    @cached_property
    def is_crowded(self) -> np.ndarray:
        """Which rows lie among flagged ones, whether or not they are flagged themselves."""
        is_crowded, passed = np.zeros(len(self.margins), bool), self.margins[self.is_open & ~self.is_flagged]
        if self.is_flagged.any() and len(passed):
            least = np.quantile(passed, 1 - _NEARLY_FLAGGED, method="higher")
            doubtful = np.flatnonzero(self.is_open & (self.margins >= least))
            is_crowded[doubtful] = marked_neighbours(self.old, self.features, self.is_flagged, doubtful) >= _CROWDED
        return is_crowded

    def check_share(self) -> None:
        flagged, judged = self.is_flagged.sum(), (self.is_open | self.is_confirmed).sum()
        if flagged <= _MOST_FLAGGED * judged:
            return
        moved = Drift.of_features(self.old, self.features[self.is_flagged]).moved(self.old)
        remedy = option("fit a new model", "start again with `oddrow fit`")
        raise InputError(
            f"the model flags most of the rows that have no label or verdict ({percent(flagged / judged)})"
            + (f", which moved most in {listed(moved)}" if moved else "")
            + ". They are an attack, or what is normal has changed at a stroke. "
            + f"Say which in `oddrow review`, or {remedy}"
        )

    def normal_tail(self, kept: int) -> np.ndarray:
        """The flagged rows that are taken for false alarms. They teach nothing, but count for the threshold."""
        rows = np.flatnonzero(self.is_flagged & ~self.is_crowded)
        most = round(_MOST_IN_TAIL * kept * self.rate / (1 - self.rate))
        return rows[np.argsort(self.margins[rows], kind="stable")[:most]]

    def crowds(self) -> np.ndarray:
        """Rows to learn as anomalies, with those among them that pass, or the model would miss more of them each day.

        In time, signals keep finding an attack, and a lesson only unsettles them.
        """
        is_attack = (self.is_flagged & self.is_crowded).sum() >= _BEYOND_DRIFT * self.rate * len(self.margins)
        rows = np.flatnonzero(self.is_crowded)
        return self._lesson(rows) if is_attack and self.old.timeline is None else rows[:0]

    def like_the_labelled(self) -> np.ndarray:
        """Rows to stand in for the labelled anomalies that the old model learnt."""
        p_values, scorer = self.old.calibration.p_values(self.margins + self.old.threshold), self.old.scorer
        rows = np.flatnonzero(
            self.is_flagged & (p_values <= max(_PLAINLY_ODD * self.rate, 2 / self.old.calibration.count))
        )
        if not (len(rows) and self.old.training.anomalies):
            return rows[:0]
        return self._lesson(rows[scorer.measure(scorer.params.likeness, self.features[rows]) > 0])

    def _lesson(self, rows: np.ndarray) -> np.ndarray:
        """Enough of the rows, without those that are like one that is confirmed as normal."""
        rng = np.random.default_rng(0)
        rows = rng.permutation(rows)[:_LESSON_ROWS]
        if not (len(rows) and self.is_confirmed.any()):
            return rows
        passed, confirmed = (
            rng.permutation(np.flatnonzero(among))[:_PARDONS] for among in (~self.is_flagged, self.is_confirmed)
        )
        centre = points_of(self.old, self.features[passed]).mean(axis=0)
        odd, pardoned = (directions(points_of(self.old, self.features[own]), centre) for own in (rows, confirmed))
        return rows[(odd @ pardoned.T).max(axis=1) < _SAME_KIND]
