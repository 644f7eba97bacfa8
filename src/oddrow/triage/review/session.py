"""One review: the page's threads read and judge, while one worker scans, scores and refits."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event, Lock
from typing import NamedTuple, NoReturn

from oddrow.engine.runners import Local, Runner, Table
from oddrow.errors import OddrowError, collecting_warnings, counted
from oddrow.model.fitted import FittedModel
from oddrow.model.saving import save_model
from oddrow.tables.source import Chunk, Dialect
from oddrow.threads import release_freed_memory
from oddrow.triage.changes import describe_changes
from oddrow.triage.refitting import refit
from oddrow.triage.review.choosing import Candidates
from oddrow.triage.review.docket import Docket
from oddrow.triage.review.standing import Standing
from oddrow.triage.verdicts.entries import Entry
from oddrow.triage.verdicts.file import VerdictFile

_FIRST_ROWS, _FIRST_CELLS = 60_000, 2_000_000  # of a long table, which are shown while the rest is worked on
_WAKING_SECONDS = 0.2  # Polars handles Ctrl-C so that it does not end a wait
_KEPT_EDITIONS = 2  # so that a tab that is one behind still judges the rows that it shows


class Edition(NamedTuple):
    """The table under one model."""

    number: int
    docket: Docket
    candidates: Candidates
    is_whole: bool
    changes: list[str]  # that the refit made


class Work(NamedTuple):
    stage: str = ""  # empty when there is none
    progress: str = ""
    failure: str = ""  # of the last


@dataclass
class Session:
    """`model_for` gives the user's model, or else scans what it is given. `output` names the file for a refit."""

    table: Table
    title: str
    model_for: Callable[[Runner], FittedModel]
    file: VerdictFile
    output: Callable[[], Path]
    tell: Callable[[str], None]
    work: Work = Work("Starting")  # noqa: RUF009 - a tuple
    editions: tuple[Edition, ...] = ()
    _standings: dict[int, tuple[str, Standing]] = field(default_factory=dict)
    _removed: dict[str, Entry] = field(default_factory=dict)
    _is_asked: Event = field(default_factory=Event)
    _lock: Lock = field(default_factory=Lock)

    def run(self) -> NoReturn:
        """Does the work until it is interrupted. Every refit starts from the first model, so none builds on a slip."""
        first = self.open()
        while True:
            if not self._is_asked.wait(_WAKING_SECONDS):
                continue
            self._is_asked.clear()
            try:
                self.refit(first)
            except (OddrowError, OSError) as error:
                self.work = Work(failure=f"Refit failed: {error}")
                self.tell(self.work.failure)

    def open(self) -> FittedModel:
        if (start := _Start.of(self.table)) is not None:
            # Whatever is wrong with these rows, the whole table will say so, or be free of it.
            with collecting_warnings(), suppress(OddrowError):
                runner = self._runner("Taking a first look", start)
                self._publish(Docket.of(self.model_for(runner), runner, self.file.read()), is_whole=False)
        model = self.model_for(self._runner("Learning what is normal"))
        docket = Docket.of(model, self._runner("Finding incidents"), self.file.read())
        self._publish(docket)
        self.work = Work()
        self.tell(f"{docket.drift.describe(model)} The alarms make {counted(len(docket.incidents), 'incident')}.")
        return model

    def refit(self, first: FittedModel) -> None:
        verdicts, shown = self.file.read(), self.editions[-1].docket.model
        # Without any verdict there may be no file, and the model must not ask for one.
        model = refit(first, self._runner("Refitting"), verdicts if verdicts.entries else replace(verdicts, path=None))
        changes = describe_changes(shown, model, self._runner("Comparing the models"), verdicts)
        save_model(model, path := self.output())
        changes.append(f"Saved {path}.")
        self._publish(Docket.of(model, self._runner("Finding incidents"), self.file.read()), changes=changes)
        self.work = Work()
        for line in changes:
            self.tell(line)

    def ask_for_refit(self) -> bool:
        """False if there is work under way."""
        with self._lock:
            if is_idle := not self.work.stage:
                self.work = Work("Refitting")
                self._is_asked.set()
        return is_idle

    def edition(self, number: int) -> Edition | None:
        return next((one for one in self.editions if one.number == number), None)

    def standing(self, edition: Edition) -> Standing:
        """Under the verdicts as they now are in the file."""
        verdicts = self.file.read()
        stamp, standing = self._standings.get(edition.number, ("", None))
        if standing is None or stamp != verdicts.stamp:
            standing = Standing(edition.docket, verdicts)
            self._standings[edition.number] = verdicts.stamp, standing
        return standing

    def remove(self, entry_id: str) -> None:
        self._removed |= {entry.id: entry for entry in self.file.read().entries if entry.id == entry_id}
        self.file.remove(entry_id)

    def restore(self, entry_id: str) -> None:
        if entry_id in self._removed:
            self.file.add(self._removed[entry_id])

    def _publish(self, docket: Docket, is_whole: bool = True, changes: list[str] | None = None) -> None:
        number = self.editions[-1].number + 1 if self.editions else 1
        edition = Edition(number, docket, Candidates.of(docket), is_whole, changes or [])
        self.editions = (*self.editions, edition)[-_KEPT_EDITIONS:]
        self._standings = {}
        release_freed_memory()

    def _runner(self, stage: str, table: Table | None = None) -> Local:
        def watch(title: str, rows: int) -> None:
            self.work = Work(stage, f"{title.lower()}, {counted(rows, 'row')}")
            release_freed_memory()

        self.work = Work(stage)
        return Local(table or self.table, watch=watch)


@dataclass(frozen=True)
class _Start:
    """The first chunks of a long table, as a table."""

    name: str
    dialect: Dialect
    parts: list[Chunk]
    reads_ahead = True
    is_live = False

    @classmethod
    def of(cls, table: Table) -> _Start | None:
        """None for a table so short that all of it is about as quick."""
        parts, rows = [], 0
        for chunk in table.chunks():
            wanted = min(_FIRST_ROWS, _FIRST_CELLS // max(chunk.values.width, 1))
            if rows < wanted:
                parts.append(chunk.part(slice(wanted - rows)))
            rows += chunk.frame.height
            if rows > 2 * wanted:
                return cls(table.name, table.dialect, parts)
        return None

    def chunks(self) -> Iterator[Chunk]:
        return iter(self.parts)
