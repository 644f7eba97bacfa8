"""A fitted model, whatever its method."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl

from oddrow.columns.schema import Schema
from oddrow.context.timeline import FittedTimeline
from oddrow.maths.fingerprints import fingerprints
from oddrow.model.calibration import Calibration
from oddrow.model.explainer import Explainer
from oddrow.model.reasons import LIKE_EARLIER_ALARMS, LIKE_LABELLED, TOGETHER, Reason, blame_of, find_reasons
from oddrow.model.repeats import Repeats
from oddrow.model.scorer import Scorer, out_of_fold
from oddrow.tables.source import Dialect

FLAGGED_BEFORE = "flagged by the model before"  # as a kind of anomaly, in a refit


class Training(msgspec.Struct, frozen=True):
    """What the fit saw and did."""

    rows: int
    sampled_rows: int
    confirmed_normal: int
    anomalies: int
    anomaly_kinds: list[str]
    steps: int
    history: dict[str, list[float]]
    settings: dict[str, Any]  # the estimator's parameters that repeat the fit, whichever face asked for it

    @property
    def label_column(self) -> str | None:
        return self.settings.get("label_column")

    def parameters(self, known: Container[str]) -> dict[str, Any]:
        """Those of the settings, as an estimator takes them."""
        chosen = {name: value for name, value in self.settings.items() if name in known}
        return {name: tuple(value) if isinstance(value, list) else value for name, value in chosen.items()}


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """With `folds`, as in a scan, each row is scored by the one of them that was fitted without it."""

    method: str  # a key of the registry
    schema: Schema
    scorer: Scorer
    calibration: Calibration
    explainer: Explainer
    training: Training
    dialect: Dialect  # of the training table
    folds: tuple[Scorer, ...] = ()
    repeats: Repeats | None = None  # of the scanned table
    timeline: FittedTimeline | None = None  # then each row's `features` begin with its signals

    @property
    def threshold(self) -> float:
        return self.calibration.threshold

    @property
    def false_alarm_rate(self) -> float:
        return self.calibration.rate

    def at_rate(self, false_alarm_rate: float) -> Self:
        return replace(self, calibration=self.calibration.at(false_alarm_rate))

    def scores(self, features: np.ndarray) -> np.ndarray:
        return out_of_fold(self._scorers, features)

    def blame(self, features: np.ndarray) -> np.ndarray:
        """Rows by used columns."""
        strengths = out_of_fold(self._scorers, features, Scorer.strengths)
        return self.schema.by_column(blame_of(self.explainer, self.scorer.own(features), strengths))

    def own_part(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With a timeline: which rows owe their alarm to a cell, and which are odd in themselves at all."""
        blend, signals = self.scorer.blend, features[:, : self.scorer.signal_count]
        assert blend is not None
        scores = out_of_fold(self._scorers, features, Scorer.method_scores)
        is_wrong = out_of_fold(self._scorers, features, Scorer.strongest) >= 1
        is_odd = blend(scores, signals[:, :0]) >= signals.max(axis=1) / 2
        return is_wrong & (blend(scores, signals) <= self.threshold), is_wrong | is_odd

    def adds_to(self, reason: Reason, kinds: set[str]) -> bool:
        """Whether a reason says anything that remarks of these kinds do not."""
        name = self.schema.used[reason.column].name if reason.column >= 0 else ""
        return reason.kind != TOGETHER and f"{name} {reason.kind}" not in kinds

    def find_reasons(
        self, selected: Sequence[pl.Series], features: np.ndarray, rows: np.ndarray
    ) -> tuple[list[list[Reason]], np.ndarray]:
        """Reasons for the distinct ones among `rows`, and which of them each row has. A flood is explained once."""
        keys = fingerprints(features[rows])
        found, copies = self._reasons_by_key(selected, features, rows, keys)
        if len(found) == len(rows):
            return found, copies
        # Cells can differ where features do not, as two new values do, and a reason must quote its own row's.
        shown = np.zeros((len(found), len(selected) + 1), bool)  # the last is for reasons without a column
        for at, reasons in enumerate(found):
            shown[at, [column for reason in reasons for column in (reason.column, *reason.others)]] = True
        for column in np.flatnonzero(shown[:, :-1].any(axis=0)).tolist():
            keys += selected[column].gather(rows).hash(column).to_numpy() * shown[copies, column]
        return (
            (found, copies)
            if len(np.unique(keys)) == len(found)
            else self._reasons_by_key(selected, features, rows, keys)
        )

    @property
    def _scorers(self) -> tuple[Scorer, ...]:
        return self.folds or (self.scorer,)

    def _reasons_by_key(
        self, selected: Sequence[pl.Series], features: np.ndarray, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[list[list[Reason]], np.ndarray]:
        _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
        distinct, features = rows[first], features[rows[first]]
        findings = out_of_fold(self._scorers, features, Scorer.findings)
        found = find_reasons(
            self.schema,
            self.explainer,
            self.scorer.own(features),
            findings,
            lambda at: selected[at].gather(distinct).to_list(),
        )
        if self.training.anomalies:
            like = LIKE_EARLIER_ALARMS if FLAGGED_BEFORE in self.training.anomaly_kinds else LIKE_LABELLED
            for row in np.flatnonzero(self.scorer.measure(self.scorer.params.likeness, features) > 0):
                found[row].append(like)
        return found, copies
