"""`oddrow review`."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import chain, count
from pathlib import Path

from oddrow.cli.arguments import parser
from oddrow.cli.inputs import check_not_an_input, open_model, open_table, title_of, verdict_file_of
from oddrow.cli.requests import fit_request
from oddrow.engine.fitting import scan
from oddrow.engine.runners import Runner
from oddrow.errors import refuse_unless
from oddrow.files import can_replace
from oddrow.model.fitted import FittedModel
from oddrow.model.store import is_model
from oddrow.tables.reading import FileTable
from oddrow.terminal import note, show
from oddrow.threads import share_freed_memory
from oddrow.triage.review.session import Session
from oddrow.triage.verdicts.file import SUFFIX, VerdictFile
from oddrow.web.serving import serving

_OF_A_SCAN = "label normal anomaly method clean ignore number category epochs seed time rows_only by".split()  # noqa: SIM905


def run(options: Namespace) -> None:
    """Until it is interrupted, which is how a review ends."""
    share_freed_memory()
    model = _given_model(options)
    path = verdict_file_of(options, model) if model else options.verdicts
    with open_table(options, model, is_read_twice=True) as table:
        stem = Path(options.model).with_suffix("") if model else Path(_stem_of(table))
        file = _verdict_file(path or f"{stem}{SUFFIX}", options, table)
        output = cache(lambda: Path(options.output) if options.output else _new_name(stem))
        session = Session(table, title_of(table), _model_for(model, options, table), file, output, note)
        with serving(session, options.port, not options.no_browser) as address, suppress(KeyboardInterrupt):
            note(f"Verdicts go to {file.path}. Press Ctrl-C to stop. The page is at:")
            show([address])
            session.run()


def _given_model(options: Namespace) -> FittedModel | None:
    if not is_model(options.files[0]):
        return None
    options.model, *options.files = options.files
    refuse_unless(options.files, "name a table to review, after the model")
    usual = parser().parse_args(["review", "-"])
    for name in _OF_A_SCAN:
        is_usual = getattr(options, name) == getattr(usual, name)
        refuse_unless(is_usual, f"--{name.replace('_', '-')} is for a scan; a model has its own settings")
    return open_model(options)


def _model_for(model: FittedModel | None, options: Namespace, table: FileTable) -> Callable[[Runner], FittedModel]:
    if model is None:
        return partial(scan, request=fit_request(options, table), needs_labels=True)
    return lambda runner: model


def _verdict_file(path: str | Path, options: Namespace, table: FileTable) -> VerdictFile:
    """Checked now, and not when the user has made up their mind about a case."""
    options.verdicts = None
    check_not_an_input(str(path), options, table.files)
    refuse_unless(can_replace(path), f"{path} is not a file that verdicts can be kept in")
    refuse_unless(Path(path).resolve() != Path(options.output or "").resolve(), "-o and --verdicts name the same file")
    file = VerdictFile(path)
    file.read()
    return file


def _stem_of(table: FileTable) -> str:
    file = table.files[0]
    return Path(file.name).name.partition(".")[0].replace("standard input", "") or "oddrow"


def _new_name(stem: Path) -> Path:
    """A refit replaces no model that was there before."""
    names = chain([f"{stem}.oddrow"], (f"{stem}-{number}.oddrow" for number in count(2)))
    return next(path for path in map(Path, names) if not path.exists())
