"""Taking rows at even steps, where a sample need not be random."""

import math

import numpy as np


def stride(count: int, most: int) -> int:
    """The smallest step that takes at most `most` of `count` rows."""
    return max(math.ceil(count / most), 1)


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: stride(len(rows), most)]
