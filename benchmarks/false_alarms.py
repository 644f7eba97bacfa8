"""The share of fresh normal rows flagged at a rate of 1%, and recall when the training rows hold anomalies.

Name `adbench`, `tuning` or `mixed` to run only those tables.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from cases import labelled_tables
from common import print_table
from mixed import mixed_table

from oddrow import Detector

SPLITS, FEWEST_ROWS, MOST_ROWS, PLANTED = 5, 2000, 8000, 0.05
MIXED_TABLES, MIXED_ROWS, FRESH_ROWS = 24, (500, 1000, 2000, 4000, 8000, 20_000), 10_000


def measure(normal, anomalies, seed):
    rng = np.random.default_rng(seed)
    train, fresh = np.array_split(rng.permutation(normal)[:MOST_ROWS], 2)

    def flagged(rows, extra=anomalies[:0], is_labelled=False, **settings):
        labels = np.r_[np.zeros(len(train)), np.full(len(extra), is_labelled)]
        model = Detector(anomaly_label=1, random_state=seed, **settings).fit(np.r_[train, extra], labels)
        return 100 * np.mean(model.predict(rows) == -1)

    count, centre, deviation = round(PLANTED / (1 - PLANTED) * len(train)), train.mean(axis=0), train.std(axis=0)
    noise = rng.normal(size=(count + 200, len(centre)))
    figures = {
        "false alarms, clean": flagged(fresh, assume_clean=True),
        "false alarms, clean with ten labels": flagged(fresh, rng.permutation(anomalies)[:10], True, assume_clean=True),
        "false alarms, default": flagged(fresh),
    }
    if seed < 2:
        for name, offsets in (
            ("scattered", 6 * noise),
            ("clustered", 6 * rng.choice([-1, 1], len(centre)) + 0.3 * noise),
        ):
            planted = centre + deviation * offsets
            figures[f"recall, 5% {name}"] = flagged(planted[count:], planted[:count])
    return figures


def measure_default(normal):
    train, fresh = np.array_split(np.random.default_rng(0).permutation(normal), 2)
    return 100 * np.mean(Detector(random_state=0).fit(train).predict(fresh) == -1)


def measure_mixed(design, seed):
    rows = MIXED_ROWS[design % len(MIXED_ROWS)]
    train, fresh = mixed_table(design, rows, 2 * seed), mixed_table(design, FRESH_ROWS, 2 * seed + 1)
    return {
        f"false alarms, {name}": 100 * np.mean(model.fit(train).predict(fresh) == -1)
        for name, model in (
            ("clean", Detector(assume_clean=True, random_state=seed)),
            ("default", Detector(random_state=seed)),
        )
    }


def report(results, kind):
    means = pd.DataFrame(results).groupby("table").mean()
    print_table(
        (f"% over {len(means)} {kind} tables", "lowest", "mean", "highest"),
        [
            (name, f"{one.min():.2f} ({one.idxmin()})", f"{one.mean():.2f}", f"{one.max():.2f} ({one.idxmax()})")
            for name, one in means.items()
        ],
    )
    if low := {name: list(one.index[one < 80]) for name, one in means.filter(like="recall").items()}:
        print("Recall under 80%:", low)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    corpora = sys.argv[1:] or ["adbench", "tuning", "mixed"]
    if "adbench" in corpora:
        results = [
            {"table": name} | measure(rows[~is_anomaly].to_numpy(), rows[is_anomaly].to_numpy(), seed)
            for name, rows, is_anomaly in labelled_tables("adbench")
            if np.sum(~is_anomaly) >= FEWEST_ROWS
            for seed in range(SPLITS)
        ]
        report(results, "ADBench")
    if "tuning" in corpora:
        results = [
            {"table": name, "false alarms, default": measure_default(rows[~is_anomaly].to_numpy())}
            for name, rows, is_anomaly in labelled_tables("tuning")
            if np.sum(~is_anomaly) >= FEWEST_ROWS
        ]
        report(results, "tuning")
        print("Over 3%:", sum(result["false alarms, default"] > 3 for result in results))
    if "mixed" in corpora:
        results = [
            {"table": f"{MIXED_ROWS[design % len(MIXED_ROWS)]:,} rows, design {design}"} | measure_mixed(design, seed)
            for design in range(MIXED_TABLES)
            for seed in range(SPLITS)
        ]
        report(results, "generated")
