"""Scoring a table chunk by chunk on all cores, for every command that does."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from oddrow.cli.inputs import watched
from oddrow.errors import warn
from oddrow.model import streaming
from oddrow.model.model import Model
from oddrow.model.results import Scored
from oddrow.model.top import Top
from oddrow.tables.reading import Table

Result = TypeVar("Result")


def each_scored(
    model: Model, table: Table, top: Top | None, finish: Callable[[Scored], Result], show_progress: bool = True
) -> Iterator[Result]:
    """`finish` of each scored chunk, in order."""
    chunks = watched(table, "Scoring", show_progress)
    if top is None:
        if shortfall := model.calibration.shortfall(model.false_alarm_rate):
            warn(shortfall)
        yield from streaming.over_threshold(model, chunks, finish, table.is_live)
        return
    with TemporaryDirectory() as folder:
        streaming.save_scores(model, chunks, saved := Path(folder, "scores"))
        (cut,) = streaming.cuts(top, [saved])
        yield from streaming.over_cut(model, watched(table, "Flagging", show_progress), finish, saved, cut)
