"""What is remembered of each entity from block to block, and sums over an entity's earlier rows."""

from dataclasses import dataclass, field

import numpy as np

MOST_ENTITIES = 250_000  # in one memory, after `forget`; with more, those silent for longest are dropped


@dataclass
class Memory:
    """Named numbers for each key. Records stay in their slots, so a new key moves only the sorted index."""

    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # sorted
    slots: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # of each key's record
    records: dict[str, np.ndarray] = field(default_factory=dict)  # each is (slots, width), with room to spare

    def visit(self, keys: np.ndarray, ranks: np.ndarray) -> Visit:
        """For one block of rows. `ranks` count the rows since the start, and tell which keys were seen last."""
        distinct, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        visit = Visit(self, self._slots_of(distinct), groups, sizes)
        visit.remember("rank", ranks)
        return visit

    def record(self, name: str, width: int, start: float) -> np.ndarray:
        """With a row for each slot in use. A new one holds `start`."""
        record = self.records.get(name, np.zeros((0, width)))
        if len(record) < len(self.keys):
            room = np.full((len(self.keys) * 5 // 4 - len(record), width), start)
            record = self.records[name] = np.concatenate([record, room])
        return record

    def forget(self, most: int = MOST_ENTITIES) -> None:
        if len(self.keys) > most:
            ranks = self.records["rank"][self.slots, 0]
            self.keep(ranks >= np.partition(ranks, -most)[-most])

    def keep(self, is_kept: np.ndarray) -> None:
        self.records = {name: record[self.slots[is_kept]] for name, record in self.records.items()}
        self.keys = self.keys[is_kept]
        self.slots = np.arange(len(self.keys))

    def _slots_of(self, distinct: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.keys, distinct)
        is_new = places == len(self.keys)
        is_new[~is_new] = self.keys[places[~is_new]] != distinct[~is_new]
        slots = np.empty(len(distinct), np.int64)
        slots[~is_new] = self.slots[places[~is_new]]
        slots[is_new] = len(self.keys) + np.arange(is_new.sum())
        if is_new.any():
            self.keys = np.insert(self.keys, places[is_new], distinct[is_new])
            self.slots = np.insert(self.slots, places[is_new], slots[is_new])
        return slots


class Visit:
    """A block's rows in one line, entity by entity. Before each entity's rows stands what is remembered of it.

    So a row meets the same arithmetic wherever the table was cut into blocks. Arguments and results are in the
    block's own order, and each call updates the memory.
    """

    def __init__(self, memory: Memory, slots: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> None:
        self.memory, self.slots = memory, slots
        self.tails = np.cumsum(sizes + 1) - 1
        self.heads = self.tails - sizes
        order = np.argsort(groups.astype(np.min_scalar_type(len(sizes))), kind="stable")
        self.places = np.empty(len(groups), np.intp)
        self.places[order] = np.arange(len(groups)) + groups[order] + 1
        self.last_rows = order[np.cumsum(sizes) - 1]
        self.length = len(groups) + len(sizes)

    def remember(self, name: str, values: np.ndarray) -> None:
        self.memory.record(name, 1, np.nan)[self.slots, 0] = values[self.last_rows]

    def previous(self, name: str, values: np.ndarray) -> np.ndarray:
        """The values, (rows,) or (rows, width), in the entity's row before; NaN for its first row."""
        columns = values.reshape(len(values), -1)
        record, line = self.memory.record(name, columns.shape[1], np.nan), np.empty((self.length, columns.shape[1]))
        line[self.places], line[self.heads] = columns, record[self.slots]
        record[self.slots] = columns[self.last_rows]
        return line[self.places - 1].reshape(values.shape)

    def summed(self, name: str, values: np.ndarray, kept: np.ndarray | float) -> np.ndarray:
        """Each row's finite `values`, (rows, width), plus the share `kept` of the sum at the entity's row before."""
        # The recurrence is a bidiagonal system, which LAPACK solves in one pass. SciPy is slow to import.
        from scipy.linalg.lapack import dtbtrs

        record = self.memory.record(name, values.shape[1], 0.0)
        bands, line = np.zeros((2, self.length), order="F"), np.empty((values.shape[1], self.length))
        bands[0, self.places] = -kept
        line[:, self.places], line[:, self.heads] = values.T, record[self.slots].T
        sums = dtbtrs(bands, line.T, uplo="U", trans="T", diag="U", overwrite_b=True)[0].T
        record[self.slots] = sums[:, self.tails].T
        return sums.take(self.places, axis=1).T

    def latest(self, name: str, values: np.ndarray) -> np.ndarray:
        """The entity's last value in each column that was not NaN, the row's own included."""
        record = self.memory.record(name, values.shape[1], np.nan)
        if np.isnan(values).any():
            line = np.empty((self.length, values.shape[1]))
            line[self.places], line[self.heads] = values, record[self.slots]
            sources = np.where(np.isnan(line), 0, np.arange(self.length)[:, None])
            sources[self.heads] = self.heads[:, None]
            values = np.take_along_axis(line, np.maximum.accumulate(sources)[self.places], axis=0)
        record[self.slots] = values[self.last_rows]
        return values
