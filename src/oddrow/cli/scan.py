"""`oddrow scan`."""

import pickle
from argparse import Namespace
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from oddrow.cli.describe import describe_columns, warn_of_shortfall
from oddrow.cli.inputs import open_table, runner_of
from oddrow.cli.requests import fit_request, output_of, top_of
from oddrow.columns.codec import NOISE, Codec
from oddrow.columns.ignored import ENTITY, IDENTIFIER
from oddrow.columns.schema import Schema
from oddrow.engine.drift import Drift
from oddrow.engine.fitting import scan
from oddrow.engine.scoring import Scored, score
from oddrow.errors import counted
from oddrow.model.fitted import FittedModel
from oddrow.tables.cells import text_of
from oddrow.tables.writing import format_of
from oddrow.terminal import note, show, tabulated
from oddrow.triage.alarms import Alarms
from oddrow.triage.incidents import Incident, Ranked, heading
from oddrow.triage.oddest import Oddest, OddRow
from oddrow.triage.verdicts.file import read_verdicts
from oddrow.triage.verdicts.teaching import FromVerdicts

_TELLING = ENTITY, IDENTIFIER, "time", "text", "category", "number", "list", "boolean"
_MOST_SHOWN, _WIDEST = 4, 20  # columns, and characters of each


def run(options: Namespace) -> bool:
    """Whether any row was flagged."""
    top, oddest, drift = top_of(options), Oddest(options.show, is_varied=True), Drift()
    options.explain = True
    is_written = bool(options.output or options.format)
    format_of(options.output, options.format)
    verdicts = read_verdicts(options.verdicts)
    with open_table(options, is_read_twice=True) as table, TemporaryFile() as spool:
        runner = runner_of(options, table)
        model = scan(runner, fit_request(options, table), needs_labels=True, teacher=FromVerdicts(verdicts))
        output = output_of(options, model, table, has_incidents=True)
        for line in describe_columns(model):
            note(line)
        warn_of_shortfall(model, top)

        def finish(scored: Scored) -> tuple[Scored, Alarms | None, pl.DataFrame | None]:
            scored = verdicts.applied(scored)
            alarms = Alarms.of(model, scored) if is_written or model.timeline else None
            return scored, alarms, output.frame(scored) if is_written else None

        def all_alarms() -> Iterator[Alarms]:
            nonlocal drift
            for scored, alarms, frame in score(model, runner, finish, top):
                oddest.add(model, scored)
                drift += Drift.of(model, scored)
                if frame is not None:
                    pickle.dump((scored.chunk.position, frame), spool)
                if alarms is not None:
                    yield alarms

        # An incident's number is its rank, which is known only after the last row. Until then the rows wait on disk.
        ranked = Ranked.of(all_alarms())
        if is_written:
            output.writer.write(output.with_incidents(frame, ranked.members[at]) for at, frame in _unspooled(spool))
        has_one_source = len(table.sources) == 1
    if options.output or not is_written:
        incidents = describe_incidents(model, ranked.incidents[: options.show]) if model.timeline else []
        show([*incidents, *describe_oddest(model, oddest.rows, has_one_source)])
    summary = drift.describe(model, "over the threshold" if top else "flagged")
    if ranked.incidents:
        summary += f" The alarms make {counted(len(ranked.incidents), 'incident')}."
    note(table.closing(summary, drift.rows))
    return drift.flagged > 0


def _unspooled(spool: IO[bytes]) -> Iterator[tuple[tuple[int, int], pl.DataFrame]]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def describe_incidents(model: FittedModel, incidents: list[Incident]) -> list[str]:
    rows = [(str(one.number), f"{one.score:.1f}", f"{heading(model, one)}: {one.reasons}") for one in incidents]
    return [*tabulated(("incident", "peak", "who, when and what"), rows, ">><"), ""] if rows else []


def describe_oddest(model: FittedModel, oddest: list[OddRow], has_one_source: bool = True) -> list[str]:
    names = _recognisable(model.schema, oddest)
    rows = [
        (
            (f"{row.line:,}" if has_one_source else f"{row.source}:{row.line}")
            + (f" (x{row.copies:,})" if row.copies > 1 else ""),
            f"{row.score:.2f}",
            f"{row.p_value:.2g}",
            "yes" if row.is_flagged else "no",
            *(_cut(row.cells.get(name)) for name in names),
            row.reasons,
        )
        for row in oddest
    ]
    unit = oddest[0].unit if oddest else "line"
    return tabulated(
        (unit, "score", "p-value", "flagged", *map(_cut, names), "reasons"), rows, ">>><<" + "<" * len(names)
    )


def _recognisable(schema: Schema, rows: list[OddRow]) -> list[str]:
    """The few columns by which a reader would know these rows again, in the table's order."""

    def rank(column: Codec) -> tuple[bool, int, bool]:
        values = {text_of(row.cells.get(column.name)) for row in rows}
        kind = column.why if column.role == "ignored" or column.why == NOISE else column.role
        return len(values) < 2, _TELLING.index(kind) if kind in _TELLING else len(_TELLING), len(values) < len(rows) / 2

    present = [column for column in schema.columns if rows and column.name in rows[0].cells]
    chosen: dict[str, str] = {}
    for column in sorted(present, key=rank):
        role = "entity" if column.why == ENTITY else column.role
        if len(chosen) < _MOST_SHOWN and not (role in ("time", "ignored") and role in chosen.values()):
            chosen[column.name] = role
    return [name for name in schema.names if name in chosen]


def _cut(cell: object) -> str:
    text = text_of(cell)
    return text if len(text) <= _WIDEST else text[: _WIDEST - 3] + "..."
