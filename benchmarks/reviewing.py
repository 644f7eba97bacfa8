"""The review page on a million rows: when the first incidents show, how long answers take, and peak memory."""

import argparse
import http.client
import json
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import logs
import numpy as np
import polars as pl
from common import ODDROW, kdd_like, print_table

_ROUNDS = 15  # of each request


class Client:
    def __init__(self, address):
        parts = urlsplit(address)
        self.root, self.origin = parts.path, f"http://{parts.netloc}"
        self.connection = http.client.HTTPConnection(parts.netloc)
        self.waits = defaultdict(list)

    def ask(self, name, path, body=None):
        start = time.perf_counter()
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
        self.connection.request(method, self.root + path, content, {"Origin": self.origin})
        response = self.connection.getresponse()
        text = response.read().decode()
        assert response.status == 200, text
        self.waits[name].append(time.perf_counter() - start)
        return text

    def pulse(self):
        time.sleep(0.1)
        return json.loads(self.ask("pulse", "pulse"))

    def work_on(self, at, turn):
        """What an analyst might ask in a minute. The first incidents are the largest."""
        self.ask("page", f"?at={at}&tab=next")
        for query in ("q=tcp+1", "state=open", "entity=10.0.0.7", "tab=verdicts"):
            self.ask("page", f"?at={at}&{query}")
        listed = re.findall(r'<li><a href="\?at=\d+&amp;incident=(\d+)"', self.ask("page", f"?at={at}"))
        case = {"at": at, "incident": int(listed[turn % len(listed)])}
        self.ask("page", f"?at={at}&incident={case['incident']}")
        self.ask("page", "preview", case | {"columns": [2, 3]})
        marked = json.loads(self.ask("verdict", "verdict", case | {"verdict": "anomaly"}))
        self.ask("page", f"?at={at}&incident={case['incident']}")
        if turn % 2 or turn < 4:
            self.ask("verdict", "remove", marked)

    def slowest(self):
        """Since the last call."""
        waits, self.waits = self.waits, defaultdict(list)
        both = 1000 * np.array(waits["page"] + waits["verdict"] or [np.nan])
        return f"{np.median(both):.0f} / {both.max():.0f}"


def peak_megabytes(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return f"{int(re.search(r'VmHWM:\s+(\d+)', status)[1]) / 1024:,.0f}"


def measured(folder, *inputs):
    start = time.perf_counter()
    options = "--no-browser", "--verdicts", Path(tempfile.mkdtemp(dir=folder), "verdicts"), "-o", folder / "new"
    command = [*ODDROW, "review", *inputs, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            client = Client(server.stdout.readline().strip())
            while not client.pulse()["latest"]:
                pass
            assert "<li><a" in client.ask("first", "")
            first, turn = time.perf_counter() - start, 0
            while (pulse := client.pulse())["stage"]:
                client.work_on(pulse["latest"], turn := turn + 1)
                time.sleep(2)
            whole, while_busy = time.perf_counter() - start, client.slowest()
            for turn in range(_ROUNDS):
                client.work_on(pulse["latest"], turn)
            client.ask("verdict", "verdict", {"at": pulse["latest"], "incident": 1, "verdict": "anomaly"})
            client.ask("page", f"?at={pulse['latest']}")
            at_rest, start = client.slowest(), time.perf_counter()
            before_refit = peak_megabytes(server)
            client.ask("refit", "refit", {})
            while (pulse := client.pulse())["stage"]:
                pass
            assert not pulse["failure"], pulse
            refit = time.perf_counter() - start
            peak = peak_megabytes(server)
        finally:
            server.terminate()
    return f"{first:.1f}", f"{whole:.0f}", while_busy, at_rest, before_refit, f"{refit:.0f}", peak


def with_a_sweep(part):
    """Nine rows in ten become one host's tries, which are refused."""
    tries = {"id.orig_h": pl.lit("10.0.0.7"), "id.resp_p": pl.col("id.orig_p"), "conn_state": pl.lit("REJ")}
    is_try = pl.int_range(pl.len()) % 10 > 0
    return part.with_columns(pl.when(is_try).then(cell).otherwise(name).alias(name) for name, cell in tries.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        log, earlier, model, table = (folder / name for name in ("conn.log", "earlier.log", "model", "table.csv"))
        logs.write_log(earlier, rows, 0)
        logs.write_log(log, rows, rows)
        logs.write_log(swept := folder / "swept.log", rows, rows, with_a_sweep)
        subprocess.run([*ODDROW, "fit", earlier, "-o", model], check=True, stderr=subprocess.DEVNULL)
        kdd_like(rows).write_csv(table)
        cases = {
            "a log, scanned": [log],
            "a log, with a model": [model, log],
            "nine tenths of it a sweep": [model, swept],
            "41 columns, no time": [table],
        }
        titles = (
            "first incidents, s",
            "all, s",
            "answers meanwhile, ms",
            "answers then, ms",
            "peak MB",
            "refit, s",
            "peak MB then",
        )
        print_table(("rows", *titles), ((name, *measured(folder, *inputs)) for name, inputs in cases.items()))
        print("Answers are the median and the slowest.")


if __name__ == "__main__":
    main()
