"""Scoring a table of any length, chunk by chunk, for every face."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import polars as pl

from oddrow.columns.schema import Schema
from oddrow.engine.runners import Runner
from oddrow.engine.top import Cut, Top
from oddrow.errors import InputError, blaming, option
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import Reason, in_words
from oddrow.tables.source import Chunk

_SCORE_BYTES = 8
_BLOCK_BYTES = 2**21


def encoded(schema: Schema, chunk: Chunk) -> tuple[list[pl.Series], np.ndarray]:
    """The cells of the used columns, and their features."""
    with blaming(chunk.source):
        selected = schema.select(chunk.values, chunk.has_names, chunk.is_sparse)
    return selected, schema.encode(selected, chunk.place)


@dataclass(frozen=True)
class Scored:
    chunk: Chunk
    selected: list[pl.Series]
    features: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray
    repeats: dict[int, str]  # the reason of each row that was entered twice

    @classmethod
    def of(cls, model: FittedModel, chunk: Chunk, known_scores: np.ndarray | None = None) -> Self:
        selected, features = encoded(model.schema, chunk)
        repeats = {} if model.repeats is None else model.repeats.among(chunk.values)
        if (scores := known_scores) is None:
            scores = model.scores(features)
            if repeats:
                scores[list(repeats)] = model.scorer.raised_as_errors(scores[list(repeats)])
        return cls(chunk, selected, features, scores, scores > model.threshold, repeats)

    def reasons(self, model: FittedModel, rows: np.ndarray) -> tuple[list[list[Reason]], np.ndarray]:
        """Lists of reasons, and which of them each of the rows has."""
        is_repeat, copies = np.isin(rows, list(self.repeats)), np.zeros(len(rows), int)
        found: list[list[Reason]] = []
        if not is_repeat.all():
            found, copies[~is_repeat] = model.find_reasons(self.selected, self.features, rows[~is_repeat])
        copies[is_repeat] = len(found) + np.arange(is_repeat.sum())
        return found + [[Reason(-1, "entered twice", self.repeats[row])] for row in rows[is_repeat].tolist()], copies

    def reason_texts(self, model: FittedModel, wanted: np.ndarray) -> pl.Series:
        """Null where a row is not `wanted`."""
        rows = np.flatnonzero(wanted)
        found, copies = self.reasons(model, rows)
        chosen = np.full(len(wanted), len(found))
        chosen[rows] = copies
        return pl.Series([*map(in_words, found), None], dtype=pl.String).gather(chosen)


def score[Result](
    model: FittedModel, runner: Runner, finish: Callable[[Scored], Result], top: Top | None = None
) -> Iterator[Result]:
    """`finish` of each scored chunk, in order. It runs where the chunk is: on another thread, or another machine."""
    if top is None:
        yield from runner.each(lambda chunk: finish(Scored.of(model, chunk)), "Scoring")
        return
    # The cut for the top rows is known only at the end, so scores wait on disk for a second reading.
    with TemporaryDirectory(dir=runner.folder, prefix=".oddrow-") as folder:
        ranking = _Ranking.of(model, runner, top, Path(folder, "scores"))
        yield from runner.each(lambda chunk: finish(ranking.judged(model, chunk)), "Flagging")


@dataclass(frozen=True)
class _Ranking:
    """All scores in one file, where a chunk finds its own by its position."""

    path: Path
    spans: dict[int, range]  # of each source's rows, in the whole table
    cut: Cut

    @classmethod
    def of(cls, model: FittedModel, runner: Runner, top: Top, path: Path) -> Self:
        counts: Counter[int] = Counter()
        with path.open("wb") as file:
            for source, scores in score(model, runner, lambda scored: (scored.chunk.position[0], scored.scores)):
                counts[source] += len(scores)
                file.write(scores.tobytes())
        ends = accumulate(counts.values())
        spans = {source: range(end - counts[source], end) for source, end in zip(counts, ends, strict=True)}
        return cls(path, spans, top.cut(lambda: _blocks(path), counts.total()))

    def judged(self, model: FittedModel, chunk: Chunk) -> Scored:
        (source, before), count = chunk.position, chunk.frame.height
        span = self.spans.get(source, range(0))
        if before + count > len(span):
            raise InputError(f"{chunk.source} grew while it was read; {option('top', '--top')} needs a finished file")
        start, saved = span.start + before, None
        if self.path.exists():  # a worker that cannot see the file scores its rows again
            saved = np.fromfile(self.path, float, count, offset=start * _SCORE_BYTES)
        scored = Scored.of(model, chunk, saved)
        return replace(scored, flagged=self.cut.flags(scored.scores, start))


def _blocks(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield np.frombuffer(block)
