"""What is usual for one machine: how its columns go together in each of several views, its rhythm, and its limits."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from oddrow.columns.instants import DAY
from oddrow.context.series import Track
from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

HOUR = 3600.0

_LEAST_SPREAD = 0.05  # of a view, in deviations of its column
_QUIET = 0.02  # deviations; less noise than this is none
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 0.01, 0.9  # of correlations
_CYCLES = (24, 168)  # hours in a day and in a week
_FEWEST_CYCLES = 2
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
    rhythm: Annotated[Array, "hours columns"]  # what the hour of the day, or of the week, adds to the level
    centres: Annotated[Array, "views columns"]
    spreads: Annotated[Array, "views columns"]
    whiteners: Annotated[Array, "views columns columns"]
    largest_jumps: Annotated[Array, "columns"]
    loudest: Annotated[Array, "columns"]  # noise
    longest_unchanged: Annotated[Array, "columns"]
    longest_gap: float

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        level = _without_blanks(rows.tracks[Track.LEVEL])
        level = level.clip(*np.quantile(level, _BULK, axis=0))
        size = np.abs(level).max(axis=0)
        deviation = np.where(level.std(axis=0) > 1e-6 * size, level.std(axis=0), np.maximum(size, 1))
        quiet, rhythm = _QUIET * deviation, _rhythm(level, rows.times)
        clouds = [
            _cloud(_without_blanks(viewed(view, rows, quiet, rhythm)), 1.0 if view.is_size else deviation)
            for view in VIEWS
        ]
        centres, spreads, whiteners = (np.array(part) for part in zip(*clouds, strict=True))
        jumps, unchanged = (np.nan_to_num(track) for track in (jumps_of(rows), rows.tracks[Track.UNCHANGED]))
        largest_jumps = np.maximum(np.quantile(jumps, _EXTREME, axis=0, method="higher"), deviation)
        longest_gap = float(np.quantile(rows.gaps, _EXTREME, method="higher"))
        return cls(
            quiet,
            rhythm.astype(np.float32),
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
        values = viewed(VIEWS[at], rows, self.quiet, self.rhythm)
        return np.nan_to_num((values - self.centres[at]) / self.spreads[at])

    def distances(self, rows: Rows) -> np.ndarray:
        """(views, rows): the mean squared Mahalanobis distance."""
        return np.array(
            [np.square(self.deviations(at, rows) @ one).mean(axis=1) for at, one in enumerate(self.whiteners)]
        )


def jumps_of(rows: Rows) -> np.ndarray:
    return np.abs(rows.tracks[Track.STEP])


def viewed(view: View, rows: Rows, quiet: np.ndarray, rhythm: np.ndarray) -> np.ndarray:
    values = rows.tracks[view.track].astype(float)
    if view.is_size:
        return np.log(values + quiet)
    return values - (rhythm_at(rhythm, rows.times) if view.less is None else rows.tracks[view.less])


def rhythm_at(rhythm: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Between the middles of hours it runs straight. A blank time gets 0."""
    hours = np.nan_to_num(times / HOUR - 0.5) % len(rhythm)
    before, past = hours.astype(int) % len(rhythm), (hours % 1)[:, None]
    return (rhythm[before] * (1 - past) + rhythm[(before + 1) % len(rhythm)] * past) * np.isfinite(times)[:, None]


def _rhythm(level: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The daily pattern, and then the weekly one in what that leaves. Each counts as far as it repeats."""
    rhythm, is_timed = np.zeros((1, level.shape[1])), np.isfinite(times)
    hours, places, sizes = np.unique(times[is_timed] // HOUR, return_inverse=True, return_counts=True)
    means = _sums(level[is_timed] - level.mean(axis=0), places, len(hours)) / sizes[:, None]
    for cycle in _CYCLES:
        phases, days = (hours % cycle).astype(int), len(np.unique(hours // (DAY / HOUR)))
        counts = np.bincount(phases, minlength=cycle)[:, None]
        freedom = len(hours) - np.count_nonzero(counts)
        if days <= _FEWEST_CYCLES * cycle / 24 or not freedom:
            break
        pattern = _sums(means, phases, cycle) / np.maximum(counts, 1)
        chance = np.square(means - pattern[phases]).sum(axis=0) / freedom / np.maximum(counts, 1)
        strength = np.maximum((np.square(pattern) - chance)[counts[:, 0] > 0].mean(axis=0), 0)
        pattern *= strength / np.maximum(strength + chance, np.finfo(float).tiny)
        means, rhythm = means - pattern[phases], np.tile(rhythm, (cycle // len(rhythm), 1)) + pattern
    return _filled_round(rhythm, np.unique(hours % len(rhythm)))


def _filled_round(rhythm: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Hours without readings, as most are in a daily series, take their neighbours' values."""
    if not len(seen):
        return rhythm
    hours = np.arange(len(rhythm))
    return np.array([np.interp(hours, seen, column[seen.astype(int)], period=len(hours)) for column in rhythm.T]).T


def _sums(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    return np.array([np.bincount(groups, column, count) for column in values.T]).T


def _without_blanks(values: np.ndarray) -> np.ndarray:
    """With the column's mean in their place."""
    is_blank = np.isnan(values)
    means = np.where(is_blank, 0, values).sum(axis=0, dtype=float) / np.maximum((~is_blank).sum(axis=0), 1)
    return np.where(is_blank, means, values)


def _cloud(values: np.ndarray, unit: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One Gaussian: its centre, its spreads, and what makes the standardised columns independent."""
    values = values.clip(*np.quantile(values, _BULK, axis=0))
    centre, spread = values.mean(axis=0), np.sqrt(values.var(axis=0) + (_LEAST_SPREAD * unit) ** 2)
    standard = (values - centre) / spread
    shrinkage = np.clip(values.shape[1] / len(values) / 4, _LEAST_SHRINKAGE, _MOST_SHRINKAGE)
    correlations = (1 - shrinkage) * standard.T @ standard / len(values)
    np.fill_diagonal(correlations, 1)
    return centre, spread, np.linalg.inv(np.linalg.cholesky(correlations)).T
