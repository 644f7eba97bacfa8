"""Outputs keep every row and cell, stay text, and appear whole or not at all."""

import csv
import io
import os
import resource
import signal
import time

import openpyxl
import polars as pl
import pytest
from samples import flows

from oddrow import read_table
from oddrow.tables import excel

FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "-1,5+A1", "-e1", " =A1", "\t=A1"]
HARMLESS = ["-5", "-0.5", "+3", "-1e-5", "-", "007", "1.50", "a=b", "two\nlines", 'a "quote"', " padded "]


@pytest.fixture
def score(oddrow, trained):
    cells = FORMULAS + HARMLESS
    flows(len(cells)).with_columns(pl.Series("=note", cells)).write_csv("in.csv")
    return lambda *options, **more: oddrow("score", trained / "flows.oddrow", "in.csv", *options, **more)


def notes(text):
    return [row[7] for row in csv.reader(io.StringIO(text))]


def test_csv_escapes_formulas_and_nothing_else(score):
    assert notes(score().out) == ["'=note", *(f"'{cell}" for cell in FORMULAS), *HARMLESS]
    assert notes(score("--no-escape").out) == ["=note", *FORMULAS, *HARMLESS]


@pytest.mark.parametrize(
    "name", ["out.parquet", "out.jsonl", *(f"out.jsonl.{end}" for end in ("gz", "bz2", "xz", "zst"))]
)
def test_other_formats_change_no_cell(score, name):
    score("-o", name)
    assert read_table(name)["=note"].to_list() == FORMULAS + HARMLESS


def test_excel_holds_no_formula(score):
    score("-o", "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["H"]
    assert [str(cell.value) for cell in cells] == ["=note", *FORMULAS, *HARMLESS]
    assert "f" not in {cell.data_type for cell in cells}


def test_too_many_rows_for_excel_are_refused(score, monkeypatch, tmp_path):
    monkeypatch.setattr(excel, "MOST_ROWS", 5)
    score("-o", "out.xlsx", check=False).refused("at most 5 rows")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_an_input_is_never_written_over(score, tmp_path):
    (tmp_path / "link.csv").symlink_to("in.csv")
    for name in ("in.csv", "link.csv"):
        score("-o", name, check=False).refused("also an input")


def test_scoring_a_scored_file_loses_nothing(score, oddrow, trained):
    score("-o", "once.csv")
    oddrow("score", trained / "flows.oddrow", "once.csv", "-o", "twice.csv")
    once, twice = read_table("once.csv"), read_table("twice.csv")
    assert twice[:, : once.width].equals(once)
    assert twice["anomaly_score_2"].equals(once["anomaly_score"])


def test_control_characters_reach_the_terminal_inert(oddrow):
    table = flows(300, attacks=2).drop("label").rename({"bytes": "by\x1b[2Jtes"})
    table.with_columns(pl.col("service").replace("smtp", "[red]\x1b]0;x\x07")).write_csv("in.csv")
    for outcome in (oddrow("scan", "in.csv"), oddrow("fit", "in.csv", "-o", "model"), oddrow("info", "model")):
        assert "by\\x1b[2Jtes" in outcome.out + outcome.err
        assert not {"\x1b", "\x07"} & set(outcome.out + outcome.err)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.oddrow"])
def test_a_full_disk_leaves_the_earlier_output(name, start, trained, tmp_path):
    (tmp_path / name).write_text("earlier")
    command = ["fit"] if name == "out.oddrow" else ["score", trained / "flows.oddrow"]
    process = start(*command, trained / "train.csv", "-o", tmp_path / name)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    errors = process.communicate()[1].decode()
    assert (process.returncode, len(errors.splitlines())) == (2, 1), errors
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "earlier")]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_kill_leaves_the_earlier_output(how, start, trained, tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on ignoring it
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    (tmp_path / "out.csv").write_text("earlier")
    process = start("score", trained / "flows.oddrow", "-", "-o", tmp_path / "out.csv")
    process.stdin.write((trained / "test.csv").read_bytes())
    process.stdin.flush()
    while not any(path.stat().st_size for path in tmp_path.glob(".*.part")):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(how)
    process.wait()
    assert b"Traceback" not in process.stderr.read()
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert how == signal.SIGKILL or len(list(tmp_path.iterdir())) == 1


def test_a_log_that_the_shell_appends_to_keeps_its_lines(start, trained, tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("ab") as appended:
        assert (
            start("score", trained / "flows.oddrow", trained / "test.csv", "-o", "/dev/stdout", stdout=appended).wait()
            == 0
        )
        assert start("score", trained / "flows.oddrow", log, stdout=appended).wait() == 2
    assert log.read_text().startswith("earlier\nuid,")


def test_standard_output_that_is_cut_short_is_status_2(start, trained, tmp_path):
    with (tmp_path / "out.csv").open("wb") as file:
        process = start(
            "score",
            trained / "flows.oddrow",
            trained / "test.csv",
            stdout=file,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
        )
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    assert (process.wait(), process.stderr.read()) == (2, b"oddrow: output: File too large\n")


def test_a_link_to_itself_is_refused(score, tmp_path):
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    score("-o", "loop.csv", check=False).refused("leads back to itself")
