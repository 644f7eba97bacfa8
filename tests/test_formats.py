"""Each format is read as its makers define it."""

import datetime
import uuid
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import raw_logs
from feeding import read
from test_reading import save, written

from oddrow import InputError, read_table

WHEN = "[10/Oct/2023:13:55:36 -0700]"


def filled(text):
    return [
        {name: cell for name, cell in row.items() if cell not in (None, "-")} for row in read(text).frame.to_dicts()
    ]


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        (f'::1 - frank {WHEN} "GET /a.gif HTTP/1.0" 200 2326', {"client": "::1", "user": "frank", "bytes": "2326"}),
        (
            f'10.0.0.1 - - {WHEN} "GET /?q=1 OR 1=1 HTTP/1.1" 400 - "-" "a \\"b\\""',
            {"url": "/?q=1 OR 1=1", "user_agent": 'a \\"b\\"'},
        ),
        (f'10.0.0.1 - - {WHEN} "\\x16\\x03\\x01" 400 0 "-" "-"', {"url": "\\x16\\x03\\x01", "status": "400"}),
        (
            f'10.0.0.1 - a [1] b {WHEN} "GET / HTTP/2.0" 401 0',
            {"client": "10.0.0.1", "user": "a [1] b", "method": "GET"},
        ),
        (
            f'a.example:443 10.0.0.1 - - {WHEN} "GET / HTTP/1.1" 200 5 "r" "u" 0.25',
            {"server": "a.example:443", "client": "10.0.0.1", "extra": "0.25"},
        ),
        (
            "<34>Oct  1 22:14:15 box su: 'su root' failed",
            {"facility": "auth", "severity": "crit", "host": "box", "program": "su"},
        ),
        (
            "2024-03-04T10:00:00.5+01:00 box CRON[9]: a: b",
            {"time": "2024-03-04T10:00:00.5+01:00", "pid": "9", "message": "a: b"},
        ),
        (
            '<165>1 2003-10-11T22:14:15.003Z box app - ID47 [a@1 b="\\]\\""][c@1] \ufeffhello',
            {
                "facility": "local4",
                "message_type": "ID47",
                "structured_data": '[a@1 b="\\]\\""][c@1]',
                "message": "hello",
            },
        ),
        (
            'a=1 b="x \\"y\\"" a=2 url=/?q=1 path="C:\\dir" flag',
            {"a": "1", "b": 'x "y"', "a.1": "2", "url": "/?q=1", "path": "C:\\dir", "line_text": "flag"},
        ),
        (
            "2024-03-04 10:00:00 INFO user=ann took=5ms",
            {"line_time": "2024-03-04 10:00:00", "line_text": "INFO", "took": "5ms"},
        ),
        ("<189>date=2024-03-04 srcip=10.0.0.1", {"date": "2024-03-04", "line_text": "<189>"}),
        (
            "Mar  4 10:00:00 fw kernel: IN=eth0 OUT= SRC=10.0.0.1 DPT=22 SYN",
            {"SRC": "10.0.0.1", "line_text": "fw kernel: SYN"},
        ),
        ("a=1, b=2, c=3", {"a": "1", "b": "2", "c": "3"}),
    ],
)
def test_a_line_of_a_log(line, cells):
    (row,) = filled(line)
    assert {name: row.get(name) for name in cells} == cells


@pytest.mark.parametrize(
    ("message", "login"),
    [
        ("Accepted publickey for ann from 2001:db8::1 port 5 ssh2: RSA SHA256:a", ("ann", "2001:db8::1", "accepted")),
        ("Failed password for invalid user pi from 10.0.0.9 port 5 ssh2", ("pi", "10.0.0.9", "failed")),
        (
            "Invalid user a from 10.0.0.1 port 1 from 10.0.0.9 port 5",
            ("a from 10.0.0.1 port 1", "10.0.0.9", "invalid user"),
        ),
        (
            "message repeated 2 times: [ Failed password for root from 10.0.0.9 port 5 ssh2]",
            ("root", "10.0.0.9", "failed"),
        ),
        (
            "pam_unix(sshd:auth): authentication failure; uid=0 ruser= rhost=10.0.0.9  user=root",
            ("root", "10.0.0.9", "failed"),
        ),
        (
            "Connection closed by authenticating user root 10.0.0.9 port 5 [preauth]",
            ("root", "10.0.0.9", "disconnected"),
        ),
        ("Disconnected from 10.0.0.9 port 5", (None, "10.0.0.9", "disconnected")),
        ("Did not receive identification string from 10.0.0.9", (None, "10.0.0.9", None)),
        ("Server listening on 0.0.0.0 port 22.", (None, None, None)),
    ],
)
def test_the_messages_of_sshd(message, login):
    frame = read(
        "\n".join(f"Oct 10 13:00:00 box {name}[7]: {message}" for name in ("sshd", "sshd-session", "app"))
    ).frame
    assert frame["user", "source", "outcome"].rows() == [login, login, (None, None, None)]


def test_a_bad_line_of_a_log_is_reported_and_the_rest_is_read():
    lines = raw_logs.auth_log(5, 0).encode().splitlines(keepends=True)
    reading = read(b"".join([b"of a cut line\n", *lines[:3], b"\xff\n", b"\0\0\0", *lines[3:]]))
    assert (reading.frame.height, reading.aside) == (len(lines), {"BAD": [1, 5]})


def test_a_table_whose_cells_hold_a_logs_lines_stays_a_table():
    assert read("pairs,n\n" + "a=1 b=2 c=3,7\n" * 9).frame.columns == ["pairs", "n"]
    line = "Oct 10 13:00:00 box app[7]: hello"
    assert read("line,label\n" + f'{line},0\n{line},0\n"{line}, you",1\n' * 3).frame.columns == ["line", "label"]
    assert read("weight\n" + "12 kg\n13 kg\n" * 5).frame.columns == ["weight"]
    assert read("full name\n" + "Ann Lee\nBo Chen\n" * 5).frame.columns == ["full name"]


CITIES = pd.DataFrame({"city": ["New York", "Rome", "San Juan", "Oslo", "Bern"], "size": [8.3, 2.8, 0.3, 0.7, 0.1]})


@pytest.mark.parametrize(
    ("text", "names", "last"),
    [
        ("# Station\n# level count\n  393.4  23\n 1403.6   5\n", ["level", "count"], ("1403.6", "5")),
        ("1 2.5 3\n4 5.5 6\n", ["c1", "c2", "c3"], ("4", "5.5", "6")),
        ("time level\n2024-03-04 10:00:00 1\n2024-03-04 10:01:00 2\n", ["time", "level"], ("2024-03-04 10:01:00", "2")),
        (
            "date time level\n2024-03-04 10:00:00 1\n2024-03-04 10:01:00 2\n",
            ["date", "time", "level"],
            ("2024-03-04", "10:01:00", "2"),
        ),
        ('"a" "b"\n"r1" "x y" 1\n"r2" "z w" 2\n"r3" "v" 3\n', ["c1", "a", "b"], ("r3", "v", "3")),
        (CITIES[::-1].to_string(index=False), ["city", "size"], ("New York", "8.3")),
        (CITIES[::-1].to_string(), ["c1", "city", "size"], ("0", "New York", "8.3")),
        ("a    b    c\n---  ---  ---\n" + "1    2    3\n" * 4 + "4         6\n", ["a", "b", "c"], ("4", None, "6")),
        (
            "PID  TIME COMMAND\n" + " 17  0:01 sleep 5\n  9  0:02 vi a b c\n" * 3,
            ["PID", "TIME", "COMMAND"],
            ("9", "0:02", "vi a b c"),
        ),
    ],
)
def test_columns_aligned_by_spaces(text, names, last):
    frame = read(text).frame
    assert (frame.columns, frame.row(-1)) == (names, last)


def test_a_model_that_split_a_log_at_spaces_still_gets_its_columns(oddrow, tmp_path):
    log = save(tmp_path / "log", raw_logs.access_log(20, 0, 0))
    oddrow("fit", log, "--delimiter", " ", "--no-header", "--rows-only", "-o", "model")
    assert oddrow("score", "model", log).out.startswith("c1,c2,c3,")


def test_arff_as_weka_reads_it():
    header = "@relation t\n@attribute 'it\\'s' numeric\n@attribute k {x,'p q'}\n@data\n"
    rows = "1,'a\\nb' % why\n  % a, b\n2,\"p q\"\n3\tx\n4 , x% so\n5,'50\\%',{2}\n6,two words\n"
    frame = read(header + rows).frame
    assert frame.columns == ["it's", "k"]
    assert frame["k"].to_list() == ["a\nb", "p q", "x", "x", "50%", "two words"]


ZEEK = "#separator \\x7c\n#set_separator|;\n#unset_field|UNSET\n#path|{}\n"
ZEEK += "#fields|ts|ports|bytes\n#types|time|set[port]|count\n"


def test_zeek_as_its_header_says():
    reading = read(ZEEK.format("conn") + "1.5|80;443|UNSET\n#close|now\n" + ZEEK.format("conn") + "2.5|UNSET|7\n")
    assert reading.values.rows() == [("1.5", "80,443", "-"), ("2.5", "-", "7")]
    assert reading.aside.keys() == {"HEADER"}
    with pytest.raises(InputError, match="'conn' and, from line 11, 'dns'"):
        read(ZEEK.format("conn") + "1.5|80|1\n" + ZEEK.format("dns") + "2.5|80|7\n")


def test_one_odd_json_value_does_not_hide_the_fields_of_the_other_rows():
    assert read('{"a":{"b":1}}\n{"a":"gone"}\n').values.to_dicts() == [
        {"a.b": 1, "a": None},
        {"a.b": None, "a": "gone"},
    ]


def test_a_sheets_midnights_errors_and_styled_blanks():
    sheet = (book := openpyxl.Workbook()).active
    times = [datetime.datetime(2024, 3, 4) + datetime.timedelta(hours=12 * at) for at in range(4)]
    for row in [("time", "x"), *zip(times, [1, "#DIV/0!", 3, 4], strict=True)]:
        sheet.append(row)
    sheet["XFD9000"].number_format = "0.00"
    reading = read(written(book.save))
    assert reading.frame.rows() == list(zip(times, ["1", "#DIV/0!", "3", "4"], strict=True))
    assert reading.notes == ["input, row 3: column 'x' holds the error #DIV/0!"]


def test_parquets_periods_and_offsets():
    moments = pd.to_datetime(["2024-01-01T05:30:00+05:30"])
    periods = {unit: pd.period_range("2020-04-02", periods=1, freq=unit) for unit in "MQD"}
    frame = read(written(pd.DataFrame({"t": moments, **periods}).to_parquet)).frame
    assert frame.row(0) == (moments[0], "2020-04", "2020Q2", "2020-04-02")


IDS = [
    (pa.array([9007199254740993]), "9007199254740993"),
    (pa.array([5.5]), "5.5"),
    (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
    (pa.array([Decimal("12345678901234567.25")]), "12345678901234567.25"),
    (pa.array([Decimal("1.125")]), "1.125"),
    (pa.array([uuid.UUID(int=2**127 + 5).bytes], pa.uuid()), "80000000-0000-0000-0000-000000000005"),
    (pa.array([{"q": b"\xff"}]), '{"q": "0xff"}'),
    (pa.array([[(1, 2)]], pa.map_(pa.int32(), pa.int32())), '{"1": 2}'),
]


@pytest.mark.parametrize("output", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("chosen", [(0, 1), (2, 0), (3, 4), (5, 6, 7, 0)])
def test_files_of_other_types_keep_their_cells_in_one_output(chosen, output, oddrow, trained, tmp_path):
    row = pa.table(pl.read_csv(trained / "test.csv", n_rows=1))
    for order, at in enumerate(chosen):
        pq.write_table(row.append_column("code", IDS[at][0]), f"{order}.pq")
    oddrow("score", trained / "flows.oddrow", "*.pq", "-o", f"out.{output}")
    cells = read((tmp_path / f"out.{output}").read_bytes()).frame["code"].to_list()
    assert [str(cell).replace(".250", ".25") for cell in cells] == [IDS[at][1] for at in chosen]


def test_read_table_keeps_a_long_identifier_among_fractions(tmp_path):
    table = read_table(save(tmp_path / "a", '{"id":9007199254740993}\n{"id":0.5}\n' * 3000))
    assert table["id"][:2].to_list() == ["9007199254740993", "0.5"]


def test_excel_gets_as_text_what_it_would_change(oddrow, trained):
    zoned = datetime.datetime(2024, 3, 4, 10, tzinfo=datetime.UTC)
    cells = {
        "early": datetime.date(1850, 1, 2),
        "zoned": zoned,
        "fine": 0.1 + 0.2,
        "tag": "<r>a & b</r>",
        "day": zoned.date(),
    }
    pl.read_csv(trained / "test.csv", n_rows=1).hstack(pl.DataFrame([cells])).write_parquet("in.parquet")
    oddrow("score", trained / "flows.oddrow", "in.parquet", "-o", "out.xlsx")
    row = pd.read_excel("out.xlsx", engine="openpyxl").iloc[0]
    assert list(row[list(cells)]) == [
        "1850-01-02",
        zoned.isoformat(),
        0.1 + 0.2,
        cells["tag"],
        pd.Timestamp("2024-03-04"),
    ]


def test_valid_csv_that_looks_like_something_else():
    assert read("term,v\nx^2,1\n" + "abc,0\n" * 1000).frame.height == 1001
    assert read('5" disks,v\n1,2\n3,4\n').frame.columns == ['5" disks', "v"]
    agents = "ip,bytes,ua\n" + '10.0.0.1,5,Mozilla (X11; Linux; rv:1)\n10.0.0.2,6,"Mozilla (a; b; c), like"\n' * 30
    assert read(agents).frame.columns == ["ip", "bytes", "ua"]
    cell = "a\n" + "udp,1,b\n" * 3000 + "end"
    assert (
        read("k,x,note\n" + "udp,1,b\n" * 50 + f'tcp,1,"{cell}"\n' * 3, [5000]).frame["note"][50:].to_list()
        == [cell] * 3
    )
