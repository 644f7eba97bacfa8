"""A fitted model that takes tables. It needs no scikit-learn."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from narwhals.dependencies import is_dask_dataframe

from oddrow.api.streaming import Stream
from oddrow.columns.codec import AS_ASKED
from oddrow.columns.ignored import ENTITY
from oddrow.columns.shortcut import plain_features
from oddrow.engine.following import Following
from oddrow.engine.runners import Local, Runner
from oddrow.engine.scoring import Scored, score
from oddrow.files import PathLike
from oddrow.model.fitted import FittedModel
from oddrow.model.saving import load_model, save_model
from oddrow.tables import frames
from oddrow.tables.memory import MemoryTable
from oddrow.triage.alarms import Alarms
from oddrow.triage.incidents import Ranked, as_table


class ColumnRole(NamedTuple):
    role: str  # 'number', 'boolean', 'category', 'time', 'text', 'list', 'entity', 'ignored' or 'label'
    why: str


def runner_of(table: Any, y: Any = None, decimal: str | None = None) -> Runner:
    """`decimal` is the mark of the model that will score the table."""
    if is_dask_dataframe(table):
        from oddrow.engine.dask_frames import OnPartitions

        return OnPartitions(table, y, decimal)
    return Local(MemoryTable(table, y, decimal))


def applied(model: FittedModel, table: Any, function: Callable[[Any, Runner], Any]) -> Any:
    """`function` of the table and its runner. For a Dask table it is applied lazily to each partition."""
    decimal, timeline = model.dialect.decimal, model.timeline
    if not is_dask_dataframe(table):
        return function(table, Local(MemoryTable(table, decimal=decimal)))
    from oddrow.engine.dask_frames import lazy_frame, numbered_frame

    shelf = Following(runner_of(table, decimal=decimal), timeline).gathered() if timeline else None

    def of_partition(part: Any, number: int = 0) -> Any:
        runner = Local(MemoryTable(part, decimal=decimal, number=number))
        return function(part, Following(runner, timeline, shelf=shelf) if timeline else runner)

    return (numbered_frame if timeline else lazy_frame)(table, of_partition)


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
        if self.timeline:
            roles |= {name: ColumnRole("entity", ENTITY) for name in self.timeline.windows.by}
        if label := self.training.label_column:
            roles.setdefault(label, ColumnRole("label", AS_ASKED))
        return roles

    def anomaly_score(self, table: Any) -> Any:
        """Higher is odder."""
        return self._column(table, self._scores, "anomaly_score", float)

    def p_value(self, table: Any) -> Any:
        """The share of normal rows that are at least this odd."""
        return self._column(table, lambda *rows: self.calibration.p_values(self._scores(*rows)), "p_value", float)

    def predict(self, table: Any) -> Any:
        """-1 for an anomaly and +1 for a normal row."""
        return self._column(table, lambda *rows: np.where(self._scores(*rows) > self.threshold, -1, 1), "predict", int)

    def explain(self, table: Any) -> Any:
        """The table's rows and columns, with how much each cell is to blame. Unused columns get 0."""
        return applied(self, table, self._explain)

    def reasons(self, table: Any, only_flagged: bool = True) -> Any:
        """A short text for each flagged row, and '' for the others unless they are asked for."""
        return self._column(table, partial(self._reasons, only_flagged=only_flagged), "reasons", str)

    def incidents(self, table: Any) -> Any:
        """One row for each incident, the gravest first: who, from, to, rows, peak score and reasons."""
        ranked = Ranked.of(score(self, self.runner(table), partial(Alarms.of, self)))
        example = table.head(0) if is_dask_dataframe(table) else table
        return frames.as_kind_of(example, as_table(self, ranked.incidents))

    def stream(self, state: PathLike | None = None) -> Stream:
        """For rows that come in batches: its `score` keeps the windows from call to call."""
        return Stream(self, state)

    def runner(self, table: Any, y: Any = None) -> Runner:
        """For the engine: `table`, to be read as this model's training table was."""
        return runner_of(table, y, self.dialect.decimal)

    def _column(self, table: Any, function: Callable[[Any, Runner | None], Any], name: str, dtype: type) -> Any:
        """One value for each row; for a Dask table, as a lazy Series."""
        if not is_dask_dataframe(table):
            return function(table, None)
        from oddrow.engine.dask_frames import as_series

        return applied(self, table, lambda part, runner: as_series(function(part, runner), part, name, dtype))

    def _scores(self, table: Any, runner: Runner | None) -> np.ndarray:
        features = None if self.timeline else plain_features(self.schema, table, self.dialect.decimal)
        if features is not None:
            return self.scores(features)
        return np.concatenate(list(score(self, runner or self.runner(table), lambda scored: scored.scores)))

    def _reasons(self, table: Any, runner: Runner | None, only_flagged: bool) -> list[str]:
        def texts(scored: Scored) -> list[str]:
            wanted = scored.flagged | (not only_flagged)
            return scored.reason_texts(self, wanted).fill_null("").to_list()

        return [text for part in score(self, runner or self.runner(table), texts) for text in part]

    def _explain(self, table: Any, runner: Runner) -> Any:
        parts = list(score(self, runner, lambda scored: (scored.chunk.part(slice(0)), scored.blame(self))))
        chunk, blame = parts[0][0], np.concatenate([blame for _, blame in parts])
        return frames.like(table, blame, chunk.values.columns) if chunk.has_names else blame


def model_of(fitted: Any) -> Model:
    """The model of an estimator, at the estimator's present false-alarm rate."""
    return Model.of(fitted) if isinstance(fitted, FittedModel) else fitted.fitted_model()
