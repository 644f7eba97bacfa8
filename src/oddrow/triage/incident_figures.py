"""How well incidents match labelled ones: how many are found, how soon, and how many are false."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from oddrow.columns.instants import DAY
from oddrow.context.keys import joint
from oddrow.context.windows import Context, Windows
from oddrow.triage.alarms import Alarms
from oddrow.triage.incidents import Tracker


@dataclass(frozen=True)
class IncidentFigures:
    """A labelled incident is a run of anomalies with one label and one entity. One flagged row finds it."""

    labelled: int
    found: int
    median_delay_seconds: float | None  # from its first row to its first flagged row
    false: int  # incidents of Oddrow's with normal rows and no anomaly
    false_per_day: float | None


@dataclass
class IncidentTally:
    windows: Windows
    _tracker: Tracker = field(default_factory=lambda: Tracker(members={}))
    _truths: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # of alarms: is normal, is an anomaly
    _anomalies: list[pl.DataFrame] = field(default_factory=list)
    _ends: list[float] = field(default_factory=list)

    def add(
        self, alarms: Alarms, context: Context, labels: pl.Series, is_normal: np.ndarray, is_anomaly: np.ndarray
    ) -> None:
        self._tracker.add(alarms)
        self._truths[alarms.position] = np.c_[is_normal, is_anomaly][alarms.rows]
        entities = joint(context["keys"], (0,) if self.windows.by else ())
        is_flagged = np.isin(np.arange(len(context)), alarms.rows)
        rows = pl.DataFrame({"label": labels, "entity": entities, "now": context["now"], "flagged": is_flagged})
        self._anomalies.append(rows.filter(pl.Series(is_anomaly)))
        if len(known := context["now"][np.isfinite(context["now"])]):
            self._ends += [float(known.min()), float(known.max())]

    def figures(self) -> IncidentFigures:
        self._tracker.finish()
        members = self._tracker.members or {}
        numbers, truths = (
            np.concatenate([parts[position] for position in members]) for parts in (members, self._truths)
        )
        false = len(np.setdiff1d(numbers[truths[:, 0]], numbers[truths[:, 1]]))
        now, owner = pl.col("now"), ("label", "entity")
        run = (now.diff().fill_null(0) > 2 * self.windows.period).cum_sum().over(owner)
        runs = pl.concat(self._anomalies).sort("now").with_columns(run=run).group_by(*owner, "run")
        delays = runs.agg(delay=now.filter("flagged").min() - now.min())["delay"]
        days = (max(self._ends, default=0) - min(self._ends, default=0)) / DAY
        delay = float(np.median(delays.drop_nulls().fill_nan(0).to_numpy())) if delays.count() else None
        return IncidentFigures(len(delays), delays.count(), delay, false, false / days if days else None)
