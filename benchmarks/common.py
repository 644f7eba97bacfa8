"""What the benchmarks share: made-up inputs, timing, and Markdown tables."""

import os
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from oddrow.papers import datasets

ODDROW = [sys.executable, "-m", "oddrow"]


def data_folder():
    return Path(os.environ.get("ODDROW_DATA") or sys.exit("set ODDROW_DATA; docs/development.md gives its layout"))


def kdd_like(rows, seed=0, only_normal=False):
    """KDD's rows with their byte counts jittered, so that no cache of equal rows could help."""
    rng, kdd = np.random.default_rng(seed), datasets.kdd()
    pool = np.flatnonzero((kdd.labels == "normal.") | (not only_normal))
    table = kdd.rows[rng.choice(pool, rows)].with_columns(pl.col(pl.Categorical).cast(pl.String))
    table = table.with_columns(pl.col("c7", "c12", "c21", "c22").cast(pl.Int64))
    return table.with_columns((pl.col(name) + rng.random(rows) * 10).round(4) for name in ("c5", "c6"))


def seconds(work, repeats=3):
    """The best of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*arguments):
    """Seconds and peak megabytes of a whole process."""
    # A small process in between, as a child's peak would otherwise start at this one's.
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024);"
        "sys.exit(done.returncode)"
    )
    done = subprocess.run([sys.executable, "-c", watcher, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def print_table(titles, rows):
    for row in chain([titles, ["---"] * len(titles)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
