"""Files on a Dask cluster. Each file is a task, which runs the local code on a worker.

Workers read the files where the client sees them, and leave their results in a private folder beside the output.
A task can be run again at any time, so a lost worker loses and repeats nothing.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from oddrow.engine.dask_tasks import Task, merged_as_tree
from oddrow.engine.runners import Local, Merge, Work
from oddrow.errors import InputError, warn
from oddrow.files import replacing
from oddrow.tables.reading import FileTable
from oddrow.tables.source import Chunk
from oddrow.terminal import progress


@dataclass(frozen=True)
class OnScheduler:
    table: FileTable
    address: str
    folder: Path

    def each[Result](self, work: Work[Result], title: str) -> Iterator[Result]:
        with TemporaryDirectory(dir=self.folder, prefix=".oddrow-") as folder, self._connected() as client:
            spools = [Path(folder, str(number)) for number in range(len(self.table.paths))]
            tasks = (Task(_spool, share, work, spool) for share, spool in zip(self._shares(), spools, strict=True))
            futures = [client.submit(task, pure=False, priority=-at) for at, task in enumerate(tasks)]
            for count, spool in zip(_results(futures, title), spools, strict=True):
                with spool.open("rb") as file:
                    for _ in range(count):
                        yield pickle.load(file)
                spool.unlink()

    def merged[Result](self, work: Work[Result], merge: Merge[Result], title: str) -> Result | None:
        with self._connected() as client:
            submit = partial(client.submit, pure=False)
            futures = [submit(Task(Local(share).merged, work, merge)) for share in self._shares()]
            futures = [merged_as_tree(futures, merge, submit)]
            (result,) = _results(futures, title)
            return result

    def _shares(self) -> list[_Share]:
        return [_Share(self.table, at) for at in range(len(self.table.paths))]

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        if self.table.is_live:
            raise InputError("a cluster reads files, not a pipe")
        try:
            from distributed import Client, KilledWorker
        except ImportError as error:
            raise InputError("a cluster needs Oddrow's `dask` extra") from error
        try:
            client = Client(self.address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {self.address}") from error
        with client:
            if not client.nthreads():
                warn("the cluster has no workers yet; waiting for one")
            try:
                yield client
            except KilledWorker as error:
                raise InputError("one file killed every worker that tried it; give the workers more memory") from error


class _Share:
    """One file of a table, in a form that can be sent. Its rows keep the positions that they have in the whole."""

    reads_ahead, is_live = True, False

    def __init__(self, table: FileTable, at: int) -> None:
        self.name, self.path = table.paths[at], str(Path(table.paths[at]).resolve())
        self.options, self.columns, self.dialect = table.options, table.columns, table.dialect
        self.first_source = table.first_sources[at]

    def chunks(self) -> Iterator[Chunk]:
        table = FileTable([self.path], self.options, {self.path: self.name})
        table.columns = self.columns
        return table.chunks(self.first_source)


def _spool(share: _Share, work: Work[Any], spool: Path) -> int:
    """Write each chunk's result, and give their number."""
    if not spool.parent.is_dir():
        raise InputError(f"a worker cannot see {spool.parent.parent}; the output's folder must be shared")
    count = 0
    with replacing(spool) as file:
        for result in Local(share).each(work):
            pickle.dump(result, file)
            count += 1
    return count


def _results(futures: list[Any], title: str) -> Iterator[Any]:
    with progress(title, len(futures)) as advance:
        for future in futures:
            outcome = future.result()
            future.release()  # or a worker's death would start finished tasks again
            advance(1, "")
            yield outcome.received()
