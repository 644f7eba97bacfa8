"""A scheduler and two worker processes on loopback."""

import os
import signal
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from samples import flows, logins, quick

from oddrow import Detector, load

LABELS = ("--label", "label", "--normal", "normal")


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster) as connected:
        yield connected


def write_parts(count, rows):
    for part in range(count):
        flows(rows, seed=part, attacks=2).write_csv(f"part-{part:02}.csv")


def test_the_commands_give_the_local_results(client, oddrow):
    write_parts(6, 300)
    remote = ("--scheduler", client.scheduler.address)
    oddrow("fit", "part-*.csv", *LABELS, "-o", "local")
    oddrow("fit", "part-*.csv", *LABELS, "-o", "remote", *remote)
    assert Path("local").read_bytes() == Path("remote").read_bytes()
    for options in (["--explain"], ["--top", 3, "--only-flagged"]):
        assert oddrow("score", "local", "part-*.csv", *options) == oddrow(
            "score", "local", "part-*.csv", *options, *remote
        )
    oddrow("score", "local", "part-*.csv", "-o", "out.parquet", *remote)
    assert pl.read_parquet("out.parquet").height == 1800
    assert not list(Path().glob(".oddrow-*"))


def test_files_in_time_give_the_local_model_and_scores(client, oddrow):
    for day in range(2):
        logins(400, seed=day, day=day, attack=bool(day)).drop("label").write_csv(f"part-{day}.csv")
    remote = ("--scheduler", client.scheduler.address)
    oddrow("fit", "part-*.csv", "-o", "local")
    oddrow("fit", "part-*.csv", "-o", "remote", *remote)
    assert Path("local").read_bytes() == Path("remote").read_bytes()
    assert oddrow("score", "local", "part-*.csv") == oddrow("score", "local", "part-*.csv", *remote)


def test_a_workers_refusal_is_one_line(client, oddrow, trained):
    write_parts(2, 50)
    flows(50).drop("bytes").write_csv("part-02.csv")
    arguments = "part-*.csv", "-o", "out.csv", "--scheduler", client.scheduler.address
    oddrow("score", trained / "flows.oddrow", *arguments, check=False).refused("part-02.csv", "'bytes'")


def test_a_cluster_keeps_the_decimal_mark_and_names_the_commands_options(client, oddrow):
    for part in range(2):
        flows(100, seed=part).write_csv(f"part-{part}.csv", separator=";", decimal_comma=True)
    remote = ("--scheduler", client.scheduler.address)
    oddrow("fit", "part-*.csv", "-o", "local")
    oddrow("fit", "part-*.csv", "-o", "remote", *remote)
    assert Path("local").read_bytes() == Path("remote").read_bytes()
    assert load("remote").model_.dialect.decimal == ","
    with Path("part-1.csv").open("a") as file:
        file.write("too;few\n")
    oddrow("fit", "part-*.csv", "-o", "remote", *remote, check=False).refused("part-1.csv", "--skip-bad-lines")


def test_dask_frames_give_the_local_scores(client):
    table = flows(3000, attacks=10).to_pandas()
    parts = dd.from_pandas(table, npartitions=5)
    local = quick(Detector, anomaly_label="flood").fit(table.drop(columns="label"), table["label"])
    remote = quick(Detector, anomaly_label="flood").fit(parts.drop(columns="label"), parts["label"])
    scores = remote.anomaly_score(parts)
    assert scores.npartitions == 5
    np.testing.assert_array_equal(scores.compute(), local.anomaly_score(table))


def test_killing_a_worker_loses_and_repeats_no_row(client, oddrow, start, trained):
    write_parts(24, 10_000)
    arguments, victim = ("score", trained / "flows.oddrow", "part-*.csv"), min(client.run(os.getpid).values())
    process = start(*arguments, "-o", "remote.csv", "--scheduler", client.scheduler.address)
    while not list(Path().glob(".oddrow-*/*")):
        assert process.poll() is None
        time.sleep(0.005)
    os.kill(victim, signal.SIGKILL)
    assert process.wait() == 0
    oddrow(*arguments, "-o", "local.csv")
    assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()
