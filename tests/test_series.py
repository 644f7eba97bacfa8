"""Sensor readings in time: each kind of fault, for each machine apart, and a rate that holds later on."""

import numpy as np
import polars as pl
import pytest
from samples import quick, sensors

import oddrow as package
from oddrow import Detector

LATER, FAULT = sensors(600, seed=1, start=1000), range(300, 360)


@pytest.fixture(scope="module")
def model():
    return quick(Detector, time="auto").fit(sensors())


def with_fault(name, change, table=LATER):
    """`change` takes the readings of the first machine, and gives those for the rows of the fault."""
    rows = np.flatnonzero(table["machine"] == "pump1")
    values = table[name].to_numpy().copy()
    values[rows[FAULT]] = change(values[rows])
    return table.with_columns(pl.Series(name, values)), rows[FAULT]


def test_the_machines_and_the_step_are_found(model):
    assert model.model_.timeline.choices() == "Series in 'time', by 'machine', with a reading every 10 min."


def test_later_healthy_readings_are_not_flagged(model):
    assert (model.predict(LATER) == -1).mean() <= 0.01


NOISE = np.random.default_rng(0).normal(size=len(FAULT))
FAULTS = {
    "a shift": ("pressure", lambda values: values[FAULT] + 0.3, ("pressure shifted up", "pressure drifted up")),
    "a drift": ("current", lambda values: values[FAULT] - np.linspace(0, 6, len(FAULT)), ("ed down",)),
    "noise": ("flow", lambda values: values[FAULT] + 5 * NOISE, ("flow is noisy", "flow jumped")),
    "a stuck value": ("current", lambda values: values[FAULT[0]], ("current stuck at",)),
    "the other machine's level": ("pressure", lambda values: values[FAULT] + 1, ("pressure",)),
    "the night's level by day": ("flow", lambda values: 100 - values[FAULT] + NOISE / 5, ("flow",)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_the_first_incident_and_is_named(model, fault):
    name, change, words = FAULTS[fault]
    table, rows = with_fault(name, change)
    first = model.incidents(table).row(0, named=True)
    assert first["who"] == "pump1"
    assert table["time"][int(rows[0])] <= first["from"] <= table["time"][int(rows[-1])]
    assert any(word in first["reasons"] for word in words), first["reasons"]
    flagged = model.predict(table) == -1
    assert flagged[rows].mean() > 0.3
    assert flagged[(table["machine"] == "pump2").to_numpy()].mean() <= 0.01


def test_a_gap_is_flagged_at_the_next_reading(model):
    table = pl.concat([LATER[:400], LATER[400 + 2 * 144 :]])
    assert model.reasons(table)[400].startswith("no reading for 24.2 h (usually one every 10 min)")


def test_a_new_machine_is_not_odd_for_its_own_levels(model):
    table = sensors(600, seed=2, start=1000, machines=("pump1", "pump2", "pump3"))
    assert (model.predict(table)[(table["machine"] == "pump3").to_numpy()] == -1).mean() < 0.05


def test_a_weekly_rhythm_is_learnt():
    def week(rows, seed, start):
        hours = start + np.arange(rows)
        level = np.where(hours % 168 < 120, 100.0, 60.0) + np.random.default_rng(seed).normal(0, 2, rows)
        return pl.DataFrame({"time": pl.from_epoch(pl.Series(1_709_510_400 + 3600 * hours), "s"), "orders": level})

    fitted, later = quick(Detector, time="time", by=[]).fit(week(168 * 12, 0, 0)), week(336, 1, 168 * 12)
    busy_weekend = later.with_columns(pl.col("orders") + 40 * pl.int_range(336).is_between(288, 335))
    assert (fitted.predict(later) == -1).mean() < 0.02
    assert (fitted.predict(busy_weekend)[290:] == -1).mean() > 0.5


def test_grouped_by_machine_and_saved_it_gives_the_same_scores(model, tmp_path):
    model.save(tmp_path / "model")
    rows = np.argsort(LATER["machine"].to_numpy(), kind="stable")
    np.testing.assert_array_equal(
        package.load(tmp_path / "model").anomaly_score(LATER[rows]), model.anomaly_score(LATER)[rows]
    )


def test_a_scan_finds_a_fault_among_its_own_rows():
    table, rows = with_fault("current", lambda values: values[FAULT[0]], sensors())
    scored = package.scan(table, verbose=False)
    assert (scored["incident"][rows] == 1).sum() > len(rows) / 2
    assert np.delete(scored["is_anomaly"].to_numpy(), rows).mean() < 0.02


@pytest.mark.parametrize("time", [None, "auto"])
def test_no_alarm_hangs_on_a_level_that_wanders(time):
    table = sensors(3000, machines=["pump1"]).drop("machine", "flow")
    table = table.with_columns(heat=20 + np.cumsum(np.random.default_rng(3).normal(0.004, 0.02, 3000)))
    fitted = quick(Detector, time=time).fit(table[:1500])
    assert ("wanders" in fitted.columns_["heat"].why) == (time is None)
    assert (fitted.predict(table[1500:]) == -1).mean() < 0.03
    assert fitted.predict(table[1500:].with_columns(table["heat"][1500:].scatter(700, 900.0)))[700] == -1


def test_blanks_and_extreme_readings_give_finite_scores(model):
    flow = LATER["flow"].scatter([0, 1, 2, 50, 52, 54], [None, None, np.nan, np.inf, 1e308, -1e308])
    table = LATER.with_columns(flow, current=None)
    assert np.isfinite(model.anomaly_score(table)).all()
    assert all(model.reasons(table, only_flagged=False))


def test_a_ledger_booked_at_a_steady_step_is_no_series():
    table = sensors(300, machines=["pump1"]).drop("flow", "machine")
    vendors = pl.Series("payee_name", [f"vendor {number}" for number in np.random.default_rng(0).integers(0, 90, 300)])
    timeline = quick(Detector, time="auto").fit(table.with_columns(vendors)).model_.timeline
    assert timeline is None or not timeline.is_series


def test_runs_apart_in_time_are_machines_and_a_mode_is_not():
    runs = [sensors(150, at, 1000 * at, [f"run{at}"]).drop("flow") for at in range(4)]
    table = pl.concat(runs).with_columns(mode=np.random.default_rng(0).choice(["eco", "full"], 600, p=[0.05, 0.95]))
    assert quick(Detector, time="auto").fit(table).model_.timeline.windows.by == ("machine",)
