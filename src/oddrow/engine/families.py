"""Features that move together, such as a size in bytes and in packets, or a code and its name."""

from itertools import combinations

import numpy as np

from oddrow.maths.spacing import stride

_ROWS = 1000
_CORRELATED = 0.9
_SAME_INFORMATION = 0.9  # each has at least this share of the entropy of the two together
_MOST_VALUES, _MOST_COMPARED = 100, 60  # of a feature that is compared by its values; and of such features
_MOST_NUMBERS = 500


def find_families(features: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """For each feature, the first that it moves with. `numbers` is (numbers, rows), with long tails drawn in."""
    step = stride(len(features), _ROWS)
    families = np.arange(features.shape[1])
    for first, second in sorted([*_correlated(numbers[:_MOST_NUMBERS, ::step]), *_alike(features[::step])]):
        # Only directly, or a chain of neighbours would make one family of a whole spectrum.
        if families[first] == first and families[second] == second:
            families[second] = first
    return families


def _correlated(numbers: np.ndarray) -> list[tuple[int, int]]:
    centred = numbers - numbers.mean(axis=1, keepdims=True)
    units = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    firsts, seconds = np.nonzero(np.triu(np.abs(units @ units.T) > _CORRELATED, 1))
    return list(zip(firsts.tolist(), seconds.tolist(), strict=True))


def _alike(features: np.ndarray) -> list[tuple[int, int]]:
    codes = {}
    for slot in reversed(range(features.shape[1])):  # categories first
        values, inverse = np.unique(features[:, slot], return_inverse=True)
        if 1 < len(values) <= min(_MOST_VALUES, len(features) / 5):
            codes[slot] = inverse
        if len(codes) == _MOST_COMPARED:
            break
    entropies = {slot: _entropy(own) for slot, own in codes.items()}

    def are_alike(first: int, second: int) -> bool:
        least, most = sorted([entropies[first], entropies[second]])
        could_be = least > _SAME_INFORMATION * most
        return could_be and least > _SAME_INFORMATION * _entropy(codes[first] * _MOST_VALUES + codes[second])

    return [pair for pair in combinations(sorted(codes), 2) if are_alike(*pair)]


def _entropy(codes: np.ndarray) -> float:
    counts = np.bincount(codes)
    shares = counts[counts > 0] / len(codes)
    return float(-(shares * np.log(shares)).sum())
