"""Generated tables come back whole through each format, by name and by pipe, however their bytes are cut."""

import bz2
import csv
import gzip
import io
import json
import lzma
from compression import zstd
from unittest import mock

import polars as pl
import pytest
from feeding import read
from hypothesis import example, given, settings
from hypothesis import strategies as st
from test_reading import written, zipped

from oddrow import InputError
from oddrow.tables.formats import csv_bulk, json_bulk
from oddrow.tables.series import as_text
from oddrow.tables.writing import Writer

NAMES = ["kind", "x", "y", "note"]
AWKWARD = ["x^2", "total", "kind", "note", "#1", "%d", "=1", "007", "1e5", "9007199254740993", "a\\", "{}", "\ufeffa"]
texts = st.sampled_from(AWKWARD) | st.text("ab ,;|=\"'\\\n\r\t%#é😀", min_size=1, max_size=7)
numbers = st.integers(-999, 999).map(str)
ODD_ROWS = [
    ["tcp", "<0.1", ">500", "n"],
    ["total", "9999999", "50000000", "last"],
    ["tcp", "ERR", "ERR", "n"],
    ["kind", "x", "7", "note"],
    ["#", "1e999", "-", "m"],
]
odd_rows = st.lists(st.sampled_from(ODD_ROWS), max_size=1)
usual_rows = st.lists(st.tuples(texts, numbers, numbers, texts).map(list), min_size=4, max_size=12)
tables = st.builds(lambda first, body, last: first + body + last, odd_rows, usual_rows, odd_rows)
sizes = st.lists(st.integers(1, 150), min_size=1, max_size=4)


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([NAMES, *rows])
    return text.getvalue().encode()


def as_json_lines(rows):
    return "".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in rows).encode()


def escaped(text, quote):
    pairs = {"\\": "\\\\", quote: f"\\{quote}", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    return quote + text.translate(str.maketrans(pairs)) + quote


def as_arff(rows):
    lines = [",".join(escaped(cell, quote) for cell, quote in zip(row, "'\"'\"", strict=True)) for row in rows]
    return "\n".join(["@relation r", *(f"@attribute {name} string" for name in NAMES), "@data", *lines]).encode()


def as_pairs(rows):
    lines = (" ".join(f"{name}={escaped(cell, '"')}" for name, cell in zip(NAMES, row, strict=True)) for row in rows)
    return "\n".join(lines).encode()


def as_frame(rows):
    return pl.DataFrame(rows, NAMES, orient="row")


FORMATS = {
    "csv": as_csv,
    "semicolons": lambda rows: as_csv(rows, delimiter=";", quoting=csv.QUOTE_ALL),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "json lines": as_json_lines,
    "json array": lambda rows: as_frame(rows).write_json().encode(),
    "arff": as_arff,
    "key=value": as_pairs,
    "parquet": lambda rows: written(as_frame(rows).write_parquet),
    "gzip": lambda rows: gzip.compress(as_csv(rows)[:40]) + gzip.compress(as_csv(rows)[40:]),
    "bz2": lambda rows: bz2.compress(as_csv(rows)),
    "xz": lambda rows: lzma.compress(as_json_lines(rows), preset=0),
    "zstd": lambda rows: zstd.compress(as_csv(rows)),
    "zip": lambda rows: zipped(table=as_csv(rows)),
}


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=25)
@given(tables, sizes, st.booleans())
def test_a_table_comes_back_whole(name, rows, sizes, is_piped):
    frame = read(FORMATS[name](rows), sizes, is_piped, decimal=".").frame
    assert [frame.columns, *map(list, frame.rows())] == [NAMES, *rows]


def on_one_line(rows, unfit):
    return [[cell.translate(dict.fromkeys(map(ord, unfit + "\r\n\ufeff"), "_")) for cell in row] for row in rows]


def as_zeek(rows):
    rows = on_one_line(rows, "\t")
    return rows, NAMES, "\n".join("\t".join(row) for row in [["#fields", *NAMES], *rows, ["#close", "now"]])


def as_aligned(rows):
    rows = [["_" + row[0], *row[1:]] for row in on_one_line(rows, '\t "')]
    return rows, NAMES, "\n".join("{:20}{:>12}{:>12}  {}".format(*row) for row in [NAMES, *rows])


def as_access_log(rows):
    rows = [["/" + row[0], row[1] + row[2], row[3]] for row in on_one_line(rows, '"\\')]
    line = '10.0.0.1 - - [04/Mar/2024:00:00:00 +0000] "GET {} HTTP/1.1" 200 5 "{}" "{}"'
    return rows, ["url", "referrer", "user_agent"], "\n".join(line.format(*row) for row in rows)


def as_syslog(rows):
    rows = [[" ".join(row)] for row in on_one_line(rows, "")]
    starts = ["Mar  4 00:00:00 web1 app[7]: ", "<13>1 2024-03-04T00:00:00Z web1 app 7 - - "] * len(rows)
    return rows, ["message"], "\n".join(start + row[0] for start, row in zip(starts, rows, strict=False))


@pytest.mark.parametrize("spell", [as_zeek, as_aligned, as_access_log, as_syslog])
@settings(max_examples=25)
@given(tables, sizes, st.booleans())
def test_a_log_comes_back_whole(spell, rows, sizes, is_piped):
    rows, names, text = spell(rows)
    assert list(map(list, read(text, sizes, is_piped, decimal=".").frame.select(names).rows())) == rows


@pytest.mark.parametrize("name", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
@settings(max_examples=15)
@given(tables)
def test_a_table_comes_back_whole_from_each_output(tmp_path, name, rows):
    frame, path = as_frame(rows), tmp_path / "out"
    writer = Writer(str(path), name, frame.schema, escape_formulas=False)
    writer.write(writer.encode(part) for part in frame.iter_slices(3))
    assert read(path.read_bytes(), decimal=".").frame.cast(pl.String).equals(frame)


def outcome(content, sizes=(10**9,), is_piped=False):
    try:
        reading = read(content, sizes, is_piped, skip_bad_lines=True, decimal=".")
    except InputError as error:
        return str(error)
    # Which keys a chunk has beside its own, and whether a whole number is a float there, depend on its other rows.
    cells = {one.name: as_text(one).str.replace_all(r"\.0\b", "").to_list() for one in reading.values if one.count()}
    return cells, reading.lines, reading.account.counts, reading.aside.get("BAD")


cells = st.sampled_from(["1", "a", "", '""', '"a,b"', '"a\nb"', '"a\r\n"', '"q""q"', " a", "x^", "\ufeff", "a", "b"])
slips = st.sampled_from(['"', 'a"', '"a"b', ",", "\n", "\r", "a,b,c\n", "#", "\udcff"])
csv_lines = st.tuples(cells, cells, cells | slips, st.sampled_from(["\n", "\r\n"])).map(
    lambda row: "{},{},{}{}".format(*row)
)


@settings(max_examples=150)
@given(st.lists(csv_lines, max_size=8), sizes, st.booleans())
@example(['1,"a,b",1\n', "1,2\n"], [1], False)
@example(["1,2,3,4\n", "1,2\n"], [1], False)
def test_polars_and_the_csv_module_read_any_text_alike(lines, sizes, is_piped):
    content = ("a,b,c\n" + "1,2,3\n" * 12 + "".join(lines)).encode(errors="surrogateescape")
    by_module = outcome(content)
    with mock.patch.object(csv_bulk, "BULK_BYTES", 0):
        assert outcome(content) == outcome(content, sizes, is_piped) == by_module


scalars = st.sampled_from(
    ["1", "-7", "0.5", "1e400", "9007199254740993", "18446744073709551616", "0.12345678901234567891", "true", "null"]
) | st.sampled_from(
    ['"a"', '""', '"::1"', r'"\":"', r'"\u003a"', r'"\ud83d\ude00"', r'"\ud83d"', '"{"', "{}", "[]", "nul"]
)


def objects_of(values):
    members = st.lists(st.tuples(st.sampled_from("abc"), values), max_size=3)
    return members.map(lambda pairs: "{" + ",".join(f'"{key}":{value}' for key, value in pairs) + "}")


json_values = st.recursive(
    scalars,
    lambda inner: objects_of(inner) | st.lists(inner, max_size=2).map(lambda items: f"[{','.join(items)}]"),
    max_leaves=3,
)


@settings(max_examples=200)
@given(st.lists(objects_of(json_values), max_size=4))
@example(['{"a":1}', '{"a":"x"}'])
@example(['{"a":{"b":"q\\"q"}}', '{"a":"x"}'])
def test_polars_and_the_json_module_read_any_lines_alike(lines):
    content = "\n".join(['{"z":1}', *lines, ""])
    by_module = outcome(content)
    with mock.patch.object(json_bulk, "BULK_BYTES", 0):
        assert outcome(content) == by_module


def test_a_guess_at_the_types_of_json_never_costs_a_key_or_a_digit(monkeypatch):
    monkeypatch.setattr(json_bulk, "BULK_BYTES", 0)
    late = ['{"a":0.5,"b":"x","new":1}', '{"a":9007199254740993,"b":"x"}', '{"a":0.5,"b":1.50000000000000000001}']
    frame = read("\n".join(['{"a":0.5,"b":"x"}'] * 9 + late), sizes=[18]).frame
    assert frame[-3:].rows() == [
        ("0.5", "x", 1),
        ("9007199254740993", "x", None),
        ("0.5", "1.50000000000000000001", None),
    ]
