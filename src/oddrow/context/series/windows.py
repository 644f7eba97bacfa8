"""Windows over sensor readings: each machine's recent means, noise, unchanged values and gaps.

Spans are counted in readings, so a wrong time spoils nothing but its own row's gap.
"""

from enum import IntEnum

import numpy as np

from oddrow.context.keys import joint
from oddrow.context.memory import Visit
from oddrow.context.windows import Readings, State, Windows

_LARGEST = 1e15  # of a reading, so that its square fits a float32


class Track(IntEnum):
    """The measures of each column. One more, the gap, follows those of all the columns."""

    LEVEL = 0  # a blank repeats the reading before it
    RECENT = 1  # the level's means, over each of the spans
    LONGER = 2
    TREND = 3
    BASELINE = 4
    NOISE = 5  # the mean size of a step
    SWING = 6  # the deviation around LONGER
    UNCHANGED = 7  # readings since the value last moved
    STEP = 8  # from the reading before


class SeriesWindows(Windows, frozen=True, dict=True, tag="series"):
    step_seconds: float  # between readings, as a rule
    spans: tuple[float, float, float, float] = (8.0, 32.0, 128.0, 512.0)
    fewest_steps: int = 16  # readings before the size of their noise is known

    @property
    def measure_count(self) -> int:
        return len(Track) * len(self.numbers) + 1

    def machines(self, keys: np.ndarray) -> np.ndarray:
        return joint(keys, tuple(range(len(self.by))))

    def tracks(self, measures: np.ndarray) -> np.ndarray:
        """As (tracks, rows, columns). A column is NaN until its machine has a reading."""
        return measures[:, :-1].reshape(len(measures), len(Track), len(self.numbers)).transpose(1, 0, 2)

    def measure(self, state: State, readings: Readings, clock: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        machine = state.memories["machines"].visit(self.machines(readings["keys"]), ranks)
        numbers = np.ascontiguousarray(readings["numbers"].T)
        is_read = np.isfinite(numbers)
        level = machine.latest("level", np.where(is_read, numbers.clip(-_LARGEST, _LARGEST), np.nan))
        before, has_begun = machine.previous("level before", level), ~np.isnan(level)

        def mean(name: str, values: np.ndarray, span: float) -> np.ndarray:
            is_known = ~np.isnan(values)
            sums = machine.summed(name, np.r_[np.where(is_known, values, 0), is_known], 1 - 1 / span)
            totals, weights = np.split(sums, 2)
            return totals / np.where(weights > 0, weights, np.nan)

        means = [mean(f"mean {at}", level, span) for at, span in enumerate(self.spans)]
        longer_span = self.spans[1]
        noise = mean("noise", np.abs(level - before), longer_span)
        swing = np.sqrt(mean("swing", (level - means[1]) ** 2, longer_span))
        count = machine.summed("readings", is_read.astype(float), 1.0)
        noise[count < self.fewest_steps] = swing[count < self.fewest_steps] = np.nan
        moved_at = machine.latest("moved at", np.where(has_begun & (level != before), count, np.nan))
        tracks = level, *means, noise, swing, count - moved_at, level - before
        return np.vstack([*tracks, self._gaps(machine, readings["time"])], dtype=np.float32).T

    def _gaps(self, machine: Visit, times: np.ndarray) -> np.ndarray:
        """To the nearer of the two readings before, as one of them may have a wrong time."""
        last = machine.previous("time", times)
        gaps = np.fmin(np.abs(times - last), np.abs(times - machine.previous("time before", last)))
        return np.nan_to_num(gaps)
