"""An obvious error is always flagged and named, however many there are; and noise never is."""

import re

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import MAIN, correlated, quick, with_cells
from scipy import stats
from sklearn.metrics import roc_auc_score

from oddrow import Detector, scan
from oddrow.checks.far import FarValues
from oddrow.checks.strength import Known
from oddrow.columns.misspellings import is_near_miss, one_edit_from
from oddrow.columns.number import Number
from oddrow.columns.schema import Schema
from oddrow.columns.spelling import Spelling
from oddrow.engine.scoring import score
from oddrow.maths.tails import Tails

pytestmark = pytest.mark.filterwarnings("ignore:.*calibration rows are too few")

WARDS = ["Cardiology", "Oncology", "Surgery"]


def patients(rows, seed=0):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=rows)
    return pl.DataFrame(
        {
            "patient_id": [f"P{seed}{row:05}" for row in range(rows)],
            "age": rng.uniform(20, 80, rows).round(),
            "ward": rng.choice(WARDS, rows),
            "bmi": (26 + 4 * size).round(1),
            "weight": (75 + 12 * size + rng.normal(0, 2, rows)).round(1),
            "pressure": rng.normal(95, 13, rows).round(),
            "bill": rng.lognormal(4, 1, rows).round(2),
        }
    )


def flagged_rows(scored):
    return set(scored["is_anomaly"].arg_true())


@pytest.mark.parametrize(
    "law", [stats.norm(50, 10), stats.lognorm(0.5), stats.lognorm(1.2, loc=-3)], ids=["normal", "skewed", "heavy"]
)
def test_a_tail_gives_a_far_values_true_deviations(law):
    tails = Tails.fit(law.rvs((20_000, 1), random_state=0), may_hold_errors=True)
    deviations = np.array([3.5, 4.5, 6.0])
    found = tails(law.isf(stats.norm.sf(deviations))[:, None])[:, 0]
    np.testing.assert_allclose(found, deviations, rtol=0.08)
    assert tails(np.array([[law.median()], [np.nan]])).tolist() == [[0], [0]]


@settings(max_examples=40)
@given(st.integers(0, 1000), st.integers(1, 15), st.floats(1e-6, 1e6), st.sampled_from([-1, 1]))
def test_errors_do_not_stretch_a_tail_in_any_unit(seed, errors, unit, sign):
    rng = np.random.default_rng(seed)
    values = sign * unit * np.r_[rng.normal(50, 10, 400), rng.uniform(400, 4000, errors)][:, None]
    assert Tails.fit(values, may_hold_errors=True)(sign * unit * np.array([[300.0]])) > 6


@settings(max_examples=30)
@given(st.integers(0, 1000))
def test_skipping_quiet_rows_changes_no_strength(seed):
    rng, columns = np.random.default_rng(seed), [Number(name, "", Spelling.present(), "") for name in "abc"]
    train = np.c_[rng.normal(50, 10, 200), rng.lognormal(3, 2, 200), rng.poisson(0.3, 200)]
    far = FarValues.fit(Schema(tuple(columns), (0, 1, 2)), Known(train, np.zeros(200, bool), may_hold_errors=True))
    rows = train * rng.choice([1, 1, 1, 1.5, 3, -1], train.shape)
    rows[rng.random(rows.shape) < 0.1] = rng.choice([-999, -1, 9999, np.nan, np.inf])
    np.testing.assert_array_equal(far.strongest(rows), far.strengths(rows).max(axis=1))


@pytest.mark.parametrize("kind", MAIN)
def test_errors_among_the_training_rows_are_flagged_blamed_and_not_learnt(kind):
    errors = [("age", 450.0), ("bmi", 2650.0), ("pressure", -90.0), ("bill", 900_000.0), ("ward", "Onclogy")]
    table = with_cells(patients(440), errors * 3)
    model = quick(kind).fit(table)
    flags, blame = model.predict(table), model.explain(table.head(15))
    assert (flags[:15] == -1).all()
    assert np.mean(flags[15:] == -1) < 0.03
    assert [blame.columns[at] for at in blame.to_numpy().argmax(axis=1)] == [name for name, _ in errors * 3]
    (reason,) = model.reasons(with_cells(patients(1, seed=1), [("age", 300.0)]))
    assert re.fullmatch(r"age 300 \(expected 2\d to [78]\d\)", reason)


@pytest.mark.parametrize("rows", [100, 150, 190])
def test_three_errors_in_a_short_table_are_all_flagged(rows):
    scored = scan(with_cells(patients(rows), [("age", 450.0), ("age", 380.0), ("bill", 1e6)]))
    assert {0, 1, 2} <= flagged_rows(scored)
    assert len(flagged_rows(scored)) <= 5
    assert scored["p_value"].head(3).max() < 0.1 / rows


def test_in_a_scan_a_row_does_not_count_against_itself():
    scored = scan(patients(150))
    np.testing.assert_allclose(scored["p_value"].sort().head(3), np.array([1, 2, 3]) / 151)
    assert flagged_rows(scored) == {scored["anomaly_score"].arg_max()}


def test_rows_far_from_all_others_are_flagged_in_a_short_table_though_no_cell_is_far():
    rows = correlated(150, width=12)
    rows[:3] = 1.5 * rows.std(axis=0) * np.random.default_rng(0).choice([-1, 1], (3, 12))
    assert scan(rows)["is_anomaly"].head(3).all()


@pytest.mark.parametrize(("column", "marker"), [("pressure", -999.0), ("bill", -1.0), ("age", 999.0)])
def test_placeholders_are_all_flagged_and_widen_no_range(column, marker):
    table = with_cells(patients(300), [(column, marker)] * 15)
    reasons = scan(table)["reasons"].head(15).unique().to_list()
    low, high = re.fullmatch(
        rf"{column} {marker:.0f} \(likely a placeholder, expected (.+) to (.+)\)", *reasons
    ).groups()
    real = table[column].tail(285)
    assert real.min() - 1 <= float(low) < float(high.replace(",", "")) <= real.max() + 1


def test_a_placeholder_in_many_rows_is_the_columns_blank():
    assert len(flagged_rows(scan(with_cells(patients(400), [("pressure", -999.0)] * 100)))) <= 12


def test_rows_that_are_said_to_be_normal_are_not_errors():
    table = with_cells(patients(400), [("pressure", -999.0)] * 20 + [("ward", "Onclogy"), ("age", 450.0)])
    assert np.mean(quick(Detector, assume_clean=True).fit(table).predict(table.head(20)) == -1) < 0.2
    labels = ["fine" if row in (0, 20, 21) else None for row in range(400)]
    assert (quick(Detector, normal_label="fine").fit(table, labels).predict(table[20:22]) == 1).all()


@pytest.mark.parametrize("assume_clean", [True, False])
def test_wild_cells_in_normal_rows_leave_the_method_its_alarms(assume_clean):
    def rows(count, seed):
        rng = np.random.default_rng(seed)
        spikes = (rng.random((count, 12)) < 0.002) * rng.uniform(4, 6, (count, 12))
        return np.c_[correlated(count, seed), rng.normal(size=(count, 12)) * 0.6 + spikes]

    model, odd = quick(Detector, assume_clean=assume_clean).fit(rows(6000, 0)), rows(300, 1)
    odd[:, :5] = 2 * odd[:, :5].std(axis=0) * np.random.default_rng(2).choice([-1, 1], (300, 5))
    assert np.mean(model.predict(odd) == -1) > 0.7


def test_a_count_that_is_nearly_always_zero_keeps_the_tail_of_its_other_values():
    others = stats.geom(0.1).ppf(np.linspace(0.01, 0.99, 60))
    table = np.c_[np.r_[np.zeros(25_000), others], np.random.default_rng(0).normal(size=25_060)]
    model = quick(Detector).fit(table).model_
    (scored,) = score(model, model.runner(np.array([[others.max(), 0.0], [3000.0, 0.0]])), lambda scored: scored)
    largest, wild = model.scorer.strongest(scored.features)
    assert largest < 1 < wild  # the cell alone raises an alarm from 1
    assert scored.flagged[1]


def test_an_amount_is_judged_by_its_group():
    rng = np.random.default_rng(0)
    vendors = rng.integers(0, 120, 4000)
    amounts = np.exp(vendors / 15 + rng.normal(0, 0.3, 4000)) * np.where(rng.random(4000) < 0.03, -1, 1)
    vendors[0], amounts[0] = 30, 400  # usual for others, and fifty times this vendor's
    table = pl.DataFrame({"vendor": np.char.add("v", vendors.astype(str)), "amount": amounts.round(2)})
    reason = scan(table.with_columns(items=rng.poisson(3, 4000)))["reasons"][0]
    low, high = re.match(r"amount 400 \(expected (\S+) to (\S+) for vendor 'v30'\)", reason).groups()
    assert 1 < float(low) < np.exp(2) < float(high) < 30


@pytest.mark.parametrize("typo", ["Onclogy", "Oncologgy", "Oncolgoy", "Onkology", "onclogy"])
def test_a_near_miss_is_flagged_even_where_new_values_are_common(typo):
    def table(seed):
        return with_cells(patients(400, seed), [("ward", f"W{seed}{row}") for row in range(40)], start=1)

    model = quick(Detector).fit(table(0))
    assert model.reasons(with_cells(table(1), [("ward", typo)]))[0] == f"ward '{typo}' (did you mean 'Oncology'?)"
    assert np.mean(model.predict(table(1)[1:41]) == -1) < 0.3


@pytest.mark.parametrize(
    ("text", "target"),
    [("term_60", "term_36"), ("term_3", "term_36"), ("svhd", "svhc"), ("http", "https"), ("group c", "group a")],
)
def test_codes_one_edit_apart_are_no_near_misses(text, target):
    assert not is_near_miss(text, target)


@given(st.text("abc", min_size=7, max_size=8), st.text("abc", min_size=6, max_size=9), st.data())
def test_a_near_miss_is_exactly_one_edit_away(target, other, data):
    edits = set(one_edit_from(target)) - {target}
    assert is_near_miss(data.draw(st.sampled_from(sorted(edits))), target)
    assert is_near_miss(other, target) == (other in edits)


def test_codes_in_which_case_matters_have_no_near_misses():
    histories = ["ShADadFf"] * 200 + ["ShAdDafr"] * 99 + ["ShADadfF"]
    assert not scan({"history": histories, "x": correlated(300)[:, 0]})["reasons"][-1].endswith("?)")


def test_a_number_that_its_group_fixes_exactly_raises_no_alarm():
    rng = np.random.default_rng(0)
    kind = rng.choice([1, 12, 15, 28, 32], 3000)
    table = {"name": np.char.add("q", kind.astype(str)), "code": kind, "x": rng.normal(size=3000)}
    model = quick(Detector).fit(table).model_
    (scored,) = score(model, model.runner(table), lambda scored: scored)
    assert np.mean(model.scorer.strongest(scored.features) > 0.01) < 0.005
    assert model.reasons({"name": "q1", "code": 28, "x": 0.0})[0].startswith(("code 28 (expected 1 for", "name 'q1'"))


def test_a_groups_second_habit_is_no_error():
    rng = np.random.default_rng(0)
    plan = rng.integers(0, 6, 4000)
    table = {"plan": np.char.add("p", plan.astype(str)), "price": 10.0 * plan + 25 * (rng.random(4000) < 0.018)}
    assert np.mean(scan(table | {"x": rng.normal(size=4000)})["is_anomaly"]) < 0.02


def test_a_row_entered_twice_is_flagged_and_its_original_is_not():
    table = patients(300)
    table = pl.concat([table, table[[7, 50]].with_columns(pl.col("patient_id") + "9")])
    scored = scan(table)
    assert scored["reasons"].tail(2).to_list() == [
        f"entered twice (the same as patient_id 'P0000{at:02}')" for at in (7, 50)
    ]
    assert not {7, 50} & flagged_rows(scored)
    spread = scan(dd.from_pandas(table.to_pandas(), npartitions=3)).compute()
    assert spread["reasons"].tolist() == scored["reasons"].to_list()
    assert scan(table.drop("patient_id"))["reasons"].gather([7, 300]).to_list() == ["entered twice"] * 2


def test_a_row_entered_twice_is_found_beyond_the_sample(monkeypatch):
    monkeypatch.setattr("oddrow.engine.sampling.MOST_ROWS", 5000)
    table = patients(20_000)
    scored = scan(pl.concat([table, table[[7]].with_columns(patient_id=pl.lit("Q1"))]), verbose=False)
    assert scored["reasons"][-1].startswith("entered twice")


@pytest.mark.parametrize("repeats", [0, 40], ids=["by chance", "by habit"])
def test_repeats_are_no_error_where_rows_repeat(repeats):
    table = patients(300) if repeats else patients(300).select("age", "ward", "pressure")
    table = pl.concat([table, table.head(repeats)]).drop("patient_id", strict=False)
    assert table.is_duplicated().any()
    assert not scan(table)["reasons"].str.contains("twice").any()


def test_a_blank_counts_by_how_seldom_it_is():
    rng, table = np.random.default_rng(0), with_cells(patients(600), [("age", 150.0), ("pressure", 10.0)])
    holed = table.with_columns(
        table[name].scatter(rng.choice(range(2, 600), 6, replace=False), None)
        for name in ("age", "ward", "pressure", "bill")
    )
    has_blank = set(holed.select(pl.any_horizontal(pl.all().is_null())).to_series().arg_true())
    found = flagged_rows(scan(holed))
    assert {0, 1} <= found
    assert len(found & has_blank) <= 1
    model = quick(Detector).fit(patients(600))
    blanks = patients(1, seed=1).with_columns(bmi=None, weight=None, pressure=None)
    assert model.reasons(blanks) == ["bmi, weight and pressure are blank"]


def connections(rows, seed):
    """Source ports are random, and a connection's id comes in a short burst and never again."""
    rng = np.random.default_rng(seed)
    port = rng.choice([80, 443, 53], rows)
    return pl.DataFrame(
        {
            "src_port": rng.integers(32_768, 61_000, rows),
            "session": [f"s{seed}x{row // 4}" for row in range(rows)],
            "nonce": rng.integers(0, 65_536, rows),
            "dest_port": port,
            "bytes": rng.lognormal(np.log(port), 0.4).round(),
        }
    )


@pytest.mark.parametrize("assume_clean", [True, False])
def test_noise_is_found_from_the_data_and_breaks_no_promise(assume_clean):
    model, later = quick(Detector, assume_clean=assume_clean).fit(connections(10_000, 0)), connections(6000, 1)
    assert 0.004 < np.mean(model.predict(later) == -1) < 0.017
    noise = [name for name, column in model.columns_.items() if column.why.startswith("noise")]
    assert noise == ["src_port", "session", "nonce"]
    assert model.reasons(with_cells(later.head(1), [("nonce", 10**9)]))[0].startswith("nonce 1B (expected ")


def test_the_rate_holds_where_a_useful_category_has_many_values_seen_once():
    def rows(count, seed):
        rng = np.random.default_rng(seed)
        hosts = np.where(rng.random(count) < 0.5, rng.integers(0, 5, count), rng.integers(5, 8000, count))
        return {"host_id": hosts, "bytes": rng.normal(np.minimum(hosts, 5), 0.3)}

    model = quick(Detector, assume_clean=True).fit(rows(10_000, 0))
    assert 0.005 < np.mean(model.predict(rows(10_000, 1)) == -1) < 0.015


def test_columns_of_noise_do_not_blur_the_others():
    def table(numbers, seed):
        noise = np.random.default_rng(seed).integers(0, 20, (len(numbers), 12)).astype(str)
        return pl.DataFrame(numbers).hstack(pl.DataFrame(np.char.add("v", noise), [f"n{at}" for at in range(12)]))

    off_the_plane = correlated(200, seed=2) + 0.6 * np.random.default_rng(3).normal(size=(200, 5))
    test, truth = np.r_[correlated(1000, seed=1), off_the_plane], np.arange(1200) >= 1000
    alone = quick(Detector, assume_clean=True).fit(correlated(2000)).anomaly_score(test)
    among = quick(Detector, assume_clean=True).fit(table(correlated(2000), 0)).anomaly_score(table(test, 1))
    assert roc_auc_score(truth, among) > roc_auc_score(truth, alone) - 0.01


def test_a_hundred_related_categories_give_a_bounded_number_of_inputs():
    rng = np.random.default_rng(0)
    codes = (rng.integers(0, 30, (1000, 1)) + rng.integers(0, 3, (1000, 100))).astype(str)
    model = quick(Detector, assume_clean=True).fit(pl.DataFrame(np.char.add("v", np.tile(codes, (5, 1))))).model_
    assert 100 < model.scorer.scaler(np.zeros((1, 100))).shape[1] <= 356
