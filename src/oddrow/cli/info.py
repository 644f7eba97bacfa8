"""`oddrow info`."""

from argparse import Namespace

from oddrow.cli.describe import describe_columns, describe_each_column, describe_training
from oddrow.cli.inputs import open_model
from oddrow.model.saving import identity_of
from oddrow.terminal import show


def run(options: Namespace) -> None:
    model = open_model(options)
    show(
        [
            f"Id: {identity_of(options.model)}",
            *describe_training(model),
            "",
            *describe_columns(model),
            "",
            *describe_each_column(model),
        ]
    )
