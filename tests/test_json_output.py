"""JSON Lines for programs: one type for each column, reasons as data, and the model's id."""

import hashlib
import json

import polars as pl
import pytest
import raw_logs
from samples import flows
from test_reading import save

from oddrow import load


def records(outcome):
    return list(map(json.loads, outcome.out.splitlines()))


def test_the_types_do_not_depend_on_the_format_of_the_input(oddrow, trained, tmp_path):
    table = flows(40, attacks=2).with_columns(n=pl.int_range(pl.len()), share=0.5, code=pl.lit("007"), ok=True)
    table[0, "duration"] = 2.0
    table.write_csv("a.csv")
    table.write_csv("b.csv", separator=";", decimal_comma=True)
    table.write_parquet("c.parquet")
    table.write_ndjson("d.jsonl")
    table.write_excel("e.xlsx")
    save(
        tmp_path / "f.log",
        "\t".join(["#fields", *table.columns])
        + "\n"
        + table.write_csv(separator="\t", include_header=False, null_value="-"),
    )
    first, *others = (
        oddrow("score", trained / "flows.oddrow", path, "--format", "jsonl") for path in sorted(tmp_path.iterdir())
    )
    assert [repr(dict(list(row.items())[: table.width])) for row in records(first)] == list(map(repr, table.to_dicts()))
    assert [other.out for other in others] == [first.out] * 5


def test_zeeks_two_formats_give_the_same_lines(oddrow, tmp_path):
    rows = [
        {
            "ts": 1.7e9 + at + 0.5,
            "id.resp_p": 53 + at % 2,
            "AA": at % 3 == 0,
            "TTLs": [60.0, at + 0.5],
            "answers": ["a", "b"][: at % 3],
        }
        for at in range(150)
    ]
    line = "{ts}\t{port}\t{truth}\t60.0,{TTLs[1]}\t{names}"
    lines = [
        line.format(**row, port=row["id.resp_p"], truth="FT"[row["AA"]], names=",".join(row["answers"]) or "(empty)")
        for row in rows
    ]
    header = ["\t".join(["#fields", *rows[0]]), "#types\ttime\tport\tbool\tvector[interval]\tvector[string]"]
    save(tmp_path / "a", "\n".join(header + lines))
    save(tmp_path / "b", "\n".join(map(json.dumps, rows)))
    oddrow("fit", "a", "--rows-only", "-o", "model")
    for name in "ab":
        found = records(oddrow("score", "model", name, "--format", "jsonl"))
        assert repr([{key: row[key] for key in rows[0]} for row in found]) == repr(rows)


def test_a_cell_that_is_no_number_stays_text_and_reasons_are_data(oddrow, trained, tmp_path):
    cells = ["99000000", "<3", "NA", "+5", "inf"]
    save(
        tmp_path / "a.csv",
        "service,packets,bytes,duration,secure\n" + "".join(f"http,30,{cell},1.0,true\n" for cell in cells),
    )
    rows = records(oddrow("score", trained / "flows.oddrow", "a.csv", "--format", "jsonl"))
    assert [row["bytes"] for row in rows] == [99_000_000, "<3", None, 5, "inf"]
    (detail,) = rows[0]["reason_details"]
    assert (detail["column"], detail["value"], detail["text"]) == ("bytes", "99000000", rows[0]["reasons"])
    assert detail["expected"] in detail["text"]
    assert detail["high"] == pytest.approx(flows(1500)["bytes"].quantile(0.995), rel=0.1)
    identity = hashlib.sha256((trained / "flows.oddrow").read_bytes()).hexdigest()[:12]
    assert {row["oddrow_model_id"] for row in rows} == {identity}
    assert identity in oddrow("info", trained / "flows.oddrow").out


def test_reasons_in_time_are_data_and_our_keys_are_no_features_later(oddrow, tmp_path):
    save(tmp_path / "log", raw_logs.auth_log(150))
    oddrow("scan", "log", "-o", "out.jsonl")
    peak = max(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()), key=lambda row: row["anomaly_score"])
    failures = next(detail for detail in peak["reason_details"] if detail["column"] == "outcome")
    assert float(failures["value"]) > 10 * failures["high"]
    oddrow("fit", "out.jsonl", "--rows-only", "-o", "model")
    assert not {"reason_details", "oddrow_model_id", "incident"} & {
        one.name for one in load("model").model_.schema.used
    }
