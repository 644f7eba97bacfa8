"""From the measures of sensor readings to signals, for each machine apart."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from oddrow.context.habits import CellOf, Habits, Lesson, Remark, Trace, stretches_of
from oddrow.context.series import words
from oddrow.context.series.norms import LIMITS, VIEWS, MachineNorms, Rows, jumps_of
from oddrow.context.series.windows import SeriesWindows, Track
from oddrow.context.windows import Context
from oddrow.maths.arrays import Array
from oddrow.maths.params import Params
from oddrow.maths.spacing import thinned

_FEWEST_ROWS = 40  # for a machine to get norms of its own
_MOST_VALUES = 10_000_000  # in the whiteners of all machines
_MOST_ROWS = 10_000  # of one machine, to fit on
_UPPER, _UPPER_IN_SCAN = 0.9, 0.75  # the quantile of a view's distances that gives their spread; a scan holds faults
# Signals that are taken for a fault. For later rows, milder ones must stay, to show how far healthy readings move.
_FAR, _FAR_IN_SCAN = 30.0, 18.0
_WORTH_TELLING, _BESIDE_STRONGEST = 1.5, 0.5  # a view's excess; and its share of the row's strongest


class Machine(Params, frozen=True):
    norms: tuple[MachineNorms, ...]  # one, or in a scan one for each stretch
    edges: Annotated[Array, "edges"]
    medians: Annotated[Array, "views"]  # of each view's log distance, on stretches that its norms had not seen
    spreads: Annotated[Array, "views"]


class SeriesHabits(Habits, frozen=True, tag="series"):
    keys: Annotated[Array, "machines"]  # sorted, as signed numbers
    machines: tuple[Machine, ...]  # and a last one for any other machine, from the rows of all
    weights: tuple[float, ...] = (0.5, 2.5, 0.5, 0.5, 1.25, 0.5, 0.5)  # of the views
    limit_weights: tuple[float, ...] = (15.0, 15.0, 30.0, 30.0)  # the most that passing each limit can add
    allowances: tuple[float, ...] = (1.5, 1.5, 2.0, 2.0)  # times the most in training, where each limit lies
    fewest_unchanged: float = 5.0  # readings added to the longest run, as chance can beat a short record
    least_distance: float = 0.3  # added before the logarithm: being very near the centre means nothing
    least_spread: float = 0.05
    lead: float = 2.0  # a view's excess is at most the level's and this, so an alarm ends when its fault does
    still_noisy: float = 3.0  # likewise, noise counts up to so many times the last step

    power: ClassVar[float] = 1.0

    @classmethod
    def fit(cls, windows: SeriesWindows, lesson: Lesson) -> tuple[Self, np.ndarray]:
        owners = windows.machines(lesson.context["keys"]).view(np.int64)
        keys, sizes = np.unique(owners[lesson.may_teach], return_counts=True)
        most = _MOST_VALUES // (len(VIEWS) * len(windows.numbers) ** 2)
        largest = np.argsort(-sizes, kind="stable")[: max(most, 1)]
        keys = np.sort(keys[largest[sizes[largest] >= min(_FEWEST_ROWS, sizes.max())]])
        habits, signals = cls(keys, ()), np.zeros((len(owners), len(VIEWS) + len(LIMITS)), np.float32)
        some = thinned(np.flatnonzero(lesson.may_teach), _MOST_ROWS)
        pooled, _ = habits._fit_machine(windows, lesson.of_rows(some)._replace(for_own_rows=False))
        machines = []
        for at, rows in habits._split(windows, lesson.context):
            if at < len(keys):
                machine, signals[rows] = habits._fit_machine(windows, lesson.of_rows(rows))
                machines.append(machine)
        habits, is_other = replace(habits, machines=(*machines, pooled)), ~np.isin(owners, keys)
        signals[is_other] = habits.signals(windows, lesson.context[is_other])
        return habits, signals

    def signals(self, windows: SeriesWindows, context: Context) -> np.ndarray:
        signals = np.zeros((len(context), len(VIEWS) + len(LIMITS)), np.float32)
        for places, rows, norms, excess in self._judged(windows, context):
            signals[places] = self._signals(excess, self._past_limits(norms, rows))
        return signals

    def suspects(self, windows: SeriesWindows, lesson: Lesson, signals: np.ndarray) -> np.ndarray:
        return signals.sum(axis=1) > (_FAR_IN_SCAN if lesson.for_own_rows else _FAR)

    def remarks(self, windows: SeriesWindows, context: Context, cell_of: CellOf) -> list[list[Remark]]:
        found: list[list[Remark]] = [[] for _ in context]
        for places, rows, norms, excess in self._judged(windows, context):
            strengths, columns = self._strengths(norms, rows, excess)
            is_told = strengths >= np.maximum(_WORTH_TELLING, _BESIDE_STRONGEST * strengths.max(axis=0))
            is_strong = is_told.any(axis=0).tolist()
            is_told |= strengths == strengths.max(axis=0).clip(min=_WORTH_TELLING / 2)
            ranges = [words.ranges(norms, rows, at, columns[at]) for at in range(len(strengths))]
            for row, order in enumerate(np.argsort(-strengths, axis=0, kind="stable").T.tolist()):
                # One remark for each column: a fault shows in many views at once.
                told = {columns[at, row]: at for at in reversed(order) if is_told[at, row]}
                found[places[row]] = [
                    words.remark(windows, at, columns[at, row], *ranges[at][:, row].tolist())._replace(
                        is_strong=is_strong[row]
                    )
                    for at in sorted(told.values(), key=order.index)
                ]
        return found

    def trace(self, windows: SeriesWindows, context: Context, peak: int) -> tuple[np.ndarray, Trace]:
        ((_, row, norms, excess),) = self._judged(windows, context[[peak]])
        strengths, columns = self._strengths(norms, row, excess)
        column = max(int(columns[strengths[:, 0].argmax(), 0]), 0)
        owners = windows.machines(context["keys"])
        own = np.flatnonzero(owners == owners[peak])
        level, low, high = words.ranges(norms, _rows_of(windows, context[own]), 0, np.full(len(own), column))
        return own, Trace(windows.numbers[column], level, low, high)

    def _split(self, windows: SeriesWindows, context: Context) -> Iterator[tuple[int, np.ndarray]]:
        """Each machine's place, with its rows."""
        owners = windows.machines(context["keys"]).view(np.int64)
        places = np.where(np.isin(owners, self.keys), np.searchsorted(self.keys, owners), len(self.keys))
        order = np.argsort(places, kind="stable")
        present, starts = np.unique(places[order], return_index=True)
        return zip(present.tolist(), np.split(order, starts)[1:], strict=True)

    def _judged(
        self, windows: SeriesWindows, context: Context
    ) -> Iterator[tuple[np.ndarray, Rows, MachineNorms, np.ndarray]]:
        """Rows that share their norms: where they are, what they hold, the norms, and each view's excess."""
        for at, own in self._split(windows, context):
            machine = self.machines[at]
            stretches = np.searchsorted(machine.edges, context["time"][own])
            for stretch in np.unique(stretches):
                places, norms = own[stretches == stretch], machine.norms[stretch]
                rows = _rows_of(windows, context[places])
                excess = self._excess(machine, self._log_distances(norms, rows))
                if at == len(self.keys):  # a new machine's levels are its own affair
                    excess[[view.is_level for view in VIEWS]] = 0
                yield places, rows, norms, excess

    def _fit_machine(self, windows: SeriesWindows, lesson: Lesson) -> tuple[Machine, np.ndarray]:
        rows = _rows_of(windows, lesson.context)
        edges, stretches = stretches_of(rows.times, lesson.is_typical)
        distances, limits = np.zeros((len(VIEWS), len(stretches))), np.zeros((len(LIMITS), len(stretches)))
        tried = []
        for teachers, is_own in lesson._replace(stretches=stretches).trials(is_forward=True):  # a fault often lasts
            tried.append(MachineNorms.fit(rows.where(thinned(np.flatnonzero(teachers), _MOST_ROWS))))
            own = rows.where(is_own)
            distances[:, is_own], limits[:, is_own] = (
                self._log_distances(tried[-1], own),
                self._past_limits(tried[-1], own),
            )
        medians, uppers = np.quantile(
            distances[:, lesson.may_teach], [0.5, _UPPER_IN_SCAN if lesson.for_own_rows else _UPPER], axis=1
        )
        if not lesson.for_own_rows:
            tried, edges = (
                [MachineNorms.fit(rows.where(thinned(np.flatnonzero(lesson.may_teach), _MOST_ROWS)))],
                np.zeros(0),
            )
        machine = Machine(tuple(tried), edges, medians, uppers - medians + self.least_spread)
        return machine, self._signals(self._excess(machine, distances), limits)

    def _log_distances(self, norms: MachineNorms, rows: Rows) -> np.ndarray:
        return np.log(norms.distances(rows) + self.least_distance) / 2

    def _excess(self, machine: Machine, distances: np.ndarray) -> np.ndarray:
        return (distances - machine.medians[:, None]) / machine.spreads[:, None]

    def _limit_ratios(self, norms: MachineNorms, rows: Rows) -> list[np.ndarray]:
        """For each limit, (rows, columns) of how many times it a reading is."""
        unchanged = rows.tracks[Track.UNCHANGED] / (norms.longest_unchanged + self.fewest_unchanged)
        jumps, gaps = jumps_of(rows) / norms.largest_jumps, rows.gaps[:, None] / (norms.longest_gap or np.inf)
        noise = np.minimum(rows.tracks[Track.NOISE], self.still_noisy * jumps_of(rows)) / norms.loudest
        ratios = jumps, noise, unchanged, gaps
        return [np.nan_to_num(ratio) / allowance for ratio, allowance in zip(ratios, self.allowances, strict=True)]

    def _past_limits(self, norms: MachineNorms, rows: Rows) -> np.ndarray:
        ratios = np.array([ratio.max(axis=1) for ratio in self._limit_ratios(norms, rows)])
        return np.array(self.limit_weights)[:, None] * np.tanh(np.log(np.maximum(ratios, 1)))

    def _signals(self, excess: np.ndarray, limits: np.ndarray) -> np.ndarray:
        held = np.minimum(excess, excess[0] + self.lead)
        return np.r_[np.array(self.weights)[:, None] * np.logaddexp(0, held), limits].T

    def _strengths(self, norms: MachineNorms, rows: Rows, excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each view and limit, and each row: how much it has to tell, and of which column. A gap's is −1."""
        columns = [np.abs(norms.deviations(at, rows)).argmax(axis=1) for at in range(len(VIEWS))]
        columns += [ratio.argmax(axis=1) for ratio in self._limit_ratios(norms, rows)]
        columns[-1] -= 1
        return np.r_[excess, self._past_limits(norms, rows)], np.array(columns)


def _rows_of(windows: SeriesWindows, context: Context) -> Rows:
    return Rows(windows.tracks(context["measures"]), context["time"], context["measures"][:, -1])
