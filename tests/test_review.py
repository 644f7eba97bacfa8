"""The review page: in headless Chromium against the real command, and its guards over plain HTTP."""

import json
import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from samples import flows, logins

from oddrow import Detector, load, scan
from oddrow.cli.demo_log import office_log
from oddrow.context.habits import Trace
from oddrow.engine import fitting
from oddrow.errors import InputError
from oddrow.model.saving import load_model
from oddrow.tables import memory
from oddrow.tables.memory import MemoryTable
from oddrow.triage.graphs import course_graph
from oddrow.triage.review import session as sessions
from oddrow.triage.review.session import Session
from oddrow.triage.story import Course
from oddrow.triage.verdicts.file import VerdictFile
from oddrow.web import serving

expect.set_options(timeout=40_000)
SCRIPT = "<img src=x onerror=document.title='run'>"


@pytest.fixture
def review(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def started(*arguments):
        server = start("review", *arguments, "--no-browser", text=True)
        return server, server.stdout.readline().strip()

    return started


def kept(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def press(page, key, said):
    page.keyboard.press(key)
    expect(page.locator("#said")).to_contain_text(said)


def ask(address, path="", body=None, **headers):
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc)
    own = {} if body is None else {"Origin": f"http://{parts.netloc}"}
    headers = {name: value for name, value in (own | headers).items() if value}
    connection.request("GET" if body is None else "POST", parts.path + path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        answer = response.status, response.read().decode(), response.headers
    connection.close()
    return answer


def test_a_morning_of_verdicts_outlives_a_kill(review, open_page):
    log = office_log(np.random.default_rng(0))
    log.drop("planted").write_csv("office.csv")
    server, address = review("office.csv")
    page = open_page(address)
    listed, title = page.locator("#list li"), page.locator("#case h2")
    expect(title).to_contain_text("10.0.0.7, 2024-03-04 14:02")
    expect(page.locator("#case tbody tr").first.locator("mark").first).to_have_text("REJ")
    expect(page.locator("#timeline .odd-bars[d], #case .band[d], #case .odd-dots[d]")).to_have_count(3)

    press(page, "n", "incident 1 (1,008 rows), normal")
    press(page, "u", "Undone")
    assert kept("office.verdicts") == []
    page.keyboard.type("cNmap, from the kiosk\n")
    press(page, "a", "incident 1 (1,008 rows), anomaly")

    page.keyboard.press("e")
    expect(page.locator("#preview")).to_contain_text("would silence 84 flagged rows in 1 incident")
    page.get_by_label("id.resp_p is 443").uncheck()
    page.get_by_label("Expires").select_option("never")
    expect(page.locator("#preview .why")).to_have_text("id.orig_h is 10.0.0.12 and id.resp_h is 203.0.113.66")
    page.get_by_role("button", name="Save the rule").click()
    expect(title).to_contain_text("10.0.0.19")
    page.keyboard.press("ArrowRight")
    press(page, "a", "Saved: line")
    page.keyboard.press("j")
    press(page, "n", "incident 4")

    page.keyboard.press("r")
    expect(page.locator("#changes")).to_contain_text(
        re.compile(r"marked as normal: \d+ before, 0 now.*Saved office.oddrow", re.S)
    )
    flagged = log.filter(load("office.oddrow").predict(log) == -1)["planted"].value_counts().rows()
    assert dict(flagged)["a port scan"] == 1000
    assert dict(flagged)["a beacon"] > 40  # which no verdict taught

    server.send_signal(signal.SIGKILL)
    expect(page.locator("#trouble")).to_contain_text("The server has stopped")
    assert [entry["verdict"] for entry in kept("office.verdicts")] == ["anomaly", "expected", "anomaly", "normal"]
    page = open_page(review("office.csv")[1])
    expect(page.locator("#list .badges .tag")).to_have_text(["anomaly", "expected", "anomaly 1", "normal"])
    expect(page.locator("#case q")).to_have_text("Nmap, from the kiosk")

    listed = page.locator("#list li")
    page.get_by_label("Verdict", exact=True).select_option("expected")
    expect(listed).to_have_text([re.compile("a steady beat")])
    page.get_by_label("Verdict", exact=True).select_option("")
    page.get_by_label("Entity").fill("10.0.1.9")
    expect(listed).to_have_text([re.compile("10.0.0.19")] * 2)
    page.get_by_label("Search").fill("no such cell")
    expect(listed).to_have_text(["Nothing matches."])


def test_two_tabs_lose_nothing_and_text_stays_text(review, open_page, trained):
    table = flows(400, seed=1, attacks=20)
    odd = table[[0] * 30].with_columns(service=pl.lit(SCRIPT), uid=pl.int_range(30).cast(pl.String))
    pl.concat([table, odd]).rename({"uid": "<b>uid"}).write_csv("log.csv")
    server, address = review(trained / "flows.oddrow", "log.csv", "--verdicts", "ours")
    first, second = open_page(address), open_page(address)
    asked = []
    first.on("request", lambda request: asked.append(request.url))
    first.get_by_role("link", name=re.compile("onerror")).click()
    expect(first.locator("#case mark").first).to_have_text(SCRIPT)
    first.keyboard.type(f"c{SCRIPT}\n")
    press(first, "n", "Saved")
    first.keyboard.press("2")
    second.keyboard.press("2")
    expect(second.locator("#case .cells")).to_be_visible()
    second.keyboard.press("j")
    for page, key in ((first, "a"), (second, "n"), (first, "a"), (second, "n")):
        page.keyboard.press(key)
    for page in (first, second):
        expect(page.locator("#tabs .tag")).to_have_text("5")
    press(second, "u", "Undone")
    assert sorted(entry["verdict"] for entry in kept("ours")) == ["anomaly", "anomaly", "normal", "normal"]

    first.keyboard.press("3")
    expect(first.locator("#list q")).to_have_text(SCRIPT)
    first.locator("#list li", has_text="onerror").get_by_role("button", name="Remove").click()
    expect(first.locator("#list li")).to_have_count(3)
    press(first, "u", "Undone")
    assert kept("ours")[-1]["note"] == SCRIPT
    assert first.title() == "Review of log.csv"
    assert all(url.startswith(address) for url in asked)

    second.set_viewport_size({"width": 390, "height": 700})
    grounds = set()
    for key, scheme, shown in (("1", "light", "#case table"), ("2", "dark", "#case .cells"), ("3", "dark", "#list q")):
        second.emulate_media(color_scheme=scheme)
        second.keyboard.press(key)
        expect(second.locator(shown)).to_be_visible()
        assert second.evaluate("document.documentElement.scrollWidth") == 390
        grounds.add(second.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2
    server.send_signal(signal.SIGINT)
    assert server.wait(30) == 0


def session_of(table, model_for, folder):
    file = VerdictFile(folder / "verdicts")
    return Session(MemoryTable(table), "table", model_for, file, lambda: folder / "new", lambda line: None)


@pytest.fixture
def served(trained, tmp_path):
    session = session_of(flows(400, seed=1, attacks=20), lambda _: load_model(trained / "flows.oddrow"), tmp_path)
    session.open()
    with serving.serving(session, 0, opens_browser=False) as address:
        yield session, address


def test_only_the_page_itself_is_answered(served):
    session, address = served
    root, verdict = address.rsplit("/", 2)[0], {"at": 1, "incident": 1, "verdict": "normal"}
    refused = [
        ask(f"{root}/"),
        ask(f"{root}/pulse"),
        ask(f"{address[:-2]}/"),
        ask(f"{root}/", "verdict", verdict),
        ask(address, Host="rebound.example"),
        ask(address, Host="127.0.0.1.example"),
        ask(address, Origin="http://other.example"),
        *(ask(address, "verdict", verdict, Origin=other) for other in ("http://other.example", "null", f"{root}0", "")),
    ]
    assert [status for status, _, _ in refused] == [403] * len(refused)
    assert not session.file.path.exists()
    status, _, headers = ask(address, "verdict", verdict)
    assert (status, len(kept(session.file.path))) == (200, 1)
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert urlsplit(address).hostname == "127.0.0.1"


def test_a_browser_gets_nothing_without_the_token_and_another_site_marks_nothing(served, browser, tmp_path):
    session, address = served
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other_site,
        browser.new_page() as page,
    ):
        threading.Thread(target=other_site.serve_forever, daemon=True).start()
        assert page.goto(address.rsplit("/", 2)[0]).status == 403
        page.goto(f"http://127.0.0.1:{other_site.server_port}/")
        other_site.shutdown()
        # A form needs no leave of the server, and plain text lets it spell JSON.
        page.set_content(f"""
            <form method="post" enctype="text/plain" action="{address}verdict">
              <input name='{{"at": 1, "incident": 1, "verdict": "normal", "note": "' value='"}}'><button>Go</button>
            </form>""")
        with page.expect_response(f"{address}verdict") as answer:
            page.get_by_role("button").click()
        assert answer.value.status == 403
    assert not session.file.path.exists()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("?at=1&incident=9999", None),
        ("?at=1&row=99999", None),
        ("?page=-1", None),
        ("verdict", {"at": 1, "verdict": "normal"}),
        ("verdict", {"at": 7, "incident": 1, "verdict": "normal"}),
        ("verdict", {"at": 1, "incident": 1, "verdict": "expected"}),
        ("verdict", {"at": 1, "incident": 1, "verdict": "normal", "note": "\ud800"}),
        ("rule", {"at": 1, "incident": 1, "columns": []}),
    ],
)
def test_a_request_that_makes_no_sense_is_refused_and_changes_nothing(path, body, served):
    session, address = served
    assert ask(address, path, body)[0] == 400
    assert not session.file.path.exists()


def test_verdicts_that_come_at_once_are_all_kept_and_a_failed_write_is_not_confirmed(served, monkeypatch):
    session, address = served
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda row: ask(address, "verdict", {"at": 1, "row": row, "verdict": "normal"}), range(1, 25)))
    assert len(kept(session.file.path)) == 24

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    status, text, _ = ask(address, "verdict", {"at": 1, "row": 30, "verdict": "normal"})
    assert (status, "No space" in text) == (500, True)
    assert len(kept(session.file.path)) == len(session.file.read().entries) == 24


def test_the_browser_is_started_with_a_ticket_that_works_once(served, monkeypatch):
    opened, has_opened = [], threading.Event()
    monkeypatch.setattr(serving.webbrowser, "open", lambda address: (opened.append(address), has_opened.set()))
    with serving.serving(served[0], 0, opens_browser=True) as address:
        has_opened.wait(30)
        assert urlsplit(address).path.strip("/") not in opened[0]
        assert ask(opened[0])[2]["Location"] == urlsplit(address).path
        assert ask(opened[0])[0] == 403
        with (
            pytest.raises(InputError, match="choose another"),
            serving.serving(served[0], urlsplit(address).port, False),
        ):
            pass


def test_a_long_table_shows_its_start_first_and_verdicts_on_that_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "_FIRST_ROWS", 1200)
    monkeypatch.setattr(memory, "_FEWEST_CHUNK_ROWS", 500)
    monkeypatch.setattr(memory, "_CHUNK_CELLS", 1)
    log = pl.concat([logins(attack=True), logins(seed=1, day=1)]).drop("label")
    session = session_of(
        log, lambda runner: fitting.scan(runner, Detector(time="auto", random_state=0).request()), tmp_path
    )
    session.open()
    start, whole = session.editions
    assert (start.is_whole, start.docket.drift.rows, whole.is_whole, whole.docket.drift.rows) == (
        False,
        1200,
        True,
        3150,
    )
    with serving.serving(session, 0, opens_browser=False) as address:
        assert "first look" in ask(address, "?at=1")[1]
        ask(address, "verdict", {"at": 1, "incident": 1, "verdict": "anomaly"})
    assert session.standing(whole).states_of(1)["anomaly"] > 130


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("table", [logins(600, attack=True), pl.concat([flows(400, attacks=4), flows(400)[[7]]])])
def test_a_row_gets_the_reasons_of_a_scan_though_only_peaks_get_them_at_once(table, tmp_path):
    table, request = table.drop("label"), Detector(time="auto", random_state=0).request()
    session = session_of(table, lambda runner: fitting.scan(runner, request), tmp_path)
    session.open()
    docket, flagged = session.editions[-1].docket, scan(table).filter("is_anomaly")
    assert len(docket._whys) == len(docket.incidents) < flagged.height
    assert [why.reasons for why in docket.explained(np.arange(flagged.height))] == flagged["reasons"].to_list()
    peaks = flagged.sort("incident", "anomaly_score", descending=[False, True], maintain_order=True)
    assert [one.reasons for one in docket.incidents] == peaks.unique("incident", maintain_order=True)[
        "reasons"
    ].to_list()
    word = docket.incidents[0].reasons.split()[1].lower()
    assert docket.mentions(word)[docket.rows_of(1)].all()


def test_a_search_finds_plain_words_in_cells_of_every_type_and_case(trained, tmp_path):
    table = flows(6, seed=1).drop("label")
    table[0, "service"], table[1, "service"], table[2, "service"] = "ÉCHO", "a.b(", None
    table[3, "uid"], table[4, "bytes"] = "Needle-7", 987654321
    session = session_of(table, lambda _: load_model(trained / "flows.oddrow"), tmp_path)
    session.open()
    docket = session.editions[-1].docket
    numbers = docket.rows.about["number"]
    wanted = {"éch": [0], ".B(": [1], "NEEDLE": [3], "8765432": [4], "a.*": [], "null": [], "é" * 60_000: []}
    assert {word: numbers.filter(docket.search.mentions(word)).to_list() for word in wanted} == wanted


def test_a_table_without_an_alarm_still_offers_its_oddest_rows(trained, tmp_path):
    model = load_model(trained / "flows.oddrow").at_rate(1e-6)
    session = session_of(flows(20, seed=1), lambda _: model, tmp_path)
    session.open()
    with serving.serving(session, 0, opens_browser=False) as address:
        assert "No row was flagged" in ask(address)[1]
        assert "not flagged" in ask(address, "?tab=next")[1]


def test_the_next_cases_take_turns_among_kinds(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1100, 6))
    model = Detector(assume_clean=True, random_state=0).fit(rng.normal(size=(1000, 6))).model_
    kinds = np.repeat([0, 1, 2], [60, 20, 20])
    rows[np.arange(100), kinds] += np.where(kinds == 0, 30, 8)  # the 60 highest scores are all of one kind
    session = session_of(pl.DataFrame(rows, [f"c{at}" for at in range(1, 7)]), lambda _: model, tmp_path)
    session.open()
    (edition,) = session.editions
    offered = session.standing(edition).next_rows(edition.candidates, np.ones(len(edition.docket.scores), bool), 6)
    assert set(kinds[edition.docket.rows.about["number"].gather(offered)]) == {0, 1, 2}


@pytest.mark.parametrize("times", [[5.0], [0, 1e-3], [1.7e9, 1.7e9 + 86_400], [-1e9, 3e9], [0, 1e300], [1e300] * 2])
@pytest.mark.parametrize("value", [0.0, -3.0, 1e9, np.inf, np.nan])
def test_a_chart_has_room_for_any_time_and_value(times, value, timed_model):
    ones = np.ones(len(times))
    graph = course_graph(timed_model, Course(np.array(times), Trace("x", value * ones, 0 * ones, ones), ones > 0))
    places = [float(one) for path in graph.paths.values() for one in re.findall(r"-?[\d.]+|nan|inf", path)]
    assert places
    assert all(0 <= place <= 100 for place in places + [tick.place for tick in graph.across + graph.up])
    assert bool(graph.paths["odd-dots"]) != np.isnan(value)


@pytest.fixture(scope="module")
def timed_model():
    return Detector(time="auto", random_state=0).fit(logins(400)).model_


def test_the_command_refuses_what_it_could_not_keep(oddrow, trained):
    model, table = trained / "flows.oddrow", trained / "test.csv"
    Path("bad.verdicts").write_text('{"verdict": "maybe"}\n')
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for arguments, cause in [
            ([model], "name a table"),
            ([model, table, "--by", "service"], "--by is for a scan"),
            ([table, "--verdicts", table], "also an input"),
            ([table, "--verdicts", "absent/verdicts"], "folder does not exist"),
            ([table, "--verdicts", "bad.verdicts"], "line 1"),
            ([table, "--verdicts", "same", "-o", "same"], "same file"),
            ([table, "--port", port], f"port {port}"),
        ]:
            oddrow("review", *arguments, "--no-browser", check=False).refused(cause)
