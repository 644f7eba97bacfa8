"""Scoring a generated Zeek conn.log of 100,000 hosts, beside a windowed Isolation Forest and River's HalfSpaceTrees."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import window_forest
from common import ODDROW, print_table, process

HOSTS, SERVERS, ROWS_A_SECOND = 100_000, 20_000, 60
_PART, _TRAINING_ROWS, _RIVER_ROWS, _PIPED_ROWS = 500_000, 1_000_000, 20_000, 100
_PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
_FIELDS = {
    "ts": "time",
    "uid": "string",
    "id.orig_h": "addr",
    "id.orig_p": "port",
    "id.resp_h": "addr",
    "id.resp_p": "port",
    "proto": "enum",
    "service": "string",
    "duration": "interval",
    "orig_bytes": "count",
    "resp_bytes": "count",
    "conn_state": "string",
    "missed_bytes": "count",
    "history": "string",
    **dict.fromkeys(("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"), "count"),
}


def connections(rows, first):
    """Rows are written as connections end, so their times are a little out of order."""
    rng = np.random.default_rng(first)
    host, server = rng.integers(0, HOSTS, rows), rng.zipf(1.2, rows) % SERVERS
    kind, duration = server % 5 % 3, rng.lognormal(-1, 1.5, rows)
    sent, received = (rng.lognormal(size, 1.2, rows).astype(int) for size in (6, 8))
    state = rng.choice(4, rows, p=[0.92, 0.04, 0.02, 0.02])

    def address(prefix, number):
        return pl.format(f"{prefix}.{{}}.{{}}.{{}}", *(pl.Series(number >> shift & 255) for shift in (16, 8, 0)))

    def among(values, codes):
        return pl.Series(values).gather(codes)

    columns = (
        pl.Series(1.7e9 + (first + np.arange(rows)) / ROWS_A_SECOND - duration).round(6),
        "C" + pl.Series(rng.integers(0, 2**62, rows)).cast(pl.String),
        address(10, host),
        rng.integers(32_768, 61_000, rows),
        address(198, server),
        among([443, 80, 53], kind),
        among(["tcp", "tcp", "udp"], kind),
        among(["ssl", "http", "dns"], kind),
        duration.round(6),
        sent,
        received,
        among(["SF", "RSTO", "S0", "REJ"], state),
        np.zeros(rows, int),
        among(["ShADadFf", "ShADadR", "S", "Sr"], state),
        *(part for size in (sent, received) for part in (size // 900 + 3, size + 40 * (size // 900 + 3))),
    )
    return pl.select(**dict(zip(_FIELDS, columns, strict=True)))


def write_log(path, rows, first, change=lambda part: part):
    header = [
        "#separator \\x09",
        "#path\tconn",
        "\t".join(["#fields", *_FIELDS]),
        "\t".join(["#types", *_FIELDS.values()]),
    ]
    with path.open("wb") as file:
        file.write("\n".join([*header, ""]).encode())
        for start in range(0, rows, _PART):
            change(connections(min(_PART, rows - start), first + start)).write_csv(
                file, separator="\t", include_header=False
            )


def slowest_piped_row(model, log):
    """In seconds, after the first, which waits for start-up."""
    with log.open("rb") as file:
        lines = [file.readline() for _ in range(5 + _PIPED_ROWS)]
    waits = []
    with subprocess.Popen([*ODDROW, "score", model, "-", "--explain"], **_PIPES) as live:
        live.stdin.write(b"".join(lines[:5]))
        live.stdout.readline(), live.stdout.readline()
        for line in lines[5:]:
            start = time.perf_counter()
            live.stdin.write(line)
            live.stdout.readline()
            waits.append(time.perf_counter() - start)
    return max(waits)


def river_rows_a_second(log):
    """Only its scoring and learning are timed: it is handed the peer's features, ready made."""
    from river.anomaly import HalfSpaceTrees

    rows = window_forest.read(log).head(_RIVER_ROWS)
    features = window_forest.features(rows, window_forest.text_counts(rows))
    records = [dict(enumerate(row)) for row in (features / np.maximum(np.abs(features).max(axis=0), 1)).tolist()]
    trees, start = HalfSpaceTrees(seed=0), time.perf_counter()
    for record in records:
        trees.score_one(record)
        trees.learn_one(record)
    return len(records) / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 5_000_000])
    sizes = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as temporary:
        train, log, model, forest, out = (
            Path(temporary, name) for name in ("train", "log", "model", "forest", "out.csv")
        )
        peer = [sys.executable, window_forest.__file__]
        write_log(train, _TRAINING_ROWS, 0)
        results = [("oddrow fit", _TRAINING_ROWS, *process(*ODDROW, "fit", train, "-o", model))]
        process(*peer, "fit", forest, train)
        for rows in sizes:
            write_log(log, rows, _TRAINING_ROWS)
            results.append(("windows and Isolation Forest", rows, *process(*peer, "score", forest, log, out)))
            results.append(("oddrow score", rows, *process(*ODDROW, "score", model, log, "-o", out)))
        print_table(
            ("whole process", "rows", "seconds", "rows/s", "peak MB"),
            (
                (name, f"{rows:,}", f"{took:.1f}", f"{rows / took:,.0f}", f"{peak:,.0f}")
                for name, rows, took, peak in results
            ),
        )
        print(f"Slowest of {_PIPED_ROWS} piped rows: {1000 * slowest_piped_row(model, log):.0f} ms")
        print(f"River's HalfSpaceTrees: {river_rows_a_second(train):,.0f} rows/s")


if __name__ == "__main__":
    main()
