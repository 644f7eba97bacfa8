"""`oddrow score`."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from oddrow.cli.describe import warn_of_shortfall
from oddrow.cli.inputs import check_not_an_input, open_model, open_table, runner_of
from oddrow.cli.requests import output_of, top_of
from oddrow.engine.following import Following, OutOfOrderError
from oddrow.engine.results import Part
from oddrow.engine.scoring import Scored, score
from oddrow.errors import InputError, blaming, counted, refuse_unless
from oddrow.files import can_replace
from oddrow.model.fitted import FittedModel
from oddrow.tables.reading import FileTable
from oddrow.tables.writing import Writer, format_of
from oddrow.terminal import note
from oddrow.triage.alarms import Alarms
from oddrow.triage.incidents import COLUMNS, Incident, Tracker, as_table, by_weight
from oddrow.triage.progress import Progress
from oddrow.triage.verdicts.entries import Verdicts
from oddrow.triage.verdicts.file import existing_file


def run(options: Namespace) -> bool:
    """Whether any row was flagged."""
    model = open_model(options)
    # A file appears only once it is whole, so its writing can start again. Standard output cannot be taken back.
    can_start_again = bool(options.output) and can_replace(options.output)
    try:
        return _score(options, model, can_start_again)
    except OutOfOrderError:
        return _score(options, model, can_start_again=False)


def _score(options: Namespace, model: FittedModel, can_start_again: bool) -> bool:
    top, verdict_file = top_of(options), existing_file(options.verdicts)
    verdicts = verdict_file.read() if verdict_file else Verdicts()
    format_of(options.output, options.format)
    with open_table(options, model, is_read_twice=top is not None) as table, ExitStack() as outputs:
        _check_side_files(options, table)
        _check_columns(model, table)
        output = output_of(options, model, table)
        # A bar would garble rows that go to the same terminal.
        runner = runner_of(options, table, shows_progress=bool(options.output) or not sys.stdout.isatty())
        progress = outputs.enter_context(_progress(options, model, table))
        if model.timeline is not None:
            is_hopeful = can_start_again and top is None and not table.is_live
            runner = Following(runner, model.timeline, progress.state if progress else None, is_hopeful=is_hopeful)
        tracker = progress.tracker if progress else Tracker()
        write_incidents = outputs.enter_context(_incident_file(options, model, table))
        warn_of_shortfall(model, top)
        judged = verdict_file.applied_live if verdict_file and table.is_live else verdicts.applied

        def finish(scored: Scored) -> tuple[Part, Alarms | None]:
            scored = judged(scored)
            return output.encode(scored), Alarms.of(model, scored) if options.incidents else None

        def parts() -> Iterator[Part]:
            for part, alarms in score(model, runner, finish, top):
                yield part
                if alarms is not None:
                    write_incidents(tracker.add(alarms, table.is_live))

        drift = output.write(parts())
        if options.incidents:
            write_incidents(tracker.finish(progress.now) if progress else tracker.finish())
    if options.incidents and tracker.open:
        note(f"Still open, and kept in {options.state} until they end: {counted(len(tracker.open), 'incident')}.")
    note(table.closing(drift.describe(model, "over the threshold" if top else "flagged"), drift.rows))
    return drift.flagged > 0


def _check_columns(model: FittedModel, table: FileTable) -> None:
    """At once, or each row of a live stream would be refused by itself."""
    if table.is_live and table.schema and not any(source.is_sparse for source in table.sources):
        with blaming(table.name):
            model.schema.locate(table.flat_names)


def _check_side_files(options: Namespace, table: FileTable) -> None:
    written = [path for path in (options.output, options.incidents, options.state) if path]
    if len({Path(path).resolve() for path in written}) < len(written):
        raise InputError("-o, --incidents and --state must name different files")
    for path in filter(None, (options.incidents, options.state)):
        check_not_an_input(path, options, table.files)


@contextmanager
def _progress(options: Namespace, model: FittedModel, table: FileTable) -> Iterator[Progress | None]:
    """It is saved last, so a run that fails can be repeated. A live one is usually stopped, and is saved then too."""
    if options.state is None:
        yield None
        return
    if model.timeline is None:
        raise InputError("--state is for a model with a time; this one judges each row by itself")
    progress = Progress.load(model.timeline.windows, options.state)
    try:
        yield progress
    except KeyboardInterrupt, SystemExit:
        if table.is_live and progress.state.is_settled:
            progress.save(options.state)
        raise
    progress.save(options.state)


@contextmanager
def _incident_file(
    options: Namespace, model: FittedModel, table: FileTable
) -> Iterator[Callable[[list[Incident]], None]]:
    """Of a live stream, each incident is added to the file as it ends. Otherwise they are written last, ranked."""
    kept: list[Incident] = []
    if options.incidents is None:
        yield kept.extend
        return
    writer = Writer(options.incidents, format_of(options.incidents), COLUMNS, escape_formulas=not options.no_escape)
    if table.is_live:
        refuse_unless(writer.can_append, "the incidents of a live stream go to a .csv, .tsv or .jsonl file")
        with writer.appending() as append:
            yield lambda incidents: append(as_table(model, incidents)) if incidents else None
        return
    yield kept.extend
    writer.write([writer.encode(as_table(model, by_weight(kept)))])
