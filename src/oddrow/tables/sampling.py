"""A uniform sample of bounded size from any number of chunks, with categories counted over all rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from oddrow.tables.decimals import DecimalMarks
from oddrow.tables.frames import as_frame, as_text, flattened, in_parts
from oddrow.tables.labels import ANOMALY, NORMAL, UNLABELLED, LabelRule
from oddrow.tables.names import earlier_results, find
from oddrow.tables.roles import MOST_VALUES, commonest, count_values, is_code_name
from oddrow.tables.schema import plain_numbers
from oddrow.tables.source import Chunk

MOST_ROWS = 200_000
MOST_CELLS = 10_000_000
MOST_ANOMALIES = 10_000
_FEWEST_ROWS = 5000
_FEW_CONFIRMED = 1000  # so few confirmed normal rows are feedback, and each one is kept
_MOST_LABELS = 1000


@dataclass(frozen=True)
class Sampling:
    """How to sample: which column holds labels and what they mean, and which columns are surely categories."""

    label: str | None = None
    rule: LabelRule = field(default_factory=LabelRule)
    categories: tuple[str, ...] = ()
    seed: int = 0


@dataclass(frozen=True)
class Sample:
    """Every row draws a random key and the smallest keys stay, so samples of parts merge into one of the whole.

    `about` has, for each row: key, status, source, line, whether its file `has_labels`, and whether
    that file `is_echo`, one that Oddrow wrote.
    """

    rows: pl.DataFrame
    about: pl.DataFrame
    totals: Counter[int]
    labels: Counter[str]
    counts: dict[str, pl.DataFrame]
    cutoffs: tuple[float, float, float] = (1.0, 1.0, 1.0)  # by status: no larger key can still get in

    @classmethod
    def of(cls, chunk: Chunk, sampling: Sampling, labels: pl.Series | None = None) -> "Sample":
        """All rows of one chunk. A row's key follows from its place, however the file is cut into chunks."""
        source, before = chunk.position
        keys = np.random.Generator(np.random.PCG64([sampling.seed, source]).advance(before))
        rows = chunk.values
        if sampling.label is not None and (name := find(sampling.label, rows.columns)):
            rows, labels = rows.drop(name), as_text(rows[name])
        status = np.zeros(rows.height, np.int8) if labels is None else sampling.rule.statuses(labels)
        about = pl.DataFrame({"key": keys.random(len(status)), "status": status}).with_columns(
            source=pl.lit(f"{chunk.source}, {chunk.unit}".removeprefix(", "), pl.Categorical),
            line=pl.Series(chunk.lines, dtype=pl.Int64),
            has_labels=labels is not None,
            is_echo=bool(earlier_results(rows.columns)),
        )
        found = {} if labels is None else dict(commonest(count_values(labels), _MOST_LABELS).rows())
        ordinary = pl.Series(status != ANOMALY)
        counts = (
            {}
            if about["is_echo"].any()
            else {name: count_values(rows[name].filter(ordinary)) for name in _countable(rows, sampling)}
        )
        return cls(rows, about, Counter(dict(enumerate(np.bincount(status).tolist()))), Counter(found), counts)

    @classmethod
    def of_table(cls, table: Any, labels: pl.Series | None, sampling: Sampling, part: int = 0) -> "Sample | None":
        """A bounded sample of a table in memory."""

        def parts() -> Iterator[Sample]:
            start, marks = 0, DecimalMarks()
            for piece in in_parts(table):
                frame = marks.apply(flattened(as_frame(piece)))
                chunk = Chunk(
                    frame, frame, "", np.arange(start + 1, start + 1 + frame.height), unit="row", position=(part, start)
                )
                yield cls.of(chunk, sampling, None if labels is None else labels.slice(start, frame.height))
                start += frame.height

        return merge(parts())

    @property
    def is_partial(self) -> bool:
        return self.rows.height < self.totals.total()

    @property
    def announcement(self) -> str:
        return f"Fitting on a uniform sample of {self.rows.height:,} of the {self.totals.total():,} rows."

    @property
    def capacity(self) -> int:
        return max(_FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // max(self.rows.width, 1)))

    def place(self, row: int) -> str:
        return f"{self.about['source'][row]} {self.about['line'][row]:,}"

    def below(self, cutoffs: tuple[float, float, float]) -> "Sample":
        keep = pl.Series(self.about["key"].to_numpy() <= np.array(cutoffs)[self.about["status"].to_numpy()])
        if keep.all():
            return replace(self, cutoffs=cutoffs)
        return replace(self, rows=_compact(self.rows.filter(keep)), about=self.about.filter(keep), cutoffs=cutoffs)

    def trimmed(self) -> "Sample":
        keys, status = self.about["key"].to_numpy(), self.about["status"].to_numpy()

        def cutoff(among: np.ndarray, most: int, earlier: float) -> float:
            return float(np.partition(keys[among], most - 1)[most - 1]) if among.sum() > most else earlier

        ordinary = cutoff(status != ANOMALY, self.capacity, self.cutoffs[UNLABELLED])
        confirmed = max(ordinary, cutoff(status == NORMAL, _FEW_CONFIRMED, self.cutoffs[NORMAL]))
        anomalies = cutoff(status == ANOMALY, min(MOST_ANOMALIES, self.capacity), self.cutoffs[ANOMALY])
        return self.below((ordinary, confirmed, anomalies))


def merge(samples: Iterable[Sample]) -> Sample | None:
    """One bounded sample from many, taken one at a time. None if there are none."""
    held: list[Sample] = []
    for sample in samples:
        held.append(sample.below(held[0].cutoffs) if held else sample)
        waiting = sum(part.rows.height for part in held[1:])
        if waiting > sample.capacity // 2 or len(held) > 32:
            held = [_joined(held)]
    return _joined(held) if held else None


def _joined(samples: list[Sample]) -> Sample:
    tallies: dict[str, list[pl.DataFrame]] = {}
    for sample in samples:
        for name, counts in sample.counts.items():
            tallies.setdefault(name, []).append(counts)
    joined = Sample(
        pl.concat([sample.rows for sample in samples], how="diagonal_relaxed"),
        pl.concat([sample.about for sample in samples]),
        sum((sample.totals for sample in samples), Counter()),
        Counter(dict(sum((sample.labels for sample in samples), Counter()).most_common(_MOST_LABELS))),
        {name: _summed(parts) for name, parts in tallies.items()},
    )
    unlabelled, normal, anomaly = np.min([sample.cutoffs for sample in samples], axis=0).tolist()
    return joined.below((unlabelled, normal, anomaly)).trimmed()


def _summed(counts: list[pl.DataFrame]) -> pl.DataFrame:
    total = pl.concat(counts).group_by("value").sum()
    return _compact(commonest(total, 2 * MOST_VALUES)) if total.height > 2 * MOST_VALUES else _compact(total)


def _compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that owns its text: a filtered frame would keep every buffer of the chunks that it came from."""
    return frame.with_columns(pl.col(pl.String) + "")


def _countable(rows: pl.DataFrame, sampling: Sampling) -> list[str]:
    probe = rows.gather_every(max(1, rows.height // 100))
    unread = plain_numbers(probe).null_count().row(0) if rows.width else ()
    chosen = {find(name, rows.columns) for name in sampling.categories}
    return [
        column.name
        for column, nulls in zip(probe, unread, strict=True)
        if 2 * (nulls - column.null_count()) >= column.count()
        or is_code_name(column.name)
        or column.name in chosen
        or column.dtype == pl.Categorical
    ]
