"""`oddrow.refit`."""

from typing import Any

from oddrow.api.estimators import OutlierEstimator
from oddrow.api.loading import estimator_of
from oddrow.api.model import Model, model_of
from oddrow.files import PathLike
from oddrow.terminal import note
from oddrow.triage import refitting
from oddrow.triage.changes import describe_changes
from oddrow.triage.verdicts.file import read_verdicts


def refit(model: Any, table: Any, y: Any = None, *, verdicts: PathLike | None = None) -> OutlierEstimator:
    """A new estimator of newer rows, with the settings and verdicts of a fitted one, or of a `Model`.

    Rows that the old model flags are not learnt as normal, unless they are marked so. The result's `changes_` says
    in a few lines how the two differ. If most rows are flagged, it raises `InputError`.
    """
    old = model_of(model)
    path = verdicts or getattr(model, "verdicts", None) or old.training.settings.get("verdicts")
    runner, judged = old.runner(table, y), read_verdicts(path)
    new = estimator_of(Model.of(refitting.refit(old, runner, judged)), path)
    new.changes_ = describe_changes(old, new.model_, runner, judged)
    new.model_.calibration.warn_of_shortfall()
    for line in new.changes_ if new.verbose else ():
        note(line)
    return new
