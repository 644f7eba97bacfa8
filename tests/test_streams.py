"""One bad line neither ends nor stalls a live stream, and a pause changes no row."""

import json
from unittest import mock

import polars as pl
import pytest
import raw_logs
from feeding import PAUSE, table_of_pipe
from test_reading import save
from test_scale import exchange

from oddrow import load
from oddrow.errors import collecting_warnings
from oddrow.tables import limits, packing
from oddrow.tables.formats import access, syslog
from oddrow.tables.source import Dialect

HEADER, ROW = b"kind,x,y,note\n", b"tcp,10,50,ok\n"
RECORD = b'{"kind":"tcp","x":10,"y":50,"note":"ok"}\n'
NAMES = Dialect(("kind", "x", "y", "note"))


class StillOpenError(BaseException):
    pass


def rows_while_open(lines, pauses_between=1, expected=NAMES):
    """What a pipe has given a second after its last line."""

    def pieces():
        for line in lines:
            yield from [line, *[PAUSE] * pauses_between]
        yield from [PAUSE] * 9
        raise StillOpenError

    rows = []
    with collecting_warnings() as notes, pytest.raises(StillOpenError):
        rows.extend(row for chunk in table_of_pipe(pieces(), expected=expected).chunks() for row in chunk.frame.rows())
    return rows, notes


BAD_LINES = [
    b'tcp,"open\n',
    b"\xff\xfe\x00\x00\n",
    b"tcp,10,50," + b"x" * (limits.CELL_BYTES + 1) + b",\xff\n",
    b'{"note":"cut \\ud83d"}\n',
    b'0,"y":50}\n',
]
GOOD_LINES = {
    "csv": (ROW, NAMES),
    "json": (RECORD, NAMES),
    "pairs": (b"kind=tcp x=10 y=50\n", NAMES),
    "access": (raw_logs.access_log(2).encode().splitlines(keepends=True)[0], Dialect(access.COLUMNS)),
    "syslog": (raw_logs.auth_log(2).encode().splitlines(keepends=True)[0], Dialect(syslog.COLUMNS)),
}


@pytest.mark.parametrize("name", GOOD_LINES)
@pytest.mark.parametrize("place", [0, 2])
def test_a_bad_line_is_reported_and_the_later_rows_come(name, place):
    good, expected = GOOD_LINES[name]
    for bad in BAD_LINES:
        rows, notes = rows_while_open([*[good] * place, bad, good, good], expected=expected)
        assert len(rows) == place + 2, bad[:20]
        assert not place or f"line {place + 1}" in notes[0]  # a first line may pass for a title


def test_a_line_without_end_is_dropped_as_it_comes(monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 2 * limits.CELL_BYTES)
    rows, notes = rows_while_open([HEADER, ROW, *[b"x" * limits.CELL_BYTES] * 9, b"x\n", ROW])
    assert (len(rows), notes) == (2, ["input, line 3: it is over the limit of 2,097,152 bytes; skipped"])


def test_a_stray_quote_holds_no_row_back_but_a_slow_cell_stays_whole():
    rows, _ = rows_while_open([HEADER, ROW, b'tcp,10,50,"stray\n', b"\n", ROW, ROW])
    assert [row[3] for row in rows] == ["ok", '"stray', "ok", "ok"]
    rows, notes = rows_while_open([HEADER, b'tcp,10,50,"Ann\n', b"Flat 2, High St, Leeds, UK\n", b'bye"\n'], 20)
    assert (rows, notes) == ([("tcp", "10", "50", "Ann\nFlat 2, High St, Leeds, UK\nbye")], [])


def test_a_slow_opening_is_read_as_a_quick_one():
    lines = [b"Report\n", b"kind;x;y;note\n", b";kg;m;\n", b"tcp;10;50;ok\n"]
    assert rows_while_open(lines, pauses_between=20)[0] == [("tcp", "10", "50", "ok")]


def test_a_row_that_cannot_be_scored_is_reported_and_late_keys_are_written(oddrow, trained, monkeypatch):
    row = {"service": "http", "packets": 30, "bytes": 1200.5, "duration": 1.5, "secure": True}
    records = [row, row | {"duration": "1,234"}, {"alien": 1}, row | {"late": {"a": [1]}}]
    pieces = [piece for record in records for piece in (json.dumps(record).encode() + b"\n", PAUSE)]
    monkeypatch.setattr(packing, "arrivals", lambda _: iter(pieces))
    monkeypatch.setattr("sys.stdin", mock.Mock())
    outcome = oddrow("score", trained / "flows.oddrow", "-", "--format", "jsonl")
    answers = list(map(json.loads, outcome.out.splitlines()))
    assert (len(answers), answers[1]["alien"], answers[2]["late"]) == (3, 1, {"a": [1]})
    assert "line 2: column 'duration': '1,234' may have a decimal mark" in outcome.err
    assert outcome.err.endswith("Read 4 lines: 3 rows, 1 bad line.\n")


def test_a_real_pipe_answers_after_a_stray_quote(start, trained):
    row = "C1,http,30,12000,1.0,true,"
    process = start("score", trained / "flows.oddrow", "-")
    answers = exchange(process, f'{row}\n{row}"stray\n{row}', answers=4)
    scores = pl.read_csv("\n".join(answers).encode())["anomaly_score"].to_list()
    cells = {"service": "http", "packets": 30, "bytes": 12_000, "duration": 1.0, "secure": True}
    assert scores == 3 * load(trained / "flows.oddrow").anomaly_score([cells]).tolist()


def test_an_event_type_that_a_stream_shows_late_keeps_its_cells(oddrow, tmp_path, monkeypatch):
    log = save(tmp_path / "eve.json", raw_logs.eve_log(100, 0))
    oddrow("fit", log, "--rows-only", "-o", "model")
    lines = log.read_bytes().splitlines(keepends=True)[:12]
    monkeypatch.setattr(packing, "arrivals", lambda _: (piece for line in lines for piece in (line, PAUSE)))
    monkeypatch.setattr("sys.stdin", mock.Mock())
    written = pl.read_csv(oddrow("score", "model", "-").out.encode())
    assert written["flow.state"].to_list() == ["closed" if b'"flow":' in line else None for line in lines]


def test_a_row_that_cannot_be_scored_holds_no_incident_back(oddrow, tmp_path, monkeypatch):
    lines = [f"{line} paid=2024-01-{1 + at % 28:02}\n" for at, line in enumerate(raw_logs.pairs_log(600).splitlines())]
    oddrow(
        "fit", save(tmp_path / "log", "".join(line for line in lines if raw_logs.SCANNER not in line)), "-o", "model"
    )
    lines[1] = lines[1].replace("paid=2024-01-02", "paid=01/02/2024")
    written = []

    def pieces():
        yield from [lines[0].encode(), PAUSE, lines[1].encode(), "".join(lines[2:]).encode()]
        written.append((tmp_path / "found.csv").read_text())

    monkeypatch.setattr(packing, "arrivals", lambda _: pieces())
    monkeypatch.setattr("sys.stdin", mock.Mock())
    assert "1 bad line" in oddrow("score", "model", "-", "--incidents", "found.csv").err
    assert raw_logs.SCANNER in written[0]
