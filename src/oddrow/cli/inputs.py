"""From options to the things that commands work on: a model, a table, and where the work runs."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from sys import stdin
from tempfile import TemporaryDirectory

from oddrow.engine.runners import Local, Runner
from oddrow.files import check_output
from oddrow.model.fitted import FittedModel
from oddrow.model.saving import load_model
from oddrow.tables.packing import expand
from oddrow.tables.reading import FileTable
from oddrow.tables.source import ReadOptions


def open_model(options: Namespace) -> FittedModel:
    model = load_model(options.model)
    rate = getattr(options, "false_alarm_rate", None)
    return model if rate is None else model.at_rate(rate)


def read_options(options: Namespace, model: FittedModel | None = None) -> ReadOptions:
    given = (
        options.encoding,
        options.delimiter,
        options.decimal,
        options.header,
        options.sheet,
        options.skip_bad_lines,
    )
    return ReadOptions(*given, expected=model.dialect if model else None)


def input_paths(options: Namespace) -> list[str]:
    """The files, after checking that the output will not destroy one."""
    paths = expand(options.files)
    if output := getattr(options, "output", None):
        check_output(
            output, [*("/dev/stdin" if path == "-" else path for path in paths), getattr(options, "model", "")]
        )
    return paths


@contextmanager
def open_table(
    options: Namespace, model: FittedModel | None = None, is_read_twice: bool = False
) -> Iterator[FileTable]:
    """A pipe that must be read twice is first copied to a private folder."""
    paths = input_paths(options)
    if not is_read_twice or all(path != "-" and Path(path).is_file() for path in paths):
        yield FileTable(paths, read_options(options, model))
        return
    with TemporaryDirectory() as folder:
        names = {}
        for number, path in enumerate(paths):
            if path == "-" or not Path(path).is_file():
                paths[number] = str(Path(folder, str(number)))
                names[paths[number]] = "standard input" if path == "-" else path
                with (
                    stdin.buffer if path == "-" else Path(path).open("rb") as pipe,
                    Path(paths[number]).open("wb") as copy,
                ):
                    copyfileobj(pipe, copy)
        yield FileTable(paths, read_options(options, model), names)


def runner_of(options: Namespace, table: FileTable, shows_progress: bool = True) -> Runner:
    if address := getattr(options, "scheduler", None):
        from oddrow.engine.dask_files import OnScheduler

        return OnScheduler(table, address, folder=Path(options.output or table.paths[0]).resolve().parent)
    return Local(table, shows_progress and not table.is_live)
