"""From a table to a fitted model: the same steps for every method, face and kind of input."""

from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from oddrow.engine.contamination import normal_ceiling
from oddrow.engine.explaining import fit_explainer
from oddrow.engine.folds import HeldOut, Job
from oddrow.engine.preparing import prepare
from oddrow.engine.request import FitRequest
from oddrow.engine.runners import Runner
from oddrow.engine.sampling import Sample, merge
from oddrow.errors import InputError, quoted, warn
from oddrow.model.calibration import Calibration
from oddrow.model.fitted import FittedModel, Training
from oddrow.tables.labels import ANOMALY, NORMAL, label_text
from oddrow.tables.names import column_named
from oddrow.terminal import note
from oddrow.threads import serial_blas

_EXPLAINER_ROWS = 10_000
_ODD_SHARE = 0.01  # of unlabelled rows, kept from the explainer whatever the false-alarm rate is


def fit(runner: Runner, request: FitRequest, needs_labels: bool = False) -> FittedModel:
    """A model for later rows. With `needs_labels`, a named label that no row has is an error and not a warning."""
    return _fitted(runner, request, needs_labels, for_own_rows=False)


def scan(runner: Runner, request: FitRequest, needs_labels: bool = False) -> FittedModel:
    """A model to `score` this same table with: it judges each row by a fit that did not see it."""
    return _fitted(runner, request, needs_labels, for_own_rows=True)


def _fitted(runner: Runner, request: FitRequest, needs_labels: bool, for_own_rows: bool) -> FittedModel:
    sample = runner.merged(partial(Sample.of, request=request), merge, "Reading")
    if sample is None or sample.rows.height == 0:
        raise InputError(f"{runner.table.name} has no rows")
    dialect = msgspec.structs.replace(runner.table.dialect, decimal=sample.decimal)
    request = _with_columns_found(request, sample)
    _check_labels(request, sample, needs_labels)
    if sample.is_partial and request.verbose:
        note(f"Fitting on a uniform sample of {sample.rows.height:,} of the {sample.totals.total():,} rows.")
    job, rng = prepare(sample, request), np.random.default_rng(request.seed)
    with serial_blas():
        held = job.held_out(rng, every_row=for_own_rows)
        calibration = _calibrated(job, held, request.false_alarm_rate)
        explainer = fit_explainer(job.schema, _typical_rows(job, held, calibration, rng), rng)
    training = _record(sample, request, job, held)
    return FittedModel(request.method, job.schema, held.scorer, calibration, explainer, training, dialect, held.folds)


def _with_columns_found(request: FitRequest, sample: Sample) -> FitRequest:
    """The request with columns named as the table spells them. The label column is no feature, so it has no role."""
    label = sample.label_column
    known = [*sample.rows.columns, label] if label else sample.rows.columns
    roles = {column_named(name, known): role for name, role in request.roles.items()}
    roles.pop(label or "", None)
    return replace(request, label_column=label or request.label_column, roles=roles)


def _check_labels(request: FitRequest, sample: Sample, needs_labels: bool) -> None:
    if not (complaint := request.labels.describe_absent(sample.labels)):
        return
    if sample.label_column:
        complaint = f"in column {quoted(sample.label_column)}, {complaint}"
    elif request.label_column and not sample.labels:
        complaint = f"there is no column {quoted(request.label_column)}, so {complaint}"
    if needs_labels:
        raise InputError(complaint)
    warn(f"{complaint}; fitting without it")


def _calibrated(job: Job, held: HeldOut, rate: float) -> Calibration:
    if not job.recipe.expects_anomalies or job.is_confirmed.all():
        return Calibration.of(held.scores, rate, is_estimate=False)
    inputs = held.scorer.measure(lambda inputs: inputs, job.features[held.rows])
    is_normal = job.is_confirmed[held.rows] | (held.scores <= normal_ceiling(held.scores, inputs))
    return Calibration.of(held.scores[is_normal], rate, is_estimate=True)


def _typical_rows(job: Job, held: HeldOut, calibration: Calibration, rng: np.random.Generator) -> np.ndarray:
    """Anomalies among the training rows must not teach the explainer that they are expected."""
    rows = rng.permutation(len(job.features))[:_EXPLAINER_ROWS]
    if not calibration.is_estimate:
        return job.features[rows]
    threshold = calibration.at(_ODD_SHARE).threshold
    if len(held.rows) > 0.8 * len(job.features):  # nearly every row has a held-out score
        is_odd = np.isin(rows, held.rows[held.scores > threshold])
    else:
        is_odd = held.scorer.scores(job.features[rows]) > threshold
    return job.features[rows[job.is_confirmed[rows] | ~is_odd]]


def _record(sample: Sample, request: FitRequest, job: Job, held: HeldOut) -> Training:
    twins = sample.rows.height - len(job.features) - len(job.anomalies)
    kinds = {label_text(label) for label in sample.labels if request.labels.status_of(label) == ANOMALY}
    return Training(
        rows=sample.totals.total() - twins,
        sampled_rows=sample.rows.height - twins,
        confirmed_normal=sample.totals[NORMAL],
        anomalies=sample.totals[ANOMALY],
        anomaly_kinds=sorted(kinds),
        steps=held.fitted.steps,
        history=held.fitted.history,
        settings=request.settings(),
    )
