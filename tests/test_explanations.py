import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import MAIN, correlated, flows, quick, with_cells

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
    assert re.fullmatch(r"bytes 2,000 \(expected [\d,]+ to [\d,]+ for service 'http'\).*", mismatched)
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


def test_no_reason_expects_what_the_other_columns_cannot_tell():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"sex": rng.choice(["F", "M"], 3000), "ward": rng.choice(list("abcde"), 3000)})
    table = table.with_columns(smokes=rng.random(3000) < 0.4, x=rng.normal(size=3000), y=rng.uniform(size=3000))
    reasons = pl.Series(quick(Detector).fit(table).reasons(table, only_flagged=False))
    assert reasons.str.contains(r"(sex|ward|smokes) \S+ \(").mean() < 0.02
    assert reasons.str.starts_with("unusual together: ").mean() > 0.8


def test_columns_that_move_together_make_one_reason():
    table = flows(1500).drop("label").with_columns(kilobytes=pl.col("bytes") / 1000)
    row = table.row(1, named=True) | {"bytes": 9_000_000, "kilobytes": 9000.0, "packets": 22_000}
    (reason,) = quick(Detector).fit(table).reasons(row)
    assert re.fullmatch(r"\w+ \S+ \(expected [^;]+\), with \w+ \d+ and \w+ \d+", reason)


def test_a_long_value_is_shown_where_it_differs_and_each_row_quotes_its_own():
    agent = "Mozilla/5.0 (X11; Linux x86_64; rv:121.0) Gecko/20100101 Firefox/121.0"
    table = flows(600).drop("label").with_columns(agent=pl.lit(agent))
    rows = table[[1, 1]].with_columns(agent=pl.Series([f"{agent} sqlmap/1.7", f"{agent} Nikto/2.0"]))
    first, second = quick(Detector).fit(table).reasons(rows)
    assert first.endswith("Firefox/121.0 sqlmap/1.7' never seen")
    assert second.endswith("Firefox/121.0 Nikto/2.0' never seen")


def test_scan_shows_each_kind_of_alarm_and_enough_to_know_the_row(oddrow):
    cells = [("duration", -999.0)] * 25 + [("service", "htp")]
    with_cells(flows(600).drop("label"), cells).write_csv("rows.csv")
    titles, *lines = oddrow("scan", "rows.csv").out.splitlines()
    assert titles.split()[:6] == ["line", "score", "p-value", "flagged", "uid", "service"]
    assert len(lines) == 10
    assert 2 <= sum("placeholder" in line for line in lines) < 10
    assert any("C0x00019" in line and "did you mean 'http'?" in line for line in lines)


def test_a_column_that_is_mostly_blank_expects_its_filled_values_and_is_not_blamed_for_a_blank():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.normal(size=3000), "dose": np.r_[np.linspace(10, 90, 20), np.full(2980, np.nan)]})
    model = quick(Detector, assume_clean=True).fit(table)
    assert model.reasons({"x": 0.0, "dose": 9000.0}) == ["dose 9,000 (expected 10 to 90)"]
    assert not any("is blank" in reason for reason in model.reasons(table.tail(500), only_flagged=False))
