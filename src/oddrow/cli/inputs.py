"""From options to the things that commands work on: a table, a model, a rule for labels."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import copyfileobj
from sys import stdin
from tempfile import TemporaryDirectory

import polars as pl

from oddrow.errors import InputError
from oddrow.files import check_output
from oddrow.model.model import Model
from oddrow.tables.frames import as_text
from oddrow.tables.labels import LabelRule
from oddrow.tables.names import column_named, find
from oddrow.tables.packing import expand
from oddrow.tables.reading import Table
from oddrow.tables.source import Chunk, ReadOptions
from oddrow.terminal import progress


def open_model(options: Namespace) -> Model:
    model = Model.load(options.model)
    rate = getattr(options, "false_alarm_rate", None)
    return model if rate is None else replace(model, false_alarm_rate=rate)


def read_options(options: Namespace, model: Model | None = None) -> ReadOptions:
    given = (
        options.encoding,
        options.delimiter,
        options.decimal,
        options.header,
        options.sheet,
        options.skip_bad_lines,
    )
    return ReadOptions(*given, expected=model.reading_dialect if model else None)


def input_paths(options: Namespace) -> list[str]:
    """The files, after checking that the output will not destroy one."""
    paths = expand(options.files)
    if output := getattr(options, "output", None):
        check_output(
            output, [*("/dev/stdin" if path == "-" else path for path in paths), getattr(options, "model", "")]
        )
    return paths


@contextmanager
def open_table(options: Namespace, model: Model | None = None, is_read_twice: bool = False) -> Iterator[Table]:
    """A pipe that must be read twice is first copied to a private folder."""
    paths = input_paths(options)
    if not is_read_twice or all(path != "-" and Path(path).is_file() for path in paths):
        yield Table(paths, read_options(options, model))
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
        yield Table(paths, read_options(options, model), names)


def watched(table: Table, title: str, show: bool = True) -> Iterator[Chunk]:
    rows = 0
    with progress(title, None, show and not table.is_live) as advance:
        for chunk in table.chunks():
            yield chunk
            rows += chunk.frame.height
            advance(0, f"{rows:,} rows")


def label_rule(options: Namespace) -> LabelRule:
    if options.label is None and (options.normal or options.anomaly):
        raise InputError("--normal and --anomaly need --label, to name the column that holds them")
    if options.label is not None and not (options.normal or options.anomaly):
        raise InputError("--label needs --normal or --anomaly, to say what its values mean")
    return LabelRule(
        tuple(options.normal), tuple(options.anomaly), rest_are_anomalies=not options.anomaly and bool(options.normal)
    )


def label_reader(label: str, table: Table) -> Callable[[Chunk], pl.Series]:
    """A file without the column is unlabelled, but some file must have it."""
    name = column_named(label, table.flat_names)

    def labels_of(chunk: Chunk) -> pl.Series:
        found = find(name, chunk.values.columns)
        return (
            as_text(chunk.values[found]) if found else pl.repeat(None, chunk.frame.height, dtype=pl.String, eager=True)
        )

    return labels_of
