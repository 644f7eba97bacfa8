"""A fitted model that takes tables. It needs no scikit-learn."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from narwhals.dependencies import is_dask_dataframe

from oddrow.columns.codec import AS_ASKED
from oddrow.columns.shortcut import plain_features
from oddrow.engine.runners import Local, Runner
from oddrow.engine.scoring import Scored, encoded, score
from oddrow.files import PathLike
from oddrow.model.fitted import FittedModel
from oddrow.model.saving import load_model, save_model
from oddrow.tables import frames
from oddrow.tables.memory import MemoryTable


class ColumnRole(NamedTuple):
    role: str  # 'number', 'boolean', 'category', 'time', 'text', 'list', 'ignored' or 'label'
    why: str


def runner_of(table: Any, y: Any = None, decimal: str | None = None) -> Runner:
    """`decimal` is the mark of the model that will score the table."""
    if is_dask_dataframe(table):
        from oddrow.engine.dask_frames import OnPartitions

        return OnPartitions(table, y, decimal)
    return Local(MemoryTable(table, y, decimal))


def frame_for(table: Any, function: Callable[[Any], Any]) -> Any:
    """`function(table)`, or for a Dask table a lazy DataFrame of it."""
    if not is_dask_dataframe(table):
        return function(table)
    from oddrow.engine.dask_frames import lazy_frame

    return lazy_frame(table, function)


def _column_for(table: Any, function: Callable[[Any], Any], name: str, dtype: type) -> Any:
    """`function(table)`, or for a Dask table a lazy Series of it."""
    if not is_dask_dataframe(table):
        return function(table)
    from oddrow.engine.dask_frames import lazy_series

    return lazy_series(table, function, name, dtype)


class Model(FittedModel):
    """Scores pandas, Polars, Arrow, NumPy and sparse tables, and dicts. For a Dask table the results are lazy."""

    @classmethod
    def of(cls, fitted: FittedModel) -> Self:
        return cls(**{field.name: getattr(fitted, field.name) for field in fields(fitted)})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a model for scoring only, without importing scikit-learn as `oddrow.load` does."""
        return cls.of(load_model(path))

    def save(self, path: PathLike) -> None:
        save_model(self, path)

    @property
    def columns_(self) -> dict[str, ColumnRole]:
        """Each training column's role, and why it got it."""
        roles = {column.name: ColumnRole(column.role, column.why) for column in self.schema.columns}
        if label := self.training.label_column:
            roles.setdefault(label, ColumnRole("label", AS_ASKED))
        return roles

    def anomaly_score(self, table: Any) -> Any:
        """Higher is odder."""
        return _column_for(table, self._scores, "anomaly_score", float)

    def p_value(self, table: Any) -> Any:
        """The share of normal rows that are at least this odd."""
        return _column_for(table, lambda rows: self.calibration.p_values(self._scores(rows)), "p_value", float)

    def predict(self, table: Any) -> Any:
        """-1 for an anomaly and +1 for a normal row."""
        return _column_for(table, lambda rows: np.where(self._scores(rows) > self.threshold, -1, 1), "predict", int)

    def explain(self, table: Any) -> Any:
        """The table's rows and columns, with how much each cell is to blame. Unused columns get 0."""
        return frame_for(table, self._explain)

    def reasons(self, table: Any, only_flagged: bool = True) -> Any:
        """A short text for each flagged row, and '' for the others unless they are asked for."""
        return _column_for(table, partial(self._reasons, only_flagged=only_flagged), "reasons", str)

    def runner(self, table: Any, y: Any = None) -> Runner:
        """For the engine: `table`, to be read as this model's training table was."""
        return runner_of(table, y, self.dialect.decimal)

    def _scores(self, table: Any) -> np.ndarray:
        if (features := plain_features(self.schema, table, self.dialect.decimal)) is not None:
            return self.scores(features)
        return np.concatenate(list(score(self, self.runner(table), lambda scored: scored.scores)))

    def _reasons(self, table: Any, only_flagged: bool) -> list[str]:
        def texts(scored: Scored) -> list[str]:
            wanted = scored.flagged | (not only_flagged)
            return scored.reason_texts(self, wanted).fill_null("").to_list()

        return [text for part in score(self, self.runner(table), texts) for text in part]

    def _explain(self, table: Any) -> Any:
        memory, blames = MemoryTable(table, decimal=self.dialect.decimal), []
        for chunk in memory.chunks():
            blames.append(self.blame(encoded(self.schema, chunk)[1]))
        names, blame = chunk.values.columns, np.concatenate(blames)
        result = np.zeros((len(blame), len(names)), order="F")
        for used, place in enumerate(self.schema.locate(names, chunk.has_names, chunk.is_sparse)):
            if place is not None:
                result[:, place] = blame[:, used]
        return frames.like(table, result, names) if memory.has_names else result


def model_of(fitted: Any) -> Model:
    """The model of an estimator, at the estimator's present false-alarm rate."""
    return Model.of(fitted) if isinstance(fitted, FittedModel) else fitted.fitted_model()
