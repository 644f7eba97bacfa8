"""Whether scored rows were flagged as often as the model expects, and if not, which columns moved."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from oddrow.engine.scoring import Scored
from oddrow.errors import counted, listed
from oddrow.model.calibration import percent
from oddrow.model.fitted import FittedModel

_MOVED = 0.1  # of a column's distribution, before the column is named
_MOST_MOVED = 3


@dataclass(frozen=True)
class Drift:
    """How many rows were over the model's threshold, and the sum of their profiles."""

    rows: int = 0
    flagged: int = 0
    profile: np.ndarray = field(default_factory=lambda: np.zeros(()))
    silenced: int = 0  # by verdicts and rules; they do not count as flagged

    @classmethod
    def of(cls, model: FittedModel, scored: Scored) -> Drift:
        is_over, is_silenced = scored.scores > model.threshold, scored.is_silenced
        flagged = int((is_over & ~is_silenced | scored.is_confirmed).sum())
        return replace(cls.of_features(model, scored.features), flagged=flagged, silenced=int(is_silenced.sum()))

    @classmethod
    def of_features(cls, model: FittedModel, features: np.ndarray) -> Drift:
        return cls(len(features), 0, len(features) * model.explainer.lens.profile(model.scorer.own(features)))

    def __add__(self, other: Drift) -> Drift:
        return Drift(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))

    def moved(self, model: FittedModel, at_least: float = 0.0) -> list[str]:
        """The few columns that lie farthest from the training rows, if any is `at_least` so far."""
        movement = model.schema.by_column(model.explainer.movement(self.profile / self.rows)[None])[0]
        if model.timeline is not None:  # its hours and weekdays differ in any short stretch
            movement = movement * [column.name != model.timeline.clock.name for column in model.schema.used]
        ranked = np.argsort(-movement, kind="stable")[:_MOST_MOVED] if movement.max() >= at_least else []
        return [model.schema.used[at].name for at in ranked if movement[at] > movement.max() / 2]

    def describe(self, model: FittedModel, verb: str = "flagged") -> str:
        if not self.rows:
            return "There are no rows to score."
        rate = model.calibration.rate_that_holds
        line = (
            f"{self.flagged:,} of {counted(self.rows, 'row')} {verb} ({percent(self.flagged / self.rows)}); "
            f"{'an estimated ' if model.calibration.is_estimate else ''}{percent(rate)} of normal rows would be."
        )
        if self.silenced:
            line += f" Verdicts and rules silenced {counted(self.silenced, 'other')}."
        expected = rate * self.rows
        is_far = (
            abs(self.flagged - expected) > 4 * np.sqrt(expected) + 1 and not expected / 10 < self.flagged < 3 * expected
        )
        if not is_far or model.folds:  # a scan is its own training file
            return line
        moved = self.moved(model, _MOVED if self.flagged < expected else 0.0)
        return f"{line} Moved most since training: {listed(moved)}." if moved else line
