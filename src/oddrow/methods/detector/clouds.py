"""Groups of rows as flat Gaussian clouds, and a row's distance from the nearest cloud."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np

from oddrow.maths import clustering
from oddrow.maths.arrays import Array, namespace, product, sums_of_squares
from oddrow.maths.params import Params, single_precision
from oddrow.methods.detector import settings
from oddrow.methods.detector.views import OUTSIDE, coordinates_of


class Clouds(NamedTuple):
    """One set, as it is fitted. A squared distance from a cloud counts `gains` times."""

    centres: np.ndarray
    covariances: np.ndarray
    gains: np.ndarray
    sizes: np.ndarray  # in rows
    outside_gain: float

    @classmethod
    def fit(
        cls,
        places: np.ndarray,
        halvings: int,
        ridge: float,
        rng: np.random.Generator,
        least: int = settings.ROWS_TO_HALVE,
    ) -> Self:
        """A cloud is halved only if it has `least` rows."""
        points = coordinates_of(places)
        centres, scatters, sizes = clustering.halved(points, halvings, least, settings.ROUNDS)
        rank = points.shape[1]
        borrowed = settings.POOLING * rank
        covariances = (scatters + borrowed * scatters.sum(axis=0) / len(points)) / (sizes + borrowed)[:, None, None]
        centres = clustering.blurred(centres, settings.BLUR * ridge / rank, rng)
        outside_gain = settings.OUTSIDE / (float(places[:, OUTSIDE].mean()) + ridge)
        return cls(centres, covariances + np.eye(rank) * ridge / rank, np.ones(len(sizes)), sizes, outside_gain)

    def narrowed(self) -> Self:
        """In a wide cloud, fitted to scattered anomalies, anything would look typical."""
        widths = np.trace(self.covariances, axis1=1, axis2=2)
        return self._replace(covariances=self.covariances * np.minimum(1, settings.WIDEST / widths)[:, None, None])

    def by_size(self) -> Self:
        """Being near a small cloud then counts for less than being near a large one."""
        return self._replace(gains=self.sizes.mean() / self.sizes)


class Nearest(Params, frozen=True):
    """For several sets of clouds, 1 plus the squared Mahalanobis distance from each set's nearest.

    A cloud is round but for a few directions in which it is longer, so a distance is that from a ball, less what lies
    along those. That takes a few products for each cloud, where a full covariance takes one for each column.
    """

    weight: Annotated[Array, "place outputs"]  # first each cloud's ball, then each cloud's directions
    ends: tuple[int, ...]  # of the sets, among the clouds

    def __call__(self, places: Array) -> list[Array]:
        """For each set, (n, 1)."""
        xp, outputs, count = namespace(places), product(places, self.weight).mT, self.ends[-1]
        along = xp.reshape(outputs[count:, :], (count, self.weight.shape[1] // count - 1, -1))
        distances = (outputs[:count, :] - sums_of_squares(along)).mT
        return [xp.min(distances[:, start:end], axis=1, keepdims=True) for start, end in pairwise((0, *self.ends))]

    def is_consistent(self) -> bool:
        is_rising = bool(self.ends) and all(start < end for start, end in pairwise((0, *self.ends)))
        return is_rising and self.weight.shape[1] > self.ends[-1] and self.weight.shape[1] % self.ends[-1] == 0

    @classmethod
    def of(cls, sets: Sequence[Clouds], directions: int) -> Self:
        balls, longer = zip(*(_weights(clouds, directions) for clouds in sets), strict=True)
        ends = tuple(accumulate(len(clouds.centres) for clouds in sets))
        return single_precision(cls(np.concatenate([*balls, *longer]).T, ends))


def _weights(clouds: Clouds, directions: int) -> tuple[np.ndarray, np.ndarray]:
    """What a place is multiplied by: one row for each cloud's ball, and one for each of its directions."""
    centres, gains = clouds.centres, clouds.gains[:, None]
    variances, axes = np.linalg.eigh(clouds.covariances)  # the longest come last
    across = variances[:, : max(centres.shape[1] - directions, 1)].mean(axis=1, keepdims=True)
    ball = np.c_[
        -2 * centres / across,
        (1 + settings.ROUNDING) / across,
        np.full_like(across, clouds.outside_gain),
        (centres**2).sum(axis=1, keepdims=True) / across + 1,
    ]
    relief = gains * np.maximum(1 / across - 1 / variances[:, -directions:], 0)
    slopes = axes.mT[:, -directions:] * np.sqrt(relief)[:, :, None]
    offsets = -slopes @ centres[:, :, None]
    longer = np.concatenate([slopes, 0 * offsets, 0 * offsets, offsets], axis=2)
    return gains * ball, longer.reshape(-1, ball.shape[1])
