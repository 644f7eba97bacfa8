"""From options to the things that commands work on: a model, a table, and where the work runs."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import copyfileobj
from sys import stdin
from tempfile import TemporaryDirectory

from oddrow.engine.runners import Local, Runner
from oddrow.errors import InputError, counted, quoted
from oddrow.files import check_output
from oddrow.model.fitted import FittedModel
from oddrow.model.saving import load_model
from oddrow.tables.finding import File, find_files
from oddrow.tables.reading import FileTable
from oddrow.tables.source import ReadOptions
from oddrow.triage.verdicts.file import SUFFIX, remembered_file


def open_model(options: Namespace) -> FittedModel:
    model = load_model(options.model)
    rate = getattr(options, "false_alarm_rate", None)
    return model if rate is None else model.at_rate(rate)


def verdict_file_of(options: Namespace, model: FittedModel) -> Path:
    """The one that was named, or that the model learnt from, or else one named after the model, which may not exist."""
    if options.verdicts:
        return Path(options.verdicts)
    if (remembered := remembered_file(model, options.model)) is None:
        return Path(options.model).with_suffix(SUFFIX)
    if not remembered.is_file():
        raise InputError(
            f"{options.model} learnt from the verdicts in {quoted(remembered.name)}, which is neither beside it "
            "nor in this folder; name their file with --verdicts"
        )
    return remembered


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


def check_not_an_input(path: str, options: Namespace, files: list[File]) -> None:
    inputs = ["/dev/stdin" if file.path == "-" else file.path for file in files]
    check_output(path, [*inputs, *(getattr(options, name, None) or "" for name in ("model", "verdicts"))])


@contextmanager
def open_table(
    options: Namespace, model: FittedModel | None = None, is_read_twice: bool = False
) -> Iterator[FileTable]:
    """A pipe that must be read twice is first copied to a private folder."""
    found = find_files(options.files)
    # Rows that the shell appends to an input would be read again, without end.
    if (output := getattr(options, "output", None)) or Path("/dev/stdout").is_file():
        check_not_an_input(output or "/dev/stdout", options, found.files)
    with ExitStack() as copies:
        if is_read_twice:
            found = replace(found, files=[_copied(file, copies) if file.is_pipe else file for file in found.files])
        table = FileTable(found, read_options(options, model))
        table.report_skipped()
        yield table


def _copied(file: File, cleanup: ExitStack) -> File:
    path = Path(cleanup.enter_context(TemporaryDirectory()), "copy")
    with stdin.buffer if file.path == "-" else Path(file.path).open("rb") as pipe, path.open("wb") as copy:
        copyfileobj(pipe, copy)
    return File(str(path), file.name)


def runner_of(options: Namespace, table: FileTable, shows_progress: bool = True) -> Runner:
    if address := getattr(options, "scheduler", None):
        from oddrow.engine.dask_files import OnScheduler

        return OnScheduler(table, address, folder=Path(options.output or table.files[0].path).resolve().parent)
    return Local(table, shows_progress and not table.is_live)


def title_of(table: FileTable) -> str:
    """For a page, which keeps no folders."""
    others = len(table.sources) - 1
    return Path(table.sources[0].name).name + (f" and {counted(others, 'more file')}" if others else "")
