"""DVAGMM's two experiments: training on normal rows alone, and on KDDCUP with anomalies mixed in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddrow.api.estimators import DVAGMM, Detector, OutlierEstimator
from oddrow.baselines import DAGMM, DCN, DSEBM, OCSVM, PAE, VAE
from oddrow.papers import datasets
from oddrow.papers.datasets import Labelled
from oddrow.papers.trials import Figures, Schedule, Trial, judge, split_generator

_CONTAMINATED = ("OC-SVM", "DSEBM-e", "DCN", "DAGMM", "DVAGMM", "DVAGMM-default", "untrained", "Detector")


@dataclass(frozen=True)
class Setting:
    """A data set, with the sizes and schedule that the papers give for it."""

    load: Callable[[np.random.Generator], Labelled]
    hidden_sizes: tuple[int, ...]
    latent_size: int
    n_components: int
    epochs: int
    batch_size: int
    flagged_share: float
    nu: float
    is_small: bool = False

    @property
    def dvagmm_epochs(self) -> int:
        """Its paper gives 200, which on a small set is too few steps to learn anything."""
        return 2000 if self.is_small else 200


SETS = {
    "KDDCUP": Setting(lambda _: datasets.kddcup(), (60, 30, 10), 1, 4, 200, 1024, 0.2, 0.1),
    "KDDCUP-Rev": Setting(datasets.kddcup_rev, (60, 30, 10), 1, 2, 400, 1024, 0.2, 0.1),
    "Thyroid": Setting(lambda _: datasets.thyroid(), (12, 4), 1, 2, 20_000, 1024, 0.025, 0.02, is_small=True),
    "Arrhythmia": Setting(lambda _: datasets.arrhythmia(), (10,), 2, 2, 10_000, 128, 0.15, 0.04, is_small=True),
}


def methods(setting: Setting) -> dict[str, OutlierEstimator]:
    """The two mixture networks take the papers' schedule; the other networks take Oddrow's own."""
    sizes: dict[str, Any] = {"hidden_sizes": setting.hidden_sizes, "latent_size": setting.latent_size}
    paper: dict[str, Any] = sizes | {
        "n_components": setting.n_components,
        "batch_size": setting.batch_size,
        "learning_rate": 1e-4,
    }
    return {
        "OC-SVM": OCSVM(nu=setting.nu),
        "DSEBM-r": DSEBM(scoring="reconstruction", **sizes),
        "DSEBM-e": DSEBM(scoring="energy", **sizes),
        "DCN": DCN(n_components=setting.n_components, **sizes),
        "PAE": PAE(**sizes),
        "VAE": VAE(**sizes),
        "DAGMM": DAGMM(epochs=setting.epochs, **paper),
        "DVAGMM": DVAGMM(epochs=setting.dvagmm_epochs, **paper),
        "DVAGMM-default": DVAGMM(),
        "untrained": DVAGMM(epochs=0),
        "Detector": Detector(),
        "Detector-clean": Detector(assume_clean=True),
    }


def comparison(schedule: Schedule) -> list[Trial]:
    return [
        Trial(name, "clean", method, run, partial(_measure, name, method, 0.0, schedule, run), setting.is_small)
        for name, setting in SETS.items()
        for method in methods(setting)
        for run in schedule.seeds
    ]


def contamination(schedule: Schedule) -> list[Trial]:
    return [
        Trial("KDDCUP", f"{share}%", method, run, partial(_measure, "KDDCUP", method, share / 100, schedule, run))
        for share in range(1, 6)
        for method in _CONTAMINATED
        for run in schedule.seeds
    ]


def split(name: str, contamination: float, schedule: Schedule, run: int) -> tuple[Labelled, Labelled]:
    """Half the rows for testing. Of the other half, the normal rows and `contamination` of the anomalies."""
    rng = split_generator(name, run)
    data = SETS[name].load(rng)
    first, second = np.array_split(schedule.thinned(rng.permutation(len(data.labels))), 2)
    normal, anomalies = first[~data.labels[first]], first[data.labels[first]]
    mixed_in = anomalies[: round(contamination * len(anomalies))]
    return data.take(np.r_[normal, mixed_in]), data.take(second)


def _measure(name: str, method: str, contamination: float, schedule: Schedule, run: int) -> Figures:
    train, test = split(name, contamination, schedule, run)
    estimator = schedule.applied(methods(SETS[name])[method], run, SETS[name].is_small).fit(train.rows)
    return judge(estimator.anomaly_score(test.rows), test.labels, SETS[name].flagged_share)
