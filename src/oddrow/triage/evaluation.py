"""How well scores find labelled anomalies, from a tally whose size does not grow with the rows."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from oddrow.context.windows import Context
from oddrow.engine.runners import Runner
from oddrow.engine.scoring import Scored, score
from oddrow.engine.top import Top
from oddrow.errors import InputError, listed
from oddrow.model.fitted import FittedModel
from oddrow.tables.cells import is_blank, text_of
from oddrow.tables.labels import ANOMALY, NORMAL, LabelRule, label_key, label_text
from oddrow.tables.series import as_text
from oddrow.tables.source import Chunk
from oddrow.triage.alarms import Alarms
from oddrow.triage.incident_figures import IncidentFigures, IncidentTally

_MOST_LEVELS = 500_000  # distinct scores kept exactly; past that, neighbouring scores merge
_MOST_KINDS, _MOST_LABELS = 1000, 100_000  # that are told apart; and that a column of labels can have
_OTHER_KINDS = "(others)"


@dataclass(frozen=True)
class Kind:
    name: str
    rows: int
    recall: float
    seen_in_training: bool


@dataclass(frozen=True)
class Evaluation:
    """Shares are from 0 to 1. Rows with a blank label are only counted, in `unlabelled`."""

    rows: int
    anomalies: int
    unlabelled: int
    auroc: float
    average_precision: float
    flagged: int
    precision: float
    recall: float
    f1: float
    false_alarm_rate: float
    kinds: list[Kind]
    incidents: IncidentFigures | None = None  # of a model with a time

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Curves:
    """At each distinct score, from the highest down: the normal rows and the anomalies at or above it."""

    false_alarms: np.ndarray
    hits: np.ndarray

    @property
    def false_alarm_rates(self) -> np.ndarray:
        return self.false_alarms / self.false_alarms[-1]

    @property
    def recalls(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def precisions(self) -> np.ndarray:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def auroc(self) -> float:
        return float(np.trapezoid(np.r_[0, self.recalls], np.r_[0, self.false_alarm_rates]))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recalls, prepend=0) @ self.precisions)


@dataclass
class Tally:
    """Takes labelled scores chunk by chunk."""

    rule: LabelRule
    unlabelled: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    found: set[str] = field(default_factory=set)  # with the labels that count as neither class
    incidents: IncidentTally | None = None
    _flagged: Counter[str] = field(default_factory=Counter)
    _levels: list[pl.DataFrame] = field(default_factory=list)
    _dropped_bits: int = 0

    @classmethod
    def for_model(cls, model: FittedModel, rule: LabelRule) -> Tally:
        return cls(rule, incidents=IncidentTally(model.timeline.windows) if model.timeline else None)

    def add(
        self,
        scores: np.ndarray,
        flagged: np.ndarray,
        labels: pl.Series,
        alarms: Alarms | None = None,
        context: Context | None = None,
    ) -> None:
        """With a timeline's `alarms` and `context`, the rows also count towards its incidents."""
        labels = as_text(labels)
        is_counted = self._count_labels(labels, flagged)
        is_anomaly = is_counted & (self.rule.statuses(labels) == ANOMALY)
        is_normal = is_counted & ~is_anomaly
        levels = {"score": scores, "anomalies": is_anomaly.astype(np.int64), "normal": is_normal.astype(np.int64)}
        self._levels.append(pl.DataFrame(levels).filter(is_counted))
        if sum(level.height for level in self._levels) > 2 * _MOST_LEVELS:
            self._levels = [self._merged()]
        if self.incidents and alarms and context is not None:
            self.incidents.add(alarms, context, labels, is_normal, is_anomaly)

    def _count_labels(self, labels: pl.Series, flagged: np.ndarray) -> np.ndarray:
        """Gives the rows that count as one of the two classes."""
        rows, counted = pl.DataFrame({"flagged": flagged, "label": labels}), []
        for label, size, alarms in rows.group_by("label").agg(pl.len(), pl.sum("flagged")).rows():
            self.found.add(label_text(label))
            if not self._counts(label):
                self.unlabelled += size
                continue
            counted.append(label)
            self.labels[label_text(label)] += size
            self._flagged[label_text(label)] += alarms
        if len(self.found) > _MOST_LABELS:
            raise InputError("the label column has too many different values to be one")
        return labels.is_in(pl.Series(counted, dtype=pl.String).implode()).fill_null(False).to_numpy()

    def _counts(self, label: object) -> bool:
        """If only anomalies are named, every other label is normal: even 'none' or '-', as logs use them so."""
        if self.rule.status_of(label) in (NORMAL, ANOMALY):
            return True
        return not self.rule.normal and (not is_blank(label) or text_of(label).casefold() in ("none", "-"))

    def _merged(self) -> pl.DataFrame:
        levels = pl.concat(self._levels)
        while True:
            bits = levels["score"].to_numpy().view(np.int64) >> self._dropped_bits << self._dropped_bits
            levels = levels.with_columns(score=bits.view(np.float64)).group_by("score").sum()
            if levels.height <= _MOST_LEVELS:
                return levels
            self._dropped_bits = max(self._dropped_bits + 1, 30)  # the first 29 are 0 in a float32

    @property
    def has_both_classes(self) -> bool:
        return len({self.rule.status_of(label) == ANOMALY for label in self.labels}) == 2

    def curves(self) -> Curves:
        if not self.has_both_classes:
            found = listed(sorted(self.found - {""}), 40) or "none"
            raise InputError(f"evaluation needs both normal rows and anomalies (labels found: {found})")
        levels = self._merged().sort("score", descending=True)
        return Curves(levels["normal"].cum_sum().to_numpy(), levels["anomalies"].cum_sum().to_numpy())

    def evaluation(self, trained_kinds: list[str]) -> Evaluation:
        curves, seen = self.curves(), set(map(label_key, trained_kinds))
        spellings: dict[str, str] = {}
        sizes: Counter[str] = Counter()
        alarms: Counter[str] = Counter()
        for label, size in sorted(self.labels.items(), key=lambda pair: (-pair[1], pair[0])):
            if self.rule.status_of(label) == ANOMALY:
                kind = spellings.setdefault(label_key(label), label if len(spellings) < _MOST_KINDS else _OTHER_KINDS)
                sizes[kind] += size
                alarms[kind] += self._flagged[label]
        flagged, hits, anomalies = self._flagged.total(), alarms.total(), sizes.total()
        return Evaluation(
            rows=self.labels.total(),
            anomalies=anomalies,
            unlabelled=self.unlabelled,
            auroc=curves.auroc,
            average_precision=curves.average_precision,
            flagged=flagged,
            precision=hits / max(flagged, 1),
            recall=hits / anomalies,
            f1=2 * hits / (flagged + anomalies),
            false_alarm_rate=(flagged - hits) / (self.labels.total() - anomalies),
            kinds=[
                Kind(kind, size, alarms[kind] / size, label_key(kind) in seen) for kind, size in sizes.most_common()
            ],
            incidents=self.incidents.figures() if self.incidents else None,
        )


def labels_in(chunk: Chunk, column: str | None) -> pl.Series:
    """Blank for rows that came without labels."""
    labels = chunk.labels(column)
    return pl.repeat(None, chunk.frame.height, dtype=pl.String, eager=True) if labels is None else labels


def tally_of(
    model: FittedModel, runner: Runner, rule: LabelRule, label_column: str | None = None, top: Top | None = None
) -> Tally:
    def finish(scored: Scored) -> tuple[np.ndarray, np.ndarray, pl.Series, Alarms | None, Context | None]:
        """Not the chunk itself, which a cluster would have to send back."""
        alarms = Alarms.of(model, scored, with_reasons=False) if model.timeline else None
        return scored.scores, scored.flagged, labels_in(scored.chunk, label_column), alarms, scored.chunk.context

    tally = Tally.for_model(model, rule)
    for part in score(model, runner, finish, top):
        tally.add(*part)
    return tally
