"""Choosing the plainest of the unlabelled rows, for the default detector's cores."""

import numpy as np

from oddrow.maths import clustering
from oddrow.methods.detector.members import COARSE, Local
from oddrow.methods.detector.views import fit_view

_BINS = 16
_MODE_SHARE, _MODE_TIGHTNESS = 0.12, 0.3


def plain_rows(
    rows: np.ndarray, is_flag: np.ndarray, trimmed_shares: tuple[float, ...], rng: np.random.Generator
) -> list[np.ndarray]:
    """For each share, a mask that leaves out that many of the oddest rows, but spares a large tight crowd."""
    viewed = fit_view("soft", rows, is_flag)(rows)
    oddness = _coarse_oddness(viewed, rng)
    return [_with_large_modes(viewed, oddness <= np.quantile(oddness, 1 - share), rng) for share in trimmed_shares]


def _coarse_oddness(viewed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A first score too stiff to bend around a cluster of anomalies: histograms and one Gaussian."""
    low, extent = viewed.min(axis=0), np.ptp(viewed, axis=0) + 1e-5
    bins = np.minimum((viewed - low) / extent * _BINS, _BINS - 1).astype(int) + _BINS * np.arange(viewed.shape[1])
    counts = np.bincount(bins.ravel(), minlength=_BINS * viewed.shape[1]).reshape(-1, _BINS) + 0.5
    surprise = np.log(counts.max(axis=1, keepdims=True) / counts).ravel()[bins].sum(axis=1)
    scores = np.log(1 + surprise), Local.fit(viewed, rng, COARSE).energy(viewed)
    return np.sum([score / (score.std() + 1e-6) for score in scores], axis=0)


def _with_large_modes(viewed: np.ndarray, is_plain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A crowd of many rows, far closer to each other than to the plain ones, is a second kind of normal."""
    if len(others := viewed[~is_plain]) >= 20:
        centres, groups = clustering.k_means(others, 2, rng)
        to_plain = clustering.squared_errors(others, clustering.k_means(viewed[is_plain], COARSE.prototypes, rng, 2)[0])
        is_tight = clustering.squared_errors(others, centres) < _MODE_TIGHTNESS * to_plain
        is_plain[~is_plain] = is_tight & (np.bincount(groups, is_tight)[groups] > _MODE_SHARE * len(viewed))
    return is_plain
