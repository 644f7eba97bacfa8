"""A fitted model, whatever its method."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.files import PathLike
from oddrow.methods import detector
from oddrow.model import store
from oddrow.model.calibration import Calibration
from oddrow.model.explainer import Explainer
from oddrow.model.reasons import Reason, find_reasons, in_words
from oddrow.model.scorer import Scorer, out_of_fold
from oddrow.model.soundness import is_sound
from oddrow.tables import frames
from oddrow.tables.schema import Schema, fingerprints
from oddrow.tables.source import Dialect

LIKE_LABELLED = Reason(-1, "labelled", "like the labelled anomalies")


@dataclass(frozen=True)
class Training:
    """What the fit saw and did. `settings` are the estimator's parameters."""

    rows: int
    sampled_rows: int
    confirmed_normal: int
    anomalies: int
    anomaly_kinds: list[str]
    steps: int = 0
    history: dict[str, list[float]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    label_column: str | None = None


@dataclass(frozen=True)
class _Facts:
    """The part of a model file that is JSON."""

    schema: Schema
    training: Training
    layout: Dialect | None
    method: str
    novelty_weight: float
    false_alarm_rate: float
    calibration_rows: int
    is_estimate: bool


@dataclass(frozen=True)
class Model:
    """With `folds`, as in a scan, each row is scored by the one of them that was fitted without it."""

    schema: Schema
    scorer: Scorer
    calibration: Calibration
    explainer: Explainer
    false_alarm_rate: float
    training: Training
    dialect: Dialect | None = None
    folds: tuple[Scorer, ...] = ()

    @cached_property
    def threshold(self) -> float:
        return self.calibration.threshold(self.false_alarm_rate)

    @property
    def reading_dialect(self) -> Dialect:
        """How to read text that comes without a header."""
        return self.dialect or Dialect(self.schema.names)

    def anomaly_score(self, table: Any) -> np.ndarray:
        """Higher is odder."""
        return np.concatenate([self.score_cells(self.schema.cells(part)) for part in frames.in_parts(table)])

    def p_value(self, table: Any) -> np.ndarray:
        """The share of normal rows that are at least this odd."""
        return self.calibration.p_values(self.anomaly_score(table))

    def predict(self, table: Any) -> np.ndarray:
        """-1 for an anomaly and +1 for a normal row."""
        return np.where(self.anomaly_score(table) > self.threshold, -1, 1)

    def explain(self, table: Any) -> Any:
        """The table's rows and columns, with how much each cell is to blame. Unused columns get 0."""
        named = frames.has_names(table)
        names = frames.flattened(frames.as_frame(frames.first_rows(table))).columns
        found = self.schema.locate(names, named, frames.is_records(table))
        blame = np.concatenate([self.explainer.blame(self.schema.cells(part)) for part in frames.in_parts(table)])
        present = [feature for feature, at in enumerate(found) if at is not None]
        by_column = np.zeros((len(names), len(blame)))
        by_column[[at for at in found if at is not None]] = blame.T[present]
        return frames.like(table, by_column.T, names)

    def reasons(self, table: Any, only_flagged: bool = True) -> list[str]:
        """A short text for each flagged row, and '' for the others unless they are asked for."""
        selected = self.schema.select_from(table)
        cells = self.schema.cells_of(selected)
        wanted = self.score_cells(cells) > self.threshold if only_flagged else np.ones(len(cells), bool)
        return self.reason_texts(selected, cells, wanted).fill_null("").to_list()

    def score_cells(self, cells: np.ndarray) -> np.ndarray:
        if self.folds:
            return out_of_fold(self.folds, self.schema.without_singletons(cells))
        return self.scorer.scores(cells)

    def find_reasons(
        self, selected: pl.DataFrame, cells: np.ndarray, rows: np.ndarray
    ) -> tuple[list[list[Reason]], np.ndarray]:
        """Reasons for the distinct ones among `rows`, and which of them each row has. A flood is explained once."""
        _, first, copies = np.unique(fingerprints(cells[rows]), return_index=True, return_inverse=True)
        distinct, originals = rows[first], {}

        def original(row: int, feature: int) -> object:
            if feature not in originals:
                originals[feature] = selected.to_series(feature).gather(distinct).to_list()
            return originals[feature][row]

        found = find_reasons(self.schema, self.explainer, cells[distinct], original)
        if "labelled" in self.scorer.params:
            for row in np.flatnonzero(self.scorer.measure(detector.likeness, cells[distinct]) > 0):
                found[row].append(LIKE_LABELLED)
        return found, copies

    def reason_texts(self, selected: pl.DataFrame, cells: np.ndarray, wanted: np.ndarray) -> pl.Series:
        rows = np.flatnonzero(wanted)
        found, copies = self.find_reasons(selected, cells, rows) if len(rows) else ([], rows)
        texts = pl.Series([*map(in_words, found), None], dtype=pl.String)
        chosen = np.full(len(cells), len(found))
        chosen[rows] = copies
        return texts.gather(chosen)

    def save(self, path: PathLike) -> None:
        scorer, calibration = self.scorer, self.calibration
        arrays = {
            "features": scorer.features,
            "method": scorer.params,
            "explainer": self.explainer.params,
            "calibration": {"knots": calibration.knots, "above": calibration.above},
        }
        facts = _Facts(
            schema=self.schema,
            training=self.training,
            layout=self.dialect,
            method=scorer.method,
            novelty_weight=scorer.novelty_weight,
            false_alarm_rate=float(self.false_alarm_rate),
            calibration_rows=calibration.count,
            is_estimate=calibration.is_estimate,
        )
        store.write(path, arrays, asdict(facts))

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Open a model for scoring only, without importing scikit-learn as `oddrow.load` does."""
        arrays, content = store.read(path)
        try:
            facts = msgspec.convert(content, _Facts)
            model = cls(
                facts.schema,
                Scorer(facts.method, arrays["features"], arrays["method"], facts.novelty_weight),
                Calibration(**arrays["calibration"], count=facts.calibration_rows, is_estimate=facts.is_estimate),
                Explainer(arrays["explainer"]),
                facts.false_alarm_rate,
                facts.training,
                facts.layout,
            )
            if not is_sound(model):
                raise ValueError("the model's arrays and its schema disagree")
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, msgspec.MsgspecError) as error:
            raise InputError(f"{path} is damaged: its parts do not fit together") from error
        return model
