"""`oddrow.scan`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import polars as pl
from narwhals.dependencies import is_dask_dataframe

from oddrow.api.model import frame_for, runner_of
from oddrow.engine import fitting
from oddrow.engine.request import FitRequest
from oddrow.engine.results import Additions
from oddrow.engine.runners import Local
from oddrow.engine.scoring import score
from oddrow.errors import warn
from oddrow.model.calibration import USUAL_RATE
from oddrow.model.fitted import FittedModel
from oddrow.tables import frames
from oddrow.tables.memory import MemoryTable


def scan(
    table: Any,
    y: Any = None,
    *,
    anomaly_label: Any = None,
    normal_label: Any = None,
    other_labels: str = "unlabelled",
    label_column: str | None = None,
    assume_clean: bool = False,
    column_roles: Mapping[str, str] | None = None,
    false_alarm_rate: float = USUAL_RATE,
    random_state: Any = 0,
    verbose: bool = True,
) -> Any:
    """The table with `anomaly_score`, `p_value`, `is_anomaly` and `reasons` added, as `oddrow scan` writes it.

    Each row is judged by a fit that did not see it, which `Detector().fit_predict` does not do. The parameters are
    `Detector`'s, but the seed is the command's. The result is the same kind of table, with the same index;
    a matrix comes back as a Polars DataFrame.
    """
    request = FitRequest.of_settings(
        "detector",
        anomaly_label=anomaly_label,
        normal_label=normal_label,
        other_labels=other_labels,
        label_column=label_column,
        assume_clean=assume_clean,
        column_roles=column_roles,
        false_alarm_rate=false_alarm_rate,
        random_state=random_state,
        verbose=verbose,
    )
    is_dask = is_dask_dataframe(table)
    rows = table if is_dask else frames.sliceable(table)  # once for both passes: a lazy table is computed here
    model = fitting.scan(runner_of(rows, y if request.labels.names_any else None), request)
    if shortfall := model.calibration.shortfall:
        warn(shortfall)
    if is_dask:
        return frame_for(table, lambda part: _with_results(model, part, part))
    return _with_results(model, table, rows)


def _with_results(model: FittedModel, table: Any, rows: Any) -> Any:
    """`rows` is the `sliceable` form of `table`."""
    memory = MemoryTable(rows, decimal=model.dialect.decimal)
    additions = Additions.after(frames.rows_of(rows, slice(0)).columns, "flagged")
    added = pl.concat(score(model, Local(memory), partial(additions.of, model)))
    return frames.beside(table, rows, added.with_columns(pl.col(pl.String).fill_null("")))
