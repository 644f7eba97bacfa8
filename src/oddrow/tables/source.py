"""What every reader gives: a source of chunks, and the dialect in which its rows were saved."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from oddrow.errors import InputError
from oddrow.tables.account import Account
from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.declared import Declared
from oddrow.tables.names import find
from oddrow.tables.series import as_text


class Dialect(msgspec.Struct, frozen=True):
    """How a table spells its rows. A model keeps it, to read a stream with no header, or a number like 1,234."""

    names: tuple[str, ...]
    delimiter: str = ","
    quote: str | None = '"'
    decimal: str | None = None
    comment: str | None = None
    padded: bool = False
    spaced_tabs: bool = False  # some published Zeek logs split their last fields with three spaces
    declared: dict[str, Declared] | None = {}  # by a Zeek or ARFF header; None in models that never read those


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

    def marks(self, trusts_points: bool = True) -> DecimalMarks:
        """Fresh ones, for one reading of a format that has no dialect of its own."""
        return DecimalMarks(self.decimal, self.expected.decimal if self.expected else None, trusts_points=trusts_points)


@dataclass(frozen=True)
class Chunk:
    """`frame` holds the cells as they came; `values` the same rows flat, with plain decimal points.

    A row's identity is its `position`, whichever way the table was cut into chunks; users know it by its `place`.
    """

    frame: pl.DataFrame
    values: pl.DataFrame
    source: str
    lines: np.ndarray
    is_sparse: bool = False  # an absent column is blank, not missing
    unit: str = "line"
    position: tuple[int, int] = (0, 0)  # which source, and how many of its rows came before
    decimal: str | None = None  # the mark that the source's text has shown so far
    has_names: bool = True
    given_labels: pl.Series | None = None  # from outside the table, as Python's `y`
    declared: Mapping[str, Declared] = field(default_factory=dict)  # by the file's header, beyond the frame's types
    context: np.ndarray | None = None  # a record for each row, of what a timeline's windows held when it came
    is_typed: bool = True  # its format tells text from numbers, as CSV and logs do not
    unset: str | None = None  # how its format spells a cell that has no value, as logs do with '-'
    reject: Callable[[int, str], None] | None = None  # of a live stream: reports a line that cannot be scored, and why

    def place(self, row: int) -> str:
        return f"{self.where} {self.lines[row]:,}"

    def without_folders(self) -> Chunk:
        """For places that go into a page or a file, which may be shared."""
        return replace(self, source=Path(self.source).name)

    @property
    def where(self) -> str:
        return f"{self.source}, {self.unit}" if self.source else self.unit

    def find(self, column: str | None) -> str | None:
        """As this chunk spells it. A matrix has no names of its own to be found by."""
        return find(column, self.values.columns) if column is not None and self.has_names else None

    def labels(self, column: str | None) -> pl.Series | None:
        """As text. None if the rows have none, as in a file that lacks the column."""
        name = self.find(column)
        return as_text(self.values[name]) if name and self.given_labels is None else self.given_labels

    def part(self, rows: slice) -> Chunk:
        source, before = self.position
        return replace(
            self,
            frame=self.frame[rows],
            values=self.values[rows],
            lines=self.lines[rows],
            position=(source, before + rows.indices(len(self.lines))[0]),
            given_labels=None if self.given_labels is None else self.given_labels[rows],
            context=None if self.context is None else self.context[rows],
        )


@dataclass(frozen=True)
class Source:
    """One table. `chunks` gives none that is empty, and tells the account of each line that is no row."""

    name: str
    schema: Callable[[], pl.Schema]
    chunks: Callable[[Account], Iterator[Chunk]]
    dialect: Dialect | None = None
    headings: dict[str, str] = field(default_factory=dict)  # the names as the file spells them
    unit: str = "line"
    is_live: bool = False
    is_sparse: bool = False  # each row has its own keys
    is_log: bool = False  # many programs write it and nobody mends it, so a bad line is only reported


def with_points(
    chunk: Chunk, marks: DecimalMarks, account: Account, except_for: Container[str] = (), may_have_commas: bool = True
) -> Chunk:
    """With the numbers among its values rewritten. Of a live stream, an unclear one is left to its own row."""
    marks.on_guess, marks.refuses_unclear = account.note, not account.is_watched
    return replace(chunk, values=marks.apply(chunk.values, except_for, may_have_commas), decimal=marks.usual)
