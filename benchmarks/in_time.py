"""Detection in logs and series: the cases in the data folder's timed/, with time and entities named or found."""

import argparse
import json

import numpy as np
import polars as pl
from common import data_folder, print_table
from sklearn.metrics import average_precision_score, roc_auc_score

import oddrow

_FEWEST_ROWS = 10  # of a kind of attack, for it to count


def judged(table, choices):
    """The later rows, with their scores and alarms. A case without earlier rows is scanned."""
    earlier, later = (table.filter(_test=is_later) for is_later in (False, True))
    settings, rows = choices | {"random_state": 0, "verbose": False}, later.drop("_kind", "_test")
    if earlier.is_empty():
        return oddrow.scan(rows, **settings).with_columns(later["_kind"])
    model = oddrow.Detector(**settings).fit(earlier.drop("_kind", "_test"))
    scores = model.anomaly_score(rows)
    return later.with_columns(anomaly_score=scores, is_anomaly=scores > model.threshold_)


def of_attacks(rows):
    """AUROC, and the share caught where 1% of normal rows are flagged. Each kind counts once."""
    normal = rows.filter(_kind="normal")["anomaly_score"].to_numpy()
    kinds = [
        kind["anomaly_score"].to_numpy() for kind in rows.filter(pl.col("_kind") != "normal").partition_by("_kind")
    ]
    cut = np.quantile(normal, 0.99, method="higher")
    return [
        (roc_auc_score(np.repeat([0, 1], [len(normal), len(kind)]), np.r_[normal, kind]), np.mean(kind > cut))
        for kind in kinds
        if len(kind) >= _FEWEST_ROWS
    ]


def of_faults(rows, by):
    """AUROC and average precision of each machine, row by row."""
    machines = [(one["_kind"] != "normal", one["anomaly_score"]) for one in (rows.partition_by(by) if by else [rows])]
    return [(roc_auc_score(*one), average_precision_score(*one)) for one in machines if one[0].n_unique() == 2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--auto", action="store_true", help="do not name the time and the entities")
    is_auto, folder = parser.parse_args().auto, data_folder() / "timed"
    cases = json.loads((folder / "index.json").read_text())
    for setting, second in (("log", "caught"), ("hunt", "caught"), ("series", "average precision")):
        figures = {}
        for name in (name for name in cases if name.startswith(setting)):
            rows = judged(pl.read_parquet(folder / f"{name}.parquet"), {"time": "auto"} if is_auto else cases[name])
            ranking = of_faults(rows, cases[name]["by"]) if setting == "series" else of_attacks(rows)
            alarms = [part["is_anomaly"].mean() for part in (rows.filter(_kind="normal"), rows.remove(_kind="normal"))]
            figures[name.removeprefix(f"{setting}-")] = 100 * np.r_[np.mean(ranking, axis=0), alarms]
        figures["mean"] = np.mean(list(figures.values()), axis=0)
        lines = ((name, *(f"{figure:.1f}" for figure in own)) for name, own in figures.items())
        print_table((setting, "AUROC", second, "false alarms", "recall"), lines)


if __name__ == "__main__":
    main()
