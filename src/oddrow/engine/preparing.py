"""From a sample of a table to the rows that a method is fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from oddrow.checks.groups import find_pairs
from oddrow.columns.codec import Codec
from oddrow.columns.roles import check_inputs, infer_schema
from oddrow.columns.schema import Schema
from oddrow.columns.spelling import Spelling
from oddrow.columns.survey import Survey
from oddrow.context.timeline import Timeline
from oddrow.engine.folds import Job, feedback_among
from oddrow.engine.giveaways import warn_of_giveaways
from oddrow.engine.pacing import Pace, find_wandering, learn_habits
from oddrow.engine.relevance import find_noise
from oddrow.engine.request import FitRequest
from oddrow.engine.sampling import Sample
from oddrow.errors import InputError, counted
from oddrow.maths.fingerprints import fingerprints
from oddrow.model.scorer import with_signals
from oddrow.tables.labels import ANOMALY, NORMAL, UNLABELLED

_DROPPED = -1  # a status, beside those of labels


def decide_schema(sample: Sample, request: FitRequest, for_own_rows: bool, settled: Sequence[Codec] = ()) -> Schema:
    is_ordinary = sample.about["status"].to_numpy() != ANOMALY
    if is_ordinary.sum() < 2:
        raise InputError(
            "fitting needs at least 2 rows that are not labelled anomalies; "
            f"got {is_ordinary.sum()} among {counted(len(is_ordinary), 'sample')}"
        )
    # A scored file beside its original repeats it, and would make every identifier look like a category.
    is_original = is_ordinary & ~sample.about["is_echo"].to_numpy() & ~sample.is_left_out
    is_deciding = is_original if is_original.sum() > 1 else is_ordinary
    return infer_schema(_surveys(sample, request, is_deciding, for_own_rows), sample.has_names, settled)


def prepare(
    sample: Sample, request: FitRequest, schema: Schema, for_own_rows: bool, timeline: Timeline | None = None
) -> Job:
    """Put the rows in an order that follows from their content alone.

    If the sample has no context, its `timeline` only says which rows came later, and each is judged by itself.
    """
    status, is_echo = sample.about["status"].to_numpy(), sample.about["is_echo"].to_numpy()
    context = sample.context
    if context is None:
        check_inputs(schema)
    features = schema.encode(schema.select(sample.rows), sample.place)
    hashes = fingerprints(features if context is None else context["rank"][:, None].astype(float))
    status = _without_twins(hashes, status, sample.about["has_labels"].to_numpy(), is_echo)
    order = np.lexsort((status, hashes))
    rows, anomalies = order[np.isin(status[order], (UNLABELLED, NORMAL))], order[status[order] == ANOMALY]
    if len(rows) < 2 or hashes[rows[0]] == hashes[rows[-1]]:
        raise InputError("every column is constant in the training rows, so there is nothing to learn")
    ordinary, labelled = features.T[:, rows].T, features[anomalies]
    is_left_out = sample.is_left_out[rows] & (status[rows] == UNLABELLED)
    if sample.labels:  # no column is made from a verdict
        warn_of_giveaways(schema, ordinary, labelled)
    no_features = np.zeros(len(schema.features), bool)
    job = Job(
        request.recipe,
        schema,
        features=ordinary,
        is_confirmed=status[rows] == NORMAL,
        is_left_out=is_left_out,
        anomalies=labelled,
        is_noise=find_noise(schema, ordinary, labelled),
        wanders=no_features,
        is_excused=no_features,
        pairs=find_pairs(schema, ordinary),
        verbose=request.verbose,
        is_screened=bool(sample.about["margin"].is_finite().any()),
    )
    if timeline is None:
        return job
    if context is None:
        return _in_time(job, timeline, Pace.of(timeline, timeline.bare_context(sample.rows[rows])))
    masks = job.is_trusted, job.is_feedback, ~is_left_out
    is_trusted, is_vouched, may_teach = (np.r_[mask, np.zeros(len(anomalies), bool)] for mask in masks)
    is_ordinary = np.arange(len(is_trusted)) < len(rows)
    fitted, pace = learn_habits(
        timeline, context[np.r_[rows, anomalies]], may_teach, is_trusted, is_vouched, for_own_rows
    )
    return replace(
        _in_time(job, timeline, pace.of_rows(is_ordinary), has_signals=True),
        features=with_signals(pace.signals[is_ordinary], ordinary),
        anomalies=with_signals(pace.signals[~is_ordinary], labelled),
        timeline=fitted,
    )


def _in_time(job: Job, timeline: Timeline, pace: Pace, has_signals: bool = False) -> Job:
    """In a series, no alarm hangs on the level of a column that wanders, unless nothing else is left to judge by."""
    job, count = replace(job, pace=pace), job.schema.number_count
    if not timeline.is_series:
        return job
    is_amount = np.array([feature.is_amount for feature in job.schema.features])
    differs_by_machine = has_signals and bool(timeline.windows.by) and not job.leans_on_method
    wanders = is_amount if differs_by_machine else find_wandering(job.schema, job.features, pace)
    if not has_signals and not (job.is_input & ~wanders)[:count].any():
        return job
    # Signals judge every level, and better than the checks of single cells can.
    is_excused = is_amount if has_signals else wanders
    return replace(
        job, wanders=wanders, is_excused=is_excused, pairs=[one for one in job.pairs if not is_excused[one.number]]
    )


def _surveys(sample: Sample, request: FitRequest, is_deciding: np.ndarray, for_own_rows: bool) -> list[Survey]:
    spelling, counts = Spelling.present(), sample.counts if sample.is_partial else {}
    vouched = sample.rows.filter(pl.Series(feedback_among(sample.about["status"].to_numpy() == NORMAL)))
    return [
        Survey(
            cells,
            spelling,
            chosen=request.roles.get(cells.name),
            wider_counts=counts.get(cells.name),
            declared=sample.declared.get(cells.name),
            vouched=vouched[cells.name],
            is_whole_table=for_own_rows,
        )
        for cells in sample.rows.filter(pl.Series(is_deciding))
    ]


def _without_twins(hashes: np.ndarray, status: np.ndarray, has_labels: np.ndarray, is_echo: np.ndarray) -> np.ndarray:
    """Statuses once feedback has replaced the rows that it repeats."""
    is_original, status = ~has_labels & ~is_echo, status.copy()
    if is_original.all() or not (is_original.any() or is_echo.any()):
        return status
    labelled = {kind: hashes[status == kind] for kind in (NORMAL, ANOMALY)}
    status[is_echo & (status == UNLABELLED) & np.isin(hashes, hashes[~is_echo])] = _DROPPED
    is_open = status == UNLABELLED
    status[is_open & np.isin(hashes, labelled[ANOMALY])] = _DROPPED
    twins = np.flatnonzero(is_open & np.isin(hashes, labelled[NORMAL]))
    status[twins] = NORMAL
    _, first = np.unique(hashes[twins], return_index=True)
    status[twins[first]] = _DROPPED
    return status
