"""From a sample of a table to a fitted model: the same steps for every method and every kind of input."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import InputError, counted, listed, option, warn
from oddrow.fitting.contamination import normal_ceiling
from oddrow.fitting.explainer import fit_explainer
from oddrow.fitting.recipe import Recipe
from oddrow.fitting.scorers import Job
from oddrow.model.calibration import Calibration, check_rate
from oddrow.model.model import Model, Training
from oddrow.tables.cells import text_of
from oddrow.tables.labels import ANOMALY, NORMAL, UNLABELLED
from oddrow.tables.roles import infer_schema
from oddrow.tables.sampling import Sample, Sampling
from oddrow.tables.schema import Schema, fingerprints
from oddrow.threads import serial_blas

_EXPLAINER_ROWS = 10_000
_GIVEAWAY_LABELS, _GIVEAWAY_ACCURACY = 20, 0.99


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    sampling: Sampling = field(default_factory=Sampling)
    false_alarm_rate: float = 0.01
    roles: Mapping[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    has_names: bool = True
    is_scan: bool = False

    def __post_init__(self) -> None:
        check_rate(self.false_alarm_rate)


def fit_model(sample: Sample | None, plan: Plan) -> Model:
    job = prepare(sample, plan)
    assert sample is not None
    rng, rate = np.random.default_rng(plan.sampling.seed), plan.false_alarm_rate
    with serial_blas():
        held = job.held_out(rng, every_row=plan.is_scan)
        is_estimate = plan.recipe.expects_anomalies and not job.is_confirmed.all()
        scores, typical = held.scores, rng.permutation(len(job.cells))[:_EXPLAINER_ROWS]
        if is_estimate:
            features = held.scorer.measure(lambda _, features: features, job.cells[held.rows])
            scores = scores[job.is_confirmed[held.rows] | (scores <= normal_ceiling(scores, features))]
        calibration = Calibration.of(scores, rate, is_estimate)
        if is_estimate:
            # Anomalies among the training rows must not teach the explainer that they are expected.
            odd = held.scores > calibration.threshold(0.01)
            if len(held.rows) > 0.8 * len(job.cells):
                is_odd = np.isin(typical, held.rows[odd])
            else:
                is_odd = held.scorer.scores(job.cells[typical]) > calibration.threshold(0.01)
            typical = typical[job.is_confirmed[typical] | ~is_odd]
        explainer = fit_explainer(job.schema, job.cells[typical], rng)
    rule, twins = plan.sampling.rule, sample.rows.height - len(job.cells) - len(job.anomalies)
    training = Training(
        rows=sample.totals.total() - twins,
        sampled_rows=sample.rows.height - twins,
        confirmed_normal=sample.totals[NORMAL],
        anomalies=sample.totals[ANOMALY],
        anomaly_kinds=sorted({text_of(label) for label in sample.labels if rule.status_of(label) == ANOMALY}),
        steps=held.fitted.steps,
        history=held.fitted.history,
        settings=plan.settings,
        label_column=plan.sampling.label,
    )
    return Model(job.schema, held.scorer, calibration, explainer, float(rate), training, folds=held.folds)


def prepare(sample: Sample | None, plan: Plan) -> Job:
    """Decide the schema, and put the rows in an order that follows from their content alone."""
    if sample is None or sample.rows.height == 0:
        raise InputError("the table has no rows")
    status = sample.about["status"].to_numpy()
    if (ordinary := int((status != ANOMALY).sum())) < 2:
        raise InputError(
            "fitting needs at least 2 rows that are not labelled anomalies; "
            f"got {ordinary} among {counted(len(status), 'sample')}"
        )
    is_echo = sample.about["is_echo"].to_numpy()
    # A scored file beside its original repeats it, and would make every identifier look like a category.
    deciding = (status != ANOMALY) & (~is_echo if (~is_echo & (status != ANOMALY)).sum() > 1 else True)
    counts = sample.counts if sample.is_partial else {}
    schema = infer_schema(sample.rows.filter(pl.Series(deciding)), plan.roles, counts, plan.has_names)
    cells = schema.cells_of(schema.select(sample.rows), sample.place)
    hashes = fingerprints(cells)
    status = _without_twins(hashes, status, sample.about["has_labels"].to_numpy(), is_echo)
    order = np.lexsort((status, hashes))
    rows, anomalies = order[np.isin(status[order], (UNLABELLED, NORMAL))], order[status[order] == ANOMALY]
    if len(rows) < 2 or hashes[rows[0]] == hashes[rows[-1]]:
        raise InputError("every column is constant in the training rows, so there is nothing to learn")
    job = Job(
        plan.recipe, schema, schema.without_singletons(cells.T[:, rows].T), status[rows] == NORMAL, cells[anomalies]
    )
    _warn_of_giveaways(schema, job.cells, job.anomalies)
    return job


def _without_twins(hashes: np.ndarray, status: np.ndarray, has_labels: np.ndarray, is_echo: np.ndarray) -> np.ndarray:
    """Statuses once feedback has replaced the rows that it repeats; -1 drops a row."""
    is_original, status = ~has_labels & ~is_echo, status.copy()
    if is_original.all() or not (is_original.any() or is_echo.any()):
        return status
    labelled = {kind: hashes[status == kind] for kind in (NORMAL, ANOMALY)}
    status[is_echo & (status == UNLABELLED) & np.isin(hashes, hashes[~is_echo])] = -1
    is_open = status == UNLABELLED
    status[is_open & np.isin(hashes, labelled[ANOMALY])] = -1
    twins = np.flatnonzero(is_open & np.isin(hashes, labelled[NORMAL]))
    status[twins] = NORMAL
    status[twins[np.unique(hashes[twins], return_index=True)[1]]] = -1
    return status


def _warn_of_giveaways(schema: Schema, ordinary: np.ndarray, anomalies: np.ndarray) -> None:
    """A column that alone tells labelled anomalies from the rest is often made from the label."""
    if min(len(ordinary), len(anomalies)) < _GIVEAWAY_LABELS:
        return
    ordinary, anomalies = (
        np.nan_to_num(cells[:: -(-len(cells) // 5000)], nan=-1e308) for cells in (ordinary, anomalies)
    )
    telling = []
    for at, column in enumerate(schema.features):
        values, codes = np.unique(np.r_[ordinary[:, at], anomalies[:, at]], return_inverse=True)
        usual, odd = (np.bincount(part, minlength=len(values)) / len(part) for part in np.split(codes, [len(ordinary)]))
        gap = np.abs(usual - odd).sum() / 2 if column.role == "category" else np.abs(np.cumsum(usual - odd)).max()
        is_flag = column.role == "boolean" and usual.max() > 0.9999 and gap > 0.1
        if (
            gap
            > (0.7 if column.role == "category" and len(anomalies) > 1000 and odd.max() > 0.999 else _GIVEAWAY_ACCURACY)
            or is_flag
        ):
            telling.append(column.name)
    if telling:
        remedy = option("column_roles={name: 'ignore'}", "--ignore")
        warn(f"{listed(telling)} alone can give the label away; if that is an accident, use {remedy}")
