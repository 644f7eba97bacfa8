"""Which rows are alike, for a map, for the next cases to judge, and for telling a crowd of alarms from chance."""

import numpy as np

from oddrow.maths.blocks import in_blocks
from oddrow.model.fitted import FittedModel

_NEIGHBOURS, _AMONG = 20, 3000  # so a crowd is at least about one row in 150


def points_of(model: FittedModel, features: np.ndarray) -> np.ndarray:
    """Rows as points: their signals and numbers with the tails drawn in, and a flag for each category's value."""
    lens = model.explainer.lens
    reading, flags = lens(model.scorer.own(features)), np.zeros((len(features), lens.outcome_count), np.float32)
    flags[np.arange(len(features)), reading.outcomes] = 1
    numbers = np.c_[features[:, : model.scorer.signal_count], reading.numbers.T]
    return np.c_[np.arcsinh(numbers, dtype=np.float32), flags]


def directions(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Of length 1. Rows that are odd in the same way point the same way, however far out they lie."""
    offsets = points - centre
    offsets *= np.abs(offsets)  # so that a few far cells count for more than the noise in all the others
    return offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-9)


def marked_neighbours(model: FittedModel, features: np.ndarray, is_marked: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of the `rows`, the share of its nearest ones that are marked. It may be among them itself."""
    others = np.random.default_rng(0).permutation(len(features))[:_AMONG]
    points, count = points_of(model, features[others]), min(_NEIGHBOURS, len(others))
    half_norms, marks = (points**2).sum(axis=1) / 2, is_marked[others]

    def shares(block: np.ndarray) -> np.ndarray:
        distances = half_norms - points_of(model, block) @ points.T
        return marks[np.argpartition(distances, count - 1, axis=1)[:, :count]].mean(axis=1)

    return in_blocks(shares, features[rows])
