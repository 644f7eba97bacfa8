"""One self-contained HTML page about a scored table, gathered chunk by chunk in bounded memory."""

import base64
import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddrow.engine.drift import Drift
from oddrow.engine.runners import Runner
from oddrow.engine.scoring import Scored, followed, score
from oddrow.engine.top import Top
from oddrow.files import PathLike, replacing
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import Cause
from oddrow.tables.labels import LabelRule
from oddrow.triage import charts
from oddrow.triage.alarms import Alarms
from oddrow.triage.drawing import Drawn
from oddrow.triage.evaluation import Tally, labels_in
from oddrow.triage.findings import Finding, Findings, findings_in, title_of
from oddrow.triage.graphs import MARKED_INCIDENTS, course_graph, timeline_graph
from oddrow.triage.incidents import heading
from oddrow.triage.oddest import Oddest
from oddrow.triage.rendering import rendered
from oddrow.triage.story import Story
from oddrow.triage.verdicts.entries import Verdicts

_TOP_ROWS, _MOST_COLUMNS, _MOST_FINDINGS, _MOST_KINDS = 100, 60, 30, 50
_MAP_CELLS = 2_000_000  # so that a wide table has fewer rows on the map
_PICTURE_INCHES = 5.2, 3.3


class Digest(NamedTuple):
    """The costly part of the work on one chunk, which can be done on any thread."""

    scored: Scored
    labels: pl.Series | None
    findings: dict[Cause, Finding]
    alarms: Alarms | None  # with a timeline, in place of the findings

    @classmethod
    def of(cls, model: FittedModel, scored: Scored, label_column: str | None) -> Digest:
        labels = None if label_column is None else labels_in(scored.chunk, label_column)
        if model.timeline is not None:
            return cls(scored, labels, {}, Alarms.of(model, scored))
        return cls(scored, labels, findings_in(model, scored, None if labels is None else labels.to_list()), None)


@dataclass
class Report:
    model: FittedModel
    title: str
    tally: Tally | None = None
    drift: Drift = field(default_factory=Drift)
    flagged: int = 0
    findings: Findings = field(default_factory=Findings)
    oddest: Oddest = field(default_factory=lambda: Oddest(_TOP_ROWS))
    story: Story = field(default_factory=Story)
    _histogram: list[pl.DataFrame] = field(default_factory=list)
    _mapped: dict[bool, Drawn] = field(default_factory=lambda: {False: Drawn(), True: Drawn()})  # by whether flagged
    _lowest_flagged: float = np.inf

    def add(self, digest: Digest) -> None:
        scored = digest.scored
        self.drift += Drift.of(self.model, scored)
        self.flagged += int(scored.flagged.sum())
        self._lowest_flagged = scored.scores[scored.flagged].min(initial=self._lowest_flagged)
        self.findings.add(digest.findings)
        self.oddest.add(self.model, scored)
        if self.tally is not None and digest.labels is not None:
            self.tally.add(scored.scores, scored.flagged, digest.labels, digest.alarms, scored.chunk.context)
        if digest.alarms is not None:
            self.story.add(scored, digest.alarms)
        levels = pl.DataFrame({"score": scored.scores, "flagged": scored.flagged, "rows": 1.0})
        levels = pl.concat([*self._histogram, levels.with_columns(pl.col("score").round_sig_figs(4))])
        self._histogram = [levels.group_by("score", "flagged").sum()]
        most = min(charts.MAP_ROWS, _MAP_CELLS // scored.features.shape[1])
        for is_flagged, drawn in self._mapped.items():
            drawn.add(scored, np.flatnonzero(scored.flagged == is_flagged), most)

    @classmethod
    def of(
        cls,
        model: FittedModel,
        title: str,
        runner: Runner,
        rule: LabelRule,
        label: str | None,
        top: Top | None = None,
        verdicts: Verdicts | None = None,
    ) -> Report:
        """With a timeline the table is read again, for the rows around each incident."""
        report, runner = (
            cls(model, title, None if label is None else Tally.for_model(model, rule)),
            followed(model, runner),
        )
        judged = (verdicts or Verdicts()).applied
        for digest in score(model, runner, lambda scored: Digest.of(model, judged(scored), label), top):
            report.add(digest)
        if model.timeline is not None:
            report.story.finish(model.timeline, runner)
        return report

    def save(self, path: PathLike, is_top: bool = False) -> None:
        """With `is_top`, the rows were flagged by rank, and not by the model's threshold."""
        script = files("oddrow.triage").joinpath("templates/report.js").read_text("utf-8")
        bars, charted = self.story.activity.bars, self.story.charted
        gravest = [incident for incident, _ in charted]
        findings, rows = self.findings.ranked(), self.oddest.rows
        has_curves = self.tally is not None and self.tally.has_both_classes
        page = rendered(
            "oddrow.triage",
            "report.html",
            report=self,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            summary=self.drift.describe(self.model, "over the model's threshold" if is_top else "flagged"),
            findings=[(title_of(self.model, finding), finding) for finding in findings[:_MOST_FINDINGS]],
            finding_count=len(findings),
            timeline=timeline_graph(self.model, bars, gravest[:MARKED_INCIDENTS]) if bars.height else None,
            incidents=[(one, heading(self.model, one), course_graph(self.model, course)) for one, course in charted],
            rows=rows,
            columns=list(dict.fromkeys(name for row in rows for name in row.cells))[:_MOST_COLUMNS],
            has_one_source=len({row.source for row in rows}) == 1,
            evaluation=self.tally.evaluation(self.model.training.anomaly_kinds) if self.tally and has_curves else None,
            most_kinds=_MOST_KINDS,
            pictures=self._pictures(self._lowest_flagged if is_top else self.model.threshold, has_curves),
        )
        with replacing(path) as stream:
            stream.write(page)

    def _pictures(self, threshold: float, has_curves: bool) -> dict[str, str]:
        scores, flagged, weights = (column.to_numpy() for column in self._histogram[0])
        features = np.r_[self._mapped[False].features, self._mapped[True].features]
        pictures = {
            "scores": _picture(charts.draw_scores, scores, flagged, weights, threshold),
            "map": _picture(
                charts.draw_map, self.model, features, np.arange(len(features)) >= len(self._mapped[False].features)
            ),
        }
        if self.tally and has_curves:
            curves = self.tally.curves()
            pictures |= {
                "roc": _picture(charts.draw_roc, curves),
                "precision": _picture(charts.draw_precision_recall, curves),
            }
        return pictures


def _picture(draw: Callable[..., Axes], *arguments: Any) -> str:
    figure, content = Figure(figsize=_PICTURE_INCHES, dpi=170, layout="constrained"), io.BytesIO()
    draw(figure.add_subplot(), *arguments)
    figure.savefig(content, format="png", metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
