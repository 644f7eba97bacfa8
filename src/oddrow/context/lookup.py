"""Fitted numbers for each of many keys."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
import polars as pl

from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

_MOST_KEYS = 100_000  # the commonest are kept


class Lookup(Params, frozen=True, dict=True):
    keys: Annotated[Array, "keys"]  # sorted, as signed numbers
    rows: Annotated[Array, "keys width"]

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """From the columns `key`, `len` and any more. A row holds all but the first."""
        table = table.top_k(_MOST_KEYS, by=["len", "key"])
        keys = table["key"].to_numpy().view(np.int64)
        order = np.argsort(keys)
        return cls(keys[order], table.select("len", pl.exclude("key", "len")).to_numpy().astype(np.float32)[order])

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        """As (width, keys). An unknown key has zeros."""
        if not len(self.keys):
            return np.zeros((self.rows.shape[1], len(keys)), np.float32)
        wanted = keys.view(np.int64)
        shift, starts, known, rows = self._index
        # Keys are spread evenly, so their first bits lead to within a step or two. A binary search is slower.
        places = starts[wanted >> shift]
        behind = np.flatnonzero(known[places] < wanted)
        while len(behind):
            places[behind] += 1
            behind = behind[known[places[behind]] < wanted[behind]]
        return rows.take(np.where(known[places] == wanted, places, -1), axis=0).T.copy()

    @cached_property
    def _index(self) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
        """How many last bits to drop, where each start of a key leads, and the keys and rows with an end mark."""
        bits = len(self.keys).bit_length() + 1
        firsts = (np.arange(2**bits, dtype=np.uint64) << np.uint64(64 - bits)).view(np.int64)  # the negative ones last
        known, rows = np.r_[self.keys, np.iinfo(np.int64).max], np.pad(self.rows, ((0, 1), (0, 0)))
        return 64 - bits, np.searchsorted(self.keys, firsts), known, rows
