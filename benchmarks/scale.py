"""Time and peak memory of every command, start-up included, and the time of every Python method."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import ODDROW, kdd_like, print_table, process, seconds

from oddrow import Detector

_PART = 500_000


def narrow(rows, seed):
    rng = np.random.default_rng(seed)
    numbers = pl.DataFrame(rng.lognormal(size=(rows, 5)).round(5), list("abcde"), orient="row")
    return numbers.with_columns(kind=rng.choice(["tcp", "udp", "icmp"], rows))


def wide(rows, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 8)) @ np.random.default_rng(0).normal(size=(8, 300)) + rng.normal(size=(rows, 300))
    return pl.DataFrame(values.round(3))


SHAPES = {"6 columns": narrow, "41 columns": kdd_like, "300 columns": wide}


def commands(make, rows, folder):
    source, model, out = folder / "in.csv", folder / "model", folder / "out.csv"
    with source.open("wb") as file:
        for start in range(0, rows, _PART):
            part = make(min(_PART, rows - start), start)
            part.with_columns(label=pl.int_range(pl.len()) % 100 == 0).write_csv(file, include_header=not start)
    runs = [
        ("fit", source, "--ignore", "label", "-o", model),
        ("score", model, source, "-o", out),
        ("scan", source, "--ignore", "label"),
        ("evaluate", model, source, "--label", "label", "--anomaly", "true"),
        ("report", model, source, "-o", folder / "report.html"),
    ]
    return ["{:.1f} s, {:,.0f} MB".format(*process(*ODDROW, *run)) for run in runs]


def methods(table):
    model = Detector(random_state=0, verbose=False)
    names = ("fit", "anomaly_score", "p_value", "predict", "explain", "reasons")
    return [f"{seconds(lambda: getattr(model, name)(table), 1):.3f} s" for name in names]  # noqa: B023


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000, 1_000_000, 10_000_000])
    sizes = [
        (name, make, rows)
        for name, make in SHAPES.items()
        for rows in parser.parse_args().rows
        if make is not wide or rows <= 100_000  # ten million such rows would be 20 GB
    ]
    with tempfile.TemporaryDirectory() as folder:
        rows = ((name, f"{count:,}", *commands(make, count, Path(folder))) for name, make, count in sizes)
        print_table(("table", "rows", "fit", "score", "scan", "evaluate", "report"), rows)
    rows = ((name, f"{count:,}", *methods(make(count, 0))) for name, make, count in sizes if count <= 1_000_000)
    print_table(("table", "rows", "fit", "anomaly_score", "p_value", "predict", "explain", "reasons"), rows)


if __name__ == "__main__":
    main()
