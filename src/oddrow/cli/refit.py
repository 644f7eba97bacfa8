"""`oddrow refit`."""

from argparse import Namespace

from oddrow.cli.inputs import open_model, open_table, runner_of, verdict_file_of
from oddrow.errors import counted
from oddrow.model.saving import save_model
from oddrow.terminal import note
from oddrow.triage.changes import describe_changes
from oddrow.triage.refitting import refit
from oddrow.triage.verdicts.file import read_verdicts


def run(options: Namespace) -> None:
    old = open_model(options)
    if (own_file := verdict_file_of(options, old)).is_file():
        options.verdicts = own_file
    verdicts = read_verdicts(options.verdicts)
    with open_table(options, old, is_read_twice=True) as table:
        runner = runner_of(options, table)
        new = refit(old, runner, verdicts)
        changes = describe_changes(old, new, runner, verdicts)
    save_model(new, options.output)
    if verdicts.path is not None:
        note(f"Read {counted(len(verdicts.entries), 'verdict or rule', 'verdicts and rules')} from {verdicts.path}.")
    for line in [*changes, table.closing(f"Saved {options.output}.")]:
        note(line)
