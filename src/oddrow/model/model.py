"""A fitted model, whatever its method."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.files import PathLike
from oddrow.methods import detector
from oddrow.model import store
from oddrow.model.calibration import Calibration
from oddrow.model.explainer import Explainer
from oddrow.model.reasons import Reason, find_reasons
from oddrow.model.scorer import Scorer, out_of_fold
from oddrow.tables import frames
from oddrow.tables.schema import UNSEEN, Column, Schema, fingerprints
from oddrow.tables.source import Layout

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
class Model:
    """With `folds`, as in a scan, each row is scored by the one of them that was fitted without it."""

    schema: Schema
    scorer: Scorer
    calibration: Calibration
    explainer: Explainer
    false_alarm_rate: float
    training: Training
    layout: Layout | None = None
    folds: tuple[Scorer, ...] = ()

    @cached_property
    def threshold(self) -> float:
        return self.calibration.threshold(self.false_alarm_rate)

    @property
    def reading_layout(self) -> Layout:
        """How to read text that comes without a header."""
        return self.layout or Layout(self.schema.names)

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
        texts = pl.Series([*("; ".join(reason.text for reason in row) for row in found), None], dtype=pl.String)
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
        facts = {
            "schema": asdict(self.schema),
            "scorer": {name: getattr(scorer, name) for name in ("method", "novelty_weight", "gain", "shift")},
            "calibration": {"count": calibration.count, "is_estimate": calibration.is_estimate},
            "false_alarm_rate": self.false_alarm_rate,
            "training": asdict(self.training),
            "layout": self.layout and asdict(self.layout),
        }
        store.write(path, arrays, facts)

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Open a model for scoring only, without importing scikit-learn as `oddrow.load` does."""
        arrays, facts = store.read(path)
        try:
            schema, layout = facts["schema"], facts["layout"]
            columns = tuple(Column(**_with_tuples(column)) for column in schema["columns"])
            model = cls(
                Schema(columns, tuple(schema["order"]), schema["has_names"]),
                Scorer(features=arrays["features"], params=arrays["method"], **facts["scorer"]),
                Calibration(**arrays["calibration"], **facts["calibration"]),
                Explainer(arrays["explainer"]),
                facts["false_alarm_rate"],
                Training(**facts["training"]),
                layout and Layout(**_with_tuples(layout)),
            )
            model._check_parts_fit()
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: its parts do not fit together") from error
        return model

    def _check_parts_fit(self) -> None:
        """Run every part on the extreme cells: wrong shapes or indices fail here, and not on a user's rows."""
        features, calibration = self.schema.features, self.calibration
        cells = np.array([[UNSEEN] * len(features), [len(column.values) - 1 for column in features]], float)
        with np.errstate(all="ignore"):
            scores, blame = self.score_cells(cells), self.explainer.blame(cells)
            ends = self.explainer.expect(cells, np.array([[0, len(features) - 1]] * 2))
            moved = self.explainer.movement(self.explainer.profile(cells))
            results = np.r_[scores, blame.ravel(), ends.ravel(), moved, calibration.p_values(scores), self.threshold]
        texts = [
            text for column in self.schema.columns for text in (column.name, column.unit, column.remark, *column.values)
        ]
        fits = (
            np.isfinite(results).all()
            and scores.shape == (2,)
            and self.scorer.features["centre"].shape
            == self.explainer.params["is_whole"].shape
            == (self.schema.number_count,)
            and self.explainer.params["usual"].shape == (self.schema.number_count, 2)
            and calibration.knots.shape == calibration.above.shape
            and (np.diff(calibration.knots) >= 0).all()
            and all(isinstance(text, str) for text in texts)
            and all(len(column.values) == len(column.counts) and column.total >= 0 for column in features)
        )
        if not fits:
            raise ValueError("the model's arrays and its schema disagree")


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
