"""`oddrow.scan`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from narwhals.dependencies import is_dask_dataframe

from oddrow.api.model import runner_of
from oddrow.context.choosing import AUTO
from oddrow.engine import fitting
from oddrow.engine.request import FitRequest
from oddrow.engine.results import Additions
from oddrow.engine.scoring import Scored, score
from oddrow.files import PathLike
from oddrow.model.calibration import USUAL_RATE
from oddrow.tables import frames
from oddrow.tables.names import INCIDENT, free_name
from oddrow.terminal import note
from oddrow.triage.alarms import Alarms
from oddrow.triage.incidents import Ranked
from oddrow.triage.verdicts.file import read_verdicts
from oddrow.triage.verdicts.teaching import FromVerdicts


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
    time: str | None = "auto",
    by: str | Sequence[str] | None = "auto",
    verdicts: PathLike | None = None,
) -> Any:
    """The table with `anomaly_score`, `p_value`, `is_anomaly`, `reasons` and `incident` added.

    That is what `oddrow scan` writes. Each row is judged by a fit that did not see it, which `fit_predict` does not
    do. The parameters are `Detector`'s, but the seed and `time` are the command's. The result is the same kind of
    table, with the same index; a matrix comes back as a Polars DataFrame. With `verdicts`, it also gets
    `review_verdict` and `silenced_by`.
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
        time=time,
        by=by,
        verdicts=verdicts,
    )
    said = read_verdicts(verdicts)
    is_dask = is_dask_dataframe(table)
    rows = table if is_dask else frames.sliceable(table)  # once for both passes: a lazy table is computed here
    model = fitting.scan(runner_of(rows, y if request.labels.names_any else None), request, teacher=FromVerdicts(said))
    model.calibration.warn_of_shortfall()
    if request.time == AUTO and model.timeline and verbose:
        note(model.timeline.choices())
    names = frames.rows_of(rows.head(0) if is_dask else rows, slice(0)).columns
    additions = Additions.after(names, "flagged", has_marks=verdicts is not None)

    def judged(scored: Scored) -> tuple[Alarms, pl.DataFrame]:
        scored = said.applied(scored)
        return Alarms.of(model, scored), additions.of(model, scored)

    parts = list(score(model, runner_of(rows, decimal=model.dialect.decimal), judged))
    ranked, added = Ranked.of(alarms for alarms, _ in parts), defaultdict(list)
    for alarms, results in parts:
        incidents = additions.incidents(results, ranked.members[alarms.position]).alias(free_name(INCIDENT, names))
        added[alarms.position[0]].append(results.with_columns(pl.col(pl.String).fill_null(""), incidents))
    if not is_dask:
        return frames.beside(table, rows, pl.concat(added[0]))
    from oddrow.engine.dask_frames import numbered_frame

    # Floats in every partition, as pandas has them in one with a blank.
    whole = {number: pl.concat(own).cast({pl.Int64: pl.Float64}) for number, own in added.items()}
    none = next(iter(whole.values())).clear()
    return numbered_frame(table, lambda part, number: frames.beside(part, part, whole[number] if len(part) else none))
