"""The oddest distinct rows of a table of any length."""

from dataclasses import dataclass, field

import numpy as np

from oddrow.engine.scoring import Scored
from oddrow.maths.fingerprints import fingerprints
from oddrow.model.fitted import FittedModel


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
    copies: int = 0


@dataclass
class Oddest:
    most: int
    _kept: dict[int, OddRow] = field(default_factory=dict)

    @property
    def rows(self) -> list[OddRow]:
        return list(self._kept.values())

    def add(self, model: FittedModel, scored: Scored) -> None:
        lowest = self.rows[-1].score if len(self._kept) == self.most else -np.inf
        candidates = np.flatnonzero(scored.scores >= lowest)
        keys, first, copies = np.unique(
            fingerprints(scored.features[candidates]), return_index=True, return_counts=True
        )
        best = np.lexsort((first, -scored.scores[candidates[first]]))[: self.most]
        rows, chunk = candidates[first[best]], scored.chunk
        wanted = np.isin(np.arange(len(scored.scores)), rows)
        reasons = model.reason_texts(scored.selected, scored.features, wanted)
        p_values = model.calibration.p_values(scored.scores[rows])
        for key, row, count, p_value in zip(
            keys[best].tolist(), rows.tolist(), copies[best].tolist(), p_values.tolist(), strict=True
        ):
            if key not in self._kept:
                line, score, is_flagged = int(chunk.lines[row]), float(scored.scores[row]), bool(scored.flagged[row])
                cells = chunk.frame.row(row, named=True)
                self._kept[key] = OddRow(
                    chunk.source, chunk.unit, line, score, p_value, is_flagged, reasons[row], cells
                )
            self._kept[key].copies += count
        self._kept = dict(sorted(self._kept.items(), key=lambda pair: -pair[1].score)[: self.most])
