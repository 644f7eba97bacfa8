"""How often the one changed cell of a real normal row is blamed first."""

import warnings

import numpy as np
from cases import labelled_tables
from common import print_table

from oddrow import Detector

ROWS, MOST_COLUMNS = 500, 200


def changed(train, test, rng):
    """Rows with one cell moved by six deviations, and rows with one swapped for an ordinary but distant value."""
    mean, deviation = train.mean(axis=0), train.std(axis=0)
    rows, columns = rng.integers(len(test), size=100 * ROWS), rng.choice(np.flatnonzero(deviation), 100 * ROWS)
    true, other, unit = (
        test[rows, columns],
        train[rng.integers(len(train), size=len(rows)), columns],
        deviation[columns],
    )
    is_swap = (np.abs(other - mean[columns]) < 2 * unit) & (np.abs(other - true) > 2 * unit)
    for values, chosen in (
        (true + 6 * unit * rng.choice([-1, 1], len(rows)), np.arange(ROWS)),
        (other, np.flatnonzero(is_swap)[:ROWS]),
    ):
        result = test[rows[chosen]]
        result[np.arange(len(chosen)), columns[chosen]] = values[chosen]
        yield result, columns[chosen]


def measure(normal):
    rng = np.random.default_rng(0)
    train, test = np.array_split(rng.permutation(normal)[:8000], 2)
    model = Detector(assume_clean=True, random_state=0).fit(train)
    return [100 * np.mean(model.explain(rows).argmax(axis=1) == columns) for rows, columns in changed(train, test, rng)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    results = {
        name: measure(rows[~is_anomaly].to_numpy())
        for name, rows, is_anomaly in labelled_tables("adbench")
        if np.sum(~is_anomaly) >= 1000 and rows.shape[1] <= MOST_COLUMNS
    }
    ranked = sorted(results.items(), key=lambda pair: -pair[1][1])
    print_table(("table", "moved, %", "swapped, %"), [(name, *(f"{one:.0f}" for one in both)) for name, both in ranked])
