"""Estimating which held-out scores belong to normal rows, when the unlabelled rows may hold anomalies."""

import numpy as np


def normal_ceiling(scores: np.ndarray, rate: float) -> float:
    return np.inf
