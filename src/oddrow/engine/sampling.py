"""A uniform sample of bounded size from any number of chunks, with categories counted over all rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.columns.category import MOST_VALUES
from oddrow.columns.reading import commonest, count_values, plain_numbers
from oddrow.context.keys import mixed
from oddrow.engine.request import FitRequest
from oddrow.tables.declared import Declared, in_schema
from oddrow.tables.labels import ANOMALY, NORMAL, UNLABELLED
from oddrow.tables.names import earlier_results, find, is_code_name
from oddrow.tables.source import Chunk

MOST_ROWS = 200_000
MOST_CELLS = 10_000_000
MOST_ANOMALIES = 10_000
NOBODY = -1  # in place of an entry's position, for a row that none speaks for
_FEWEST_ROWS = 5000
_FEW_CONFIRMED = 1000  # so few confirmed normal rows are feedback, and each one is kept
_MOST_LABELS = 1000


class Advice(NamedTuple):
    """On each row of a chunk."""

    statuses: np.ndarray | int = UNLABELLED  # any other overrules the table's own label
    speakers: np.ndarray | int = NOBODY  # which of the teacher's entries that status is from
    margins: np.ndarray | float = -np.inf  # how far over an earlier model's threshold the row scores


@dataclass(frozen=True)
class Sample:
    """Every row draws a random key and the smallest keys stay, so samples of parts merge into one of the whole.

    `about` has, for each row: key, status, speaker, margin, source, line, whether its file `has_labels`, and
    whether it `is_echo`, a row that Oddrow wrote.
    """

    rows: pl.DataFrame
    about: pl.DataFrame
    totals: Counter[int]
    labels: Counter[str]
    counts: dict[str, pl.DataFrame]
    has_names: bool
    decimal: str | None
    label_column: str | None  # as the table spells it, if any source has it
    declared: dict[str, Declared]
    context: np.ndarray | None  # of each row, if the chunks had any
    cutoffs: tuple[float, float, float] = (1.0, 1.0, 1.0)  # by status: no larger key can still get in
    taught_kinds: tuple[str, ...] = ()  # of the anomalies that a teacher added

    @classmethod
    def of(cls, chunk: Chunk, request: FitRequest, advice: Advice) -> Sample:
        """All rows of one chunk. A row's key follows from its position, however the table is cut into chunks."""
        rows, labels = chunk.values, chunk.labels(request.label_column)
        if label_column := chunk.find(request.label_column):
            rows = rows.drop(label_column)
        status = np.zeros(len(chunk.lines), np.int8) if labels is None else request.labels.statuses(labels)
        status = np.where(np.equal(advice.statuses, UNLABELLED), status, advice.statuses)
        about = _about(_keys(chunk, request.seed), status, advice, chunk.where, chunk.lines).with_columns(
            is_echo=echoes_among(chunk.values), has_labels=labels is not None
        )
        is_counted = pl.Series((status != ANOMALY) & ~_is_left_out(about)) & ~about["is_echo"]
        declared = in_schema(chunk.frame.schema) | dict(chunk.declared)
        return cls(
            rows,
            about,
            totals=_totals(status),
            labels=Counter({} if labels is None else dict(commonest(count_values(labels), _MOST_LABELS).rows())),
            counts={name: count_values(rows[name].filter(is_counted)) for name in _countable(rows, request, declared)},
            has_names=chunk.has_names,
            decimal=chunk.decimal,
            label_column=label_column,
            declared=declared,
            context=chunk.context,
        )

    @property
    def is_partial(self) -> bool:
        return self.rows.height < self.totals.total()

    @property
    def share(self) -> float:
        """Of the table's rows."""
        return self.rows.height / self.totals.total()

    @property
    def capacity(self) -> int:
        return max(_FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // max(self.rows.width, 1)))

    @property
    def is_left_out(self) -> np.ndarray:
        """Rows that an earlier model flags, and that nobody has judged. They teach nothing."""
        return _is_left_out(self.about)

    def place(self, row: int) -> str:
        return f"{self.about['source'][row]} {self.about['line'][row]:,}"

    def as_chunk(self) -> Chunk:
        lines = self.about["line"].to_numpy()
        return Chunk(self.rows, self.rows, "", lines, is_sparse=True, has_names=self.has_names, context=self.context)

    def below(self, cutoffs: tuple[float, float, float]) -> Sample:
        keep = self.about["key"].to_numpy() <= np.array(cutoffs)[self.about["status"].to_numpy()]
        return replace(self if keep.all() else self.of_rows(np.flatnonzero(keep)), cutoffs=cutoffs)

    def of_rows(self, rows: np.ndarray) -> Sample:
        context = None if self.context is None else self.context[rows]
        return replace(self, rows=compact(self.rows[rows]), about=self.about[rows], context=context)

    def without(self, is_dropped: np.ndarray) -> Sample:
        """As if the table had lacked these rows. An unlabelled one stands for those that were not sampled."""
        if not is_dropped.any():
            return self
        status = self.about["status"].to_numpy()
        dropped, sampled = _totals(status[is_dropped]), _totals(status)
        if dropped[UNLABELLED]:  # not by `share`, as anomalies are sampled at a rate of their own
            dropped[UNLABELLED] = dropped[UNLABELLED] * self.totals[UNLABELLED] // sampled[UNLABELLED]
        return replace(self.of_rows(np.flatnonzero(~is_dropped)), totals=self.totals - dropped)

    def with_about(self, **columns: np.ndarray) -> Sample:
        about = self.about.with_columns(
            pl.Series(name, cells, self.about[name].dtype) for name, cells in columns.items()
        )
        totals = self.totals + _totals(about["status"].to_numpy()) - _totals(self.about["status"].to_numpy())
        return replace(self, about=about, totals=totals)

    def with_rows(self, rows: pl.DataFrame, advice: Advice, context: np.ndarray | None, where: str) -> Sample:
        """And these labelled ones, from outside the table. In time they rank before its own."""
        if self.context is not None and context is not None:
            context["rank"] += self.context["rank"].min() - len(context)
        status = np.full(rows.height, advice.statuses)
        about = _about(np.zeros(rows.height), status, advice, where, np.arange(rows.height) + 1)
        return replace(
            self,
            rows=pl.concat([self.rows, rows], how="vertical_relaxed"),
            about=pl.concat([self.about, about]),
            totals=self.totals + _totals(status),
            context=None if context is None else np.concatenate([self.context, context]),
        )

    def trimmed(self) -> Sample:
        keys, status = self.about["key"].to_numpy(), self.about["status"].to_numpy()

        def cutoff(among: np.ndarray, most: int, earlier: float) -> float:
            return float(np.partition(keys[among], most - 1)[most - 1]) if among.sum() > most else earlier

        ordinary = cutoff(status != ANOMALY, self.capacity, self.cutoffs[UNLABELLED])
        confirmed = max(ordinary, cutoff(status == NORMAL, _FEW_CONFIRMED, self.cutoffs[NORMAL]))
        anomalies = cutoff(status == ANOMALY, min(MOST_ANOMALIES, self.capacity), self.cutoffs[ANOMALY])
        return self.below((ordinary, confirmed, anomalies))


def _about(keys: np.ndarray, status: np.ndarray, advice: Advice, where: str, lines: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"key": keys, "status": status.astype(np.int8)}).with_columns(
        speaker=np.full(len(keys), advice.speakers, np.int32),
        margin=np.full(len(keys), advice.margins),
        source=pl.lit(where, pl.Categorical),
        line=pl.Series(lines, dtype=pl.Int64),
        has_labels=False,
        is_echo=False,
    )


def _totals(status: np.ndarray) -> Counter[int]:
    return Counter(dict(enumerate(np.bincount(status).tolist())))


def _is_left_out(about: pl.DataFrame) -> np.ndarray:
    return ((about["status"] == UNLABELLED) & (about["margin"] > 0)).to_numpy()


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
        samples[0].has_names,
        next((sample.decimal for sample in samples if sample.decimal), None),
        next((sample.label_column for sample in samples if sample.label_column), None),
        {name: kind for sample in samples for name, kind in sample.declared.items()},
        None if samples[0].context is None else np.concatenate([sample.context for sample in samples]),
    )
    unlabelled, normal, anomaly = np.min([sample.cutoffs for sample in samples], axis=0).tolist()
    return joined.below((unlabelled, normal, anomaly)).trimmed()


def _summed(counts: list[pl.DataFrame]) -> pl.DataFrame:
    total = pl.concat(counts).group_by("value").sum()
    return compact(commonest(total, 2 * MOST_VALUES)) if total.height > 2 * MOST_VALUES else compact(total)


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that owns its text: a filtered frame would keep every buffer of the chunks that it came from."""
    return frame.with_columns(pl.col(pl.String) + "")


def _keys(chunk: Chunk, seed: int) -> np.ndarray:
    """Rows in time draw by their rank in it, so that the order of the file does not matter either."""
    if chunk.context is not None:
        salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
        return mixed(chunk.context["rank"].view(np.uint64) + salt) / 2.0**64
    source, before = chunk.position
    return np.random.Generator(np.random.PCG64([seed, source]).advance(before)).random(len(chunk.lines))


def echoes_among(rows: pl.DataFrame) -> np.ndarray:
    """Which rows Oddrow wrote. Joined to their originals in one table, only they have a score."""
    if not (ours := earlier_results(rows.columns)):
        return np.zeros(rows.height, bool)
    return rows[ours[0]].cast(pl.String).fill_null("NaN").ne("NaN").to_numpy()


def _countable(rows: pl.DataFrame, request: FitRequest, declared: dict[str, Declared]) -> list[str]:
    """The columns that may turn out to be categories."""
    chosen = {find(name, rows.columns) for name, role in request.roles.items() if role == "category"}

    def is_wordy(cells: pl.Series) -> bool:
        return 2 * plain_numbers(cells).count() <= cells.count()

    return [
        cells.name
        for cells in rows.gather_every(max(1, rows.height // 100))
        if cells.name in chosen or declared.get(cells.name) == "category" or is_code_name(cells.name) or is_wordy(cells)
    ]
