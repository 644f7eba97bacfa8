"""How unlike a column's other texts a text is, by its runs of three bytes, in a table of fixed size.

There are two tables, each from half of the distinct texts, and a text is judged by the half that it is not in.
So a training text cannot vouch for itself, and looks just as a later one would.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

BUCKETS = 4096  # in each table
_LONGEST = 300  # characters looked at
_MOST_TEXTS = 20_000
_COMMON_SHARE, _FEWEST_COMMON = 0.01, 5  # a text with so many rows is in both tables, at its full count
_ODDEST_SHARE = 0.03  # of the other texts, left out so that odd ones cannot vouch for one another
_UNSEEN = 0.3  # rows' worth of a trigram that no text had


class _Trigrams(NamedTuple):
    buckets: np.ndarray
    owners: np.ndarray  # the text of each
    halves: np.ndarray  # of each text


def fit_tables(texts: pl.Series, rows: np.ndarray) -> np.ndarray:
    """(2, BUCKETS) counts, from distinct texts, commonest first, and their numbers of rows."""
    step = len(texts) // _MOST_TEXTS + 1
    is_common = rows >= max(_FEWEST_COMMON, _COMMON_SHARE * rows.sum())
    is_kept = is_common | (np.arange(len(rows)) % step == 0)
    trigrams, rows, is_common = _trigrams(texts.filter(pl.Series(is_kept))), rows[is_kept], is_common[is_kept]

    def tables(weights: np.ndarray) -> np.ndarray:
        in_halves = [weights * (is_common | (trigrams.halves == half)) for half in (0, 1)]
        return np.array([np.bincount(trigrams.buckets, one[trigrams.owners], BUCKETS) for one in in_halves], int)

    weights = np.where(is_common, rows, 1)
    oddness = _surprise(tables(weights), trigrams)
    return tables(weights * (is_common | (oddness <= np.quantile(oddness, 1 - _ODDEST_SHARE))))


def unlikeness(tables: np.ndarray, texts: pl.Series) -> np.ndarray:
    """The mean surprise of each text's trigrams, in nats."""
    return _surprise(tables, _trigrams(texts))


def _surprise(tables: np.ndarray, trigrams: _Trigrams) -> np.ndarray:
    costs = np.log((tables.max() + 1) / (tables + _UNSEEN))
    each, count = costs[1 - trigrams.halves[trigrams.owners], trigrams.buckets], len(trigrams.halves)
    return np.bincount(trigrams.owners, each, count) / np.maximum(np.bincount(trigrams.owners, minlength=count), 1)


def _trigrams(texts: pl.Series) -> _Trigrams:
    """Case is folded, and all digits are one. A text is marked at both ends, so even one letter has a trigram."""
    marked = "\n" + texts.str.slice(0, _LONGEST).str.to_lowercase() + "\n"
    raw = np.frombuffer(marked.str.join("").item().encode(), np.uint8)
    lengths = marked.str.len_bytes().to_numpy().astype(int)
    owners = np.repeat(np.arange(len(texts)), lengths)
    halves = np.bincount(owners, raw, len(texts)).astype(int) % 2
    codes = np.where((raw >= ord("0")) & (raw <= ord("9")), np.uint8(ord("0")), raw).astype(np.uint32)
    hashes = ((codes[:-2] << 16 | codes[1:-1] << 8 | codes[2:]) * np.uint32(0x9E3779B1)) >> 20
    is_within = owners[:-2] == owners[2:]
    return _Trigrams(hashes[is_within].astype(np.intp), owners[:-2][is_within], halves)
