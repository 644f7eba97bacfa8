"""`oddrow evaluate`."""

import json
from argparse import Namespace

from oddrow.cli.describe import warn_of_shortfall
from oddrow.cli.inputs import open_model, open_table, runner_of
from oddrow.cli.requests import label_column, label_rule, top_of
from oddrow.columns.amounts import amount, length_of_time
from oddrow.model.calibration import percent
from oddrow.terminal import note, show, tabulated
from oddrow.triage.evaluation import Evaluation, tally_of


def run(options: Namespace) -> None:
    model, top, rule = open_model(options), top_of(options), label_rule(options)
    with open_table(options, model, is_read_twice=top is not None) as table:
        label = label_column(options, table)
        warn_of_shortfall(model, top)
        tally = tally_of(model, runner_of(options, table), rule, label, top)
    evaluation = tally.evaluation(model.training.anomaly_kinds)
    show(json.dumps(evaluation.as_dict(), indent=2).splitlines() if options.json else describe(evaluation))
    if closing := table.closing("", evaluation.rows + evaluation.unlabelled):
        note(closing)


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
    if found := result.incidents:
        figures.append(("incidents found", f"{found.found:,} of {found.labelled:,}"))
        if found.median_delay_seconds is not None:
            figures.append(("median delay", length_of_time(found.median_delay_seconds)))
        daily = "" if found.false_per_day is None else f" ({amount(found.false_per_day)} a day)"
        figures.append(("false incidents", f"{found.false:,}{daily}"))
    kinds = [
        (kind.name, f"{kind.rows:,}", f"{kind.recall:.3f}", "seen" if kind.seen_in_training else "never seen")
        for kind in result.kinds
    ]
    return [
        *tabulated(figures[0], figures[1:], "<<"),
        "",
        *tabulated(("kind", "rows", "recall", "in training"), kinds, "<>><"),
    ]
