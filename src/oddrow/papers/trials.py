"""What the experiments share: one trial, and running many so that an interrupted experiment resumes."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddrow.api.estimators import NetworkEstimator, OutlierEstimator
from oddrow.engine.top import Top
from oddrow.errors import InputError, OddrowWarning, TrainingError, listed
from oddrow.files import replacing
from oddrow.tables.labels import LabelRule
from oddrow.terminal import progress
from oddrow.threads import cores, pipelined
from oddrow.triage.evaluation import Tally

KEYS = {"set": pl.String, "condition": pl.String, "method": pl.String, "run": pl.Int64, "schedule": pl.String}
FIGURES = ("precision", "recall", "f1", "auroc")
Figures = dict[str, float]

_QUICK_RUNS, _PAPER_RUNS = 2, 20
_QUICK_ROWS, _QUICK_EPOCHS, _QUICK_EPOCHS_WHEN_SMALL = 24_000, 20, 1000


@dataclass(frozen=True)
class Schedule:
    runs: int | None = None
    epochs: int | None = None
    is_quick: bool = False

    @property
    def seeds(self) -> range:
        return range(self.runs or (_QUICK_RUNS if self.is_quick else _PAPER_RUNS))

    @property
    def name(self) -> str:
        """Results are reused only under the same name. The number of runs changes no single run."""
        return ("quick" if self.is_quick else "full") + (f", {self.epochs} epochs" if self.epochs else "")

    def thinned(self, rows: np.ndarray) -> np.ndarray:
        """`rows` are in random order."""
        return rows[:_QUICK_ROWS] if self.is_quick else rows

    def applied(self, estimator: OutlierEstimator, seed: int, is_small: bool = False) -> OutlierEstimator:
        settings: dict[str, Any] = {"random_state": seed, "verbose": False}
        if estimator.method != "detector":  # the papers train on every row that they are given
            settings["assume_clean"] = True
        is_trained = isinstance(estimator, NetworkEstimator) and estimator.epochs != 0
        if is_trained and (self.epochs or self.is_quick):
            settings["epochs"] = self.epochs or (_QUICK_EPOCHS_WHEN_SMALL if is_small else _QUICK_EPOCHS)
        return estimator.set_params(**settings)


@dataclass(frozen=True)
class Trial:
    """One run of one method. `condition` tells apart the variations of an experiment on one set."""

    set: str
    condition: str
    method: str
    run: int
    measure: Callable[[], Figures]
    is_small: bool = False

    @property
    def key(self) -> tuple[str, str, str, int]:
        return self.set, self.condition, self.method, self.run


def split_generator(name: str, seed: int) -> np.random.Generator:
    """The same split for every method of one run."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def judge(scores: np.ndarray, is_anomaly: np.ndarray, flagged_share: float) -> Figures:
    tally = Tally(LabelRule(anomaly=("true",)))
    tally.add(scores, Top.of(flagged_share).flags(scores), pl.Series(is_anomaly))
    evaluation = tally.evaluation([])
    return {name: getattr(evaluation, name) for name in FIGURES}


def chosen(trials: list[Trial], field: str, names: Sequence[str] | None) -> list[Trial]:
    known = list(dict.fromkeys(getattr(trial, field) for trial in trials))
    wanted = [name.casefold() for name in names or known]
    if unknown := set(wanted) - {name.casefold() for name in known}:
        raise InputError(f"this experiment has no {field} {listed(sorted(unknown))}; it has {listed(known, 20)}")
    return [trial for trial in trials if getattr(trial, field).casefold() in wanted]


def run_all(trials: list[Trial], schedule: Schedule, journal: Path) -> pl.DataFrame:
    """One row for each trial. The journal is rewritten after each, and trials that it holds are not run again."""
    rows = _read(journal)
    keys = list(KEYS)[:-1]
    done = {tuple(row[key] for key in keys): row for row in rows if row["schedule"] == schedule.name}
    with progress("Trials", len(trials)) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore", OddrowWarning)  # they speak of thresholds, which the papers do not use
        advance(sum(trial.key in done for trial in trials), "")
        for is_small in (True, False):
            waiting = [trial for trial in trials if trial.is_small == is_small and trial.key not in done]
            # A small network keeps one core busy, so several runs go side by side.
            results = pipelined(_attempt, waiting, cores()) if is_small else map(_attempt, waiting)
            for trial, figures in zip(waiting, results, strict=True):
                done[trial.key] = dict(zip(KEYS, (*trial.key, schedule.name), strict=True)) | figures
                rows.append(done[trial.key])
                write_csv(pl.DataFrame(rows, infer_schema_length=None), journal)
                advance(1, f"{trial.set}, {trial.method}")
    return pl.DataFrame([done[trial.key] for trial in trials], infer_schema_length=None)


def _attempt(trial: Trial) -> Figures:
    try:
        return trial.measure() | {"diverged": 0.0}
    except TrainingError:
        return {"diverged": 1.0}


def _read(journal: Path) -> list[dict[str, Any]]:
    if not journal.exists():
        return []
    try:
        table = pl.read_csv(journal, infer_schema=False)
        return table.cast({name: KEYS.get(name, pl.Float64) for name in [*KEYS, *table.columns]}).to_dicts()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{journal} is not a record of earlier runs; move it, or choose another folder") from error


def write_csv(table: pl.DataFrame, path: Path) -> None:
    with replacing(path) as stream:
        table.write_csv(stream)


def summarised(results: pl.DataFrame) -> pl.DataFrame:
    """The mean and the standard deviation of each figure over the runs that did not diverge."""
    figures = pl.exclude(*KEYS, "diverged")
    return results.group_by("set", "condition", "method", maintain_order=True).agg(
        (1 - pl.col("diverged")).sum().cast(pl.Int64).alias("runs"), figures.mean(), figures.std().name.suffix("_sd")
    )
