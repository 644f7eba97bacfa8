"""Scoring any number of chunks in bounded memory. `finish` runs on worker threads, beside the reading."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from oddrow.errors import InputError
from oddrow.files import replacing
from oddrow.model.model import Model
from oddrow.model.results import Scored
from oddrow.model.top import Cut, Top
from oddrow.tables.source import Chunk
from oddrow.threads import cores, pipelined, serial_blas

Result = TypeVar("Result")

_SCORE_BYTES = 8
_BLOCK_BYTES = 2**21


def over_threshold(
    model: Model, chunks: Iterable[Chunk], finish: Callable[[Scored], Result], is_live: bool = False
) -> Iterator[Result]:
    def work(chunk: Chunk) -> Result:
        return finish(Scored.of(model, chunk))

    with serial_blas():
        # Reading ahead would hold a live row back until the next one came.
        yield from map(work, chunks) if is_live else pipelined(work, chunks, cores())


def save_scores(model: Model, chunks: Iterable[Chunk], path: Path) -> None:
    """The cut for the top rows is known only at the end, so scores wait on disk for a second reading."""
    with replacing(path) as file:
        file.writelines(over_threshold(model, chunks, lambda scored: scored.scores.tobytes()))


def cuts(top: Top, saved: Sequence[Path]) -> list[Cut]:
    """One for each file of scores, with the ties at the cut given out in order."""
    rows = sum(path.stat().st_size for path in saved) // _SCORE_BYTES
    whole, shares = top.cut(lambda: (block for path in saved for block in _blocks(path)), rows), []
    for path in saved:
        shares.append(Cut(whole.score, whole.ties))
        for block in _blocks(path):
            whole.flags(block)
    return shares


def over_cut(
    model: Model, chunks: Iterable[Chunk], finish: Callable[[Scored], Result], saved: Path, cut: Cut
) -> Iterator[Result]:
    def judged() -> Iterator[tuple[Chunk, np.ndarray, np.ndarray]]:
        remaining = Cut(cut.score, cut.ties)
        with saved.open("rb") as file:
            for chunk in chunks:
                scores = np.frombuffer(file.read(_SCORE_BYTES * chunk.frame.height))
                if len(scores) < chunk.frame.height:
                    raise InputError(f"{chunk.source} grew while it was read; --top needs a finished file")
                yield chunk, scores, remaining.flags(scores)

    with serial_blas():
        yield from pipelined(lambda one: finish(Scored.of(model, *one[:2]).flagging(one[2])), judged(), cores())


def _blocks(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield np.frombuffer(block)
