"""`oddrow fit`."""

from argparse import Namespace

from oddrow.cli.describe import describe_columns, describe_training
from oddrow.cli.inputs import open_table, runner_of
from oddrow.cli.requests import fit_request
from oddrow.engine.fitting import fit
from oddrow.model.saving import save_model
from oddrow.terminal import note
from oddrow.triage.verdicts.file import read_verdicts
from oddrow.triage.verdicts.teaching import FromVerdicts


def run(options: Namespace) -> None:
    teacher = FromVerdicts(read_verdicts(options.verdicts))
    with open_table(options, is_read_twice=not options.rows_only) as table:
        model = fit(runner_of(options, table), fit_request(options, table), needs_labels=True, teacher=teacher)
    save_model(model, options.output)
    for line in [
        *describe_columns(model),
        *describe_training(model),
        table.closing(f"Saved {options.output}."),
    ]:
        note(line)
