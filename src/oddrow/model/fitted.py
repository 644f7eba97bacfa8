"""A fitted model, whatever its method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl

from oddrow.columns.schema import Schema
from oddrow.maths.fingerprints import fingerprints
from oddrow.model.calibration import Calibration
from oddrow.model.explainer import Explainer
from oddrow.model.reasons import LIKE_LABELLED, Reason, find_reasons, in_words
from oddrow.model.scorer import Scorer, out_of_fold
from oddrow.tables.source import Dialect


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

    @property
    def threshold(self) -> float:
        return self.calibration.threshold

    @property
    def false_alarm_rate(self) -> float:
        return self.calibration.rate

    def at_rate(self, false_alarm_rate: float) -> Self:
        return replace(self, calibration=self.calibration.at(false_alarm_rate))

    def scores(self, features: np.ndarray) -> np.ndarray:
        if self.folds:
            return out_of_fold(self.folds, self.schema.without_singletons(features))
        return self.scorer.scores(features)

    def blame(self, features: np.ndarray) -> np.ndarray:
        """Rows by used columns."""
        return self.schema.by_column(self.explainer.blame(features))

    def find_reasons(
        self, selected: Sequence[pl.Series], features: np.ndarray, rows: np.ndarray
    ) -> tuple[list[list[Reason]], np.ndarray]:
        """Reasons for the distinct ones among `rows`, and which of them each row has. A flood is explained once."""
        _, first, copies = np.unique(fingerprints(features[rows]), return_index=True, return_inverse=True)
        distinct = rows[first]
        features = features[distinct]
        found = find_reasons(self.schema, self.explainer, features, lambda at: selected[at].gather(distinct).to_list())
        if self.training.anomalies:
            for row in np.flatnonzero(self.scorer.measure(self.scorer.params.likeness, features) > 0):
                found[row].append(LIKE_LABELLED)
        return found, copies

    def reason_texts(self, selected: Sequence[pl.Series], features: np.ndarray, wanted: np.ndarray) -> pl.Series:
        """Null where a row is not `wanted`."""
        rows = np.flatnonzero(wanted)
        found, copies = self.find_reasons(selected, features, rows) if len(rows) else ([], rows)
        texts = pl.Series([*map(in_words, found), None], dtype=pl.String)
        chosen = np.full(len(features), len(found))
        chosen[rows] = copies
        return texts.gather(chosen)
