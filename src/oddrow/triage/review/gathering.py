"""What a review keeps of each scored chunk."""

from dataclasses import dataclass, field, replace
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from oddrow.columns.ignored import IDENTIFIER
from oddrow.columns.text import Text
from oddrow.columns.time import Time
from oddrow.engine.drift import Drift
from oddrow.engine.sampling import compact
from oddrow.engine.scoring import Scored
from oddrow.model.fitted import FittedModel
from oddrow.tables.joining import joined
from oddrow.triage.alarms import Alarms
from oddrow.triage.drawing import Drawn
from oddrow.triage.incidents import Ranked
from oddrow.triage.review.spool import Spooled
from oddrow.triage.story import Activity
from oddrow.triage.verdicts.entries import Verdicts

_NEAR_MISSES = 1000  # rows under the threshold that are kept too, as a verdict on one of them may teach most
_BACKGROUND = 1500  # rows drawn from the whole table
_BETWEEN = "\x1f"  # the cells of one text; no search can hold it


class Rows(NamedTuple):
    """`about` has each row's `source`, `unit` and `line`, its `number`, `score`, `incident` or 0, and `typed`.

    That is the text of the cells that the file gave as numbers, which a search would be slow to spell out.
    """

    values: pl.DataFrame
    about: pl.DataFrame

    @classmethod
    def of(cls, model: FittedModel, scored: Scored, rows: np.ndarray) -> Rows:
        chunk, values = scored.chunk.without_folders(), scored.chunk.values[rows]
        typed = [cells for cells in values if cells.dtype.is_numeric()] or [pl.repeat("", len(rows), eager=True)]
        about = pl.DataFrame({"line": chunk.lines[rows], "number": rows, "score": scored.scores[rows]}).with_columns(
            source=pl.lit(chunk.source.encode(errors="backslashreplace").decode(), pl.Categorical),
            unit=pl.lit(chunk.unit, pl.Categorical),
            incident=pl.lit(0, pl.Int64),
            typed=pl.select(pl.concat_str(typed, separator=_BETWEEN, ignore_nulls=True)).to_series(),
        )
        return cls(_packed(model, values), about.cast({"line": pl.Int64}))

    @classmethod
    def together(cls, parts: list[Rows]) -> Rows:
        values, about = zip(*parts, strict=True)
        return cls(joined(values), pl.concat(about, rechunk=True))

    def after(self, earlier_rows: int) -> Rows:
        return self._replace(about=self.about.with_columns(pl.col("number") + earlier_rows))


def _packed(model: FittedModel, values: pl.DataFrame) -> pl.DataFrame:
    """As codes, cells that repeat take a quarter of the room. Those that never do would take three times as much."""
    unique = {
        column.name for column in model.schema.columns if column.why == IDENTIFIER or isinstance(column, Time | Text)
    }
    packed = {
        cells.name: cells.cast(pl.Categorical) if cells.dtype == pl.String and cells.name not in unique else cells
        for cells in values
    }
    return compact(pl.DataFrame(packed))


class Past(NamedTuple):
    """Of every row in the table. What finds the rows around an incident stays in memory."""

    context: Spooled
    times: np.ndarray
    keys: np.ndarray


class Digest(NamedTuple):
    """The part of the work on a chunk that can be done on any thread."""

    scored: Scored
    alarms: Alarms
    flagged: Rows

    @classmethod
    def of(cls, model: FittedModel, verdicts: Verdicts, scored: Scored) -> Digest:
        scored = replace(scored, flagged=scored.flagged | verdicts.applied(scored).flagged)
        alarms = Alarms.of(model, scored, with_reasons=model.timeline is None)
        return cls(scored, alarms, Rows.of(model, scored, alarms.rows))


@dataclass
class Gathering:
    model: FittedModel
    feature_file: IO[bytes]
    context_file: IO[bytes]
    drift: Drift = field(default_factory=Drift)
    activity: Activity = field(default_factory=Activity)
    background: Drawn = field(default_factory=Drawn)
    _flagged: dict[tuple[int, int], Rows] = field(default_factory=dict)  # by the chunk's position
    _near_misses: tuple[Rows, np.ndarray] | None = None  # with their features
    _times: list[np.ndarray] = field(default_factory=list)
    _keys: list[np.ndarray] = field(default_factory=list)

    def add(self, digest: Digest) -> Alarms:
        scored, alarms, flagged = digest
        self._flagged[alarms.position] = flagged.after(self.drift.rows)
        self.feature_file.write(scored.features[alarms.rows].tobytes())
        self.background.add(scored, np.arange(len(scored.scores)), _BACKGROUND, self.drift.rows)
        if (context := scored.chunk.context) is None:
            self._add_near_misses(scored)
        else:
            self.activity.add(scored)
            self.context_file.write(context.tobytes())
            self._times.append(context["time"].copy())
            self._keys.append(context["keys"].copy())
        self.drift += Drift.of(self.model, scored)
        return alarms

    def rows(self, ranked: Ranked) -> tuple[Rows, Spooled]:
        """The flagged ones in the table's order, and then any near misses; and their features."""
        parts = [
            rows._replace(about=rows.about.with_columns(incident=ranked.members[position]))
            for position, rows in self._flagged.items()
        ]
        self._flagged.clear()
        if self._near_misses is not None:
            parts.append(self._near_misses[0])
            self.feature_file.write(self._near_misses[1].tobytes())
        record = np.dtype((float, self.background.features.shape[1:]))
        self.feature_file.write(bytes(record.itemsize))  # a spare one, as an empty file cannot be mapped
        return Rows.together(parts), Spooled.of(self.feature_file, record)

    def past(self) -> Past | None:
        if self.model.timeline is None:
            return None
        context = Spooled.of(self.context_file, self.model.timeline.windows.context_type())
        return Past(context, np.concatenate(self._times), np.asfortranarray(np.concatenate(self._keys)))

    def _add_near_misses(self, scored: Scored) -> None:
        passed = np.flatnonzero(~scored.flagged)
        passed = passed[_oddest(scored.scores[passed])]
        rows, features = Rows.of(self.model, scored, passed).after(self.drift.rows), scored.features[passed]
        if self._near_misses is not None:
            earlier, their_features = self._near_misses
            rows, features = Rows.together([earlier, rows]), np.r_[their_features, features]
        kept = _oddest(rows.about["score"].to_numpy())
        self._near_misses = Rows(rows.values[kept], compact(rows.about[kept])), features[kept]


def _oddest(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:_NEAR_MISSES]
