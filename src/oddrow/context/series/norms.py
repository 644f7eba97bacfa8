"""What is usual for one machine: how its columns go together in each of several views, its rhythm, and its limits."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from oddrow.context.series.rhythm import Rhythm
from oddrow.context.series.windows import Track
from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

_LEAST_SPREAD = 0.05  # of a view, in deviations of its column
_QUIET = 0.02  # deviations; less noise than this is none
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 0.01, 0.9  # of correlations
_EXTREME = 0.999  # the quantile that a limit starts from
_BULK = 0.001, 0.999  # a wild reading must not set a column's scale


class View(NamedTuple):
    kind: str
    track: Track
    less: Track | None = None  # a slower track, which is taken away; then a wandering level does not count

    @property
    def is_size(self) -> bool:
        return self.track in (Track.NOISE, Track.SWING)

    @property
    def is_level(self) -> bool:
        return not self.is_size and self.less is None


VIEWS = (
    View("level", Track.LEVEL),
    View("shift", Track.RECENT),
    View("jump", Track.LEVEL, Track.TREND),
    View("shift", Track.RECENT, Track.TREND),
    View("drift", Track.LONGER, Track.BASELINE),
    View("noise", Track.NOISE),
    View("noise", Track.SWING),
)
LIMITS = ("jump", "noise", "stuck", "gap")


class Rows(NamedTuple):
    """Of one machine."""

    tracks: np.ndarray  # (tracks, rows, columns)
    times: np.ndarray
    gaps: np.ndarray

    def where(self, rows: np.ndarray) -> Rows:
        return Rows(self.tracks[:, rows], self.times[rows], self.gaps[rows])


class MachineNorms(Params, frozen=True):
    quiet: Annotated[Array, "columns"]
    rhythms: tuple[Rhythm, ...]  # of the first tracks: the level, and its recent mean, which lags it
    centres: Annotated[Array, "views columns"]
    spreads: Annotated[Array, "views columns"]
    whiteners: Annotated[Array, "views columns columns"]
    largest_jumps: Annotated[Array, "columns"]
    loudest: Annotated[Array, "columns"]  # noise
    longest_unchanged: Annotated[Array, "columns"]
    longest_gap: float

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        level, recent = (_bulk(rows.tracks[track]) for track in (Track.LEVEL, Track.RECENT))
        size = np.abs(level).max(axis=0)
        deviation = np.where(level.std(axis=0) > 1e-6 * size, level.std(axis=0), np.maximum(size, 1))
        quiet, rhythms = _QUIET * deviation, (Rhythm.fit(level, rows.times), Rhythm.fit(recent, rows.times))
        clouds = [
            _cloud(_bulk(viewed(view, rows, quiet, rhythms)), 1.0 if view.is_size else deviation) for view in VIEWS
        ]
        centres, spreads, whiteners = (np.array(part) for part in zip(*clouds, strict=True))
        jumps, unchanged = (np.nan_to_num(track) for track in (jumps_of(rows), rows.tracks[Track.UNCHANGED]))
        largest_jumps = np.maximum(np.quantile(jumps, _EXTREME, axis=0, method="higher"), deviation)
        longest_gap = float(np.quantile(rows.gaps, _EXTREME, method="higher"))
        return cls(
            quiet,
            rhythms,
            centres,
            spreads,
            whiteners.astype(np.float32),
            largest_jumps,
            np.nan_to_num(rows.tracks[Track.NOISE]).max(axis=0) + quiet,
            unchanged.max(axis=0).astype(float),
            longest_gap,
        )

    def deviations(self, at: int, rows: Rows) -> np.ndarray:
        """Of each column in one view. A column without readings has 0."""
        values = viewed(VIEWS[at], rows, self.quiet, self.rhythms)
        return np.nan_to_num((values - self.centres[at]) / self.spreads[at])

    def distances(self, rows: Rows) -> np.ndarray:
        """(views, rows): the mean squared Mahalanobis distance."""
        return np.array(
            [np.square(self.deviations(at, rows) @ one).mean(axis=1) for at, one in enumerate(self.whiteners)]
        )


def jumps_of(rows: Rows) -> np.ndarray:
    return np.abs(rows.tracks[Track.STEP])


def viewed(view: View, rows: Rows, quiet: np.ndarray, rhythms: tuple[Rhythm, ...]) -> np.ndarray:
    values = rows.tracks[view.track].astype(float)
    if view.is_size:
        return np.log(values + quiet)
    return values - (rhythms[view.track](rows.times) if view.less is None else rows.tracks[view.less])


def _bulk(values: np.ndarray) -> np.ndarray:
    """With the column's mean in place of a blank, and its wildest values drawn in."""
    is_blank = np.isnan(values)
    means = np.where(is_blank, 0, values).sum(axis=0, dtype=float) / np.maximum((~is_blank).sum(axis=0), 1)
    filled = np.where(is_blank, means, values)
    return filled.clip(*np.quantile(filled, _BULK, axis=0))


def _cloud(values: np.ndarray, unit: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One Gaussian: its centre, its spreads, and what makes the standardised columns independent."""
    centre, spread = values.mean(axis=0), np.sqrt(values.var(axis=0) + (_LEAST_SPREAD * unit) ** 2)
    standard = (values - centre) / spread
    shrinkage = np.clip(values.shape[1] / len(values) / 4, _LEAST_SHRINKAGE, _MOST_SHRINKAGE)
    correlations = (1 - shrinkage) * standard.T @ standard / len(values)
    np.fill_diagonal(correlations, 1)
    return centre, spread, np.linalg.inv(np.linalg.cholesky(correlations)).T
