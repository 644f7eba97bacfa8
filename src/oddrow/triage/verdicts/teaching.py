"""What verdicts teach a fit. Rules teach nothing, so that their rows raise alarms again once they expire."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from oddrow.context.timeline import Timeline
from oddrow.engine.sampling import NOBODY, Advice, Sample
from oddrow.engine.teacher import Teacher
from oddrow.errors import counted, warn
from oddrow.tables.labels import ANOMALY, NORMAL, UNLABELLED
from oddrow.tables.names import find, positions
from oddrow.tables.source import Chunk
from oddrow.triage.verdicts.entries import Entry, Verdicts
from oddrow.triage.verdicts.identity import RowIndex
from oddrow.triage.verdicts.making import representatives

MARKED = "marked in review"  # as a kind of anomaly

_ROWS_OF_A_VERDICT = 30  # that teach; a flood's must not drown those of a small incident
_SHARED_COLUMNS = 0.5  # of a table's; a verdict with fewer is about another table


@dataclass(frozen=True)
class FromVerdicts(Teacher):
    verdicts: Verdicts

    def advice(self, chunk: Chunk) -> Advice:
        if not self.verdicts.entries:
            return Advice()
        return self.verdicts.as_advice(self.verdicts.speakers(RowIndex(chunk.values)))

    def revised(self, sample: Sample, timeline: Timeline | None) -> Sample:
        if not self.verdicts.entries:
            return sample
        sample = self._with_written_rows(sample, timeline)
        labelled, speakers = _judged(sample)
        is_spare = np.zeros(sample.rows.height, bool)
        for speaker in np.unique(speakers):
            rows = labelled[speakers == speaker]
            context = None if sample.context is None else sample.context[rows]
            is_spare[np.delete(rows, representatives(len(rows), context, _ROWS_OF_A_VERDICT))] = True
        status, margins, has_labels = (
            sample.about[name].to_numpy(writable=True) for name in ("status", "margin", "has_labels")
        )
        has_labels[labelled] = True  # so that each replaces its unlabelled twins
        # Spare normal rows still show how common their kind is.
        is_ordinary = is_spare & (status == NORMAL)
        status[is_ordinary], margins[is_ordinary] = UNLABELLED, -np.inf
        kinds = (MARKED,) if (status[labelled] == ANOMALY).any() else ()
        sample = sample.with_about(status=status, margin=margins, has_labels=has_labels)
        return replace(sample.without(is_spare & ~is_ordinary), taught_kinds=kinds)

    def _with_written_rows(self, sample: Sample, timeline: Timeline | None) -> Sample:
        """Those that the sample lacks, each under the verdict that now holds for it."""
        entries, (labelled, speakers) = self.verdicts.entries, _judged(sample)
        by_columns: dict[tuple[str, ...], list[int]] = {}
        idle = 0
        for at, entry in enumerate(entries):
            if not entry.is_rule and _suits(entry, sample, timeline):
                by_columns.setdefault(entry.columns, []).append(at)
            else:
                idle += not entry.is_rule and at not in speakers
        if idle:
            warn(f"left out {counted(idle, 'verdict')} on rows that are not in this table and do not fit its columns")
        present = RowIndex(sample.rows[labelled])
        for columns, own in by_columns.items():
            owners = np.array([at for at in own for _ in entries[at].rows])
            cells = [row for at in own for row in entries[at].rows]
            written = RowIndex(pl.DataFrame(cells, dict.fromkeys(columns, pl.String), orient="row"))
            label = find(sample.label_column, columns) if sample.label_column else None
            compared = tuple(name for name in columns if name != label)  # a sample's rows have lost their label
            is_new = ~np.isin(written.fingerprints(compared), present.distinct(compared)[0])
            is_new &= self.verdicts.speakers(written) == owners
            if is_new.any():
                rows = _as_columns_of(sample.rows, written.values.filter(is_new))
                measures = list(compress((row for at in own for row in entries[at].measures), is_new))
                context = None if timeline is None else timeline.recalled(rows, measures)
                sample = sample.with_rows(rows, self.verdicts.as_advice(owners[is_new]), context, "the verdicts, row")
        return sample


def _judged(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a verdict, and the entry of each."""
    speakers = sample.about["speaker"].to_numpy()
    rows = np.flatnonzero(speakers != NOBODY)
    return rows, speakers[rows]


def _suits(entry: Entry, sample: Sample, timeline: Timeline | None) -> bool:
    places = positions(tuple(sample.rows.columns), entry.columns)
    if sum(place is not None for place in places) <= _SHARED_COLUMNS * len(places):
        return False
    if timeline is None:
        return True
    sizes = {len(row) for row in entry.measures}
    return entry.windows == timeline.windows.digest and sizes == {timeline.windows.measure_count}


def _as_columns_of(table: pl.DataFrame, written: pl.DataFrame) -> pl.DataFrame:
    """Under the table's names, and in its types where the cells allow."""
    columns = []
    for (name, dtype), place in zip(
        table.schema.items(), positions(tuple(table.columns), tuple(written.columns)), strict=True
    ):
        cells = pl.Series(dtype=pl.String).clear(written.height) if place is None else written.to_series(place)
        cells = cells.replace("", None)
        typed = cells.cast(dtype, strict=False)
        columns.append((typed if typed.null_count() == cells.null_count() else cells).alias(name))
    return pl.DataFrame(columns)
