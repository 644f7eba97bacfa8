"""`oddrow export`."""

from argparse import Namespace

from oddrow.cli.inputs import open_model
from oddrow.errors import counted
from oddrow.files import check_output
from oddrow.terminal import note


def run(options: Namespace) -> None:
    check_output(options.output, [options.model])
    model = open_model(options)
    from oddrow.export import to_onnx

    to_onnx(model, options.output)
    note(f"Saved {options.output}, with {counted(len(model.schema.used), 'input')} named as the columns are.")
