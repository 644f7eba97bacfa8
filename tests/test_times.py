"""Times as data: any spelling, hours and weekdays, impossible years, and gaps. Moving on is never odd."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import onnxruntime
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import quick, with_cells

from oddrow import Detector, InputError, OddrowWarning, scan
from oddrow.columns.instants import read_instants
from oddrow.export import to_onnx

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
PLAIN = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d-%H:%M:%S", "%Y/%m/%d %H:%M:%S,000", "%d/%m/%Y %H:%M:%S", "%d.%m.%Y %H:%M:%S"]
PLAIN += ["%d/%m/%y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%B %d, %Y at %I:%M:%S%p"]
PLAIN += ["%Y%m%dT%H%M%SZ", "%Y%m%d%H%M%S", "%Y-%m-%d-%H-%M-%S", "%d%b%Y:%H:%M:%S"]
ZONED = ["%Y-%m-%dT%H:%M:%S.%f%z", "[%d/%b/%Y:%H:%M:%S %z]", "%a %b %d %Y %H:%M:%S GMT%z (Local Time)"]


def spelled(seconds, pattern):
    return [(MONDAY + timedelta(seconds=int(one))).strftime(pattern) for one in seconds]


def visits(rows, seed=0, first_week=0, pattern=PLAIN[0]):
    """Six weeks of office hours. Each visit ends 10 to 50 minutes after it starts."""
    rng = np.random.default_rng(seed)
    days = 7 * (first_week + rng.integers(0, 6, rows)) + rng.integers(0, 5, rows)
    start = 86_400 * days + rng.integers(9 * 3600, 17 * 3600, rows)
    ends = start + rng.integers(600, 3000, rows)
    return pl.DataFrame(
        {"start": spelled(start, pattern), "end": spelled(ends, pattern), "fee": rng.normal(50, 5, rows)}
    )


@given(
    st.lists(st.tuples(st.integers(-(10**9), 10**9), st.sampled_from(PLAIN + ZONED), st.integers(-48, 56)), min_size=1)
)
def test_any_mix_of_spellings_and_zones_reads_as_the_standard_library_wrote_it(cells):
    times = [MONDAY + timedelta(seconds=seconds) for seconds, _, _ in cells]
    texts = [
        time.astimezone(timezone(timedelta(minutes=15 * quarters * (pattern in ZONED)))).strftime(pattern)
        for time, (_, pattern, quarters) in zip(times, cells, strict=True)
    ]
    assert read_instants(pl.Series(texts), is_day_first=True).seconds.tolist() == [time.timestamp() for time in times]


@given(st.lists(st.text("0123456789-/:.TZ+ %aMrp\0,[", max_size=26)))
def test_no_text_breaks_the_reader(texts):
    assert len(read_instants(pl.Series(texts, dtype=pl.String), is_day_first=False).seconds) == len(texts)


@pytest.mark.parametrize("text", ["1.2.3", "10.0.0.1", "00:11:22:33:44:55", "market 5", "555-123-4567", "2024-13-45"])
def test_what_only_looks_like_a_time_is_none(text):
    assert np.isnan(read_instants(pl.Series([text]), is_day_first=True).seconds).all()


def test_every_spelling_of_one_table_gives_one_score():
    model, later = quick(Detector).fit(visits(600, pattern="%d/%m/%Y %H:%M:%S")), visits(50, 1, first_week=6)
    typed = later.with_columns(pl.col(pl.String).str.to_datetime(time_zone="UTC"))
    others = [visits(50, 1, 6, pattern) for pattern in PLAIN[1:4]] + [typed, typed.to_pandas()]
    others += [typed.with_columns(pl.col("start", "end").dt.epoch(unit)) for unit in ("s", "ms", "ns")]
    others += [typed.with_columns(pl.col("start", "end").dt.convert_time_zone("Asia/Tokyo"))]
    for other in others:
        np.testing.assert_array_equal(model.anomaly_score(other), model.anomaly_score(later))


@pytest.mark.parametrize("pattern", ["%m/%d/%Y", "%d/%m/%Y"])
def test_days_and_months_are_told_apart_though_no_day_is_past_the_twelfth(pattern):
    table = {"day": spelled(86_400 * (np.arange(200) % 10), pattern), "x": np.random.default_rng(0).normal(size=200)}
    first, last = quick(Detector).fit(table).model_.schema.columns[0].seen
    assert last - first == 9 * 86_400


@pytest.mark.parametrize("pattern", ["%m/%d/%Y %H:%M", "%d/%m/%Y %H:%M"])
def test_a_guess_at_the_order_is_stated_and_later_days_still_read(pattern):
    rng = np.random.default_rng(0)
    model = quick(Detector).fit({"at": spelled(np.arange(200) * 60, pattern), "x": rng.normal(size=200)})
    assert model.columns_["at"].why.endswith("though no cell settles that")
    assert model.predict({"at": spelled([20 * 86_400], pattern), "x": [0.0]}) == 1


@pytest.mark.parametrize("pattern", [PLAIN[1], "%b %d %H:%M:%S", "%H:%M:%S", "%Y-%m-%d", "%Y-%m", "%b %Y", "%Y%m%d"])
@pytest.mark.parametrize("span", [3600, 9 * 86_400])
def test_that_time_has_moved_on_is_never_odd(pattern, span):
    def log(start, seed):
        rng = np.random.default_rng(seed)
        return {"date": spelled(start + np.sort(rng.integers(0, span, 500)), pattern), "x": rng.normal(size=500)}

    model = quick(Detector).fit(log(0, 0))
    assert model.columns_["date"].role == "time"
    assert np.mean(model.predict(log(3 * 365 * 86_400 + 40 * 86_400 + 30_000, 1)) == -1) < 0.04


def test_a_model_of_iso_dates_reads_either_order_and_serials_or_names_the_doubt():
    model, later = quick(Detector).fit(visits(600)), visits(50, 1)
    serials = later.with_columns(pl.col(pl.String).str.to_datetime().dt.epoch("s") / 86_400 + 25_569)
    for other in (visits(50, 1, pattern="%m/%d/%Y %H:%M:%S"), visits(50, 1, pattern=PLAIN[3]), serials):
        np.testing.assert_allclose(model.anomaly_score(other), model.anomaly_score(later), rtol=1e-5)
    with pytest.raises(InputError, match=r"row 1: '01/02/2024 10:00' in column .* day or its month first"):
        model.predict({"start": ["01/02/2024 10:00"], "end": ["01/02/2024 10:30"], "fee": [50.0]})


def test_seconds_since_a_start_are_left_out():
    table = {"ts": np.arange(300) * 1.7, "x": np.random.default_rng(0).normal(size=300)}
    assert quick(Detector).fit(table).columns_["ts"] == ("ignored", "time since a start")


def test_each_odd_time_is_flagged_and_named(tmp_path):
    model = quick(Detector).fit(visits(2000))
    odd = {
        ("2024-03-05 03:10:00", "2024-03-05 03:40:00"): "is in the hour from 03:00 (never seen)",
        ("2024-03-10 11:00:00", "2024-03-10 11:30:00"): "is on a Sunday (never seen)",
        (
            "1970-01-01 11:00:00",
            "2024-03-05 11:30:00",
        ): "start '1970-01-01 11:00:00' has an unlikely year (others are 2024",
        ("2024-03-05 11:30:00", "2024-03-05 11:00:00"): "end '2024-03-05 11:00:00' is before start",
        ("2024-03-05 11:00:00", "2024-12-30 11:00:00"): "end is 300 days after start (expected 10",
        (None, "2024-03-05 11:00:00"): "start is blank",
    }
    rows = pl.DataFrame(list(odd), ["start", "end"], orient="row").with_columns(fee=50.0)
    assert [
        (words, found) for words, found in zip(odd.values(), model.reasons(rows), strict=True) if words not in found
    ] == []

    rows = pl.concat([rows, visits(30, 1, first_week=6)])
    to_onnx(model, tmp_path / "model.onnx")
    epochs = rows.with_columns(pl.col(pl.String).str.to_datetime().dt.epoch("s").cast(float))
    scores, *_ = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {one.name: one.to_numpy() for one in epochs}
    )
    np.testing.assert_allclose(scores, model.anomaly_score(rows), rtol=1e-3)


def test_a_scan_finds_years_that_are_only_a_little_wrong_and_swapped_times():
    table = visits(150)
    table[3, "start"], table[3, "end"] = table[3, "end"], table[3, "start"]
    table = with_cells(
        table, [("end", year + table["end"][row][4:]) for row, year in enumerate(["2025", "2021", "2061"])]
    )
    assert scan(table)["is_anomaly"].head(4).all()


def test_a_cell_that_is_no_time_is_reported_with_its_row():
    model = quick(Detector).fit(visits(300))
    with pytest.warns(OddrowWarning, match="row 1: 'soon' in column 'end' is not a time"):
        assert model.reasons(with_cells(visits(5, 1), [("end", "soon")]))[0] == "end 'soon' is not a time"
