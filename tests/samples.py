"""Made-up tables, and the estimators with schedules short enough for tests."""

import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

from oddrow import DVAGMM, ComplementaryVAE, Detector, baselines
from oddrow.engine import folds
from oddrow.engine.scoring import followed
from oddrow.model import store
from oddrow.triage.verdicts.file import VerdictFile
from oddrow.triage.verdicts.identity import RowIndex
from oddrow.triage.verdicts.making import verdict_on

NETWORKS = [DVAGMM, ComplementaryVAE, baselines.DAGMM, baselines.VAE, baselines.PAE, baselines.DCN, baselines.DSEBM]
MAIN = [Detector, DVAGMM, ComplementaryVAE]
EVERY = [Detector, *NETWORKS, baselines.OCSVM]


def quick(kind, **settings):
    return kind(**({"epochs": 30} if kind in NETWORKS else {}) | {"random_state": 0, "verbose": False} | settings)


def two_folds():
    """For a test that fits many small tables, and is not about the threshold."""
    return mock.patch.multiple(folds, _FOLDS=2, _FEWEST_FOLDS=2)


def correlated(rows, seed=0, width=5):
    """Normal rows around a plane."""
    rng, mixing = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(2, width))
    return rng.normal(size=(rows, 2)) @ mixing + 0.2 * rng.normal(size=(rows, width))


def flows(rows, seed=0, attacks=0):
    """A connection log. The last `attacks` rows are floods and leaks, in turn."""
    rng = np.random.default_rng(seed)
    service = rng.choice(["http", "dns", "smtp"], rows, p=[0.6, 0.3, 0.1])
    packets = rng.poisson(np.where(service == "dns", 2, 30)) + 1
    label = np.array(["normal"] * (rows - attacks) + (["flood", "leak"] * attacks)[:attacks])
    size = packets * rng.normal(400, 30, rows) * np.where(label == "leak", 300, 1)
    return pl.DataFrame(
        {
            "uid": [f"C{seed}x{row:05x}" for row in range(rows)],
            "service": service,
            "packets": np.where(label == "flood", packets + 900, packets),
            "bytes": size.round().astype(int),
            "duration": pl.Series(rng.lognormal(0, 0.5, rows).round(2)).scatter(np.arange(0, rows, 17), None),
            "secure": rng.random(rows) < np.where(service == "http", 0.8, 0.1),
            "label": label,
        }
    )


def assert_same_model(ours, theirs):
    """Every array, constant and setting. Only the dialect may differ: how a file was saved is not in its table."""
    with tempfile.TemporaryDirectory() as folder:
        ours.save(Path(folder, "ours"))
        theirs.save(Path(folder, "theirs"))
        first, second = (store.read(Path(folder, name)) for name in ("ours", "theirs"))
    assert first.facts | {"dialect": None} == second.facts | {"dialect": None}
    np.testing.assert_equal(first.arrays, second.arrays)


def with_cells(table, cells, start=0):
    """A copy with one cell changed in each row from `start` on. `cells` has pairs of a column and a value."""
    columns = table.to_dict(as_series=False)
    for row, (name, value) in enumerate(cells, start):
        columns[name][row] = value
    return pl.DataFrame(columns, table.schema)


def logins(rows=1500, seed=0, day=0, attack=False):
    """A day of a log in no known format. The attack is one address that tries 150 users in a few minutes."""
    rng = np.random.default_rng(seed)
    who = rng.integers(0, 20, rows)
    columns = {
        "seconds": np.sort(rng.uniform(0, 86_400, rows)),
        "source_ip": [f"10.0.0.{number}" for number in who],
        "server": rng.choice(["mail", "wiki", "files"], rows),
        "user": [f"user{number}" for number in who],
        "bytes": (rng.lognormal(6, 0.3, rows) * (1 + who)).round(),
        "outcome": rng.choice(["accepted", "denied"], rows, p=[0.97, 0.03]),
        "label": "normal",
    }
    table = pl.DataFrame(columns)
    if attack:
        guesses = {"seconds": 50_000 + np.cumsum(rng.exponential(1, 150)), "user": [f"try{at}" for at in range(150)]}
        same = {"source_ip": "10.0.0.3", "server": "mail", "bytes": 1600.0, "outcome": "denied", "label": "guessing"}
        table = pl.concat([table, pl.DataFrame(guesses | same).select(table.columns)]).sort("seconds")
    times = pl.from_epoch(((1_709_510_400 + 86_400 * day + table["seconds"]) * 1000).cast(pl.Int64), "ms")
    return table.drop("seconds").insert_column(0, times.alias("time"))


def sensors(rows=1000, seed=0, start=0, machines=("pump1", "pump2")):
    """A reading of each machine every ten minutes: one column has a daily rhythm, and two go together."""
    rng, steps, parts = np.random.default_rng(seed), start + np.arange(rows), []
    for at, machine in enumerate(machines):
        load = rng.normal(0, 1, rows)
        columns = {
            "time": pl.from_epoch(pl.Series(1_709_510_400 + 600 * steps), "s"),
            "machine": machine,
            "flow": 50 + 100 * at + 10 * np.sin(2 * np.pi * steps / 144) + rng.normal(0, 0.5, rows),
            "pressure": 5 + at + 0.2 * load + rng.normal(0, 0.05, rows),
            "current": 12 + load + rng.normal(0, 0.25, rows),
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts).sort("time", maintain_order=True)


def judge(path, estimator, table, **cases):
    """Adds to a verdict file as the page does. Each keyword is a verdict, with the rows of each of its cases."""
    model = estimator.model_
    (chunk,) = followed(model, model.runner(table)).each(lambda chunk: chunk, "")

    def context_of(rows):
        return None if chunk.context is None else chunk.context[rows]

    for kind, own in cases.items():
        for rows in own:
            VerdictFile(path).add(verdict_on(model, RowIndex(chunk.values), np.array(rows), kind, context_of))
