"""What DVAGMM's energy and the checks of single cells each give on Arrhythmia, beside a plain histogram score."""

import warnings

import numpy as np
from common import print_table

from oddrow import DVAGMM
from oddrow.engine.scoring import score
from oddrow.papers.comparison import SETS, split
from oddrow.papers.trials import Schedule, judge

BINS = 10


def histogram_score(train, test):
    """The sum over columns of the surprise of each cell's bin."""
    total = np.zeros(len(test))
    for known, cells in zip(train.T, test.T, strict=True):
        counts, edges = np.histogram(known, BINS)
        inside = counts[np.searchsorted(edges[1:-1], cells, "right")]
        total -= np.log(np.where((cells < edges[0]) | (cells > edges[-1]), 0, inside) + 0.5)
    return total


def f1_of_each(schedule, run):
    train, test = split("Arrhythmia", 0.0, schedule, run)
    model = schedule.applied(DVAGMM(), run).fit(train.rows).model_
    (scored,) = score(model, model.runner(test.rows), lambda scored: scored)
    scores = {
        "energy alone": model.scorer.method_scores(scored.features),
        "cells alone": model.scorer.strongest(scored.features),
        "DVAGMM()": scored.scores,
        "histograms": histogram_score(train.rows.to_numpy(), test.rows.to_numpy()),
    }
    return {name: judge(one, test.labels, SETS["Arrhythmia"].flagged_share)["f1"] for name, one in scores.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = [f1_of_each(Schedule(), run) for run in Schedule().seeds]
    print_table(list(runs[0]), [[f"{np.mean([run[name] for run in runs]):.3f}" for name in runs[0]]])
