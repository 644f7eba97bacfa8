"""The oddest distinct rows of a table of any length."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from oddrow.engine.scoring import Scored
from oddrow.maths.fingerprints import fingerprints
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import Cause, in_words

_MOST_ALIKE = 2  # rows with one cause, before other causes have their turn
_PLAIN = 1e-4  # a p-value
_CHOSEN_FROM = 1000  # flagged rows


@dataclass
class OddRow:
    """`copies` counts the rows with the same features; the first one stands for them."""

    source: str
    unit: str
    line: int
    score: float
    p_value: float
    is_flagged: bool
    reasons: str
    cells: dict[str, object]
    cause: Cause  # of its first reason
    copies: int = 0


@dataclass
class Oddest:
    """With `is_varied`, a flood of one kind of alarm leaves room for the other kinds."""

    most: int
    is_varied: bool = False
    _kept: dict[int, OddRow] = field(default_factory=dict)

    @property
    def rows(self) -> list[OddRow]:
        """Highest score first."""
        ranked = list(self._kept.values())
        if not self.is_varied:
            return ranked
        seen: Counter[Cause] = Counter()
        turns = []
        for row in ranked:
            turns.append(self._turn(row, alike=seen[row.cause]))
            seen[row.cause] += 1
        chosen = sorted(range(len(ranked)), key=turns.__getitem__)[: self.most]
        return [ranked[at] for at in sorted(chosen)]

    def _turn(self, row: OddRow, alike: int) -> tuple[bool, bool, bool]:
        """The lowest goes first.

        Plain errors get up to half the list for each cause, as variety is no reason to show marginal rows.
        """
        if not row.is_flagged:
            return True, True, True
        is_plain = row.p_value <= _PLAIN and alike < max(self.most // 2, _MOST_ALIKE)
        return False, not is_plain, alike >= _MOST_ALIKE

    @property
    def _room(self) -> int:
        return max(self.most, _CHOSEN_FROM) if self.is_varied else self.most

    def add(self, model: FittedModel, scored: Scored) -> None:
        lowest = min(row.score for row in self._kept.values()) if len(self._kept) == self._room else -np.inf
        candidates = np.flatnonzero((scored.scores >= lowest) & ~scored.is_silenced)
        hashes = fingerprints(np.c_[scored.features[candidates], scored.scores[candidates]])
        keys, first, copies = np.unique(hashes, return_index=True, return_counts=True)
        best = np.lexsort((first, -scored.scores[candidates[first]]))
        alarms = scored.flagged[candidates[first]].sum()
        best = best[: np.clip(alarms, self.most, self._room)]
        rows, chunk = candidates[first[best]], scored.chunk
        found, which = scored.reasons(model, rows)
        p_values = model.calibration.p_values(scored.scores[rows])
        for at, (key, row) in enumerate(zip(keys[best].tolist(), rows.tolist(), strict=True)):
            if key not in self._kept:
                reasons = found[which[at]]
                self._kept[key] = OddRow(
                    chunk.source,
                    chunk.unit,
                    line=int(chunk.lines[row]),
                    score=float(scored.scores[row]),
                    p_value=float(p_values[at]),
                    is_flagged=bool(scored.flagged[row]),
                    reasons=in_words(reasons),
                    cells=chunk.frame.row(row, named=True),
                    cause=reasons[0].cause,
                )
            self._kept[key].copies += int(copies[best[at]])
        self._kept = dict(sorted(self._kept.items(), key=lambda pair: -pair[1].score)[: self._room])
