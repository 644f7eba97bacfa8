"""`oddrow fit`."""

from argparse import Namespace

from oddrow.cli.describe import describe_columns, describe_training
from oddrow.cli.fitting import fit_table
from oddrow.cli.inputs import open_table
from oddrow.terminal import note


def run(options: Namespace) -> None:
    with open_table(options) as table:
        model = fit_table(options, table)
    model.save(options.output)
    for line in [*describe_columns(model), *describe_training(model), f"Saved {options.output}."]:
        note(line)
