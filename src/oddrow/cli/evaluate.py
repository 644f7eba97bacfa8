"""`oddrow evaluate`."""

import json
from argparse import Namespace

from oddrow.analysis.evaluation import Evaluation, Tally
from oddrow.cli.inputs import label_reader, label_rule, open_model, open_table
from oddrow.cli.score import top_of
from oddrow.cli.scoring import each_scored
from oddrow.model.calibration import percent
from oddrow.terminal import show, tabulated


def run(options: Namespace) -> None:
    model, top, tally = open_model(options), top_of(options), Tally(label_rule(options))
    with open_table(options, model, is_read_twice=top is not None) as table:
        labels_of = label_reader(options.label, table)
        for part in each_scored(
            model, table, top, lambda scored: (scored.scores, scored.flagged, labels_of(scored.chunk))
        ):
            tally.add(*part)
    evaluation = tally.evaluation(model.training.anomaly_kinds)
    show(json.dumps(evaluation.as_dict(), indent=2).splitlines() if options.json else describe(evaluation))


def describe(result: Evaluation) -> list[str]:
    figures = [
        ("rows", f"{result.rows:,}" + (f" (and {result.unlabelled:,} unlabelled)" if result.unlabelled else "")),
        ("anomalies", f"{result.anomalies:,}"),
        ("AUROC", f"{result.auroc:.4f}"),
        ("average precision", f"{result.average_precision:.4f}"),
        ("flagged", f"{result.flagged:,}"),
        ("precision", f"{result.precision:.4f}"),
        ("recall", f"{result.recall:.4f}"),
        ("F1", f"{result.f1:.4f}"),
        ("false-alarm rate", percent(result.false_alarm_rate)),
    ]
    kinds = [
        (kind.name, f"{kind.rows:,}", f"{kind.recall:.3f}", "seen" if kind.seen_in_training else "never seen")
        for kind in result.kinds
    ]
    return [
        *tabulated(figures[0], figures[1:], "<<"),
        "",
        *tabulated(("kind", "rows", "recall", "in training"), kinds, "<>><"),
    ]
