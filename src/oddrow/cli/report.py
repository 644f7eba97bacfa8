"""`oddrow report`."""

from argparse import Namespace

from oddrow.cli.describe import warn_of_shortfall
from oddrow.cli.inputs import open_model, open_table, runner_of, title_of
from oddrow.cli.requests import label_column, label_rule, top_of
from oddrow.errors import InputError, counted, warn
from oddrow.terminal import note
from oddrow.triage.report import Report
from oddrow.triage.verdicts.file import read_verdicts


def run(options: Namespace) -> None:
    model, top, rule = open_model(options), top_of(options), label_rule(options)
    verdicts = read_verdicts(options.verdicts)
    with open_table(options, model, is_read_twice=top is not None or model.timeline is not None) as table:
        label, title = label_column(options, table), title_of(table)
        warn_of_shortfall(model, top)
        report = Report.of(model, title, runner_of(options, table), rule, label, top, verdicts)
    if not report.drift.rows:
        raise InputError(f"{title} has no rows")
    if report.tally and not report.tally.has_both_classes:
        if absent := rule.describe_absent(report.tally.found):
            raise InputError(absent)
        warn("the labels mark only one class, so the report has no curves")
    report.save(options.output, is_top=top is not None)
    summary = f"Saved {options.output}: {report.flagged:,} of {counted(report.drift.rows, 'row')} flagged."
    note(table.closing(summary, report.drift.rows))
