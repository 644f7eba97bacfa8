"""The windows against slow, obvious versions, for any split into chunks."""

import math
import statistics
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddrow.context import memory
from oddrow.context import windows as windows_module
from oddrow.context.events.windows import LONG, MIDDLE, SHORT, EventWindows, Failure, Measure
from oddrow.context.keys import keys_of
from oddrow.context.series.windows import SeriesWindows, Track
from oddrow.context.windows import State

SPANS = 60.0, 900.0, 14_400.0
EVENTS = EventWindows(("src", "dst"), (), 900.0, 14_400.0, ("port",), Failure("state", ("x",)), SPANS, 0.001, {}, ())
SERIES = SeriesWindows(("machine",), ("a", "b"), 32.0, 1000.0, 1.0)
ROWS = 150

seeds, cuts = st.integers(0, 10**6), st.lists(st.integers(0, ROWS), max_size=6)


def readings_of(times, keys, numbers):
    fields = [("time", "f8"), ("keys", "u8", keys.shape[1:]), ("numbers", "f8", numbers.shape[1:])]
    readings = np.empty(len(times), fields)
    readings["time"], readings["keys"], readings["numbers"] = times, keys, numbers
    return readings


def in_chunks(windows, readings, cuts=(), state=None):
    state, ends = state or State(), [0, *sorted(cuts), len(readings)]
    return np.concatenate([windows.step(state, readings[start:end]) for start, end in pairwise(ends)])


def log_of(seed):
    """Bursts and lulls, with late rows, blank times, wild times and blank entities (key 0)."""
    rng = np.random.default_rng(seed)
    times = 1e9 + np.cumsum(rng.lognormal(2, 2, ROWS).round()) - rng.choice([0, 0, 0, 45], ROWS)
    times[rng.integers(5, ROWS, 4)] = np.nan, np.nan, 0, 4e9
    keys = np.c_[rng.choice(4, ROWS, p=[0.03, 0.57, 0.3, 0.1]), rng.integers(1, 4, ROWS), rng.integers(0, 9, ROWS)]
    return readings_of(times, keys, rng.integers(0, 2, (ROWS, 1)))


def slow_clock(times):
    """None for a row that is left out."""
    clock, known, sound = [], [], []
    for time in times:
        is_wild = len(known) >= 3 and abs(time - statistics.median(known[-9:])) > EVENTS.reach
        if not math.isnan(time):
            known.append(time)
        if math.isnan(time) or is_wild:
            clock.append(None)
        else:
            sound.append(time)
            clock.append(max(sound))
    return clock


def slow_measure(measure, readings, clock, row):
    keys, span = readings["keys"].tolist(), SPANS[measure.span]
    if clock[row] is None or not all(keys[row][at] for at in measure.who):
        return 0
    own = [
        r for r in range(row + 1) if clock[r] is not None and all(keys[r][at] == keys[row][at] for at in measure.who)
    ]
    faded = {r: math.exp((clock[r] - clock[row]) / span) for r in own}
    if measure.kind == "rate":
        return sum(faded.values())
    if measure.kind == "failures":
        return sum(faded[r] for r in own if readings["numbers"][r, 0])
    if measure.kind == "fan-out":
        value, last_rows = keys[row][measure.what], {keys[r][measure.what]: r for r in own[:-1]}
        is_fresh = value and (value not in last_rows or clock[row] - clock[last_rows[value]] > SPANS[LONG])
        total = sum(faded[r] for one, r in (last_rows | {value: row}).items() if one)
        return total if is_fresh or measure.span == SHORT else 0
    if measure.kind == "age":
        spells = [(min(clock[b] - clock[a], SPANS[MIDDLE]), clock[row] - clock[b]) for a, b in pairwise(own)]
        return sum(spell / span * math.exp(-ago / (12 * span)) for spell, ago in spells)
    pauses = [gap for a, b in pairwise(readings["time"][own]) if (gap := abs(b - a)) > 2]
    steps = [((31 / 32) ** age, a, b) for age, (a, b) in enumerate(reversed(list(pairwise(pauses))))]
    number = sum(weight for weight, _, _ in steps)
    likeness = sum(-weight * math.log(min(abs(math.log(b / a)) + 0.02 + 0.0005 / b, 1)) for weight, a, b in steps)
    lasted = number * math.exp(sum(weight * math.log(b) for weight, _, b in steps) / max(number, 1))
    return math.exp(likeness / (number + 3)) * lasted / (lasted + SPANS[MIDDLE])


@settings(max_examples=8)
@given(seeds, cuts)
def test_event_windows_agree_with_the_slow_version(seed, cuts):
    readings = log_of(seed)
    measures, clock = in_chunks(EVENTS, readings, cuts)["measures"], slow_clock(readings["time"].tolist())
    for place, measure in enumerate(EVENTS.measures):
        expected = [slow_measure(measure, readings, clock, row) for row in range(ROWS)]
        np.testing.assert_allclose(measures[:, place], expected, rtol=1e-4, atol=1e-5, err_msg=str(measure))


def sensors_of(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(0, 3, (ROWS, 2)) * [1.0, 250.0]
    numbers[rng.random((ROWS, 2)) < 0.15] = np.nan
    return readings_of(np.cumsum(rng.integers(1, 4, ROWS)), rng.integers(1, 4, (ROWS, 1)), numbers)


def faded_mean(values, span):
    weighted = [((1 - 1 / span) ** age, value) for age, value in enumerate(reversed(values))]
    return (
        sum(weight * value for weight, value in weighted) / sum(weight for weight, _ in weighted) if values else np.nan
    )


@settings(max_examples=8)
@given(seeds, cuts)
def test_series_windows_agree_with_the_slow_version(seed, cuts):
    readings = sensors_of(seed)
    tracks = SERIES.tracks(in_chunks(SERIES, readings, cuts)["measures"])
    for machine, column in ((1, 0), (2, 1), (3, 1)):
        levels, read, squares = [], [], []
        for row in np.flatnonzero(readings["keys"][:, 0] == machine):
            if not math.isnan(value := readings["numbers"][row, column]):
                read.append(value)
            if not read:
                assert np.isnan(tracks[:, row, column]).all()
                continue
            levels.append(read[-1])
            means = [faded_mean(levels, span) for span in SERIES.spans]
            squares.append((levels[-1] - means[1]) ** 2)
            steps = [b - a for a, b in pairwise(levels)]
            unchanged = next((age for age, old in enumerate(reversed(read)) if old != read[-1]), len(read)) - 1
            sizes = faded_mean(list(map(abs, steps)), 32), math.sqrt(faded_mean(squares, 32))
            sizes = sizes if len(read) >= 16 else (np.nan, np.nan)
            expected = [levels[-1], *means, *sizes, unchanged, steps[-1] if steps else np.nan]
            np.testing.assert_allclose(tracks[:, row, column], expected, rtol=1e-5, atol=1e-5)
    assert len(expected) == len(Track)


@settings(max_examples=20)
@given(seeds, cuts)
def test_any_split_gives_the_same_bits_even_while_entities_are_forgotten(seed, cuts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows_module, "BLOCK_ROWS", 32)
        patch.setattr(memory, "KEPT_ENTITIES", 2)
        patch.setattr(memory, "MOST_ENTITIES", 2)
        for windows, readings in ((EVENTS, log_of(seed)), (SERIES, sensors_of(seed))):
            whole, split = in_chunks(windows, readings), in_chunks(windows, readings, cuts)
            for name in whole.dtype.names:
                np.testing.assert_array_equal(split[name], whole[name])


def test_the_state_is_bounded_and_keeps_those_seen_last(monkeypatch):
    monkeypatch.setattr(windows_module, "BLOCK_ROWS", 100)
    monkeypatch.setattr(memory, "KEPT_ENTITIES", 150)
    monkeypatch.setattr(memory, "MOST_ENTITIES", 200)
    rows, state = 5000, State()
    keys = np.repeat(np.where(np.arange(rows) % 50, np.arange(rows) + 2, 1)[:, None], 3, axis=1)
    context = in_chunks(EVENTS, readings_of(np.zeros(rows), keys, np.zeros((rows, 1))), state=state)
    assert 150 <= max(record.shape[1] for one in state.memories.values() for record in one.records.values()) <= 600
    assert context["measures"][-50, EVENTS.measures.index(Measure("rate", (0, 1), LONG))] == rows / 50


def test_keys_never_change_and_follow_the_value_not_its_spelling():
    assert keys_of(pl.Series(["10.0.0.7", "é" * 200])).tolist() == [10235886719475073505, 11314852425877142378]
    spellings = pl.Series([80]), pl.Series([80.0]), pl.Series([" 80\0", "x" * 99])
    assert len({keys_of(cells)[0] for cells in spellings}) == 1
    assert keys_of(pl.Series([None, "-", ""])).tolist() == [0, 0, 0]
    hosts = pl.Series([f"10.{a}.{b}.{c}" for a in range(4) for b in range(200) for c in range(200)])
    assert len(np.unique(keys_of(hosts))) == len(hosts)
