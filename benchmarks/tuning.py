"""The cases that the detector's blend is learnt on: the tuning tables' anomalies, planted ones, and made-up tables."""

from dataclasses import dataclass

import numpy as np
from common import data_folder

LABELS = 10
TEST_NORMAL, TEST_ODD = 600, 200  # rows at most; many tables teach more than many rows of one
SHORT_TABLES = (200, 800, 2500)  # training rows, where anomalies are planted
MADE_UP_TABLES = 200


@dataclass
class Lesson:
    """`tests` holds the normal rows, then each kind of anomaly. `odds` are those of a real anomaly in the table."""

    ordinary: np.ndarray
    labelled: np.ndarray
    tests: dict[str, np.ndarray]
    odds: float


def sources():
    """The tuning tables' paths, then a seed for each made-up table."""
    return [*sorted(data_folder().glob("tuning/*.npz")), *range(MADE_UP_TABLES)]


def made_up_table(rng):
    """Normal rows of a few kinds and odd rows of other kinds, whose many columns follow from a few hidden causes.

    Readings of sensors, spectra and pixels are like this, and the tuning tables, most of which are narrow, are not.
    """
    width = int(np.exp(rng.uniform(np.log(6), np.log(100))))
    causes, count = rng.integers(2, min(width, 16) + 1), rng.choice([400, 1500, 4000])
    normal_kinds, odd_kinds = rng.integers(1, 13), rng.integers(1, 4)
    kind = np.r_[rng.integers(normal_kinds, size=count), normal_kinds + rng.integers(odd_kinds, size=2 * TEST_ODD)]
    centres = rng.normal(size=(normal_kinds + odd_kinds, causes)) * rng.uniform(0.5, 2)
    shapes = rng.normal(size=(len(centres), causes, causes)) / np.sqrt(causes)
    hidden = centres[kind] + np.einsum("nq,nqp->np", rng.normal(size=(len(kind), causes)), shapes[kind])
    bending = rng.normal(size=(causes, 32)) * rng.uniform(0.3, 1.5) / np.sqrt(causes) / hidden.std()
    rows = np.tanh(hidden @ bending + rng.normal(0, 0.5, 32)) @ rng.normal(size=(32, width))
    rows = (rows - rows[:count].mean(axis=0)) / rows[:count].std(axis=0)
    rows += rng.normal(size=rows.shape) * np.exp(rng.uniform(np.log(0.1), 0))
    as_recorded = [rows, np.exp(rows), np.maximum(rows + rng.normal(size=width), 0), np.round(2 * rows)]
    return np.split(np.choose(rng.choice(4, width, p=rng.dirichlet([0.7, 0.4, 0.4, 0.3])), as_recorded), [count])


def planted(rows, pool, rng):
    """Each row gets one of three faults: a cell of another row, half of its cells from others, or a shifted cell."""
    count, width = rows.shape
    each, column, kind = np.arange(count), rng.integers(width, size=count), rng.integers(3, size=(count, 1))
    swapped, shifted = rows.copy(), rows.copy()
    # The farthest of a few, as a near value would be no fault.
    offered = pool[rng.integers(len(pool), size=(8, count)), column]
    swapped[each, column] = offered[np.abs(offered - rows[each, column]).argmax(axis=0), each]
    others = pool[rng.integers(len(pool), size=rows.shape), np.arange(width)]
    mixed = np.where(rng.random(rows.shape) < 0.5, others, rows)
    shifted[each, column] += pool.std(axis=0)[column] * rng.choice([-1, 1], count) * rng.uniform(2, 5, count)
    return np.choose(kind, [swapped, mixed, shifted])


def two_families(anomalies, rng):
    """The anomalies, split along the direction in which their ranks differ most."""
    ranks = anomalies.argsort(axis=0).argsort(axis=0)
    centred = ranks - ranks.mean(axis=0)
    along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0] * rng.choice([-1, 1])
    return [rng.permutation(half) for half in np.array_split(anomalies[along.argsort()], 2)]


def lessons(source, is_clean, has_labels, rng):
    return (made_up_lessons if isinstance(source, int) else real_lessons)(source, is_clean, has_labels, rng)


def made_up_lessons(_, is_clean, has_labels, rng):
    normal, odd = made_up_table(rng)
    (train, test), (earlier, later) = np.array_split(normal, 2), np.array_split(odd, 2)
    odds = np.exp(rng.uniform(np.log(0.01), np.log(0.2)))
    hidden = earlier[LABELS:][: 0 if is_clean else int(odds * len(train)) + 1]
    tests = {"normal": test[:TEST_NORMAL], "made up": later}
    yield Lesson(np.r_[train, hidden], earlier[: LABELS * has_labels], tests, odds)


def real_lessons(path, is_clean, has_labels, rng):
    with np.load(path) as arrays:
        normal, odd = (rng.permutation(arrays["X"][arrays["y"] == kind].astype(float)) for kind in (0, 1))
    odds, (train, test) = len(odd) / len(normal), np.array_split(normal, 2)
    tests, faults = {"normal": test[:TEST_NORMAL]}, planted(test[-TEST_ODD:], train, rng)
    hidden, later = (odd[:0], odd) if is_clean else np.array_split(odd, 2)
    if not has_labels:
        yield Lesson(np.r_[train, hidden], odd[:0], tests | {"real": later[:TEST_ODD]}, odds)
        yield Lesson(train[: rng.choice(SHORT_TABLES)], odd[:0], tests | {"planted": faults}, odds)
    elif is_clean:
        seen, unseen = two_families(odd, rng)
        labelled, seen = np.split(seen, [min(LABELS, len(seen) // 2)])
        kinds = {"real": seen[:TEST_ODD], "unseen": unseen[:TEST_ODD], "planted": faults}
        yield Lesson(train, labelled, tests | kinds, odds)
    else:
        kinds = {"real": later[:TEST_ODD], "planted": faults}
        yield Lesson(np.r_[train, hidden[LABELS:]], hidden[:LABELS], tests | kinds, odds)
