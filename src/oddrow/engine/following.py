"""Giving each chunk the context of its rows, as if the whole table had come in time order."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from oddrow.context.keys import mixed
from oddrow.context.memory import BLOCK_ROWS
from oddrow.context.order import OrderCheck, is_in_order, time_order
from oddrow.context.timeline import Timeline
from oddrow.context.windows import Context, Readings, State
from oddrow.engine.runners import Local, Merge, Runner, Spans, Table, Work, piecewise
from oddrow.maths.fingerprints import fingerprints
from oddrow.tables.reading import FileTable
from oddrow.tables.source import Chunk, Dialect


class OutOfOrderError(Exception):
    """A table that was hoped to be in order was not, so what came of it is void."""


@dataclass(frozen=True)
class Following:
    """A runner whose chunks have their `context`.

    A table that is in order, and on this machine, flows through the windows in bounded memory. Of any other, the few
    columns that the windows need are gathered and sorted first.
    """

    runner: Runner
    timeline: Timeline
    state: State | None = None  # to go on from, and to move on
    as_they_come: bool = False  # whatever the rows' order
    is_hopeful: bool = False  # check the order along the way, which saves a reading but may raise OutOfOrderError
    is_copy: Callable[[Chunk], np.ndarray] | None = None  # rows that may repeat others, and then count only once
    shelf: Shelf | None = None  # the context, if it has been gathered already

    @property
    def table(self) -> Table:
        return self.runner.table

    @property
    def folder(self) -> Path | None:
        return self.runner.folder

    def each[Result](self, work: Work[Result], title: str) -> Iterator[Result]:
        with self._prepared(work) as (runner, work):
            yield from runner.each(work, title)

    def merged[Result](self, work: Work[Result], merge: Merge[Result], title: str) -> Result | None:
        with self._prepared(work) as (runner, work):
            return runner.merged(work, merge, title)

    def gathered(self, path: Path | None = None) -> Shelf:
        """The context of every row, in memory or in a file."""
        timeline, is_copy = self.timeline, self.is_copy
        parts = list(
            self.runner.each(
                lambda chunk: (
                    chunk.position[0],
                    timeline.read(chunk),
                    is_copy(chunk) if is_copy else np.zeros(len(chunk.lines), bool),
                ),
                "Ordering",
            )
        )
        sizes: Counter[int] = Counter()
        for source, readings, _ in parts:
            sizes[source] += len(readings)
        kind, count = timeline.windows.context_type(), sizes.total()
        if not count:
            return Shelf(Spans.of(sizes), kind, np.zeros(0, kind))
        readings, are_copies = (np.concatenate([part[at] for part in parts]) for at in (1, 2))
        del parts
        originals, order = _originals(readings, are_copies), np.arange(count)
        if not self.as_they_come and (are_copies.any() or not is_in_order([readings["time"]])):
            order = time_order(readings["time"])
        order, state = order[originals[order] == order], self.state or State()
        context = np.zeros(count, kind) if path is None else np.memmap(path, kind, "w+", shape=count)
        for start in range(0, len(order), BLOCK_ROWS):
            rows = order[start : start + BLOCK_ROWS]
            context[rows] = timeline.windows.step(state, readings[rows])
        context[are_copies] = context[originals[are_copies]]
        if isinstance(context, np.memmap):
            context.flush()  # for workers on other machines
        return Shelf(Spans.of(sizes), kind, path or context)

    @cached_property
    def _flows(self) -> bool:
        if not isinstance(self.runner, Local) or self.is_copy:
            return False
        is_trusted = self.as_they_come or self.is_hopeful or self.table.is_live
        return is_trusted or is_in_order(self.runner.each(self.timeline.times, "Ordering"))

    @contextmanager
    def _prepared[Result](self, work: Work[Result]) -> Iterator[tuple[Runner, Work[Result]]]:
        if (known := self.shelf) is not None:
            yield self.runner, lambda chunk: work(known.given_to(chunk))
            return
        if self._flows:
            assert isinstance(self.runner, Local)
            yield (
                replace(self.runner, table=_Flowing(self.table, self.timeline, self.state or State(), self.is_hopeful)),
                work,
            )
            return
        with TemporaryDirectory(dir=self.folder, prefix=".oddrow-") as folder:
            shelf = self.gathered(Path(folder, "context") if isinstance(self.table, FileTable) else None)
            yield self.runner, lambda chunk: work(shelf.given_to(chunk))


@dataclass(frozen=True)
class Shelf:
    """The context of a whole table, where a chunk finds its own by its position."""

    spans: Spans
    kind: np.dtype
    content: Context | Path

    def given_to(self, chunk: Chunk) -> Chunk:
        start, count = self.spans.start_of(chunk), len(chunk.lines)
        if isinstance(self.content, Path):
            return replace(
                chunk, context=np.fromfile(self.content, self.kind, count, offset=start * self.kind.itemsize)
            )
        return replace(chunk, context=self.content[start : start + count])


@dataclass(frozen=True)
class _Flowing:
    table: Table
    timeline: Timeline
    state: State
    checks_order: bool

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def dialect(self) -> Dialect:
        return self.table.dialect

    @property
    def reads_ahead(self) -> bool:
        return self.table.reads_ahead

    @property
    def is_live(self) -> bool:
        return self.table.is_live

    def chunks(self) -> Iterator[Chunk]:
        check = OrderCheck()
        parts = (piecewise(lambda part: (part, self.timeline.read(part)), chunk) for chunk in self.table.chunks())
        for chunk, readings in chain.from_iterable(parts):
            self.state.is_settled = False
            if self.checks_order:
                check.add(readings["time"])
            yield replace(chunk, context=self.timeline.windows.step(self.state, readings))
            self.state.is_settled = not self.reads_ahead
        if not check.is_in_order:
            raise OutOfOrderError


def _originals(readings: Readings, may_be_copy: np.ndarray) -> np.ndarray:
    """For each row, the row that it repeats, or itself."""
    rows = np.arange(len(readings))
    if not may_be_copy.any() or may_be_copy.all():
        return rows
    hashes = mixed(readings["time"].round(3).view(np.uint64)) + fingerprints(readings["numbers"])
    for keys in readings["keys"].T:
        hashes = mixed(hashes + keys)
    known, first = np.unique(hashes[~may_be_copy], return_index=True)
    places = np.searchsorted(known[:-1], hashes)
    return np.where(may_be_copy & (known[places] == hashes), rows[~may_be_copy][first[places]], rows)
