"""`oddrow score`."""

import sys
from argparse import Namespace

from oddrow.cli.describe import warn_of_shortfall
from oddrow.cli.inputs import open_model, open_table, runner_of
from oddrow.cli.requests import output_of, top_of
from oddrow.engine.scoring import score
from oddrow.tables.writing import format_of
from oddrow.terminal import note


def run(options: Namespace) -> None:
    model, top = open_model(options), top_of(options)
    format_of(options.output, options.format)
    with open_table(options, model, is_read_twice=top is not None) as table:
        output = output_of(options, model, table)
        # A bar would garble rows that go to the same terminal.
        runner = runner_of(options, table, shows_progress=bool(options.output) or not sys.stdout.isatty())
        warn_of_shortfall(model, top)
        drift = output.write(score(model, runner, output.encode, top))
    note(drift.describe(model, "over the threshold" if top else "flagged"))
