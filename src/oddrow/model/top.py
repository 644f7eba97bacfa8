"""Flagging the oddest so many rows, in place of those over the threshold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np

from oddrow.errors import InputError, quoted

_DIGIT = 16  # bits of a score that one pass over the scores settles


@dataclass
class Cut:
    """Flags scores above `score`, and the first `ties` that equal it. It takes the chunks in order."""

    score: float
    ties: int = 0

    def flags(self, scores: np.ndarray) -> np.ndarray:
        flagged = scores > self.score
        tied = np.flatnonzero(scores == self.score)[: self.ties]
        flagged[tied] = True
        self.ties -= len(tied)
        return flagged


@dataclass(frozen=True)
class Top:
    amount: Decimal
    is_share: bool

    @classmethod
    def of(cls, top: int | float | str) -> "Top":
        """A count such as 20 or '20', or a share such as 0.05 or '5%'."""
        text = str(top).strip()
        try:
            amount = Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
            is_share = text.endswith("%") or isinstance(top, float)
            is_valid = 0 < amount <= 1 if is_share else amount >= 1 and amount % 1 == 0
        except InvalidOperation:
            is_valid = False
        if not is_valid:
            raise InputError(f"top must be a number of rows, such as 20, or a share, such as 5%; got {quoted(top)}")
        return cls(amount, is_share)

    def cut(self, chunks: Callable[[], Iterable[np.ndarray]], rows: int) -> Cut:
        """Exact, in bounded memory: each pass finds the next bits of the last score to flag."""
        wanted = min(rows, max(1, round(self.amount * rows)) if self.is_share else int(self.amount))
        if wanted == 0:
            return Cut(np.inf)
        prefix = 0
        for shift in range(64 - _DIGIT, -1, -_DIGIT):
            counts = np.zeros(2**_DIGIT, np.int64)
            for scores in chunks():
                keys = _flipped(np.asarray(scores + 0.0, np.float64).view(np.int64)).view(np.uint64) ^ 2**63
                digits = keys >> shift
                counts += np.bincount(
                    (digits[digits >> _DIGIT == prefix] % 2**_DIGIT).astype(np.intp), minlength=2**_DIGIT
                )
            from_the_top = np.cumsum(counts[::-1])
            digit = 2**_DIGIT - 1 - int(np.searchsorted(from_the_top, wanted))
            wanted -= int(counts[digit + 1 :].sum())
            prefix = prefix << _DIGIT | digit
        return Cut(_flipped(np.array([prefix ^ 2**63], np.uint64).view(np.int64)).view(np.float64).item(), wanted)

    def flags(self, scores: np.ndarray) -> np.ndarray:
        return self.cut(lambda: [scores], len(scores)).flags(scores)


def _flipped(bits: np.ndarray) -> np.ndarray:
    """Between a float's bits and an integer that sorts as the float does; its own inverse."""
    return bits ^ ((bits >> 63) & (2**63 - 1))
