"""Fitted numbers for each of many keys."""

from typing import Annotated, Self

import numpy as np
import polars as pl

from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

_MOST_KEYS = 100_000  # the commonest are kept


class Lookup(Params, frozen=True):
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
        places = np.searchsorted(self.keys[:-1], keys.view(np.int64))
        return np.ascontiguousarray(self.rows.take(places, axis=0).T) * (self.keys[places] == keys.view(np.int64))
