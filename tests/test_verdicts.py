"""The verdict file, and what fit, scan, score and report make of it."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import assert_same_model, correlated, flows, judge, logins

from oddrow import Detector, InputError, OddrowWarning, load, read_table, scan
from oddrow.engine.sampling import NOBODY
from oddrow.triage.verdicts.entries import Entry, Verdicts, packed
from oddrow.triage.verdicts.file import VerdictFile, read_verdicts
from oddrow.triage.verdicts.identity import RowIndex, fingerprints_of
from oddrow.triage.verdicts.making import rule_on


def test_fingerprints_are_those_of_released_files():
    rows = [["10.0.0.7", "22"], [" 10.0.0.7", "22.0"], ["10.0.0.7", ""], ["22", "10.0.0.7"]]
    assert fingerprints_of(["id.orig_h", "port"], rows).tolist() == [
        9826693567244690319,
        9826693567244690319,
        12226805836945657508,
        1656681210456200355,
    ]


def test_a_row_is_known_in_any_spelling_but_long_codes_keep_their_digits():
    typed = pl.DataFrame({"Size": [1.5, -0.0, None], "extra": [1, 2, 3], "Host Name": ["Anna", "bob", "bob"]})
    written = fingerprints_of(["host_name", "size"], [["anna", "1.50"], ["bob", "0"], ["bob", "-"]])
    np.testing.assert_array_equal(RowIndex(typed).fingerprints(("host_name", "size")), written)
    assert len({*written, *fingerprints_of(["id"], [[str(2**60)], [str(2**60 + 1)]])}) == 5


CELLS = st.tuples(st.sampled_from("abc"), st.sampled_from("123"))
ENTRIES = st.one_of(
    st.tuples(st.sampled_from(["anomaly", "normal"]), st.lists(CELLS, min_size=1, max_size=4, unique=True)),
    st.tuples(st.sampled_from(["expected", "expired"]), CELLS),
)


@given(st.lists(CELLS, min_size=1, max_size=8), st.lists(ENTRIES, max_size=6))
def test_the_entry_that_speaks_is_that_of_a_slow_search(rows, said):
    def entry_of(kind, own):
        if kind in ("expected", "expired"):
            return rule_on({"host": own[0]}, days=1 if kind == "expected" else -1)
        return Entry(
            kind,
            columns=("host", "port"),
            rows=[list(own[0])],
            more_rows=packed(fingerprints_of(["host", "port"], own[1:])),
        )

    def speaker(row):
        on_one = [at for at, (kind, own) in enumerate(said) if own == [row]]
        on_many = [at for at, (kind, own) in enumerate(said) if isinstance(own, list) and row in own]
        rules = [at for at, (kind, own) in enumerate(said) if kind == "expected" and own[0] == row[0]]
        return (on_one or on_many or rules or [NOBODY])[-1]

    index = RowIndex(pl.DataFrame(rows, ["host", "port"], orient="row"))
    assert Verdicts([entry_of(*one) for one in said]).speakers(index).tolist() == list(map(speaker, rows))


def test_writers_with_a_file_each_lose_nothing_and_keep_lines_written_by_hand(tmp_path):
    path, by_hand = tmp_path / "verdicts", '{ "where": {"port": "22"},  "verdict": "expected" }'
    path.write_text(f"\ufeff{by_hand}\r\n\r\n", encoding="utf-8")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: VerdictFile(path).add(rule_on({"host": str(number)})), range(20)))
    assert len(read_verdicts(path).entries) == 21
    assert path.read_text().splitlines()[0] == by_hand


@pytest.mark.parametrize(
    "line",
    [
        "host,verdict",
        '{"verdict": "expected"}',
        '{"verdict": "expected", "where": {"host": " "}}',
        '{"verdict": "expected", "where": {"host": "-"}}',
        '{"verdict": "expected", "where": {"host": "a"}, "untill": "2020-01-01T00:00:00Z"}',
        '{"verdict": "expected", "where": {"host": "a"}, "until": "soon"}',
        '{"verdict": "normal", "where": {"host": "a"}}',
        '{"verdict": "normal", "columns": ["a", "b"], "rows": [["1"]]}',
        '{"verdict": "normal", "columns": ["a"], "rows": [["1"]], "more_rows": "abc"}',
    ],
)
def test_a_line_that_could_silence_the_wrong_rows_is_refused_by_its_number(line, tmp_path):
    (tmp_path / "verdicts").write_text(f"\n{line}\n")
    with pytest.raises(InputError, match="line 2 is not a verdict or a rule"):
        read_verdicts(tmp_path / "verdicts")


def test_silenced_rows_are_written_with_their_rule_after_the_log_has_grown(oddrow):
    monday, tuesday = logins(attack=True).drop("label"), logins(seed=1, day=1, attack=True).drop("label")
    logins(seed=2, day=-1).drop("label").write_csv("sunday.csv")
    monday.write_csv("log.csv")
    oddrow("fit", "sunday.csv", "-o", "model")
    is_guess = monday["user"].str.starts_with("try").to_numpy()
    judge("verdicts", load("model"), read_table("log.csv"), normal=[np.flatnonzero(is_guess)], anomaly=[[7]])
    pl.concat([monday, tuesday]).select(reversed(monday.columns)).write_csv("log.csv")

    def scored():
        outcome = oddrow("score", "model", "log.csv", "--verdicts", "verdicts", "--incidents", "incidents.csv")
        rows = pl.read_csv(outcome.out.encode(), infer_schema_length=None)
        assert rows.height == 3300
        assert rows.select("is_anomaly", "review_verdict", "silenced_by").row(7) == (True, "anomaly", None)
        assert pl.read_csv("incidents.csv")["rows"].sum() == rows["is_anomaly"].sum()
        guesses = rows.filter(pl.col("user").str.starts_with("try"))
        return guesses.select("is_anomaly", "review_verdict", "silenced_by")[[149, 299]].rows(), outcome.err

    assert scored()[0] == [(False, "normal", "marked normal"), (True, None, None)]
    VerdictFile("verdicts").add(rule_on({"source_ip": "10.0.0.3", "server": "mail"}, days=-1))
    assert scored()[0][1] == (True, None, None)
    VerdictFile("verdicts").add(rule_on({"source_ip": "10.0.0.3", "server": "mail"}))
    guesses, summary = scored()
    assert guesses[1] == (False, "expected", "source_ip is 10.0.0.3 and server is mail")
    assert "Verdicts and rules silenced" in summary
    oddrow("report", "model", "log.csv", "--verdicts", "verdicts", "-o", "report.html")
    assert "try149" not in Path("report.html").read_text("utf-8")
    oddrow("score", "model", "log.csv", "--verdicts", "absent", check=False).refused("no such verdict file")
    oddrow("score", "model", "log.csv", "--verdicts", "verdicts", "-o", "verdicts", check=False).refused("an input")


def test_a_live_stream_takes_up_new_rules_and_outlives_a_bad_edit(start, trained, tmp_path):
    path = tmp_path / "verdicts"
    path.touch()
    header, flood = flows(2, attacks=2).write_csv().splitlines(keepends=True)[:2]
    live = start("score", trained / "flows.oddrow", "-", "--verdicts", path, "--format", "jsonl", text=True, bufsize=1)

    def answer(text):
        live.stdin.write(text)
        return json.loads(live.stdout.readline())["is_anomaly"]

    assert answer(header + flood)
    VerdictFile(path).add(rule_on({"label": "flood"}))
    assert not answer(flood)
    path.write_text("{")
    assert not answer(flood)
    assert "going on with the verdicts from before" in live.communicate()[1]


def test_fail_on_alarm_passes_over_silenced_rows(oddrow, trained):
    flows(2, attacks=2).write_csv("two.csv")
    for label, status in (("flood", 1), ("leak", 0)):
        VerdictFile("verdicts").add(rule_on({"label": label}))
        arguments = "two.csv", "--verdicts", "verdicts", "--fail-on-alarm"
        assert oddrow("score", trained / "flows.oddrow", *arguments, check=False).status == status


def subtle(rows, seed, odd):
    """The last rows lie within each column's range, and are too many and too near to look odd."""
    table = correlated(rows, seed)
    table[-odd:] = correlated(1, 5) + 0.15 * np.random.default_rng(seed).normal(size=(odd, 5)) + [0, 0, 0, 0.7, 0]
    return pl.DataFrame(table.round(4), list("abcde"))


@pytest.mark.usefixtures("few_folds")
def test_verdicts_teach_both_faces_alike_and_even_a_table_that_lacks_their_rows(oddrow):
    train, other, test = subtle(900, 0, 30), subtle(900, 1, 1)[:-1], subtle(600, 2, 100)
    plain = Detector(random_state=0).fit(train)
    judge("v.verdicts", plain, train, anomaly=[range(870, 900)], normal=[[3]])
    train.write_csv("train.csv")
    oddrow("fit", "train.csv", "--verdicts", "v.verdicts", "-o", "model")
    taught = Detector(random_state=0, time="auto", verdicts="v.verdicts")
    assert_same_model(taught.fit(read_table("train.csv")), load("model"))
    assert (taught.model_.training.anomalies, taught.model_.training.confirmed_normal) == (30, 1)
    recalls = [(model.predict(test)[-100:] == -1).mean() for model in (plain, load("model"), taught.fit(other))]
    assert recalls[0] < 0.3
    assert min(recalls[1:]) > 0.8
    with pytest.warns(OddrowWarning, match="left out 2 verdicts"):
        assert taught.fit(flows(300)).model_.training.anomalies == 0

    oddrow("scan", "train.csv", "--verdicts", "v.verdicts", "-o", "scanned.csv")
    ours, theirs = scan(read_table("train.csv"), verdicts="v.verdicts"), read_table("scanned.csv")
    assert ours.columns == theirs.columns
    assert ours["anomaly_score"].to_list() == theirs["anomaly_score"].to_list()
    assert ours["is_anomaly"][-30:].all()
    assert Detector(random_state=0).fit(theirs).columns_["review_verdict"].why == "written by Oddrow"


@pytest.mark.usefixtures("few_folds")
def test_a_later_verdict_on_a_row_overrules_what_an_earlier_one_taught(tmp_path):
    table, path = subtle(300, 0, 10), tmp_path / "verdicts"
    model = Detector(random_state=0, verdicts=path)
    judge(path, plain := Detector(random_state=0).fit(table), table, anomaly=[[299], [298]])
    judge(path, plain, table, normal=[[299]])
    for rows in (table, table[:-2]):
        training = model.fit(rows).model_.training
        assert (training.anomalies, training.confirmed_normal, training.rows) == (1, 1, 300)


@pytest.mark.parametrize("cells", [{}, {"service": ""}, {"service": "-", "history": "(empty)"}])
def test_a_rule_of_blanks_in_any_spelling_is_refused_as_bad_input(cells):
    with pytest.raises(InputError, match="not blank"):
        rule_on(cells)


@pytest.mark.usefixtures("few_folds")
def test_a_verdict_that_holds_a_label_teaches_as_one_without_it(tmp_path):
    table = subtle(400, 0, 80).with_columns(
        label=pl.when(pl.int_range(400) == 5).then(pl.lit("bad")).otherwise(pl.lit("new"))
    )
    judge(tmp_path / "v", Detector(random_state=0).fit(table), table, anomaly=[range(320, 400)])
    taught = Detector(random_state=0, label_column="label", anomaly_label="bad", verdicts=tmp_path / "v")
    training = taught.fit(table).model_.training
    assert (training.anomalies, training.rows) == (1 + 30, 320 + 30)
