"""A uniform sample of the rows of a table that comes in chunks, for a chart."""

from dataclasses import dataclass, field

import numpy as np

from oddrow.engine.scoring import Scored


@dataclass
class Drawn:
    """Each row draws a random key, and those with the smallest stay."""

    _kept: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # a key, a number, and then the features

    @property
    def numbers(self) -> np.ndarray:
        """Of the rows in the table, from 0."""
        return self._kept[:, 1]

    @property
    def features(self) -> np.ndarray:
        return self._kept[:, 2:]

    def add(self, scored: Scored, rows: np.ndarray, most: int, earlier_rows: int = 0) -> None:
        keys = np.random.default_rng(scored.chunk.position).random(len(scored.scores))
        rows = rows[np.argsort(keys[rows])[:most]]
        drawn = np.c_[keys[rows], earlier_rows + rows, scored.features[rows]]
        both = np.r_[self._kept.reshape(-1, drawn.shape[1]), drawn]
        self._kept = both[np.argsort(both[:, 0])[:most]]
