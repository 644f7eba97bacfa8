"""Events in time: what is chosen, what is found, and one answer however the rows come."""

import json
import signal
import warnings
from datetime import timedelta
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import flows, logins, quick

import oddrow as package
from oddrow import DVAGMM, ComplementaryVAE, Detector, InputError
from oddrow.cli.demo_log import office_log

MONDAY, TUESDAY = logins().drop("label"), logins(seed=1, day=1, attack=True)
IS_ATTACK = (TUESDAY["label"] != "normal").to_numpy()


@pytest.fixture(scope="module")
def model():
    return quick(Detector, time="auto").fit(MONDAY)


@pytest.fixture(scope="module")
def scores(model):
    return model.anomaly_score(TUESDAY)


@pytest.fixture
def saved(model, oddrow):
    model.save("model")
    TUESDAY.write_csv("tuesday.csv")


def scores_in(text):
    return pl.read_csv(text.encode())["anomaly_score"].to_numpy()


def test_the_time_the_entities_and_the_failures_are_found_and_said(model):
    assert model.model_.timeline.choices() == (
        "Events in 'time', by 'source_ip', 'server'; watching 'user'; failures from 'outcome'; "
        "windows of 60 s, 15 min, 4 h."
    )
    assert model.columns_["source_ip"].role == "entity"
    assert model.n_features_in_ == MONDAY.width


def test_dates_that_are_no_timeline_leave_the_rows_independent():
    rng = np.random.default_rng(0)
    days = pl.Series("admitted", rng.integers(19_000, 19_400, 300)).cast(pl.Date)
    table = flows(300).drop("label").with_columns(days, customer_id=rng.integers(0, 30, 300))
    assert package.scan(table).equals(package.scan(table, time=None))


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"time": "user"}, "'user' does not hold times"),
        ({"time": "when"}, "no column 'when'"),
        ({"time": "time", "by": ["host"]}, "no column 'host'"),
        ({"time": "time", "by": "time"}, "both time and entity"),
        ({"by": ["user"]}, "by needs time"),
    ],
)
def test_a_wrong_choice_is_refused(choices, words):
    with pytest.raises(InputError, match=words):
        quick(Detector, **choices).fit(MONDAY[:200])


def test_guessing_is_one_incident_in_words_and_the_rate_holds(model, scores):
    first = model.incidents(TUESDAY).row(0, named=True)
    attack = TUESDAY.filter(IS_ATTACK)["time"]
    assert first["who"] == "10.0.0.3"
    assert attack[0] <= first["from"] <= attack[15]
    assert "150 values of user" in first["reasons"]
    assert "failed" in first["reasons"]
    assert (scores[IS_ATTACK] > model.threshold_).mean() > 0.9
    assert (scores[~IS_ATTACK] > model.threshold_).mean() < 0.02
    blame = model.explain(TUESDAY).filter(IS_ATTACK).mean().row(0, named=True)
    assert max(blame, key=blame.get) in ("user", "outcome")


def test_a_scan_ranks_a_port_scan_a_beacon_and_guessing_first(oddrow):
    log = office_log(np.random.default_rng(5))
    log.write_csv("conn.csv")
    done = oddrow("scan", "conn.csv", "--ignore", "planted", "-o", "out.csv")
    scored = pl.read_csv("out.csv", schema_overrides={"incident": pl.Int64})
    numbers = dict(scored.group_by("planted").agg(pl.col("incident").mode().first()).rows())
    assert numbers["a port scan"] == 1
    assert {numbers["a beacon"], numbers["password guessing"]} == {2, 3}
    assert scored.filter(planted="nothing")["is_anomaly"].mean() < 0.03
    assert "10.0.0.7, 2024-03-04 14:02 to 14:" in done.out.splitlines()[1]
    assert "990 ports" in done.out
    assert "every 5 min" in done.out
    assert "Events in 'ts', by 'id.orig_h', 'id.resp_h'" in done.err
    in_python = package.scan(package.read_table("conn.csv"), column_roles={"planted": "ignore"}, verbose=False)
    assert in_python.select("anomaly_score", "incident").equals(scored.select("anomaly_score", "incident"))


def test_a_flood_that_fills_the_file_is_not_the_norm():
    times = pl.Series("time", [MONDAY["time"][700] + timedelta(milliseconds=70 * at) for at in range(6000)])
    flood = MONDAY[[700] * 6000].with_columns(times.cast(MONDAY["time"].dtype))
    flagged = package.scan(pl.concat([MONDAY, flood]), verbose=False)["is_anomaly"]
    assert flagged[MONDAY.height :].mean() > 0.95
    assert flagged[: MONDAY.height].mean() < 0.04


def test_a_new_host_is_not_odd_for_being_new(model):
    is_renamed = (TUESDAY["source_ip"] == "10.0.0.9").to_numpy()
    renamed = TUESDAY.with_columns(pl.col("source_ip").replace("10.0.0.9", "10.9.9.9"))
    assert (model.predict(renamed)[is_renamed] == -1).mean() < 0.05


def test_an_amount_is_held_against_its_own_entity(model):
    row = TUESDAY["source_ip"].index_of("10.0.0.0")
    changed = TUESDAY.with_columns(TUESDAY["bytes"].scatter(row, 7000.0))  # usual for the last host
    assert "bytes 7,000 (" in model.reasons(changed)[row]


def test_a_row_is_scored_only_from_earlier_rows(model, scores):
    np.testing.assert_array_equal(model.anomaly_score(TUESDAY[:930]), scores[:930])


def test_a_stream_gives_the_same_scores_and_incidents(model, scores, tmp_path):
    live, parts, incidents = model.stream(), [], []
    for start, end in ((0, 1), (1, 1), (1, 900), (900, 950), (950, None)):
        parts.append(live.score(TUESDAY[start:end]))
        incidents.append(live.incidents())
        live.save(tmp_path / "state")
        live = model.stream(tmp_path / "state")
    np.testing.assert_array_equal(np.concatenate(parts), scores)
    streamed, columns = pl.concat([*incidents, live.incidents(finish=True)]), ["who", "from", "to", "rows", "reasons"]
    assert streamed.select(columns).sort("from").equals(model.incidents(TUESDAY).select(columns).sort("from"))


@pytest.mark.parametrize("order", ["newest first", "shuffled", "grouped"])
def test_any_order_gives_the_result_of_the_sorted_table(model, scores, order):
    def reordered(table):
        count = table.height
        rows = {
            "newest first": np.arange(count)[::-1],
            "shuffled": np.random.default_rng(0).permutation(count),
            "grouped": np.argsort(table["source_ip"].to_numpy(), kind="stable"),
        }[order]
        return table[rows], rows

    table, rows = reordered(TUESDAY)
    refitted = quick(Detector, time="auto").fit(reordered(MONDAY)[0]) if order == "shuffled" else model
    np.testing.assert_array_equal(refitted.anomaly_score(table), scores[rows])
    assert refitted.incidents(table).drop("peak_at").equals(model.incidents(TUESDAY).drop("peak_at"))


def test_a_file_with_its_newest_first_is_scored_as_if_sorted_whatever_the_output(saved, oddrow, scores):
    TUESDAY.reverse().write_csv("newest.csv")
    oddrow("score", "model", "newest.csv", "-o", "out.csv")
    np.testing.assert_array_equal(scores_in(Path("out.csv").read_text()), scores[::-1])
    assert oddrow("score", "model", "newest.csv").out == Path("out.csv").read_text()


def test_rows_a_little_out_of_order_are_taken_as_they_come(model):
    late = TUESDAY.with_columns(pl.col("time") - pl.duration(seconds=pl.int_range(pl.len()) % 7 * 40))
    np.testing.assert_array_equal(model.anomaly_score(late), model.stream().score(late))


@pytest.mark.parametrize("days", [None, -19_000, 30, 27_000])
def test_a_wild_or_blank_time_harms_no_other_row(model, days):
    row = int(np.flatnonzero(IS_ATTACK)[70])
    time = None if days is None else TUESDAY["time"][row] + timedelta(days=days)
    damaged = TUESDAY.with_columns(TUESDAY["time"].scatter(row, time))
    without = pl.concat([TUESDAY[:row], TUESDAY[row + 1 :]])
    np.testing.assert_array_equal(np.delete(model.anomaly_score(damaged), row), model.anomaly_score(without))


def test_a_wild_time_in_the_first_row_raises_no_other_alarm(model, scores):
    damaged = TUESDAY.with_columns(TUESDAY["time"].scatter(0, TUESDAY["time"][0] + timedelta(days=365)))
    np.testing.assert_array_equal(model.predict(damaged)[1:] == -1, scores[1:] > model.threshold_)


def test_dates_that_may_have_their_day_or_month_first_are_refused(model):
    with pytest.raises(InputError, match="day or its month first"):
        model.anomaly_score(TUESDAY.with_columns(pl.col("time").dt.to_string("%d/%m/%Y %H:%M:%S")))


def test_dask_gives_the_same_scores(model, scores):
    frame = dd.from_pandas(TUESDAY.to_pandas(), npartitions=3)
    np.testing.assert_array_equal(model.anomaly_score(frame).compute(scheduler="sync"), scores)
    assert model.incidents(frame)["rows"].tolist() == model.incidents(TUESDAY)["rows"].to_list()


def test_runs_joined_by_a_state_give_the_scores_and_each_incident_once(saved, oddrow, scores):
    whole = scores_in(oddrow("score", "model", "tuesday.csv", "--incidents", "all.csv").out)
    np.testing.assert_array_equal(whole, scores)
    parts, incidents = [], []
    middle = int(np.flatnonzero(IS_ATTACK)[75])
    for rows in (TUESDAY[:middle], TUESDAY[middle:], logins(50, day=9)):
        rows.write_csv("part.csv")
        parts.append(scores_in(oddrow("score", "model", "part.csv", "--state", "state", "--incidents", "i.csv").out))
        incidents += pl.read_csv("i.csv").select("who", "from", "rows").rows()
    np.testing.assert_array_equal(np.concatenate(parts[:2]), scores)
    of_tuesday = [incident for incident in incidents if incident[1] < "2024-03-06"]
    assert sorted(of_tuesday) == sorted(pl.read_csv("all.csv").select("who", "from", "rows").rows())


def test_a_state_is_left_alone_by_a_failed_run_and_refused_if_damaged(saved, oddrow):
    oddrow("score", "model", "tuesday.csv", "--state", "state", "--top", "5")
    before = Path("state").read_bytes()
    Path("bad.csv").write_text(TUESDAY.write_csv() + "1,2\n")
    assert oddrow("score", "model", "bad.csv", "--state", "state", "-o", "o.csv", check=False).status == 2
    assert Path("state").read_bytes() == before
    oddrow("score", "model", "tuesday.csv", "--state", "plain")
    assert Path("plain").read_bytes() == before
    Path("state").write_bytes(before[:-1] + b"\xff")
    oddrow("score", "model", "tuesday.csv", "--state", "state", check=False).refused("damaged")
    oddrow("score", "model", "tuesday.csv", "--state", "model", check=False).refused("also an input")
    oddrow("score", "model", "tuesday.csv", "--state", "o.csv", "-o", "o.csv", check=False).refused("different files")


def test_a_pipe_gives_the_same_scores_writes_incidents_as_they_end_and_saves_its_state(saved, start, model, scores):
    live = start("score", "model", "-", "--incidents", "live.jsonl", "--state", "state", bufsize=0)
    header, *lines = pl.concat([TUESDAY[:1200], logins(20, day=9)]).write_csv().splitlines(keepends=True)
    live.stdin.write(header.encode())
    printed = []
    for at in range(0, len(lines), 305):
        live.stdin.write("".join(lines[at : at + 305]).encode())
        printed += [live.stdout.readline().decode() for _ in range(305 + (not at))]
    np.testing.assert_array_equal(scores_in("".join(printed))[:1200], scores[:1200])
    live.stdin.write(lines[-1].encode())
    live.stdout.readline()  # so the rows before this one are dealt with
    written = [json.loads(line) for line in Path("live.jsonl").read_text().splitlines()]
    assert [incident["who"] for incident in written if incident["rows"] > 100] == ["10.0.0.3"]
    live.send_signal(signal.SIGTERM)
    live.wait()
    assert len(model.stream("state").score(TUESDAY[:1])) == 1


def test_evaluate_counts_incidents_and_the_report_leads_with_them(saved, oddrow):
    labels = "--label", "label", "--normal", "normal"
    figures = json.loads(oddrow("evaluate", "model", "tuesday.csv", *labels, "--json").out)["incidents"]
    oddrow("score", "model", "tuesday.csv", "--incidents", "incidents.csv")
    assert (figures["labelled"], figures["found"]) == (1, 1)
    assert 0 <= figures["median_delay_seconds"] < 15
    assert figures["false"] == pl.read_csv("incidents.csv").filter(pl.col("rows") < 100).height
    assert figures["false_per_day"] == pytest.approx(figures["false"], rel=0.01)
    TUESDAY.with_columns(pl.col("source_ip").replace("10.0.0.3", "<i>$x$")).write_csv("hostile.csv")
    oddrow("report", "model", "hostile.csv", "-o", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert page.index("Rows over time") < page.index("&lt;i&gt;$x$, 2024-03-05 13:53") < page.index("Scores")
    assert "<i>" not in page


def test_export_is_refused_and_rows_only_is_the_way(saved, oddrow):
    oddrow("export", "model", "-o", "model.onnx", check=False).refused("--rows-only")
    oddrow("fit", "tuesday.csv", "--ignore", "label", "--rows-only", "-o", "rows")
    assert package.Model.load("rows").timeline is None
    oddrow("score", "rows", "tuesday.csv", "--state", "state", check=False).refused("a model with a time")


@pytest.mark.parametrize("kind", [Detector, DVAGMM, ComplementaryVAE])
def test_every_method_sees_the_context_and_labels_work_on_it(kind):
    train = logins(attack=True).drop("user")
    fitted = quick(kind, time="time", by=["source_ip"], anomaly_label="guessing", label_column="label").fit(train)
    assert fitted.model_.scorer.shown_signals == fitted.model_.scorer.signal_count > 0
    flagged = fitted.predict(TUESDAY) == -1
    assert flagged[IS_ATTACK].mean() > 0.9
    assert flagged[~IS_ATTACK].mean() < 0.03


def test_feedback_on_a_scanned_log_makes_its_incident_normal(oddrow):
    logins(attack=True).drop("label").write_csv("monday.csv")
    TUESDAY.write_csv("tuesday.csv")
    oddrow("scan", "monday.csv", "--only-flagged", "-o", "flagged.csv")
    judged = pl.read_csv("flagged.csv", infer_schema=False).filter(incident="1").with_columns(verdict=pl.lit("fine"))
    judged.write_csv("judged.csv")
    recalls = []
    for more in ((), ("judged.csv", "--label", "verdict", "--normal", "fine")):
        oddrow("fit", "monday.csv", *more, "-o", "model")
        model = package.Model.load("model")
        recalls.append((model.predict(TUESDAY)[IS_ATTACK] == -1).mean())
    assert model.training.rows == 1650
    assert "incident" not in [column.name for column in model.schema.used]
    assert recalls[0] > 0.9
    assert recalls[1] < 0.2


def test_without_a_time_rows_with_like_reasons_are_one_incident():
    table = flows(1500, attacks=12).rename({"secure": "incident"})
    scored = package.scan(table, column_roles={"label": "ignore"})
    assert scored.columns[-2:] == ["reasons", "incident_2"]
    assert scored["incident_2"].is_not_null().equals(scored["is_anomaly"], check_names=False)
    commonest = scored.tail(12).group_by("label").agg(pl.col("incident_2").mode().first())
    assert commonest["incident_2"].n_unique() == 2


def test_times_of_day_that_start_again_are_no_timeline():
    table = pl.concat([MONDAY[::8], TUESDAY[::8].drop("label")]).with_columns(pl.col("time").dt.to_string("%H:%M:%S"))
    assert quick(Detector, time="auto").fit(table).model_.timeline is None


@pytest.mark.usefixtures("few_folds")
@settings(max_examples=12)
@given(st.data())
def test_any_small_table_in_time_scores_finitely_or_is_refused(tmp_path_factory, data):
    count = data.draw(st.sampled_from([2, 3, 7, 45]))

    def column(*values):
        return data.draw(st.lists(st.sampled_from(values), min_size=count, max_size=count))

    steps = column(*data.draw(st.sampled_from([(60,), (0,), (0, 1, 86_400, -500), (60, 60, 60, np.nan)])))
    table = {
        "ts": 1.7e9 + np.nancumsum(steps) + np.multiply(steps, 0),
        "host": column("a", "a", "b", None),
        "peer": column("x", "y"),
        "size": column(*data.draw(st.sampled_from([(1.0,), (0.0, 2.5, None), (1e308, -1e308, 1.0, np.inf), (None,)]))),
    }
    by, path = data.draw(st.sampled_from([[], ["host"], ["host", "peer"]])), tmp_path_factory.mktemp("any") / "model"
    with warnings.catch_warnings(action="ignore", category=package.OddrowWarning):
        try:
            scanned = package.scan(table, time="ts", by=by)
            quick(Detector, time="ts", by=by).fit(table).save(path)
        except package.OddrowError:
            return
    loaded = package.Model.load(path)
    assert np.isfinite([scanned["anomaly_score"], loaded.anomaly_score(table)]).all()
    assert all(loaded.reasons(table, only_flagged=False))
    assert loaded.incidents(table)["rows"].sum() == (loaded.predict(table) == -1).sum()
