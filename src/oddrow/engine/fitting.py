"""From a table to a fitted model: the same steps for every method, face and kind of input."""

from dataclasses import replace

import msgspec
import numpy as np

from oddrow.columns.codec import NOISE, WANDERS, Codec
from oddrow.columns.ignored import ENTITY, Ignored
from oddrow.columns.schema import Schema
from oddrow.columns.time import Time
from oddrow.context.choosing import AUTO, choose_timeline
from oddrow.context.timeline import Timeline
from oddrow.engine.calibrating import Calibrated, judge
from oddrow.engine.explaining import fit_explainer
from oddrow.engine.folds import HeldOut, Job
from oddrow.engine.following import Following
from oddrow.engine.preparing import decide_schema, prepare
from oddrow.engine.relevance import MANY_VALUES
from oddrow.engine.repeats import find_repeats
from oddrow.engine.request import FitRequest
from oddrow.engine.runners import Runner
from oddrow.engine.sampling import Sample, echoes_among, merge
from oddrow.engine.teacher import Teacher
from oddrow.errors import InputError, quoted, warn
from oddrow.model.fitted import FittedModel, Training
from oddrow.tables.labels import ANOMALY, NORMAL, label_text
from oddrow.tables.names import column_named
from oddrow.tables.source import Chunk
from oddrow.terminal import note
from oddrow.threads import serial_blas

_EXPLAINER_ROWS = 10_000
_NEARLY_ALL = 0.8  # of the rows; if so many have a held-out score, none is scored again
_ODD_SHARE = 0.01  # of unlabelled rows, kept from the explainer whatever the false-alarm rate is


def fit(runner: Runner, request: FitRequest, needs_labels: bool = False, teacher: Teacher | None = None) -> FittedModel:
    """A model for later rows. With `needs_labels`, a named label that no row has is an error and not a warning."""
    return _fitted(runner, request, needs_labels, teacher or Teacher(), for_own_rows=False)


def scan(
    runner: Runner, request: FitRequest, needs_labels: bool = False, teacher: Teacher | None = None
) -> FittedModel:
    """A model to `score` this same table with: it judges each row by a fit that did not see it."""
    return _fitted(runner, request, needs_labels, teacher or Teacher(), for_own_rows=True)


def _fitted(
    runner: Runner, request: FitRequest, needs_labels: bool, teacher: Teacher, for_own_rows: bool
) -> FittedModel:
    rng = np.random.default_rng(request.seed)
    with serial_blas():
        request, sample, schema, timeline = _gathered(runner, request, needs_labels, teacher, for_own_rows)
        job = prepare(sample, request, schema, for_own_rows, timeline)
        held = job.held_out(rng, every_row=for_own_rows)
        calibrated = judge(job, held, request.false_alarm_rate)
        typical = held.final.scorer.own(_typical_rows(job, held, calibrated, rng))
        explainer = fit_explainer(job.schema, typical, job.is_input, rng)
    training = _record(sample, request, job, held)
    scorer, *folds = (scorer.finished(calibrated.lift, calibrated.blend) for scorer in (held.final.scorer, *held.folds))
    model = FittedModel(
        request.method,
        _annotated(job),
        scorer,
        calibrated.calibration,
        explainer,
        training,
        msgspec.structs.replace(runner.table.dialect, decimal=sample.decimal),
        timeline=job.timeline,
    )
    if not for_own_rows:
        return model
    repeats = None if job.is_trusted.all() else find_repeats(runner, sample, job.schema)
    return replace(model, folds=tuple(folds), repeats=repeats)


def _gathered(
    runner: Runner, request: FitRequest, needs_labels: bool, teacher: Teacher, for_own_rows: bool
) -> tuple[FitRequest, Sample, Schema, Timeline | None]:
    """The request in the table's own names, the rows to fit on, their columns' roles, and any order in time."""
    sample = _sample_of(runner, request, teacher)
    request = _with_columns_found(request, sample)
    if teacher.expects_labels:
        _check_labels(request, sample, needs_labels)
    if sample.is_partial and request.verbose:
        note(f"Fitting on a uniform sample of {sample.rows.height:,} of the {sample.totals.total():,} rows.")
    schema = decide_schema(sample, request, for_own_rows)
    timeline = teacher.timeline or _timeline_of(sample, request, schema)
    if timeline is not None and request.time is not None:
        following = _following(runner, request, sample, timeline)
        del sample  # to make room for a second one, whose rows have their context
        sample = teacher.revised(_by_rank(_sample_of(following, request, teacher)), timeline)
        return request, sample, decide_schema(sample, request, for_own_rows, _settled(timeline, schema)), timeline
    revised = teacher.revised(sample, None)
    return request, revised, schema if revised is sample else decide_schema(revised, request, for_own_rows), timeline


def _sample_of(runner: Runner, request: FitRequest, teacher: Teacher) -> Sample:
    sample = runner.merged(lambda chunk: Sample.of(chunk, request, teacher.advice(chunk)), merge, "Reading")
    if sample is None or sample.rows.height == 0:
        raise InputError(f"{runner.table.name} has no rows")
    return sample


def _timeline_of(sample: Sample, request: FitRequest, schema: Schema) -> Timeline | None:
    """Even rows that are judged one at a time may have an order, which the calibration must respect."""
    is_original = ~sample.about["is_echo"]
    rows = sample.rows.filter(is_original) if is_original.any() else sample.rows
    time, by = (AUTO, AUTO) if request.time is None else (request.time, request.by)
    return choose_timeline(rows, schema, time, by, sample.share)


def _following(runner: Runner, request: FitRequest, sample: Sample, timeline: Timeline) -> Following:
    """For a reading in time order. Feedback that repeats rows of the log takes their context."""

    def is_feedback(chunk: Chunk) -> np.ndarray:
        return echoes_among(chunk.values) | (chunk.labels(request.label_column) is not None)

    has_both = (sample.about["is_echo"] | sample.about["has_labels"]).n_unique() == 2
    return Following(runner, timeline, is_copy=is_feedback if has_both else None)


def _by_rank(sample: Sample) -> Sample:
    assert sample.context is not None
    return sample.of_rows(np.argsort(sample.context["rank"], kind="stable"))


def _settled(timeline: Timeline, schema: Schema) -> list[Codec]:
    """An entity's name is no feature, so that a new one is not odd for being new."""
    clock = timeline.clock
    entities: list[Codec] = [Ignored(name, ENTITY, clock.spelling) for name in timeline.windows.by]
    is_a_time = any(isinstance(column, Time) and column.name == clock.name for column in schema.columns)
    return entities if is_a_time else [*entities, clock]


def _annotated(job: Job) -> Schema:
    """The schema, saying which columns are noise or wander. A short list of values is not worth the remark."""
    schema, columns = job.schema, list(job.schema.columns)
    for position, column, slots in zip(schema.order, schema.used, schema.slots, strict=True):
        if job.is_noise[list(slots)].all() and not 0 < len(column.features[0].counts) < MANY_VALUES:
            columns[position] = msgspec.structs.replace(column, why=NOISE)
        elif job.timeline is None and job.wanders[list(slots)].all():
            columns[position] = msgspec.structs.replace(column, why=WANDERS)
    return replace(schema, columns=tuple(columns))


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


def _typical_rows(job: Job, held: HeldOut, calibrated: Calibrated, rng: np.random.Generator) -> np.ndarray:
    """Anomalies among the training rows must not teach the explainer that they are expected."""
    rows = rng.permutation(np.flatnonzero(~job.is_left_out))[:_EXPLAINER_ROWS]
    if job.is_trusted.all():
        return job.features[rows]
    threshold = calibrated.calibration.at(_ODD_SHARE).threshold
    if len(held.rows) > _NEARLY_ALL * len(job.features):
        is_odd = np.isin(rows, held.rows[calibrated.scores > threshold])
    else:
        is_odd = held.final.scorer.finished(calibrated.lift, calibrated.blend).scores(job.features[rows]) > threshold
    is_typical = job.is_trusted[rows] | ~is_odd
    return job.features[rows[is_typical]]


def _record(sample: Sample, request: FitRequest, job: Job, held: HeldOut) -> Training:
    unused = sample.rows.height - int((~job.is_left_out).sum()) - len(job.anomalies)
    kinds = {label_text(label) for label in sample.labels if request.labels.status_of(label) == ANOMALY}
    return Training(
        rows=sample.totals.total() - unused,
        sampled_rows=sample.rows.height - unused,
        confirmed_normal=sample.totals[NORMAL],
        anomalies=sample.totals[ANOMALY],
        anomaly_kinds=[*sorted(kinds), *sample.taught_kinds],
        steps=held.final.fitted.steps,
        history=held.final.fitted.history,
        settings=request.settings(),
    )
