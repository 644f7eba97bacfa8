"""Whether a training column holds times, and which way round it writes days and months."""

import math

import numpy as np
import polars as pl

from oddrow.columns.amounts import DURATION
from oddrow.columns.instants import Instants, depends_on_order, has_a_time, read_instants
from oddrow.columns.survey import MOSTLY, PROBE, Notation, Survey
from oddrow.tables.names import words_of

_TIME_WORDS = {"ts", "time", "times", "timestamp", "date", "datetime", "epoch", "stime", "ltime", "at", "when", "day"}
_TIME_WORDS |= {"created", "updated", "modified", "accessed", "start", "end", "seen", "before", "after", "dt"}
_DURATION_WORDS = {"duration", "elapsed", "length", "runtime", "uptime", "latency", "wait", "spent", "lap", "pace"}
_EPOCHS = 6e8, 4e9  # 1989 to 2096


def times_in(survey: Survey) -> tuple[bool | None, bool, Instants] | None:
    """Whether days come before months, whether that is a guess, and the column's times; None if it holds none."""
    cells, words = survey.cells, words_of(survey.name)
    if survey.declared not in (None, "time") or cells.dtype == pl.Categorical:
        return None
    are_numbers = len(survey.numbers) > 0 and survey.notation != Notation(DURATION)  # '14:03' may be either
    if survey.declared is None and are_numbers and not _are_epochs(survey):
        return None
    if not are_numbers and not has_a_time(survey.glimpse):
        return None
    some = cells.drop_nulls().unique().sort()
    some = some.gather_every(len(some) // PROBE + 1)
    some = some.filter(pl.Series([not survey.spelling.is_blank(cell) for cell in some.to_list()], dtype=pl.Boolean))
    readings = {first: read_instants(some, first) for first in (False, True)}
    counts = {first: np.count_nonzero(~np.isnan(one.seconds)) for first, one in readings.items()}
    # Among text, numbers are no sign of a time: any number reads as an epoch.
    numbers = 0 if are_numbers else some.cast(pl.Float64, strict=False).count()
    if max(counts.values()) - numbers <= min(MOSTLY * len(some), max(len(some) - 2, len(some) / 2)):
        return None
    if readings[False].lacks == "date" and (_DURATION_WORDS.intersection(words) or max(counts.values()) < len(some)):
        return None
    # Where both orders read every cell, the wrong one scatters a run of days over the months.
    first = max(readings, key=lambda first: (counts[first], -_scatter(readings[first].seconds), first))
    is_open = bool(counts[False] == counts[True])
    return first if depends_on_order(survey.glimpse) or not is_open else None, is_open, read_instants(cells, first)


def _scatter(seconds: np.ndarray) -> float:
    return float(np.nanstd(seconds)) if not np.isnan(seconds).all() else math.inf


def _are_epochs(survey: Survey) -> bool:
    """A name must say so, unless the numbers rise as a log's times do. Size alone never makes a measurement a time."""
    low, high = np.quantile(survey.numbers, [0.1, 0.9], method="nearest")
    is_in_range = any(_EPOCHS[0] * unit < low <= high < _EPOCHS[1] * unit for unit in (1, 1e3, 1e6, 1e9))
    is_packed = survey.is_whole and any(1.9e7 * unit < low <= high < 2.1e7 * unit for unit in (1, 1e6))
    if not _TIME_WORDS.intersection(words_of(survey.name)):
        return is_in_range and high < 1.05 * low and survey.is_rising and not survey.is_whole
    if is_packed:
        return bool(((survey.numbers // (1e6 if low > 1e13 else 1)) % 10_000 <= 1231).mean() > MOSTLY)
    return is_in_range
