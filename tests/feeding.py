"""Reading bytes as a file or as a pipe, in pieces of any size, and seeing what came of each line."""

import os
import tempfile
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from unittest import mock

import polars as pl

from oddrow.errors import collecting_warnings
from oddrow.tables import packing
from oddrow.tables.account import Account
from oddrow.tables.finding import File, Found
from oddrow.tables.joining import joined
from oddrow.tables.reading import FileTable
from oddrow.tables.source import ReadOptions

PAUSE = b""


@dataclass
class Reading:
    frame: pl.DataFrame  # the cells as they came
    values: pl.DataFrame
    lines: list[int]
    account: Account
    notes: list[str]

    @property
    def aside(self):
        """The numbers of the lines that are no rows, by why."""
        return {why.name: sorted(line for run in runs for line in run) for why, runs in self.account.runs.items()}


def cut(content, sizes):
    at = 0
    for size in cycle(sizes):
        if at >= len(content):
            return
        yield content[at : at + size]
        at += size


def table_of_pipe(pieces, **options):
    def arrivals(descriptor):
        os.close(descriptor)
        return iter(pieces)

    with mock.patch.object(packing, "arrivals", arrivals):
        return FileTable(Found([File(os.devnull, "input")]), ReadOptions(**options))


def read(content, sizes=(10**9,), is_piped=False, **options):
    content = content.encode() if isinstance(content, str) else content
    if is_piped:
        return _reading(table_of_pipe(cut(content, sizes), **options))
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(packing, "_read", side_effect=lambda _: cut(content, sizes)),
    ):
        (path := Path(folder, "input")).write_bytes(content)
        return _reading(FileTable(Found([File(str(path), "input")]), ReadOptions(**options)))


def _reading(table):
    with collecting_warnings() as notes:
        chunks = list(table.chunks())
    frame, values = (
        joined([getattr(chunk, part) for chunk in chunks] or [pl.DataFrame()]) for part in ("frame", "values")
    )
    return Reading(frame, values, [line for chunk in chunks for line in chunk.lines.tolist()], table.accounts[0], notes)
