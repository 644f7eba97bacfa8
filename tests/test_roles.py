"""Text, lists, declared types, and numbers as people write them."""

import json
from datetime import timedelta

import numpy as np
import onnxruntime
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import quick, with_cells

from oddrow import Detector, InputError, load, read_table, scan
from oddrow.columns import trigrams
from oddrow.columns.spelling import Spelling
from oddrow.export import to_onnx

RNG = np.random.default_rng


@pytest.mark.parametrize(
    ("text", "unit", "number"),
    [
        ("($48,000.00)", "$", -48_000),
        ("$(12.5)", "$", -12.5),
        ("(1.234,50 €)", "€", -1234.5),
        ("EUR 12.50", "EUR", 12.5),
        ("-$1.2M", "$", -1.2e6),
        ("£2bn", "£", 2e9),
        ("1.5k", "", 1500),
        ("<3", "", 3),
        ("> 50000", "", 50_000),
        ("65+", "", 65),
        ("<0.5 mg/L", "mg/L", 0.5),
        ("1.5s", "ms", 1500),
        ("1.5 MB", "KB", 1500),
        ("1h 30m", "duration", 5400),
        ("PT1H30M", "duration", 5400),
        ("-1 days +23:00:00", "duration", -3600),
        ("3 m", "m", 3),
        ("12 kg", "", None),
        ("€12", "$", None),
        ("5k", "kg", None),
    ],
)
def test_numbers_as_people_write_them(text, unit, number):
    assert Spelling.present().number_of(text, unit) == number


@given(st.timedeltas(timedelta(0), timedelta(days=9999)))
def test_a_duration_reads_as_python_prints_it(duration):
    assert Spelling.present().number_of(str(duration), "duration") == pytest.approx(duration.total_seconds())


@pytest.mark.parametrize(
    ("write", "odd", "words"),
    [
        (lambda value: f"${value:.2f}" if value > 50 else f"(${value:.2f})", "($48000.00)", "amount -48,000 "),
        (lambda value: f"{value:.1f}" if value > 35 else "<35", ">50000", "amount 50,000 "),
        (lambda value: f"{value / 50:.2f}k" if value > 50 else f"{value * 20:.0f}", "3.5M", "amount 3.5M "),
        (lambda value: f"{value * 20:.0f}ms" if value < 50 else f"{value / 50:.2f}s", "2h", "amount 2 h "),
        (lambda value: timedelta(hours=value), timedelta(days=300), "amount 300 days (expected "),
    ],
)
def test_such_a_column_is_numbers_and_its_wild_cell_comes_first(write, odd, words):
    rng = RNG(0)
    scored = scan(pl.DataFrame({"amount": [odd, *map(write, rng.normal(50, 10, 299))], "x": rng.normal(size=300)}))
    assert scored["anomaly_score"].arg_max() == 0
    assert scored["reasons"][0].startswith(words)
    assert scored["is_anomaly"].sum() <= 6


def requests(rows, seed):
    rng = RNG(seed)
    pages = [
        f"/product?id={number}" if number % 2 else rng.choice(["/", "/about"])
        for number in rng.integers(0, 10**5, rows)
    ]
    return pl.DataFrame({"uri": pages, "bytes": rng.lognormal(8, 0.5, rows).round()})


HOSTILE = [
    "/../../../../etc/passwd",
    "/product?id=1%27%20OR%201=1--",
    "/product?id=${jndi:x}",
    "/product?id=" + "7" * 90,
]


def test_hostile_text_is_flagged_though_training_holds_its_like_and_most_values_are_new():
    cells = [("uri", f"{uri}{copy}") for uri in HOSTILE for copy in range(3)]
    model = quick(Detector).fit(with_cells(requests(2000, 0), cells))
    assert model.columns_["uri"].role == "text"
    reasons = model.reasons(with_cells(requests(4, 1), [("uri", uri) for uri in HOSTILE]))
    assert reasons[0] == "uri '/../../../../etc/passwd' is unlike the column's other texts"
    assert reasons[3].endswith("...' has 90 digits (expected 0 to 5)")
    assert all(reasons)
    assert np.mean(model.predict(requests(4000, 2)) == -1) < 0.025


def test_training_texts_look_no_more_familiar_than_later_ones():
    def words(seed):
        return pl.Series(["".join(RNG([seed, at]).choice(list("abcdefghijkl"), 8)) for at in range(600)])

    tables = trigrams.fit_tables(words(0), np.ones(600, int))
    assert trigrams.unlikeness(tables, words(0)).mean() == pytest.approx(
        trigrams.unlikeness(tables, words(1)).mean(), rel=0.03
    )


def test_a_model_of_text_is_bounded_holds_no_rare_text_and_is_refused_by_onnx(tmp_path):
    notes = [f"call {name} about case {number}" for number, name in enumerate(RNG(0).choice(["Ann", "Bo"], 20_000))]
    model = quick(Detector).fit({"note": notes, "x": RNG(1).normal(size=20_000)})
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 200_000
    assert b"about case" not in (tmp_path / "model").read_bytes()
    with pytest.raises(InputError, match=r"column 'note'.*ignore"):
        to_onnx(model, tmp_path / "model.onnx")


def test_onnx_has_every_check_of_single_cells(tmp_path):
    rng = RNG(0)
    grade = rng.choice(["Standard", "Premium"], 500)
    table = pl.DataFrame({"grade": grade, "rate": rng.normal(np.where(grade == "Premium", 20, 5), 0.5), "version": 3.0})
    model = quick(Detector).fit(with_cells(table, [("grade", None)] * 3))
    rows = with_cells(
        table.head(9), [("grade", "Premum"), ("grade", "Gold"), ("rate", -999.0), ("rate", 12.0), ("version", 4.0)]
    )
    to_onnx(model, tmp_path / "model.onnx")
    scores, p_values, flags = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {one.name: one.to_numpy() for one in rows}
    )
    np.testing.assert_allclose(scores, model.anomaly_score(rows), rtol=1e-3)
    np.testing.assert_allclose(p_values, model.p_value(rows), rtol=0.2)
    assert flags[:5].all()


def answers(rows):
    rng = RNG(0)
    return [
        {
            "ts": 1.7e9 + row,
            "rtt": round(rng.lognormal(-4, 0.3), 6),
            "answers": [f"10.0.0.{host}" for host in rng.permutation(5)[: rng.integers(1, 4)]],
            "TTLs": [float(rng.choice([60, 300]))] * int(rng.integers(1, 3)),
            "ports": [[80, 443], [22], [80, 443, 993]][row % 3],
            "p": int(rng.choice([22, 80, 443])),
        }
        for row in range(rows)
    ]


def as_zeek(records):
    def spelled(cell):
        if isinstance(cell, list):
            return ",".join(map(spelled, cell))
        return f"{cell:.6f}" if isinstance(cell, float) else str(cell)

    types = ["time", "interval", "vector[addr]", "vector[interval]", "set[port]", "port"]
    lines = [["#fields", *records[0]], ["#types", *types], *(map(spelled, record.values()) for record in records)]
    return "".join("\t".join(line) + "\n" for line in lines)


def test_lists_score_alike_in_every_format_and_declared_types_decide_roles(oddrow, tmp_path):
    records = answers(300)
    records[0]["ports"] = [80, 31_337]
    (tmp_path / "train.log").write_text(as_zeek(answers(300)))
    (tmp_path / "rows.log").write_text(as_zeek(records))
    (tmp_path / "rows.json").write_text("".join(json.dumps(record) + "\n" for record in records))
    pl.DataFrame(records).with_columns(pl.col("answers").list.reverse()).write_parquet(tmp_path / "rows.parquet")
    oddrow("fit", "train.log", "-o", "model")
    model = load("model")
    roles = {"ts": "time", "rtt": "number", "answers": "list", "TTLs": "list", "ports": "list", "p": "category"}
    assert {name: column.role for name, column in model.columns_.items()} == roles
    assert {
        name: column.role for name, column in quick(Detector).fit(read_table("train.log")).columns_.items()
    } == roles
    expected = model.anomaly_score(records)
    for name in ("rows.log", "rows.json", "rows.parquet"):
        oddrow("score", "model", name, "-o", "out.parquet")
        np.testing.assert_array_equal(pl.read_parquet("out.parquet")["anomaly_score"], expected)
        np.testing.assert_array_equal(model.anomaly_score(read_table(name)), expected)
    np.testing.assert_array_equal(model.anomaly_score(pl.read_parquet("rows.parquet").to_pandas()), expected)
    assert "31" in model.reasons(records)[0]


def test_nominal_codes_in_arff_are_a_category_and_pandas_index_is_left_out(oddrow, tmp_path):
    rng = RNG(0)
    table = pl.DataFrame({"region": rng.choice([1, 2, 7], 200), "x": rng.normal(size=200)})
    header = "@relation r\n@attribute region {1,2,7}\n@attribute x numeric\n@data\n"
    (tmp_path / "rows.arff").write_text(header + table.write_csv(include_header=False))
    table.to_pandas().set_axis(rng.choice(10**5, 200, replace=False)).to_parquet(tmp_path / "rows.parquet")
    oddrow("fit", "rows.arff", "-o", "arff")
    oddrow("fit", "rows.parquet", "-o", "parquet")
    assert load("arff").columns_["region"] == ("category", "declared a category")
    assert load("parquet").columns_["__index_level_0__"].role == "ignored"
