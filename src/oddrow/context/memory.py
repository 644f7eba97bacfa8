"""What is remembered of each entity from block to block, and sums over an entity's earlier rows."""

from dataclasses import dataclass, field

import numpy as np

BLOCK_ROWS = 2**16  # at most, in one visit
# A memory with more entities than the second keeps only so many: those seen last. The slack saves copying.
KEPT_ENTITIES, MOST_ENTITIES = 200_000, 350_000

_ROW_BITS = np.uint64(BLOCK_ROWS - 1)


@dataclass
class Memory:
    """Named numbers for each key. Records stay in their slots, so a new key moves only the sorted index."""

    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # sorted
    slots: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # of each key's record
    records: dict[str, np.ndarray] = field(default_factory=dict)  # each is (width, slots), with room to spare

    def visit(self, keys: np.ndarray, ranks: np.ndarray) -> Visit:
        """For one block of rows. `ranks` count the rows since the start, and tell which keys were seen last."""
        # With each row's number in the last bits of its key, one quick sort groups the rows and keeps their order.
        ordered = np.sort(keys & ~_ROW_BITS | np.arange(len(keys), dtype=np.uint64))
        order, owners = (ordered & _ROW_BITS).astype(np.intp), ordered & ~_ROW_BITS
        starts = np.flatnonzero(np.r_[True, owners[1:] != owners[:-1]])
        visit = Visit(self, self._slots_of(owners[starts]), order, starts)
        self.record("rank", ranks[None], 0)[0, visit.slots] = ranks[visit.last_rows]
        return visit

    def record(self, name: str, like: np.ndarray, start: float) -> np.ndarray:
        """For values such as `like`, (width, rows), with a place for each slot in use. A new one holds `start`."""
        record = self.records.get(name, like[:, :0])
        if record.shape[1] < len(self.keys):
            size = min(2 * len(self.keys), MOST_ENTITIES + BLOCK_ROWS)
            grown = self.records[name] = np.full((len(like), size), start, like.dtype)
            grown[:, : record.shape[1]] = record
        return self.records[name]

    def forget(self) -> None:
        if len(self.keys) > MOST_ENTITIES:
            ranks = self.records["rank"][0, self.slots]
            is_kept = ranks >= np.partition(ranks, -KEPT_ENTITIES)[-KEPT_ENTITIES]
            self.records = {name: record.take(self.slots[is_kept], axis=1) for name, record in self.records.items()}
            self.keys, self.slots = self.keys[is_kept], np.arange(KEPT_ENTITIES)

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

    def __init__(self, memory: Memory, slots: np.ndarray, order: np.ndarray, starts: np.ndarray) -> None:
        """`order` sorts the rows by entity, and `starts` has where each entity's begin in it."""
        self.memory, self.slots, count = memory, slots, len(order)
        self.heads = starts + np.arange(len(starts))
        self.tails = np.r_[self.heads[1:], count + len(starts)] - 1
        is_row = np.ones(count + len(starts), bool)
        is_row[self.heads] = False
        self.places = np.empty(count, np.intp)  # of each row, in the line
        self.places[order] = np.flatnonzero(is_row)
        self.sources = np.empty(len(is_row), np.intp)  # of each place: a row, or past the rows an entity
        self.sources[is_row], self.sources[self.heads] = order, count + np.arange(len(starts))
        self.last_rows = self.sources[self.tails]

    def previous(self, name: str, values: np.ndarray) -> np.ndarray:
        """The values, (rows,) or (width, rows), in the entity's row before; NaN for its first row."""
        columns = np.atleast_2d(values)
        record = self.memory.record(name, columns, np.nan)
        result = self._with_remembered(columns, record).take(self.sources[self.places - 1], axis=1)
        self._store(record, columns.take(self.last_rows, axis=1))
        return result.reshape(values.shape)

    def summed(self, name: str, values: np.ndarray, kept: np.ndarray | float) -> np.ndarray:
        """Each row's finite `values`, (width, rows), plus the share `kept` of the sum at the entity's row before."""
        # The recurrence is a bidiagonal system, which LAPACK solves in one pass. SciPy is slow to import.
        from scipy.linalg.lapack import dtbtrs, stbtrs

        record, bands = self.memory.record(name, values, 0.0), np.zeros((2, len(self.sources)), values.dtype, "F")
        solve = stbtrs if values.dtype == np.float32 else dtbtrs
        bands[0][self.places] = -kept
        line = self._with_remembered(values, record).take(self.sources, axis=1)
        sums = solve(bands, line.T, uplo="U", trans="T", diag="U", overwrite_b=True)[0].T
        self._store(record, sums.take(self.tails, axis=1))
        return sums.take(self.places, axis=1)

    def latest(self, name: str, values: np.ndarray) -> np.ndarray:
        """The entity's last values, (width, rows), that were not NaN, the row's own included."""
        record = self.memory.record(name, values, np.nan)
        if np.isnan(values).any():
            line = self._with_remembered(values, record).take(self.sources, axis=1)
            filled = np.where(np.isnan(line), 0, np.arange(line.shape[1]))
            filled[:, self.heads] = self.heads
            values = np.take_along_axis(line, np.maximum.accumulate(filled, axis=1).take(self.places, axis=1), axis=1)
        self._store(record, values.take(self.last_rows, axis=1))
        return values

    def _with_remembered(self, values: np.ndarray, record: np.ndarray) -> np.ndarray:
        return np.concatenate([values, record.take(self.slots, axis=1)], axis=1)

    def _store(self, record: np.ndarray, values: np.ndarray) -> None:
        for old, new in zip(record, values, strict=True):  # much quicker than indexing both axes
            old[self.slots] = new
