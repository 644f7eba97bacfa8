import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import MAIN, correlated, flows, quick

from oddrow import Detector
from oddrow.columns.amounts import amount


@pytest.mark.parametrize("kind", MAIN)
def test_the_changed_cell_comes_first(kind):
    train, test = correlated(1500, width=8), correlated(300, seed=1, width=8)
    model, rows, columns = quick(kind).fit(train), np.arange(300), np.arange(300) % 8
    moved, swapped, deviations = test.copy(), test.copy(), train.std(axis=0)[columns]
    moved[rows, columns] += 6 * deviations
    swapped[rows, columns] = -np.sign(test[rows, columns]) * 1.9 * deviations  # ordinary, but not in this company
    assert np.mean(model.explain(moved).argmax(axis=1) == columns) > 0.97
    assert np.mean(model.explain(swapped).argmax(axis=1) == columns) > 0.9


def test_reasons_are_in_the_users_units_and_only_for_flagged_rows():
    model = quick(Detector, assume_clean=True).fit(flows(3000).drop("label"))
    usual = {"service": "http", "packets": 30, "bytes": 12_000, "duration": 1.0, "secure": True}
    fine, large, mismatched, misplaced = model.reasons(
        [usual, usual | {"bytes": 5_100_000, "service": "irc"}, usual | {"bytes": 2000}, usual | {"service": "dns"}]
    )
    assert fine == ""
    assert "bytes 5.1M (expected " in large
    assert "service 'irc' never seen" in large
    assert "given the rest" in mismatched
    assert misplaced.startswith("service 'dns' (expected 'http' given the rest)")


def test_explain_returns_the_callers_kind_of_table():
    table = flows(300).drop("label").to_pandas().set_axis(range(1000, 1300))
    model = quick(Detector).fit(table)
    blame = model.explain(table)
    assert isinstance(blame, pd.DataFrame)
    assert blame.index.equals(table.index)
    assert blame.columns.equals(table.columns)
    assert (blame["uid"] == 0).all()
    np.testing.assert_array_equal(model.explain(pl.from_pandas(table)).to_numpy(), blame)


@pytest.mark.parametrize(
    ("value", "text"),
    [(5.1e6, "5.1M"), (2400, "2,400"), (0.012345, "0.0123"), (-0.0, "0"), (-3e9, "-3B"), (1e30, "1e+30")],
)
def test_amounts(value, text):
    assert amount(value) == text
