"""What both kinds of windows take and give, and the state that they keep between blocks of rows."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field

import msgspec
import numpy as np
import polars as pl

from oddrow.context.memory import BLOCK_ROWS, Memory
from oddrow.maths.params import Params

_DIGEST_DIGITS = 16
_WITNESSES = 9  # earlier rows, whose median time shows whether a row's own is wild
_CLOCK_ROWS = 256  # the table's clock is the latest time among so many rows, so that it can recover from a wrong one

type Readings = np.ndarray  # records with `time` in seconds, `keys` and `numbers`
type Context = np.ndarray  # records with `rank` in time order, `time`, the table's clock `now`, `keys` and `measures`


@dataclass
class State:
    """All that earlier rows leave behind. Its size has a bound, however many rows and entities there were."""

    rows: int = 0
    memories: dict[str, Memory] = field(default_factory=lambda: defaultdict(Memory))
    recent: dict[str, np.ndarray] = field(default_factory=dict)  # the last few values of the whole table
    is_settled: bool = True  # no row is in the windows that has not been dealt with

    def continued(self, name: str, values: np.ndarray, kept: int) -> np.ndarray:
        """The last `kept` values of earlier blocks, NaN where there were none, and then these."""
        joined = np.r_[self.recent.get(name, np.full(kept, np.nan)), values]
        self.recent[name] = joined[-kept:].copy()
        return joined

    def filled_forward(self, name: str, values: np.ndarray) -> np.ndarray:
        """With the last value before each NaN in its place."""
        filled = pl.Series(self.continued(name, values, 1), nan_to_null=True).forward_fill().to_numpy()
        self.recent[name] = filled[-1:].copy()
        return filled[1:]


class Windows(Params, frozen=True, dict=True):
    """Turns readings into measures, from each row and those before it."""

    by: tuple[str, ...]  # the columns that name entities
    numbers: tuple[str, ...]
    period: float  # in seconds; what an entity does within one counts once, and two without an alarm end an incident
    reach: float  # a time this far from those of the rows before it is wild

    @property
    def keyed(self) -> tuple[str, ...]:
        """The columns that are read as keys, starting with `by`."""
        return self.by

    @property
    def measure_count(self) -> int:
        raise NotImplementedError

    @property
    def digest(self) -> str:
        """Of what the measures mean. A model fitted again on like rows has the same."""
        fields = msgspec.structs.asdict(self)
        meaning = [type(self).__name__, self.keyed, self.numbers, fields["spans"], fields.get("failure") is None]
        return hashlib.sha256(msgspec.json.encode(meaning)).hexdigest()[:_DIGEST_DIGITS]

    def measure(self, state: State, readings: Readings, clock: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """(rows, measures) for one block. `clock` is when each row counts as having come, or NaN."""
        raise NotImplementedError

    def patience(self, context: Context) -> np.ndarray:
        """For how many seconds after each row its incident stays open."""
        return np.full(len(context), 2 * self.period)

    def is_consistent(self) -> bool:
        return self.period > 0 and self.reach > 0

    def context_type(self) -> np.dtype:
        keys, measures = ("keys", "u8", (len(self.keyed),)), ("measures", "f4", (self.measure_count,))
        return np.dtype([("rank", "i8"), ("time", "f8"), ("now", "f8"), keys, measures], align=True)

    def step(self, state: State, readings: Readings) -> Context:
        """The context of the next rows. It moves `state` on."""
        context = np.zeros(len(readings), self.context_type())
        context["rank"] = state.rows + np.arange(len(readings))
        context["time"], context["keys"] = readings["time"], readings["keys"]
        start = 0
        while start < len(readings):
            block = slice(start, start + BLOCK_ROWS - state.rows % BLOCK_ROWS)
            ranks, clock = context["rank"][block], self._clock(state, readings["time"][block])
            context["now"][block] = state.filled_forward("now", clock)
            context["measures"][block] = self.measure(state, readings[block], clock, ranks)
            start, state.rows = block.stop, state.rows + len(ranks)
            if state.rows % BLOCK_ROWS == 0:  # and only then, so that it does not matter how a table is cut
                for memory in state.memories.values():
                    memory.forget()
        return context

    def _clock(self, state: State, times: np.ndarray) -> np.ndarray:
        """A late row counts as coming now. A blank or wild time gives NaN."""
        clock, rows = np.full(len(times), np.nan), np.flatnonzero(np.isfinite(times))
        earlier = state.continued("times", times[rows], _WITNESSES)
        if not np.ptp(earlier) <= self.reach:  # otherwise none can be wild, and medians are slow
            usual = pl.Series(earlier, nan_to_null=True).rolling_median(_WITNESSES, min_samples=3).to_numpy()
            rows = rows[~(np.abs(times[rows] - usual[_WITNESSES - 1 : -1]) > self.reach)]
        sound = pl.Series(state.continued("sound times", times[rows], _CLOCK_ROWS), nan_to_null=True)
        latest = sound.rolling_max(_CLOCK_ROWS, min_samples=1).to_numpy()[_CLOCK_ROWS:]
        # The very first rows have no witnesses, so one of them may have put the clock far ahead.
        clock[rows] = np.where(latest - times[rows] > 2 * self.reach, times[rows], latest)
        return clock
