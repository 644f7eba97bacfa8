"""The complementary-set VAE's experiment: anomalies of kinds that were labelled, against kinds that were not."""

from functools import partial

import numpy as np

from oddrow.api.estimators import ComplementaryVAE, Detector, OutlierEstimator
from oddrow.baselines import VAE
from oddrow.papers import datasets
from oddrow.papers.datasets import Labelled
from oddrow.papers.trials import Figures, Schedule, Trial, judge, split_generator

LABELS = 100
_DOS = ("back.", "land.", "neptune.", "pod.", "smurf.", "teardrop.")
_PROBES = ("ipsweep.", "nmap.", "portsweep.", "satan.")
_BREAK_INS = (
    *("ftp_write.", "guess_passwd.", "imap.", "multihop.", "phf.", "spy.", "warezclient.", "warezmaster."),
    *("buffer_overflow.", "loadmodule.", "perl.", "rootkit."),
)
# By set and condition: the normal kinds, the seen ones, and the unseen ones.
GROUPINGS: dict[tuple[str, str], tuple[tuple[object, ...], ...]] = {
    ("MNIST", "123/456/789"): ((1, 2, 3), (4, 5, 6), (7, 8, 9)),
    ("MNIST", "456/789/123"): ((4, 5, 6), (7, 8, 9), (1, 2, 3)),
    ("MNIST", "789/123/456"): ((7, 8, 9), (1, 2, 3), (4, 5, 6)),
    ("KDD", "probes seen"): (("normal.",), _PROBES, _DOS + _BREAK_INS),
    ("KDD", "break-ins seen"): (("normal.",), _BREAK_INS, _DOS + _PROBES),
}
_TEST_ROWS = 5000  # of each of the three groups


def methods() -> dict[str, OutlierEstimator]:
    return {
        "VAE": VAE(anomaly_label=True),
        "complementary": ComplementaryVAE(anomaly_label=True),
        "complementary-published": ComplementaryVAE(anomaly_label=True, divergence="published"),
        "untrained": VAE(anomaly_label=True, epochs=0),
        "Detector": Detector(anomaly_label=True, assume_clean=True),
    }


def complement(schedule: Schedule) -> list[Trial]:
    return [
        Trial(*grouping, method, run, partial(_measure, grouping, method, schedule, run))
        for grouping in GROUPINGS
        for method in methods()
        for run in schedule.seeds
    ]


def split(grouping: tuple[str, str], schedule: Schedule, run: int) -> tuple[Labelled, list[Labelled]]:
    """Training rows with the labelled anomalies marked, and test rows of the normal, seen and unseen kinds."""
    rng = split_generator(grouping[0], run)
    if grouping[0] == "MNIST":
        train, test = datasets.mnist("train"), datasets.mnist("t10k")
    else:
        train, test = map(datasets.kdd().take, np.array_split(rng.permutation(len(datasets.kdd().labels)), 2))

    def drawn(data: Labelled, kinds: tuple[object, ...]) -> np.ndarray:
        return rng.permutation(np.flatnonzero(np.isin(data.labels, np.array(kinds))))

    normal, seen, _ = GROUPINGS[grouping]
    rows = schedule.thinned(drawn(train, normal))
    train = train.take(np.r_[rows, drawn(train, seen)[:LABELS]])
    tests = [test.take(drawn(test, kinds)[:_TEST_ROWS]) for kinds in GROUPINGS[grouping]]
    return train._replace(labels=np.arange(len(train.labels)) >= len(rows)), tests


def _measure(grouping: tuple[str, str], method: str, schedule: Schedule, run: int) -> Figures:
    train, tests = split(grouping, schedule, run)
    estimator = schedule.applied(methods()[method], run).fit(*train)
    normal, *others = (estimator.anomaly_score(test.rows) for test in tests)
    figures: Figures = {}
    for kind, scores in zip(("seen", "unseen"), others, strict=True):
        is_anomaly = np.arange(len(normal) + len(scores)) >= len(normal)
        judged = judge(np.r_[normal, scores], is_anomaly, float(is_anomaly.mean()))
        figures |= {f"{kind}_{name}": value for name, value in judged.items()}
    return figures
