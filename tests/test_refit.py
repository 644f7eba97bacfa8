"""Fitting newer rows with an earlier model as their judge."""

import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import refitting
from samples import assert_same_model, flows, judge, logins

from oddrow import Detector, InputError, Model, OddrowWarning, load, read_table, refit
from oddrow.triage.verdicts.file import VerdictFile
from oddrow.triage.verdicts.making import rule_on


def test_ten_daily_refits_follow_drift_and_do_not_learn_the_attack(monkeypatch):
    monkeypatch.setattr(refitting, "ROWS", 7000)  # so many need no folds
    recalls, false_alarms = np.array(list(refitting.daily(refitting.measurements, refit, 0.2))).T
    assert recalls.min() > 0.9
    assert false_alarms.max() < 0.03


def test_a_fault_in_a_series_does_not_lift_the_threshold(monkeypatch):
    monkeypatch.setattr(refitting, "DAYS", 4)
    recalls, false_alarms = np.array(list(refitting.daily(refitting.pumps, refit, 0.2))).T
    assert recalls.min() > 0.9
    assert false_alarms.max() < 0.03


def test_the_threshold_does_not_creep_on_quiet_days():
    rng = np.random.default_rng(0)
    model = Detector(random_state=0, false_alarm_rate=0.02, verbose=False).fit(rng.normal(size=(5100, 3)))
    for _ in range(6):
        model = refit(model, rng.normal(size=(5100, 3)))
    assert 0.012 < (model.predict(rng.normal(size=(20_000, 3))) == -1).mean() < 0.03


@pytest.mark.usefixtures("few_folds")
def test_both_faces_give_one_model_with_the_old_settings_and_say_what_changed(oddrow):
    flows(1000).write_csv("old.csv")
    newer = flows(1000, seed=1, attacks=200).with_columns(pl.col("duration") * 1.2)
    newer.write_csv("new.csv")
    oddrow("fit", "old.csv", "--ignore", "label", "--seed", 4, "--false-alarm-rate", "2%", "-o", "old")
    said = oddrow("refit", "old", "new.csv", "-o", "new").err.splitlines()
    ours = refit(Model.load("old"), read_table("new.csv"))
    assert_same_model(ours, load("new"))
    assert (ours.random_state, ours.false_alarm_rate, ours.column_roles) == (4, 0.02, {"label": "ignore"})
    assert said[:-1] == ours.changes_
    before, now = ((model.predict(newer) == -1).sum() for model in (load("old"), ours))
    assert f"{before} before" in said[1]
    assert f"{now} now" in said[1]
    assert [line.split(":")[0] for line in said if line.startswith("Usual")] == ["Usual for 'duration'"]
    assert (ours.predict(flows(200, seed=2, attacks=200)) == -1).mean() > 0.95
    assert "labelled" not in "".join(ours.reasons(newer))


@pytest.mark.usefixtures("few_folds")
def test_the_rows_learnt_are_counted_right_when_a_verdict_outgrows_the_sample(oddrow, trained, monkeypatch):
    monkeypatch.setattr("oddrow.engine.sampling.MOST_ANOMALIES", 100)
    monkeypatch.setattr("oddrow.triage.refitting._LESSON_ROWS", 50)  # so the other unjudged attacks are left out
    rows = flows(4000, seed=1, attacks=3000).drop("label")
    rows.write_csv("new.csv")
    judge("v", load(trained / "flows.oddrow"), rows, anomaly=[range(1000, 3600)])
    said = oddrow("refit", trained / "flows.oddrow", "new.csv", "--verdicts", "v", "-o", "new").err
    learnt = re.search(r"normal from about ([-\d,]+) rows", said)[1]
    assert 950 <= int(learnt.replace(",", "")) <= 1000


@pytest.mark.usefixtures("few_folds")
def test_a_refit_of_few_rows_calls_no_stray_value_usual_and_no_verdict_a_leak(oddrow, trained):
    rows = flows(190, seed=1, attacks=40).drop("label")
    rows[0, "service"] = "gopher"
    rows[list(range(150, 190)), "service"] = "irc"
    rows.write_csv("new.csv")
    judge("v", load(trained / "flows.oddrow"), rows, anomaly=[range(150, 190)], normal=[[0]])
    said = oddrow("refit", trained / "flows.oddrow", "new.csv", "--verdicts", "v", "-o", "new").err
    assert "40 rows marked as anomalies" in said
    assert [words for words in ("gopher", "give the label away") if words in said] == []


def test_it_stops_if_most_rows_are_flagged_unless_the_user_has_spoken_for_them(oddrow, trained):
    model, changed = trained / "flows.oddrow", flows(800, seed=1).drop("label")
    changed = changed.with_columns(service=pl.when(pl.int_range(800) < 500).then(pl.lit("quic")).otherwise("service"))
    changed.write_csv("new.csv")
    oddrow("refit", model, "new.csv", "-o", "new", check=False).refused("flags most", "'service'", "oddrow review")
    assert not Path("new").exists()

    VerdictFile("rule").add(rule_on({"service": "quic"}))
    oddrow("refit", model, "new.csv", "--verdicts", "rule", "-o", "new")
    assert (load("new").predict(changed[:500]) == -1).all()  # for when the rule has ended
    judge("normal", load(model), changed, normal=[range(500)])
    assert (
        "Now usual for 'service': 'quic'" in oddrow("refit", model, "new.csv", "--verdicts", "normal", "-o", "new").err
    )
    assert (load("new").predict(changed[:500]) == -1).mean() < 0.03


def test_a_log_keeps_its_verdicts_and_its_state_over_days_without_their_rows(oddrow):
    days = [logins(seed=day, day=day, attack=day in (1, 3)) for day in range(4)]
    is_burst = [(day["label"] != "normal").to_numpy() for day in days]
    for at, day in enumerate(days):
        day.drop("label", "user").write_csv(f"day{at}.csv")
    Path("models").mkdir()
    oddrow("fit", "day0.csv", "-o", "models/0")
    judge("models/v", load("models/0"), read_table("day1.csv"), normal=[np.flatnonzero(is_burst[1])])
    oddrow("refit", "models/0", "day1.csv", "-o", "models/without")
    oddrow("refit", "models/0", "day1.csv", "--verdicts", "models/v", "-o", "models/1")
    oddrow("refit", "models/1", "day2.csv", "-o", "models/2")
    shares = [
        (load(f"models/{name}").predict(read_table("day3.csv"))[is_burst[3]] == -1).mean() for name in ("without", 2)
    ]
    assert shares[0] > 0.9
    assert shares[1] < 0.1
    oddrow("score", "models/0", "day2.csv", "--state", "state")
    oddrow("score", "models/2", "day3.csv", "--state", "state")
    assert b"models/" not in Path("models/2").read_bytes()
    Path("models/v").unlink()
    for command in (["refit", "-o", "models/3"], ["review", "--no-browser", "-o", "day3.csv"]):
        oddrow(*command, "models/2", "day3.csv", check=False).refused("learnt from the verdicts in 'v'", "--verdicts")


@pytest.mark.usefixtures("few_folds")
def test_a_refit_finds_the_verdicts_where_a_review_keeps_them(oddrow, trained):
    Path("models").mkdir()
    shutil.copy(trained / "flows.oddrow", "models")
    flows(400, seed=1).write_csv("new.csv")
    judge("models/flows.verdicts", load("models/flows.oddrow"), read_table("new.csv"), anomaly=[[3]])
    said = oddrow("refit", "models/flows.oddrow", "new.csv", "-o", "models/next.oddrow").err
    assert "flows.verdicts" in said
    assert load("models/next.oddrow").model_.training.anomalies == 1


def test_labelled_kinds_live_on_through_rows_like_them():
    old = Detector(anomaly_label="leak", label_column="label", random_state=0, verbose=False)
    old.fit(flows(1000, attacks=20).filter(pl.col("label") != "flood"))
    newer = flows(1000, seed=1, attacks=20)
    new = refit(old, newer.filter(pl.col("label") != "flood").drop("label"))
    assert new.model_.training.anomaly_kinds == ["leak"]
    assert 10 <= new.model_.training.anomalies <= 12
    with pytest.warns(OddrowWarning, match="pass the labelled rows"):
        refit(old, newer.filter(old.p_value(newer) > 0.01).drop("label"))
    with pytest.raises(InputError, match="lacks 1 column"):
        refit(old, newer.drop("bytes"))


@pytest.mark.filterwarnings("ignore::oddrow.OddrowWarning")
@pytest.mark.parametrize("name", ["Detector", "DVAGMM"])
def test_a_model_of_the_first_release_can_be_refitted(name, few_folds):
    folder = Path(__file__).parent / "saved/format-1"
    old, rows = load(folder / f"{name}.oddrow"), flows(300, seed=3).drop("label")
    new = refit(old, rows)
    assert (type(new), new.random_state) == (type(old), old.random_state)
    assert new.model_.training.rows == pytest.approx((old.predict(rows) == 1).sum(), abs=5)


def test_an_attack_that_is_only_partly_flagged_is_not_lost_day_by_day(data, monkeypatch):
    monkeypatch.setattr(refitting, "DAYS", 4)
    with np.load(data / "adbench/cover.npz") as arrays:
        rows = arrays["X"].astype(float)
        without_drift = refitting.drawn_from(pl.DataFrame(rows), arrays["y"] == 1, sizes=[])
    daily_drift = 0.02 * rows.std(axis=0) * (np.arange(rows.shape[1]) % 3 == 0)

    def one_day(day, *counts):
        table, is_attack = without_drift(day, *counts)
        return table.to_numpy() + day * daily_drift, is_attack

    recalls, false_alarms = np.array(list(refitting.daily(one_day, refit, 0.2))).T
    assert 0.3 < recalls[0] < 0.6
    assert recalls[-1] > 0.7 * recalls[0]
    assert false_alarms.max() < 0.03
