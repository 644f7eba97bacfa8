"""Flagged rows grouped by like reasons, so that a flood is one finding."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from oddrow.engine.scoring import Scored
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import LIKE_LABELLED, MOST_REASONS, Cause, in_words
from oddrow.tables.cells import text_of

_MOST_KEPT = 5000
_EXAMPLES, _MOST_LABELS = 3, 50  # of one finding


@dataclass(frozen=True, order=True)
class Example:
    score: float
    place: str
    reasons: str


@dataclass
class Finding:
    """Rows with the same first reason. `causes` counts the rows that show each reason, that one included."""

    rows: int = 0
    causes: Counter[Cause] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)

    def absorb(self, other: Finding) -> None:
        self.rows += other.rows
        self.causes += other.causes
        self.labels = Counter(dict((self.labels + other.labels).most_common(_MOST_LABELS)))
        distinct = {example.reasons: example for example in sorted(self.examples + other.examples)}
        self.examples = sorted(distinct.values(), reverse=True)[:_EXAMPLES]

    @property
    def is_like_labelled(self) -> bool:
        return LIKE_LABELLED.cause in self.shared

    @property
    def shared(self) -> list[Cause]:
        """The reasons that at least half of the rows have."""
        return [cause for cause, rows in self.causes.most_common() if 2 * rows >= self.rows]


def findings_in(model: FittedModel, scored: Scored, labels: list[object] | None) -> dict[Cause, Finding]:
    rows = np.flatnonzero(scored.flagged)
    if not len(rows):
        return {}
    reasons, copies = scored.reasons_of(model, scored.flagged)
    first, sizes = rows[np.unique(copies, return_index=True)[1]], np.bincount(copies).tolist()
    found: dict[Cause, Finding] = {}
    for at in np.argsort(-scored.scores[first], kind="stable").tolist():
        finding = found.setdefault(reasons[at][0].cause, Finding())
        finding.rows += sizes[at]
        for reason in reasons[at]:
            finding.causes[reason.cause] += sizes[at]
        if len(finding.examples) < _EXAMPLES:
            finding.examples.append(
                Example(
                    float(scored.scores[first[at]]),
                    scored.chunk.without_folders().place(first[at]),
                    in_words(reasons[at]),
                )
            )
    if labels is not None:
        for (at, label), count in Counter(zip(copies.tolist(), (labels[row] for row in rows), strict=True)).items():
            found[reasons[at][0].cause].labels[text_of(label)] += count
    return found


@dataclass
class Findings:
    _by_cause: dict[Cause, Finding] = field(default_factory=dict)

    def add(self, found: dict[Cause, Finding]) -> None:
        for cause, finding in found.items():
            if cause in self._by_cause or len(self._by_cause) < _MOST_KEPT:
                self._by_cause.setdefault(cause, Finding()).absorb(finding)

    def ranked(self) -> list[Finding]:
        """Largest first. Groups whose shared reasons are the same, in whatever order, are one."""
        merged: dict[frozenset[Cause], Finding] = {}
        for finding in self._by_cause.values():
            merged.setdefault(frozenset(finding.shared), Finding()).absorb(finding)
        return sorted(merged.values(), key=lambda finding: (-finding.rows, -finding.examples[0].score))


def title_of(model: FittedModel, finding: Finding) -> str:
    causes = [cause for cause in finding.shared if cause != LIKE_LABELLED.cause]
    titles = (
        kind if column < 0 else f"{model.schema.used[column].name} {kind}" for column, kind in causes[:MOST_REASONS]
    )
    return "; ".join(titles) or "mixed reasons"
