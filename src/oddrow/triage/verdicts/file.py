"""The verdict file: JSON Lines, which several reviews may change at once, and which is always whole."""

import threading
from collections.abc import Callable
from pathlib import Path

import msgspec

from oddrow.engine.scoring import Scored
from oddrow.errors import InputError, refuse_unless, warn
from oddrow.files import PathLike, replacing
from oddrow.model.fitted import FittedModel
from oddrow.triage.verdicts.entries import Entry, Verdicts

SUFFIX = ".verdicts"


class VerdictFile:
    """A file that does not exist yet is empty."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._lock = threading.Lock()
        self._stamp: tuple[int, ...] | None = None
        self._lines: list[tuple[bytes, Entry]] = []

    def read(self) -> Verdicts:
        """As it is now. Only lines that have changed are parsed again."""
        with self._lock:
            self._refresh()
            return Verdicts([entry for _, entry in self._lines], self.path)

    def add(self, entry: Entry) -> None:
        added = msgspec.json.format(msgspec.json.encode(entry), indent=0), entry
        self._change(lambda lines: [*(pair for pair in lines if pair[1].id != entry.id), added])

    def remove(self, entry_id: str) -> None:
        self._change(lambda lines: [(line, entry) for line, entry in lines if entry.id != entry_id])

    def applied_live(self, scored: Scored) -> Scored:
        """To a stream, which takes up each new verdict, and must outlive a slip in an edit."""
        try:
            return self.read().applied(scored)
        except (InputError, OSError) as error:
            warn(f"{error}; going on with the verdicts from before")
            return Verdicts([entry for _, entry in self._lines], self.path).applied(scored)

    def _change(self, change: Callable[[list[tuple[bytes, Entry]]], list[tuple[bytes, Entry]]]) -> None:
        """It is on the disk when this returns."""
        from filelock import FileLock

        target = self.path.resolve()
        with self._lock, FileLock(target.with_name(f".{target.name}.lock")):
            self._stamp = None  # another writer may have been too quick for the file's clock to show
            self._refresh()
            lines = change(self._lines)
            with replacing(self.path) as stream:
                stream.writelines(line + b"\n" for line, _ in lines)
            self._lines, self._stamp = lines, self._stamp_now()

    def _refresh(self) -> None:
        if (stamp := self._stamp_now()) == self._stamp:
            return
        known, content = dict(self._lines), self.path.read_bytes() if stamp else b""
        lines = enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1)
        self._lines = [(line, known.get(line) or self._parsed(line, number)) for number, line in lines if line.strip()]
        self._stamp = stamp

    def _stamp_now(self) -> tuple[int, ...]:
        try:
            facts = self.path.stat()
        except FileNotFoundError:
            return ()
        return facts.st_ino, facts.st_mtime_ns, facts.st_size

    def _parsed(self, line: bytes, number: int) -> Entry:
        try:
            return msgspec.json.decode(line, type=Entry)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"{self.path}, line {number} is not a verdict or a rule: {error}") from error


def existing_file(path: PathLike | None) -> VerdictFile | None:
    """To a reader, a missing file is more likely a slip than a fact."""
    if path is None:
        return None
    refuse_unless(Path(path).is_file(), f"{path}: no such verdict file")
    return VerdictFile(path)


def read_verdicts(path: PathLike | None) -> Verdicts:
    """There are none without a path."""
    file = existing_file(path)
    return file.read() if file else Verdicts()


def remembered_file(model: FittedModel, path: PathLike) -> Path | None:
    """The one that the model at `path` learnt from. It knows only the name: look beside it, and else here."""
    if not isinstance(name := model.training.settings.get("verdicts"), str):
        return None
    here = Path(Path(name).name)
    return beside if (beside := Path(path).parent / here).is_file() else here
