"""Knowing a row by its content."""

import numpy as np


def fingerprints(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row, the same on every machine."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        # Dropping the last bits forgives the digits that a spreadsheet rounds away.
        bits = (np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64) + np.uint64(2**15)) >> np.uint64(16)
        hashes = (hashes ^ bits) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        hashes ^= hashes >> np.uint64(29)
    return hashes
