"""Finding a word in a docket's cells, quickly and without a second copy of their text."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.triage.review.gathering import Rows


class Search(NamedTuple):
    texts: list[pl.Series]  # the columns that are kept as text
    coded: list[pl.Series]  # and those kept as codes, in the one numbering that all Categoricals share
    vocabulary: pl.Series  # each coded column's values, end to end, in lower case
    codes: np.ndarray  # of each of those
    owners: np.ndarray  # and its place in `coded`

    @classmethod
    def of(cls, rows: Rows) -> Search:
        texts = [rows.about["typed"], *(cells for cells in rows.values if cells.dtype == pl.String)]
        coded = [cells for cells in rows.values if cells.dtype == pl.Categorical]
        each = [cells.unique().drop_nulls() for cells in coded]
        values = pl.concat([pl.Series(dtype=pl.Categorical), *each], rechunk=True)
        owners = np.repeat(np.arange(len(each), dtype=np.int32), list(map(len, each)))
        return cls(texts, coded, values.cast(pl.String).str.to_lowercase(), values.to_physical().to_numpy(), owners)

    def mentions(self, word: str) -> np.ndarray:
        """Which rows have this word in a cell."""
        found = np.zeros(len(self.texts[0]), bool)
        has_word = self.vocabulary.str.contains(word.lower(), literal=True).to_numpy()
        by_code = np.zeros(self.codes.max(initial=0) + 2, bool)  # the last is for blanks
        by_code[self.codes[has_word]] = True
        for owner in np.flatnonzero(np.bincount(self.owners[has_word])):
            found |= by_code.take(self.coded[owner].to_physical().fill_null(len(by_code) - 1).to_numpy())
        # A word that most rows have is nearly always in a coded column, which leaves few for the slower search.
        rest = np.flatnonzero(~found)
        for cells in self.texts:
            found[rest] |= holding(word, cells if len(rest) == len(cells) else cells.gather(rest))
        return found


def holding(word: str, texts: pl.Series) -> np.ndarray:
    """Which of them have this word, in any case."""
    return texts.str.contains(f"(?i){pl.escape_regex(word)}").fill_null(False).to_numpy()
