"""Cells as 64-bit keys that are the same on every machine and in every release, as models and states hold them."""

import math
from functools import cache

import numpy as np
import polars as pl

from oddrow.tables.cells import PADDING
from oddrow.tables.series import as_text

BLANK = np.uint64(0)

_WORD, _LONGEST = 8, 256  # bytes; longer cells are told apart by their start and their length
_NO_VALUE = ["", "-", "(empty)", "nan", "null", "none", "n/a"]


def mixed(keys: np.ndarray) -> np.ndarray:
    """Each bit of the result depends on all bits of the key, and 0 stays 0."""
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(multiplier)
    return keys ^ (keys >> np.uint64(31))


def keys_of(cells: pl.Series) -> np.ndarray:
    """Equal for 'Anna ' and 'anna', and for 80, '80' and 80.0. Polars's own hash changes between its releases."""
    keys = _hashed(tidied(cells))
    return np.where(np.isin(keys, _hashed_blanks()), BLANK, keys)


def tidied(cells: pl.Series) -> pl.Series:
    """As text in lower case, without padding or a final '.0'."""
    texts = as_text(cells).fill_null("")
    return texts.str.strip_chars(PADDING + "\u00a0").str.to_lowercase().str.strip_suffix(".0")


def _hashed(texts: pl.Series) -> np.ndarray:
    keys = texts.str.len_bytes().to_numpy().astype(np.uint64)
    words = max(math.ceil(min(int(keys.max(initial=0)), _LONGEST) / _WORD), 1)
    padded = (texts + "\0" * (words * _WORD)).cast(pl.Binary).bin.head(words * _WORD)
    matrix = padded.bin.reinterpret(dtype=pl.Array(pl.UInt64, words)).to_numpy()
    # A word of padding adds nothing, so the longest cell in a chunk cannot change the others' keys.
    for place in range(words):
        keys = keys + mixed(matrix[:, place]) * np.uint64(2 * place + 1)
    return mixed(keys)


@cache
def _hashed_blanks() -> np.ndarray:
    return _hashed(pl.Series(_NO_VALUE))


def joint(keys: np.ndarray, columns: tuple[int, ...]) -> np.ndarray:
    """One key for these columns together, which is blank if any of them is. No columns are one and the same entity."""
    result, is_blank = np.ones(len(keys), np.uint64), np.zeros(len(keys), bool)
    for column in columns:
        result = mixed(result * np.uint64(3) + keys[:, column])
        is_blank |= keys[:, column] == BLANK
    return np.where(is_blank, BLANK, result)
