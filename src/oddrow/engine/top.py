"""Flagging the oddest so many rows, in place of those over the threshold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np

from oddrow.errors import InputError, option, quoted

_DIGIT = 16  # bits of a score that one pass over the scores settles


@dataclass(frozen=True)
class Cut:
    """Flags scores above `score`, and those that equal it up to the table's row `last_tie`."""

    score: float
    last_tie: int = -1

    def flags(self, scores: np.ndarray, start: int = 0) -> np.ndarray:
        """`start` counts the table's rows before these."""
        is_early = np.arange(start, start + len(scores)) <= self.last_tie
        return (scores > self.score) | ((scores == self.score) & is_early)


@dataclass(frozen=True)
class Top:
    amount: Decimal
    is_share: bool

    @classmethod
    def of(cls, top: int | float | str) -> Top:
        """A count such as 20 or '20', or a share such as 0.05 or '5%'."""
        text = str(top).strip()
        try:
            amount = Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
            is_share = text.endswith("%") or isinstance(top, float)
            is_valid = 0 < amount <= 1 if is_share else amount >= 1 and amount % 1 == 0
        except InvalidOperation:
            is_valid = False
        if not is_valid:
            name, share = option("top", "--top"), option("0.05", "5%")
            raise InputError(
                f"{name} must be a number of rows, such as 20, or a share, such as {share}; got {quoted(top)}"
            )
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
        score = _flipped(np.array([prefix ^ 2**63], np.uint64).view(np.int64)).view(np.float64).item()
        return Cut(score, _row_of_tie(chunks(), score, wanted))

    def flags(self, scores: np.ndarray) -> np.ndarray:
        return self.cut(lambda: [scores], len(scores)).flags(scores)


def _row_of_tie(chunks: Iterable[np.ndarray], score: float, nth: int) -> int:
    """Where the `nth` row with this score is, counting ties from 1."""
    start = 0
    for scores in chunks:
        ties = np.flatnonzero(scores == score)
        if nth <= len(ties):
            return start + int(ties[nth - 1])
        start, nth = start + len(scores), nth - len(ties)
    return start


def _flipped(bits: np.ndarray) -> np.ndarray:
    """Between a float's bits and an integer that sorts as the float does; its own inverse."""
    return bits ^ ((bits >> 63) & (2**63 - 1))
