"""What every reader gives: a source of chunks, and the dialect in which its rows were saved."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from oddrow.errors import InputError, option, warn


@dataclass(frozen=True)
class Dialect:
    """How a text file spells its rows. A model keeps it, to read a stream that starts with no header."""

    names: tuple[str, ...]
    delimiter: str = ","
    quote: str | None = '"'
    decimal: str | None = None
    comment: str | None = None
    padded: bool = False
    spaced_tabs: bool = False  # some published Zeek logs split their last fields with three spaces


@dataclass(frozen=True)
class ReadOptions:
    """None means: find out from the file. `expected` is the dialect of a model's training file."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None
    skip_bad_lines: bool = False
    expected: Dialect | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError("decimal must be '.' or ','")
        if self.delimiter is not None and (len(self.delimiter.encode()) != 1 or self.delimiter in '\r\n"'):
            raise InputError("the delimiter must be one ASCII character, and not a quote or a line end")

    def bad_line(self, source: str, line: int, fault: str) -> None:
        if not self.skip_bad_lines:
            remedy = option("skip_bad_lines=True", "--skip-bad-lines")
            raise InputError(f"{source}, line {line:,}: {fault}; mend it or pass {remedy}")
        warn(f"{source}, line {line:,}: {fault}; skipped")


@dataclass(frozen=True)
class Chunk:
    """`frame` holds the cells as they came; `values` the same rows flat, with plain decimal points."""

    frame: pl.DataFrame
    values: pl.DataFrame
    source: str
    lines: np.ndarray
    is_sparse: bool = False  # an absent column is blank, not missing
    unit: str = "line"
    position: tuple[int, int] = (0, 0)  # which source, and how many of its rows came before

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]:,}"

    def part(self, rows: slice) -> "Chunk":
        return replace(self, frame=self.frame[rows], values=self.values[rows], lines=self.lines[rows])


@dataclass
class Source:
    """One table. `headings` are the names as the file spells them, where that differs."""

    name: str
    schema: pl.Schema
    chunks: Callable[[], Iterator[Chunk]]
    dialect: Dialect | None = None
    headings: dict[str, str] = field(default_factory=dict)
