"""Summaries of columns that blanks and wild values cannot upset."""

import numpy as np

_LARGEST_VALUE = 1e150  # its square is still a float64
_SMALLEST_UNIT = 1e-140  # the largest value in such units is still a float64


def finite(numbers: np.ndarray) -> np.ndarray:
    """Infinity as a blank, and the rest within bounds that sums of squares can bear."""
    return np.where(np.isinf(numbers), np.nan, numbers.clip(-_LARGEST_VALUE, _LARGEST_VALUE))


def typical_deviation(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the median distance from it of the values that differ (0 if none does)."""
    ordered = np.sort(numbers.T, axis=1)  # blanks go last
    filled, columns = np.count_nonzero(~np.isnan(ordered), axis=1), np.arange(len(ordered))
    median = np.nan_to_num(ordered[columns, np.maximum(filled - 1, 0) // 2])
    distances = np.sort(np.abs(ordered - median[:, None]), axis=1)
    equal = np.count_nonzero(distances == 0, axis=1)
    typical = np.nan_to_num(distances[columns, np.maximum(filled + equal - 1, 0) // 2])
    return median, np.where(typical > 0, np.maximum(typical, _SMALLEST_UNIT), 0)
