"""Scoring a table of any length, chunk by chunk, for every face."""

from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from oddrow.columns.schema import Schema
from oddrow.engine.following import Following
from oddrow.engine.runners import Runner, Spans, piecewise
from oddrow.engine.top import Cut, Top
from oddrow.errors import blaming
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import MOST_REASONS, Reason, in_words
from oddrow.model.scorer import with_signals
from oddrow.tables.names import find
from oddrow.tables.source import Chunk

_SCORE_BYTES = 8
_BLOCK_BYTES = 2**21


def encoded(schema: Schema, chunk: Chunk) -> tuple[list[pl.Series], np.ndarray]:
    """The cells of the used columns, and their features."""
    with blaming(chunk.source):
        selected = schema.select(chunk.values, chunk.has_names, chunk.is_sparse)
    return selected, schema.encode(selected, chunk.place)


def features_of(model: FittedModel, chunk: Chunk) -> tuple[list[pl.Series], np.ndarray]:
    """As `encoded`, with any signals first."""
    selected, features = encoded(model.schema, chunk)
    if model.timeline is None:
        return selected, features
    return selected, with_signals(model.timeline.signals(chunk.context), features)


class Marks(NamedTuple):
    """What a user's verdicts and rules say of each row; null where they say nothing."""

    verdicts: pl.Series
    silenced_by: pl.Series


@dataclass(frozen=True)
class Scored:
    chunk: Chunk
    selected: list[pl.Series]
    features: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray
    repeats: dict[int, str]  # the reason of each row that was entered twice
    marks: Marks | None = None
    _found: dict[bytes, tuple[list[list[Reason]], np.ndarray]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, model: FittedModel, chunk: Chunk, known_scores: np.ndarray | None = None) -> Self:
        selected, features = features_of(model, chunk)
        repeats = {} if model.repeats is None else model.repeats.among(chunk.values)
        if (scores := known_scores) is None:
            scores = model.scores(features)
            if repeats:
                scores[list(repeats)] = model.scorer.raised_as_errors(scores[list(repeats)])
        return cls(chunk, selected, features, scores, scores > model.threshold, repeats)

    @property
    def is_silenced(self) -> np.ndarray:
        return self.marks.silenced_by.is_not_null().to_numpy() if self.marks else np.zeros_like(self.flagged)

    @property
    def is_confirmed(self) -> np.ndarray:
        """As an anomaly."""
        return (
            self.flagged & self.marks.verdicts.is_not_null().to_numpy() if self.marks else np.zeros_like(self.flagged)
        )

    def reasons(self, model: FittedModel, rows: np.ndarray) -> tuple[list[list[Reason]], np.ndarray]:
        """Lists of reasons, and which of them each of the rows has."""
        is_repeat, copies = np.isin(rows, list(self.repeats)), np.zeros(len(rows), int)
        found: list[list[Reason]] = []
        if not is_repeat.all():
            found, copies[~is_repeat] = self._reasons(model, rows[~is_repeat])
        copies[is_repeat] = len(found) + np.arange(is_repeat.sum())
        return found + [[Reason(-1, "entered twice", self.repeats[row])] for row in rows[is_repeat].tolist()], copies

    def blame(self, model: FittedModel) -> np.ndarray:
        """Rows by the chunk's own columns. What is unusual in a row's context is put down to a column too."""
        chunk, names = self.chunk, self.chunk.values.columns
        blame, result = model.blame(self.features), np.zeros((len(self.scores), len(names)), order="F")
        for used, place in enumerate(model.schema.locate(names, chunk.has_names, chunk.is_sparse)):
            if place is not None:
                result[:, place] = blame[:, used]
        if model.timeline is not None:
            for row, remarks in enumerate(model.timeline.remarks(chunk, np.arange(len(result)))):
                for order, remark in enumerate(remarks, 1):
                    if remark.is_strong and (name := find(remark.column or model.timeline.clock.name, names)):
                        result[row, names.index(name)] += self.scores[row] / order
        return result

    def reasons_of(self, model: FittedModel, wanted: np.ndarray) -> tuple[list[list[Reason]], np.ndarray]:
        """The `reasons` of the wanted rows, which are found once, however many results need them."""
        if (key := wanted.tobytes()) not in self._found:
            self._found[key] = self.reasons(model, np.flatnonzero(wanted))
        return self._found[key]

    def _reasons(self, model: FittedModel, rows: np.ndarray) -> tuple[list[list[Reason]], np.ndarray]:
        """What is unusual in a row's context comes first, unless it is a cell that raised the alarm."""
        if model.timeline is None:
            return model.find_reasons(self.selected, self.features, rows)
        remarks = [own[:MOST_REASONS] for own in model.timeline.remarks(self.chunk, rows)]
        found = [
            [Reason(-1, one.kind, one.text, (), one.expected, one.column, one.value) for one in own] for own in remarks
        ]
        is_explained = np.array([bool(own) and own[0].is_strong for own in remarks], bool)
        is_wrong, is_odd = model.own_part(self.features[rows])
        asked = np.flatnonzero(is_odd | ~is_explained)
        of_cells, copies = model.find_reasons(self.selected, self.features, rows[asked]) if len(asked) else ([], asked)
        for row, copy in zip(asked.tolist(), copies.tolist(), strict=True):
            told = found[row] if is_explained[row] else []
            added = [reason for reason in of_cells[copy] if model.adds_to(reason, {one.kind for one in told})]
            both = added + told if is_wrong[row] else told + added
            found[row] = both[:MOST_REASONS] or found[row] or of_cells[copy]
        return found, np.arange(len(rows))

    def reason_texts(self, model: FittedModel, wanted: np.ndarray) -> pl.Series:
        """Null where a row is not `wanted`."""
        found, copies = self.reasons_of(model, wanted)
        return for_each_row(pl.Series([*map(in_words, found), None], dtype=pl.String), copies, wanted)


def for_each_row(results: pl.Series, copies: np.ndarray, wanted: np.ndarray) -> pl.Series:
    """From a result for each list of reasons, and a last one for the rows that are not `wanted`."""
    chosen = np.full(len(wanted), len(results) - 1)
    chosen[wanted] = copies
    return results.gather(chosen)


def followed(model: FittedModel, runner: Runner) -> Runner:
    """A runner whose chunks have all that the model needs."""
    return runner if model.timeline is None or isinstance(runner, Following) else Following(runner, model.timeline)


def score[Result](
    model: FittedModel, runner: Runner, finish: Callable[[Scored], Result], top: Top | None = None
) -> Iterator[Result]:
    """`finish` of each scored chunk, in order. It runs where the chunk is: on another thread, or another machine."""
    runner = followed(model, runner)
    if top is None:
        for results in runner.each(partial(piecewise, lambda chunk: finish(Scored.of(model, chunk))), "Scoring"):
            yield from results
        return
    # The cut for the top rows is known only at the end, so scores wait on disk for a second reading.
    with TemporaryDirectory(dir=runner.folder, prefix=".oddrow-") as folder:
        has_state = isinstance(runner, Following) and runner.state  # which only the second reading may move on
        first = replace(runner, state=deepcopy(runner.state)) if isinstance(runner, Following) and has_state else runner
        ranking = _Ranking.of(model, first, top, Path(folder, "scores"))
        yield from runner.each(lambda chunk: finish(ranking.judged(model, chunk)), "Flagging")


@dataclass(frozen=True)
class _Ranking:
    """All scores in one file, where a chunk finds its own by its position."""

    path: Path
    spans: Spans
    cut: Cut

    @classmethod
    def of(cls, model: FittedModel, runner: Runner, top: Top, path: Path) -> Self:
        counts: Counter[int] = Counter()
        with path.open("wb") as file:
            for source, scores in score(model, runner, lambda scored: (scored.chunk.position[0], scored.scores)):
                counts[source] += len(scores)
                file.write(scores.tobytes())
        return cls(path, Spans.of(counts), top.cut(lambda: _blocks(path), counts.total()))

    def judged(self, model: FittedModel, chunk: Chunk) -> Scored:
        start, count, saved = self.spans.start_of(chunk), chunk.frame.height, None
        if self.path.exists():  # a worker that cannot see the file scores its rows again
            saved = np.fromfile(self.path, float, count, offset=start * _SCORE_BYTES)
        scored = Scored.of(model, chunk, saved)
        return replace(scored, flagged=self.cut.flags(scored.scores, start))


def _blocks(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield np.frombuffer(block)
