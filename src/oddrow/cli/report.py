"""`oddrow report`."""

from argparse import Namespace
from pathlib import Path

from oddrow.analysis.evaluation import Tally
from oddrow.analysis.report import Digest, Report
from oddrow.cli.inputs import label_reader, label_rule, open_model, open_table
from oddrow.cli.score import top_of
from oddrow.cli.scoring import each_scored
from oddrow.errors import InputError, counted, warn
from oddrow.terminal import note


def run(options: Namespace) -> None:
    model, top, rule = open_model(options), top_of(options), label_rule(options)
    with open_table(options, model, is_read_twice=top is not None) as table:
        labels_of = (lambda _: None) if options.label is None else label_reader(options.label, table)
        others = len(table.sources) - 1
        title = Path(table.sources[0].name).name + (f" and {counted(others, 'more file')}" if others else "")
        report = Report(model, title, None if options.label is None else Tally(rule))
        for digest in each_scored(model, table, top, lambda scored: Digest.of(model, scored, labels_of(scored.chunk))):
            report.add(digest)
    if not report.drift.rows:
        raise InputError(f"{title} has no rows")
    if report.tally and not report.tally.has_both_classes:
        if absent := rule.describe_absent(report.tally.found):
            raise InputError(absent)
        warn("the labels mark only one class, so the report has no curves")
    report.save(options.output, is_top=top is not None)
    note(f"Saved {options.output}: {report.flagged:,} of {counted(report.drift.rows, 'row')} flagged.")
