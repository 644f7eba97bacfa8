"""The commands on a Dask cluster. Each file is a task, which runs the local code on a worker.

Workers read the files where the client sees them, and leave their results in a folder beside the output.
A task can be run again at any time, so a lost worker loses and repeats nothing.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from oddrow.errors import InputError, collecting_warnings, naming_command_options, warn
from oddrow.files import replacing
from oddrow.model import streaming
from oddrow.model.results import Drift, Output, Part
from oddrow.model.top import Cut, Top
from oddrow.tables.partitions import as_tree, merge_some
from oddrow.tables.reading import Table
from oddrow.tables.sampling import Sample, Sampling, merge
from oddrow.tables.source import Chunk
from oddrow.tables.writing import TEXT_FORMATS
from oddrow.terminal import progress

_LENGTH_BYTES = 8


class _Share:
    """One file of a table, in a form that can be sent."""

    def __init__(self, table: Table, at: int) -> None:
        self.name, self.path = table.paths[at], str(Path(table.paths[at]).resolve())
        self.options, self.columns, self.first_source = table.options, table.columns, table.first_sources[at]

    def chunks(self) -> Iterator[Chunk]:
        table = Table([self.path], self.options, {self.path: self.name})
        table.columns = self.columns
        return table.chunks(self.first_source)


class _Task:
    """Opaque to Dask, which would take dataclasses and tuples among the arguments apart."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.work = partial(function, *arguments)

    def __call__(self) -> tuple[Any, list[str]]:
        with collecting_warnings() as messages, naming_command_options():
            return self.work(), messages[:1000]


def sample_on_cluster(address: str, table: Table, sampling: Sampling) -> Sample | None:
    with _connected(address, table) as (client, shares):
        futures = [client.submit(_Task(_sample, share, sampling), pure=False) for share in shares]
        futures = [as_tree(futures, partial(client.submit, _merged, pure=False))]
        return next(_results(futures, "Reading"))


def score_on_cluster(address: str, table: Table, output: Output, top: Top | None) -> Iterator[Part]:
    beside = Path(output.writer.path or table.paths[0]).resolve().parent
    with TemporaryDirectory(dir=beside, prefix=".oddrow-") as folder, _connected(address, table) as (client, shares):
        spools = [Path(folder, str(number)) for number in range(len(shares))]

        def run(title: str, function: Callable[..., Any], *columns: Sequence[Any]) -> Iterator[Any]:
            tasks = (_Task(function, output, *row) for row in zip(shares, spools, *columns, strict=True))
            return _results([client.submit(task, pure=False, priority=-at) for at, task in enumerate(tasks)], title)

        cuts: Sequence[Cut | None] = [None] * len(shares)
        if top is not None:
            list(run("Ranking", _save_scores))
            cuts = streaming.cuts(top, [spool.with_suffix(".scores") for spool in spools])
        for drift, spool in zip(run("Scoring", _score, cuts), spools, strict=True):
            with spool.open("rb") as file:
                while length := int.from_bytes(file.read(_LENGTH_BYTES)):
                    part = file.read(length)
                    yield (part if output.writer.format in TEXT_FORMATS else pl.read_ipc(io.BytesIO(part)), drift)
                    drift = Drift()
            spool.unlink()
            if drift.rows:  # no row of this file was kept
                yield b"", drift


@contextmanager
def _connected(address: str, table: Table) -> Iterator[tuple[Any, list[_Share]]]:
    if table.is_live:
        raise InputError("a cluster reads files, not a pipe")
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs Oddrow's `dask` extra") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}") from error
    with client:
        if not client.nthreads():
            warn("the cluster has no workers yet; waiting for one")
        try:
            yield client, [_Share(table, at) for at in range(len(table.paths))]
        except KilledWorker as error:
            raise InputError("one file killed every worker that tried it; give the workers more memory") from error


def _results(futures: list[Any], title: str) -> Iterator[Any]:
    with progress(title, len(futures)) as advance:
        for future in futures:
            result, messages = future.result()
            future.release()  # or a worker's death would start finished tasks again
            for message in messages:
                warn(message)
            advance(1, "")
            yield result


def _sample(share: _Share, sampling: Sampling) -> Sample | None:
    return merge(Sample.of(chunk, sampling) for chunk in share.chunks())


def _merged(*results: tuple[Sample | None, list[str]]) -> tuple[Sample | None, list[str]]:
    return merge_some(*(sample for sample, _ in results)), [text for _, messages in results for text in messages]


def _save_scores(output: Output, share: _Share, spool: Path) -> None:
    streaming.save_scores(output.model, share.chunks(), spool.with_suffix(".scores"))


def _score(output: Output, share: _Share, spool: Path, cut: Cut | None) -> Drift:
    if not spool.parent.is_dir():
        raise InputError(f"a worker cannot see {spool.parent.parent}; the output's folder must be shared")
    if cut is None:
        parts = streaming.over_threshold(output.model, share.chunks(), output.of)
    else:
        parts = streaming.over_cut(output.model, share.chunks(), output.of, spool.with_suffix(".scores"), cut)
    total = Drift()
    with replacing(spool) as file:
        for part, drift in parts:
            content = part if isinstance(part, bytes) else part.write_ipc(None).getvalue()
            if content:
                file.writelines([len(content).to_bytes(_LENGTH_BYTES), content])
            total += drift
    return total
