"""A table's time and entities: reading them from its rows, and the signals that a model adds to each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from oddrow.columns.amounts import length_of_time
from oddrow.columns.number import Number
from oddrow.columns.time import Time
from oddrow.context.events.windows import EventWindows, Failure
from oddrow.context.habits import Habits, Remark, Trace
from oddrow.context.keys import keys_of, tidied
from oddrow.context.series.windows import SeriesWindows
from oddrow.context.windows import Context, Readings
from oddrow.errors import InputError, listed, quoted
from oddrow.tables.series import as_text
from oddrow.tables.source import Chunk


@dataclass(frozen=True)
class Timeline:
    clock: Time
    numbers: tuple[Number, ...]  # those that the windows name
    windows: EventWindows | SeriesWindows

    @property
    def is_series(self) -> bool:
        return isinstance(self.windows, SeriesWindows)

    def choices(self) -> str:
        """What was chosen, in one line."""
        windows = self.windows
        by = f", by {listed(windows.by)}" if windows.by else ""
        if isinstance(windows, SeriesWindows):
            return (
                f"Series in {quoted(self.clock.name)}{by}, with a reading every {length_of_time(windows.step_seconds)}."
            )
        watched = f"; watching {listed(windows.watched)}" if windows.watched else ""
        failures = f"; failures from {quoted(windows.failure.column)}" if windows.failure else ""
        spans = ", ".join(map(length_of_time, windows.spans))
        return f"Events in {quoted(self.clock.name)}{by}{watched}{failures}; windows of {spans}."

    def times(self, chunk: Chunk) -> np.ndarray:
        return self.clock.seconds(cells_of(chunk, self.clock.name), chunk.place)

    def bare_context(self, rows: pl.DataFrame) -> Context:
        """Times and keys without measures, for a fit that judges each row by itself."""
        readings = self.read(Chunk(rows, rows, "", np.arange(1, rows.height + 1)))
        context = np.zeros(rows.height, [("rank", "i8"), *readings.dtype.descr[:2]])
        context["time"], context["keys"] = readings["time"], readings["keys"]
        # A rank that does not depend on the order of rows with one time.
        context["rank"] = np.argsort(np.lexsort([*readings["numbers"].T, *readings["keys"].T, readings["time"]]))
        return context

    def recalled(self, rows: pl.DataFrame, measures: Sequence[Sequence[float | None]]) -> Context:
        """The context of rows from another table, whose measures were kept."""
        bare, context = self.bare_context(rows), np.zeros(rows.height, self.windows.context_type())
        context["rank"], context["keys"] = bare["rank"], bare["keys"]
        context["time"] = context["now"] = bare["time"]
        context["measures"] = np.array(measures, float)
        return context

    def read(self, chunk: Chunk) -> Readings:
        """A failure is one more number, 0 or 1."""
        windows = self.windows
        numbers = [one.quietly(cells_of(chunk, one.name)) for one in self.numbers]
        if isinstance(windows, EventWindows) and windows.failure:
            numbers.append(_failed(chunk, windows.failure))
        fields = [("time", "f8"), ("keys", "u8", (len(windows.keyed),)), ("numbers", "f8", (len(numbers),))]
        readings = np.empty(chunk.values.height, fields)
        readings["time"] = self.times(chunk)
        for at, name in enumerate(windows.keyed):
            readings["keys"][:, at] = keys_of(cells_of(chunk, name))
        for at, values in enumerate(numbers):
            readings["numbers"][:, at] = values
        return readings


@dataclass(frozen=True)
class FittedTimeline(Timeline):
    habits: Habits

    def signals(self, context: Context) -> np.ndarray:
        return self.habits.signals(self.windows, context)

    def subjects(self, context: Context, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.habits.subjects(self.windows, context, signals)

    def trace(self, context: Context, peak: int) -> tuple[np.ndarray, Trace]:
        return self.habits.trace(self.windows, context, peak)

    def remarks(self, chunk: Chunk, rows: np.ndarray) -> list[list[Remark]]:
        assert chunk.context is not None
        cells = cache(lambda name: cells_of(chunk, name).gather(rows).to_list())
        return self.habits.remarks(self.windows, chunk.context[rows], lambda name, row: cells(name)[row])


def cells_of(chunk: Chunk, name: str) -> pl.Series:
    found = chunk.find(name) if chunk.has_names else name
    if found in chunk.values.columns:
        return chunk.values[found]
    if not chunk.is_sparse:
        raise InputError(f"{chunk.source or 'the table'} lacks the column {quoted(name)}, which the model needs")
    return pl.repeat(None, chunk.values.height, dtype=pl.String, eager=True)


def _failed(chunk: Chunk, failure: Failure) -> np.ndarray:
    def holds(name: str, values: tuple[str, ...]) -> np.ndarray:
        cells = as_text(cells_of(chunk, name))
        distinct = cells.unique()  # few, in a column of outcomes
        return cells.is_in(distinct.filter(tidied(distinct).is_in(values)).implode()).fill_null(False).to_numpy()

    failed = holds(failure.column, failure.values)
    return failed & ~holds(failure.unless, failure.excuses) if failure.unless else failed
