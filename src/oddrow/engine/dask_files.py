"""Files on a Dask cluster. Each file is a task, which runs the local code on a worker.

Workers read the files where the client sees them, and leave their results in a private folder beside the output.
A task can be run again at any time, so a lost worker loses and repeats nothing.
"""

import pickle
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from oddrow.engine.dask_tasks import Task, merged_as_tree
from oddrow.engine.runners import Local, Merge, Work
from oddrow.errors import InputError, warn
from oddrow.files import replacing
from oddrow.tables.account import Account
from oddrow.tables.finding import Found
from oddrow.tables.reading import FileTable
from oddrow.tables.source import Chunk
from oddrow.terminal import progress

type Accounts = dict[int, Account]


@dataclass(frozen=True)
class OnScheduler:
    table: FileTable
    address: str
    folder: Path

    def each[Result](self, work: Work[Result], title: str) -> Iterator[Result]:
        with TemporaryDirectory(dir=self.folder, prefix=".oddrow-") as folder, self._connected() as client:
            spools = [Path(folder, str(number)) for number in range(len(self.table.files))]
            tasks = (Task(_spool, share, work, spool) for share, spool in zip(self._shares(), spools, strict=True))
            futures = [client.submit(task, pure=False, priority=-at) for at, task in enumerate(tasks)]
            for (count, accounts), spool in zip(_results(futures, title), spools, strict=True):
                self.table.accounts |= accounts
                with spool.open("rb") as file:
                    for _ in range(count):
                        yield pickle.load(file)
                spool.unlink()

    def merged[Result](self, work: Work[Result], merge: Merge[Result], title: str) -> Result | None:
        with self._connected() as client:
            submit = partial(client.submit, pure=False)
            futures = [submit(Task(_merged, share, work, merge)) for share in self._shares()]
            futures = [merged_as_tree(futures, partial(_merged_with_accounts, merge), submit)]
            ((result, accounts),) = _results(futures, title)
            self.table.accounts |= accounts
            return result

    def _shares(self) -> list[_Share]:
        return [_Share(self.table, at) for at in range(len(self.table.files))]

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
        file = table.files[at]
        self.name, self.file = file.name, replace(file, path=str(Path(file.path).resolve()))
        self.options, self.columns, self.dialect = table.options, table.columns, table.dialect
        self.first_source, end = (*table.first_sources, len(table.sources))[at : at + 2]
        self.accounts = {own: table.accounts[own] for own in range(self.first_source, end) if own in table.accounts}

    def chunks(self) -> Iterator[Chunk]:
        table = FileTable(Found([self.file]), self.options)
        table.columns, table.accounts = self.columns, self.accounts
        return table.chunks(self.first_source)


def _merged[Result](share: _Share, work: Work[Result], merge: Merge[Result]) -> tuple[Result | None, Accounts]:
    return Local(share).merged(work, merge), share.accounts


def _merged_with_accounts[Result](
    merge: Merge[Result], parts: Iterable[tuple[Result | None, Accounts]]
) -> tuple[Result | None, Accounts]:
    results, accounts = zip(*parts, strict=True)
    return merge(one for one in results if one is not None), dict(ChainMap(*accounts))


def _spool(share: _Share, work: Work[Any], spool: Path) -> tuple[int, Accounts]:
    """Write each chunk's result, and give their number."""
    if not spool.parent.is_dir():
        raise InputError(f"a worker cannot see {spool.parent.parent}; the output's folder must be shared")
    count = 0
    with replacing(spool) as file:
        for result in Local(share).each(work):
            pickle.dump(result, file)
            count += 1
    return count, share.accounts


def _results(futures: list[Any], title: str) -> Iterator[Any]:
    with progress(title, len(futures)) as advance:
        for future in futures:
            outcome = future.result()
            future.release()  # or a worker's death would start finished tasks again
            advance(1, "")
            yield outcome.received()
