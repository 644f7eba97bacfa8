"""Scoring batch after batch, with windows that carry on."""

from collections import deque
from typing import Any

import numpy as np

from oddrow.engine.following import Following
from oddrow.engine.runners import Local, Runner
from oddrow.engine.scoring import Scored, score
from oddrow.errors import InputError
from oddrow.files import PathLike
from oddrow.model.fitted import FittedModel
from oddrow.tables import frames
from oddrow.tables.memory import MemoryTable
from oddrow.triage.alarms import Alarms
from oddrow.triage.incidents import Incident, Tracker, as_table
from oddrow.triage.progress import Progress

_MOST_UNREAD = 100_000  # incidents; a caller that wants only scores must not run out of memory


class Stream:
    """Rows are taken in the order in which they are given. `state` names a file that `save` or `--state` wrote."""

    def __init__(self, model: FittedModel, state: PathLike | None = None) -> None:
        self.model, self._over = model, deque[Incident](maxlen=_MOST_UNREAD)
        self._progress = None
        if model.timeline is not None:
            windows = model.timeline.windows
            self._progress = Progress(windows) if state is None else Progress.load(windows, state)
        elif state is not None:
            raise InputError("a model without a time has no state")
        self._tracker = self._progress.tracker if self._progress else Tracker()
        self._example: Any = None

    def score(self, batch: Any) -> np.ndarray:
        """Each row's anomaly score, which is an alarm above `model.threshold`."""
        runner: Runner = Local(MemoryTable(batch, decimal=self.model.dialect.decimal))
        if self.model.timeline is not None and self._progress is not None:
            runner = Following(runner, self.model.timeline, self._progress.state, as_they_come=True)
        scores, self._example = [], frames.example_of(batch)
        for part, alarms in score(self.model, runner, self._finish):
            scores.append(part)
            self._over += self._tracker.add(alarms)
        return np.concatenate(scores)

    def incidents(self, finish: bool = False) -> Any:
        """Those that have ended since the last call; with `finish`, the open ones too. Each comes once."""
        over = [*self._over, *(self._tracker.finish() if finish else [])]
        self._over.clear()
        return frames.as_kind_of(self._example, as_table(self.model, over))

    def save(self, path: PathLike) -> None:
        """The windows and the open incidents."""
        if self._progress is None:
            raise InputError("a model without a time has no state")
        self._progress.save(path)

    def _finish(self, scored: Scored) -> tuple[np.ndarray, Alarms]:
        return scored.scores, Alarms.of(self.model, scored)
