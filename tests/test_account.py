"""Every line is a row, a header, or reported with its number and why."""

import gzip
import json
import tarfile

import polars as pl
import pytest
from feeding import read
from samples import flows
from test_reading import save, written, zipped

from oddrow import InputError, OddrowError, OddrowWarning, read_table
from oddrow.tables.formats.delimited import Reader

HEADER = "kind,x,y,note\n"
BODY = "".join(f"{'tcp' if row % 3 else 'udp'},{row}.25,{50 + row},n{row}\n" for row in range(20))
SUMS = "195.00,1190"


@pytest.mark.parametrize(
    "row", ["tcp,<0.1,>500,n", "tcp,ERR,ERR,n", "tcp,ERR,50,n", "total,9999,5000,last", "-,-,-,-", "kind,x,y,zz"]
)
def test_an_odd_first_or_last_row_is_kept(row):
    assert read(f"{HEADER}{row}\n{BODY}{row}\n").lines == list(range(2, 24))


@pytest.mark.parametrize("row", ["tcp,<0.1,>500,n", "tcp,ERR,ERR,n", "tcp,oops,oops,n", "weird,oops,50,zzz"])
def test_an_odd_first_row_is_no_header(row):
    assert read(f"{row}\n{BODY}").frame.row(0) == tuple(row.split(","))


WORDS = "ann,write,fail\nbob,read,ok\nann,read,ok\nbob,read,ok\n"


def test_words_above_words_are_names_only_if_one_is_a_usual_name():
    assert read("user,verb,result\n" + WORDS).frame.columns == ["user", "verb", "result"]
    assert read("Who,Did,How\n" + WORDS).frame.height == 4
    odd = read("root,shutdown,remote\n" + WORDS)
    assert odd.frame.row(0) == ("root", "shutdown", "remote")
    assert odd.notes == ["input, line 1: it was read as a row; if it holds the names, pass header=True"]


@pytest.mark.parametrize("is_piped", [False, True])
@pytest.mark.parametrize("sizes", [[7], [10**6]])
def test_each_line_that_is_no_row_has_its_number_and_why(is_piped, sizes):
    text = f"Report\n\n{HEADER},[kg],m/s2,\n{BODY}\n{HEADER}# note\ntcp,1\nTotal,{SUMS},\n,,,\n"
    reading = read(text, sizes, is_piped, skip_bad_lines=True)
    assert reading.lines == list(range(5, 25))
    assert reading.aside == {
        "TITLE": [1],
        "BLANK": [2, 25],
        "HEADER": [3],
        "UNITS": [4],
        "REPEATED_HEADER": [26],
        "LIKE_A_COMMENT": [27],
        "BAD": [28],
        "TOTALS": [29],
        "EMPTY_END": [30],
    }
    assert "input: skipped 1 row of totals (line 29)" in reading.notes


def test_a_total_that_more_rows_follow_is_a_row():
    assert read(f"{HEADER}{BODY}Total,{SUMS},\ntcp,1,2,n\n", [5], is_piped=True).frame.height == 22


@pytest.mark.parametrize("save_as", [pl.DataFrame.write_csv, pl.DataFrame.write_excel])
def test_values_that_equal_the_names_are_rows(save_as):
    pairs = [("win", "loss"), ("loss", "win"), ("draw", "win"), ("loss", "draw")] * 5
    table = pl.DataFrame(pairs, ["win", "loss"], orient="row")
    assert read(written(lambda file: save_as(table, file)), header=True).frame.equals(table)
    scored = table.with_columns(score=pl.int_range(20) + 0.5)
    assert read(written(lambda file: save_as(scored, file))).frame.height == 20


def test_a_header_one_name_short_is_noted():
    named_rows = read("x,y\nr1,1,2\nr2,3,4\nr3,5,6\n")
    assert named_rows.frame.columns == ["c1", "x", "y"]
    assert "line 1: the header is one name short" in named_rows.notes[0]
    assert read(",x,y\n0,1,2\n1,3,4\n").frame.columns == ["c1", "x", "y"]
    assert read("x,y\n1,1,2\n1,3,4\n2,5,6\n").frame.columns == ["x", "y", "c3"]


def test_one_decimal_comma_does_not_make_thousands_of_the_other_cells():
    rows = ["tcp,10.104,50.250,n"] * 30
    for odd in ('tcp,"1,5",50.250,n', 'tcp,10.104,50.250,"1,5"'):
        values = read("\n".join([HEADER.strip(), *rows, odd, *rows])).values
        assert (values["x"][-1], values["y"][-1]) == ("10.104", "50.250")


def test_a_parser_that_loses_a_line_is_caught(monkeypatch):
    monkeypatch.setattr(Reader, "is_own_line", lambda self, line, number: number == 5)
    with pytest.raises(OddrowError, match="off by 1"):
        read(HEADER + BODY)


def test_each_command_ends_with_the_account(oddrow, trained, tmp_path):
    header, *lines = flows(200, attacks=4).write_csv().splitlines(keepends=True)
    save(tmp_path / "a.csv", "".join([header, *lines[:5], "\n\n", "broken\n", *lines[5:]]))
    model, labels = trained / "flows.oddrow", ["--label", "label", "--normal", "normal"]
    closing = f"Read {len(lines) + 4} lines: {len(lines)} rows, 1 header line, 2 blank lines (lines 7-8), 1 bad line."
    for before, after in [
        (["scan"], []),
        (["fit"], ["-o", "model"]),
        (["score", model], ["--top", 3]),
        (["evaluate", model], labels),
        (["report", model], ["-o", "page.html"]),
    ]:
        notes = oddrow(*before, "a.csv", "--skip-bad-lines", *after).err
        assert notes.endswith(closing + "\n")
        assert notes.count("a.csv, line 9: 1 field where 7 were expected; skipped") == 1


def test_every_table_of_an_archive_or_a_folder_is_read_and_other_files_are_named(tmp_path):
    tables = dict.fromkeys(["accounts.csv", "licenses.csv", "licensed/jan.csv", "readme_counts.csv"], HEADER + BODY)
    members = tables | {"old.gz": gzip.compress((HEADER + BODY).encode()), "README.txt": "Hi", "__MACOSX/._a": "\0"}
    for name, content in members.items():
        (tmp_path / "folder" / name).parent.mkdir(exist_ok=True, parents=True)
        save(tmp_path / "folder" / name, content)
    for path in (save(tmp_path / "all.zip", zipped(**members)), tmp_path / "folder"):
        with pytest.warns(OddrowWarning, match=r"skipped 2 files.*README\.txt.*\._a"):
            assert read_table(path).height == 100
    assert read_table(tmp_path / "folder/licensed/**").height == 20


def test_a_tar_archive_is_not_read_as_text(tmp_path):
    with tarfile.open(tmp_path / "all.tgz", "w:gz") as archive:
        archive.add(save(tmp_path / "a.csv", HEADER + BODY))
    with pytest.raises(InputError, match="is a tar archive"):
        read_table(tmp_path / "all.tgz")


def test_the_folders_of_a_hive_table_are_columns(oddrow, trained, tmp_path):
    table = flows(60).with_columns(site=pl.Series(["a b/c", None] * 30), day=pl.int_range(60) // 30)
    table.write_parquet("lake", partition_by=["day", "site"])
    assert read_table("lake").select("uid", "site", "day").sort("uid").equals(table["uid", "site", "day"].sort("uid"))
    oddrow("score", trained / "flows.oddrow", "lake", "-o", "out.csv")
    assert read_table("out.csv")["site"].value_counts().sort("site").rows() == [(None, 30), ("a b/c", 30)]


@pytest.mark.parametrize(
    "content", ["", "\n\n", "[]", gzip.compress(b""), flows(9)[:0].write_csv(), "#fields\tts\tuid\n#close\tnow\n"]
)
def test_an_input_without_rows_is_an_empty_result(content, oddrow, trained, tmp_path):
    save(tmp_path / "quiet", content)
    for name in ("out.csv", "out.parquet", "out.xlsx"):
        oddrow("score", trained / "flows.oddrow", "quiet", "-o", name, "--fail-on-alarm", "--incidents", "none.csv")
        assert (read_table(name).height, read_table(name).columns[-1]) == (0, "is_anomaly")
    assert oddrow("score", trained / "flows.oddrow", "quiet", "--format", "jsonl", "--top", 2).out == ""


def test_an_input_of_only_bad_lines_is_refused():
    with pytest.raises(InputError, match="no line of input could be read"):
        read(json.dumps({"a": 1})[:-1], skip_bad_lines=True)


def test_fail_on_alarm(oddrow, trained):
    command = "score", trained / "flows.oddrow", trained / "test.csv", "--fail-on-alarm", "-o", "out.csv"
    assert oddrow(*command, check=False).status == 1
    rows = read_table("out.csv")
    rows.filter(is_anomaly="false")[:, :-3].write_csv("calm.csv")
    assert rows.height == read_table(trained / "test.csv").height
    assert oddrow("score", trained / "flows.oddrow", "calm.csv", "--fail-on-alarm").status == 0
