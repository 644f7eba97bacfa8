"""Made-up tables, and the estimators with schedules short enough for tests."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from oddrow import DVAGMM, ComplementaryVAE, Detector, baselines
from oddrow.model import store

NETWORKS = [DVAGMM, ComplementaryVAE, baselines.DAGMM, baselines.VAE, baselines.PAE, baselines.DCN, baselines.DSEBM]
MAIN = [Detector, DVAGMM, ComplementaryVAE]
EVERY = [Detector, *NETWORKS, baselines.OCSVM]


def quick(kind, **settings):
    return kind(**({"epochs": 30} if kind in NETWORKS else {}) | {"random_state": 0, "verbose": False} | settings)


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
