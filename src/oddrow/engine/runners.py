"""Where the work on a table's chunks runs. The engine says what to do with one chunk, and a runner does it to all."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Protocol

from oddrow.errors import InputError
from oddrow.tables.source import Chunk, Dialect
from oddrow.terminal import progress
from oddrow.threads import cores, pipelined, serial_blas

type Work[Result] = Callable[[Chunk], Result]
type Merge[Result] = Callable[[Iterable[Result]], Result | None]  # None for no results


class Table(Protocol):
    """Files, or a table in memory."""

    @property
    def name(self) -> str: ...

    @property
    def dialect(self) -> Dialect: ...

    @property
    def reads_ahead(self) -> bool:
        """Whether to work on several chunks at once."""

    @property
    def is_live(self) -> bool:
        """Whether it can be read only once, as a pipe can."""

    def chunks(self) -> Iterator[Chunk]: ...


class Runner(Protocol):
    """`title` names the work in a progress bar."""

    @property
    def table(self) -> Table:
        """For its name and dialect. Its rows may be elsewhere."""

    @property
    def folder(self) -> Path | None:
        """Where scratch files are in sight of the workers; None for the system's temporary folder."""

    def each[Result](self, work: Work[Result], title: str) -> Iterator[Result]:
        """The result of each chunk, in order."""

    def merged[Result](self, work: Work[Result], merge: Merge[Result], title: str) -> Result | None:
        """All results as one. `merge` may be applied to runs of them, and again to what it gave."""


def piecewise[Result](work: Work[Result], chunk: Chunk) -> list[Result]:
    """The result for the chunk. Of a live stream, a row that the work refuses is reported, and the rest go on."""
    try:
        return [work(chunk)]
    except InputError as error:
        if chunk.reject is None:
            raise
        if (half := len(chunk.lines) // 2) == 0:
            chunk.reject(int(chunk.lines[0]), str(error))
            return []
    return [*piecewise(work, chunk.part(slice(half))), *piecewise(work, chunk.part(slice(half, None)))]


@dataclass(frozen=True)
class Spans:
    """Where each source's rows lie in the whole table, as a first reading found."""

    rows: dict[int, range]

    @classmethod
    def of(cls, sizes: Mapping[int, int]) -> Spans:
        ends = accumulate(sizes.values())
        return cls({source: range(end - sizes[source], end) for source, end in zip(sizes, ends, strict=True)})

    def start_of(self, chunk: Chunk) -> int:
        source, before = chunk.position
        span = self.rows.get(source, range(0))
        if before + len(chunk.lines) > len(span):
            raise InputError(f"{chunk.source} grew while it was read; this needs a finished file")
        return span.start + before


@dataclass(frozen=True)
class Local:
    """On this machine's cores, in bounded memory."""

    table: Table
    shows_progress: bool = False
    folder: Path | None = None
    watch: Callable[[str, int], None] = lambda title, rows: None  # is told how far each reading has come

    def each[Result](self, work: Work[Result], title: str = "") -> Iterator[Result]:
        chunks = self._watched(title)
        with serial_blas():
            yield from pipelined(work, chunks, cores()) if self.table.reads_ahead else map(work, chunks)

    def merged[Result](self, work: Work[Result], merge: Merge[Result], title: str = "") -> Result | None:
        # Nobody waits for one chunk's result here, so even a pipe is read ahead.
        return merge(pipelined(work, self._watched(title), cores()))

    def _watched(self, title: str) -> Iterator[Chunk]:
        rows = 0
        with progress(title, None, self.shows_progress) as advance:
            for chunk in self.table.chunks():
                yield chunk
                rows += chunk.frame.height
                advance(0, f"{rows:,} rows")
                self.watch(title, rows)
