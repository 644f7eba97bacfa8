"""Detection quality of Detector beside its peers."""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from cases import cases
from common import print_table
from forest import encoder, fit_forest
from sklearn.metrics import average_precision_score, roc_auc_score

from oddrow import Detector


def oddrow(case, hint=True):
    model = Detector(anomaly_label=True, assume_clean=hint and case.is_clean, random_state=case.seed)
    return model.fit(case.train, case.is_labelled).anomaly_score


def neighbours(case):
    from sklearn.neighbors import NearestNeighbors

    encode = encoder().fit(case.train).transform
    index = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(encode(case.train[~case.is_labelled]))
    return lambda rows: index.kneighbors(encode(rows))[0][:, -1]


def forest(case):
    model = fit_forest(case.train[~case.is_labelled], case.seed)
    return lambda rows: -model.score_samples(rows)


def lunar(case):
    from pyod.models.lunar import LUNAR

    encode = encoder().fit(case.train).transform
    model = LUNAR().fit(np.float32(encode(case.train)))
    return lambda rows: model.decision_function(np.float32(encode(rows)))


def catboost(case):
    from catboost import CatBoostClassifier

    encode = encoder().fit(case.train).transform
    model = CatBoostClassifier(300, random_seed=case.seed, silent=True, allow_writing_files=False)
    model.fit(encode(case.train), case.is_labelled.astype(int))
    return lambda rows: model.predict_proba(encode(rows))[:, 1]


USUAL = {"Detector": oddrow, "nearest neighbours": neighbours, "Isolation Forest": forest}
COMPARISON = {
    "clean": USUAL | {"Detector, no hint": partial(oddrow, hint=False), "LUNAR": lunar},
    "dirty": USUAL,
    "few": USUAL | {"CatBoost": catboost},
    "open": USUAL | {"CatBoost": catboost},
}


def measure(fit, case):
    start = time.perf_counter()
    scores = fit(case)(pd.concat(case.tests.values()))
    elapsed = time.perf_counter() - start
    kinds = np.repeat(list(case.tests), [len(rows) for rows in case.tests.values()])

    def against_normal(metric, kind):
        rows = np.isin(kinds, ["normal", kind])
        return 100 * metric(kinds[rows] == kind, scores[rows])

    if case.seen is None:
        figures = against_normal(roc_auc_score, "anomaly"), against_normal(average_precision_score, "anomaly")
    else:
        unseen = [against_normal(roc_auc_score, kind) for kind in case.tests if kind not in ("normal", case.seen)]
        figures = against_normal(roc_auc_score, case.seen), np.mean(unseen)
    return {"table": case.table, "first": figures[0], "second": figures[1], "seconds": elapsed}


def summarise(setting, results):
    by_table = results.groupby(["method", "table"], sort=False).mean(numeric_only=True)
    means = by_table.groupby("method", sort=False).mean().round(2)
    titles = ("AUROC, seen", "AUROC, unseen") if setting == "open" else ("AUROC", "average precision")
    print_table((setting, *titles, "seconds a case"), means.itertuples())
    first = by_table["first"].unstack("method")
    if "Detector" in first and len(peers := first.filter(regex="^(?!Detector)").columns):
        gaps = (first["Detector"] - first[peers].max(axis=1)).sort_values()
        losses = [f"{table} ({gap:.1f}, {first.loc[table, peers].idxmax()})" for table, gap in gaps.items() if gap < -2]
        print(f"Two points or more behind some peer: {', '.join(losses) or 'none'}\n", flush=True)


def draw(results, path):
    from matplotlib.figure import Figure

    from oddrow.triage.charts import NORMAL, ODD, tidied

    means = (
        results.groupby(["setting", "method", "table"]).mean(numeric_only=True).groupby(["setting", "method"]).mean()
    )
    panels = {
        "normal rows only": means.loc["clean", "first"].drop("Detector, no hint"),
        "unlabelled, with anomalies": means.loc["dirty", "first"],
        "ten labels": means.loc["few", "first"],
        "ten labels, new kinds": means.loc["open", "second"],
    }
    figure = Figure(figsize=(8, 3.4), dpi=130, layout="constrained")
    for ax, (title, figures) in zip(figure.subplots(2, 2, sharex=True).flat, panels.items(), strict=True):
        figures = figures.sort_values().rename({"Detector": "Oddrow"})
        bars = ax.barh(figures.index, figures - 50, left=50, color=np.where(figures.index == "Oddrow", ODD, NORMAL))
        ax.bar_label(bars, [f"{value:.1f}" for value in figures], padding=3)
        tidied(ax, "", "").set(xlim=(50, 100))
        ax.set_title(title, loc="left", fontsize=11)
    figure.supxlabel("mean AUROC (50 is chance)", fontsize=10)
    figure.savefig(path, metadata={"Software": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", nargs="+", choices=COMPARISON, default=list(COMPARISON))
    parser.add_argument("--methods", nargs="+", help="only these")
    parser.add_argument("--corpus", choices=("oddbench", "adbench"), default="oddbench")
    parser.add_argument("--csv", help="write every case's figures here")
    parser.add_argument("--picture", help="draw the comparison here")
    options, everything = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for setting in options.settings:
        methods = COMPARISON[setting]
        rows = [
            {"setting": setting, "method": name} | measure(fit, case)
            for case in cases(setting, options.corpus)
            for name, fit in methods.items()
            if name in (options.methods or methods)
        ]
        if rows:
            everything += rows
            summarise(setting, pd.DataFrame(rows))
    if options.csv:
        pd.DataFrame(everything).to_csv(options.csv, index=False)
    if options.picture:
        draw(pd.DataFrame(everything), options.picture)


if __name__ == "__main__":
    main()
