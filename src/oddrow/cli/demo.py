"""`oddrow demo`: the Wisconsin breast cancer table, which ships with scikit-learn."""

from argparse import Namespace

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer

from oddrow.cli.scan import describe_oddest
from oddrow.engine.fitting import fit
from oddrow.engine.request import FitRequest
from oddrow.engine.runners import Local
from oddrow.engine.scoring import Scored
from oddrow.files import check_output
from oddrow.methods.detector.recipe import DetectorRecipe
from oddrow.tables.labels import LabelRule
from oddrow.tables.memory import MemoryTable
from oddrow.tables.source import Chunk
from oddrow.terminal import show
from oddrow.triage.evaluation import Tally
from oddrow.triage.report import Digest, Report

_BENIGN_ROWS, _LABELS, _RATE = 200, 3, 0.05


def run(options: Namespace) -> None:
    check_output(options.output, [])
    cancer = load_breast_cancer()
    labels, rng = cancer.target_names[cancer.target], np.random.default_rng(0)
    table = pl.DataFrame(cancer.data, cancer.feature_names.tolist(), orient="row").with_columns(diagnosis=labels)
    benign, malignant = (rng.permutation(np.flatnonzero(labels == kind)) for kind in ("benign", "malignant"))
    train = np.r_[benign[:_BENIGN_ROWS], malignant[:_LABELS]]
    test = np.setdiff1d(np.arange(len(labels)), train)
    rule = LabelRule(("benign",), ("malignant",))
    request = FitRequest("detector", DetectorRecipe(), rule, "diagnosis", false_alarm_rate=_RATE)
    model = fit(Local(MemoryTable(table[train])), request)

    report = Report(model, "the Wisconsin breast cancer table", tally := Tally(rule))
    scored = Scored.of(model, Chunk(table[test], table[test], "breast cancer", test + 1, unit="row"))
    report.add(Digest.of(model, scored, "diagnosis"))
    report.save(options.output)
    result = tally.evaluation([])
    hits = round(result.recall * result.anomalies)
    show(
        [
            f"Oddrow learnt from {_BENIGN_ROWS} benign tumours and {_LABELS} malignant ones, "
            f"then judged {len(test)} others.",
            f"It flagged {hits} of the {result.anomalies} malignant tumours (AUROC {result.auroc:.3f}).",
            f"It also flagged {result.flagged - hits} of the {result.rows - result.anomalies} benign ones: "
            f"{result.false_alarm_rate:.1%}, where {_RATE:.0%} was allowed.",
            "",
            *describe_oddest(report.model, report.oddest.rows[:3]),
            "",
            f"Open {options.output} for the report. Then try your own table: oddrow scan FILE",
        ]
    )
