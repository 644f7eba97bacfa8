"""Whether a table is a series, and which of its columns name the machines."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from oddrow.columns.category import Category
from oddrow.columns.codec import Codec
from oddrow.columns.instants import DAY
from oddrow.columns.number import Number
from oddrow.context.series.windows import SeriesWindows
from oddrow.context.sorted_rows import SortedRows
from oddrow.tables.names import MACHINE_WORDS, words_of

_STEADY, _STEP_SLACK = 0.6, 0.25  # the share of gaps that are one step, and how much a step may vary
_MOST_TIES = 0.05  # of a machine's readings, at the time of the one before
_FOLLOWS = 0.5  # the rank correlation of consecutive readings, from which a column is a sensor's
_FEWEST_READINGS = 20  # of a machine, on average
_MOST_STATES = 20  # values of a category; a ledger has more vendors than a machine has states
_MOST_TRIED = 6  # categories, as the names of machines
_BREAK, _BREAK_COST = 10, 200  # steps in a gap that breaks a series; and its cost, beside that of a usual step
_COLUMN_COST = 1.05  # each column that names machines must make the series smoother by this
_PERIOD = 32  # steps


def as_series(
    rows: SortedRows, columns: list[Codec], named: tuple[str, ...] | None, is_asked: bool
) -> SeriesWindows | None:
    """Of the ways to split the rows among machines, the one that gives the smoothest series, if any gives one."""
    numbers = [column for column in columns if isinstance(column, Number)]
    categories = [one.name for one in columns if isinstance(one, Category) and len(one.values) > 1][:_MOST_TRIED]
    numbered = [one.name for one in numbers if words_of(one.name)[-1] in MACHINE_WORDS]
    choices = [(), *((name,) for name in categories + numbered), *combinations(categories, 2)]
    found = [
        series
        for by in (choices if named is None else [named])
        if (series := _split_by(rows, by, [one for one in columns if one.name not in by], is_asked))
    ]
    return min(found, key=lambda series: series[0])[1] if found else None


def _split_by(
    rows: SortedRows, by: tuple[str, ...], columns: list[Codec], is_asked: bool
) -> tuple[float, SeriesWindows] | None:
    """A series has numbers, which come at a steady step or follow on from each other. The float is its roughness."""
    readings = [column for column in columns if isinstance(column, Number)]
    if not readings:
        return None
    gaps = rows.gaps(by)
    machines = len(rows.times) - len(gaps)
    if not len(gaps) or len(rows.times) < _FEWEST_READINGS * machines or (gaps == 0).mean() > _MOST_TIES:
        return None
    step = float(np.quantile(gaps[gaps > 0], rows.sampled / 2))  # in a sample, only the shortest gaps are single steps
    is_steady = (np.abs(gaps - step) <= _STEP_SLACK * step).mean() > _STEADY * rows.sampled
    roughness, follows = _continuity(rows, by, readings)
    names_many = any(isinstance(column, Category) and len(column.values) > _MOST_STATES for column in columns)
    is_mostly_readings = 2 * len(readings) > len(columns) and not names_many
    if is_steady:
        # A date for each row, as a register has, does not make its rows readings.
        is_series = follows or is_asked or (step < DAY and is_mostly_readings)
    else:
        is_series = follows and is_mostly_readings
    if not is_series:
        return None
    breaks = np.mean((gaps == 0) | (gaps > _BREAK * step / rows.sampled))
    cost = roughness * _COLUMN_COST ** len(by) * (1 + _BREAK_COST * breaks) * (1 if is_steady else _BREAK_COST)
    return cost, _series_windows(rows, by, readings, step)


def _series_windows(rows: SortedRows, by: tuple[str, ...], numbers: list[Number], step: float) -> SeriesWindows:
    period = _PERIOD * step
    return SeriesWindows(by, tuple(one.name for one in numbers), period, max(period, rows.lull), step)


def _continuity(rows: SortedRows, by: Sequence[str], numbers: list[Number]) -> tuple[float, bool]:
    """How far readings are from the one before, in squared deviations; and whether most columns follow on."""
    (earlier, later), entities = rows.neighbours(by), rows.entities(by)
    values = pl.DataFrame([pl.Series(one.name, one.quietly(rows.frame[one.name]), nan_to_null=True) for one in numbers])
    standard = values.select((pl.all() - pl.all().mean()) / pl.all().std()).to_numpy()
    own = pl.all().rank().over(pl.lit(pl.Series(entities)))
    ranks = values.select(own / pl.all().count().over(pl.lit(pl.Series(entities)))).to_numpy()
    varies = np.isfinite(standard).any(axis=0)
    if not varies.any():
        return 0.0, False
    ranks = np.nan_to_num(ranks - 0.5)[:, varies]
    correlations = (ranks[earlier] * ranks[later]).mean(axis=0) / (np.square(ranks).mean(axis=0) + 1e-3)
    roughness = np.square(np.nan_to_num(standard[later] - standard[earlier])[:, varies]).mean()
    return float(roughness), bool(np.median(correlations) > _FOLLOWS)
