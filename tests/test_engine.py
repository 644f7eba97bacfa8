"""Rows keep their identity however a table is cut into chunks, and wherever the chunks are worked on."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import flows

from oddrow import InputError, Model
from oddrow.engine.runners import Local
from oddrow.engine.scoring import score
from oddrow.engine.top import Top
from oddrow.tables import memory

FEW_KINDS = flows(4, seed=1, attacks=1)


@pytest.fixture(scope="module")
def model(trained):
    return Model.load(trained / "flows.oddrow")


class Sources:
    """Several tables in memory as one."""

    reads_ahead = True

    def __init__(self, *tables):
        self.tables = list(tables)

    def chunks(self):
        for number, table in enumerate(self.tables):
            yield from memory.MemoryTable(table, number=number).chunks()


def flags(model, runner, count):
    return np.concatenate(list(score(model, runner, lambda scored: scored.flagged, Top.of(count))))


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(0, 3), max_size=9), min_size=1, max_size=3), st.integers(1, 30), st.integers(1, 9))
def test_top_takes_the_earliest_ties_across_sources_and_chunks(model, monkeypatch, picks, count, chunk_rows):
    monkeypatch.setattr(memory, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(memory, "_FEWEST_CHUNK_ROWS", chunk_rows)
    tables = [FEW_KINDS[np.array(rows, int)] for rows in picks]
    expected = np.sort(np.argsort(-model.anomaly_score(pl.concat(tables)), kind="stable")[:count])
    np.testing.assert_array_equal(np.flatnonzero(flags(model, Local(Sources(*tables)), count)), expected)


class BetweenReadings(Local):
    """Does `change(self)` before the second reading."""

    def each(self, work, title):
        if title == "Flagging":
            self.table.change(self)
        return super().each(work, title)


def test_a_worker_that_cannot_see_the_saved_scores_flags_the_same_rows(model, tmp_path):
    table = Sources(flows(50, seed=1, attacks=3))
    table.change = lambda runner: next(Path(runner.folder).glob("*/scores")).unlink()
    assert np.flatnonzero(flags(model, BetweenReadings(table, folder=tmp_path), 3)).tolist() == [47, 48, 49]


def test_a_source_that_grows_between_the_readings_is_refused(model):
    table = Sources(flows(50), flows(50))
    table.change = lambda _: table.tables.insert(0, flows(51))
    with pytest.raises(InputError, match="grew while it was read"):
        flags(model, BetweenReadings(table), 3)
