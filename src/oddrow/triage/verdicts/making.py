"""From rows that a user has judged to an entry of the verdict file."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from oddrow.context.windows import Context
from oddrow.errors import refuse_unless
from oddrow.maths.spacing import thinned
from oddrow.model.fitted import FittedModel
from oddrow.tables.names import earlier_results
from oddrow.triage.verdicts.entries import Entry, Kind, packed
from oddrow.triage.verdicts.identity import RowIndex, fingerprints_of

_WRITTEN_ROWS = 10  # about as many labels as a kind of anomaly needs
_LOOKED_AT = 2000  # rows of a flood, to choose those from
_DIGITS = 5  # of a measure


def own_columns(model: FittedModel, values: pl.DataFrame) -> tuple[str, ...]:
    """Those that say which row this is, and not what anyone made of it."""
    added = {*earlier_results(values.columns), model.training.label_column}
    return tuple(name for name in values.columns if name not in added)


def verdict_on(
    model: FittedModel,
    index: RowIndex,
    rows: np.ndarray,
    kind: Kind,
    context_of: Callable[[np.ndarray], Context | None] = lambda rows: None,
    about: str = "",
    note: str = "",
) -> Entry:
    columns = own_columns(model, index.values)
    distinct, which = index.distinct(columns)
    is_unwritten = np.zeros(len(distinct), bool)
    is_unwritten[which[rows]] = True
    rows = thinned(rows, _LOOKED_AT)
    context = context_of(rows)
    chosen = representatives(len(rows), context, _WRITTEN_ROWS)
    chosen = chosen[np.sort(np.unique(which[rows[chosen]], return_index=True)[1])]
    is_unwritten[which[rows[chosen]]] = False
    cells = index.values[rows[chosen]][:, [index.values.get_column_index(name) for name in columns]]
    measures = [] if context is None else context["measures"][chosen].tolist()
    return Entry(
        kind,
        about,
        note,
        _now(),
        columns=columns,
        rows=[[cell or "" for cell in row] for row in cells.cast(pl.String).rows()],
        windows=model.timeline.windows.digest if model.timeline else "",
        measures=[[float(f"{one:.{_DIGITS}g}") if np.isfinite(one) else None for one in row] for row in measures],
        more_rows=packed(distinct[is_unwritten]),
    )


def can_be_a_rule(cells: Mapping[str, str]) -> bool:
    """Not if all are blank, as a log's '-' is."""
    return bool(fingerprints_of(list(cells), [list(cells.values())]).all())


def rule_on(cells: Mapping[str, str], days: float | None = None, note: str = "") -> Entry:
    refuse_unless(can_be_a_rule(cells), "a rule needs a cell that is not blank")
    until = None if days is None else _now() + timedelta(days=days)
    return Entry("expected", note=note, made=_now(), where=dict(cells), until=until)


def representatives(count: int, context: Context | None, wanted: int) -> np.ndarray:
    """About so many of the rows, evenly spaced. In time also those where a measure peaks, as a pardon goes that far."""
    spaced = np.linspace(0, count - 1, min(count, wanted)).astype(int)
    if context is None:
        return spaced
    peaks = np.nan_to_num(context["measures"]).argmax(axis=0)
    return np.union1d(spaced, peaks[: 2 * wanted])


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
