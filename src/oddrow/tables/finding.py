"""From the paths, globs and folders that a user names to the files of a table."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from urllib.parse import unquote

from oddrow.errors import InputError
from oddrow.files import PathLike

# What systems and data lakes leave beside the data, and what is written for people.
_HOUSEKEEPING = re.compile(
    r"\.[^.].*|__macosx|thumbs\.db|desktop\.ini|_success|_(common_)?metadata|_temporary|_delta_log|_(started|committed)_.*"
)
_DOCUMENT = re.compile(
    r"(readme|licen[cs]e|copying|notice)(\.txt)?|.*\.(md|rst|pdf|docx?|html?|png|jpe?g|svg|oddrow|verdicts)"
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """`name` is for messages. `partition` holds the cells that its folders spell, as in `day=2024-01-31/`."""

    path: str
    name: str
    partition: dict[str, str | None] = field(default_factory=dict)

    @property
    def is_pipe(self) -> bool:
        return self.path == "-" or not Path(self.path).is_file()


@dataclass(frozen=True)
class Found:
    files: list[File]
    skipped: list[str] = field(default_factory=list)  # in folders, as no tables


def find_files(patterns: Iterable[PathLike]) -> Found:
    found = Found([])
    for path in _expanded(patterns):
        if path != "-" and Path(path).is_dir():
            _add_folder(Path(path), found)
        else:
            found.files.append(File(path, "standard input" if path == "-" else path))
    return found


def is_no_table(inside: PurePath) -> bool:
    """By its path inside a folder or an archive."""
    parts = [part.lower() for part in inside.parts]
    return any(map(_HOUSEKEEPING.fullmatch, parts)) or _DOCUMENT.fullmatch(inside.name.lower()) is not None


def _expanded(patterns: Iterable[PathLike]) -> Iterator[str]:
    for pattern in (os.fspath(given) for given in patterns):
        if pattern == "-" or Path(pattern).exists():
            yield pattern
            continue
        matches = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        if not matches:
            raise InputError(f"{pattern}: no such file")
        # `**` matches a folder and also the files in it, which must not be read twice.
        parents = {parent for match in matches for parent in Path(match).parents}
        yield from (match for match in matches if Path(match) not in parents)


def _add_folder(folder: Path, found: Found) -> None:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    before = len(found.files)
    for path in sorted(parent / name for parent, _, names in folder.walk(on_error=refuse) for name in names):
        inside = path.relative_to(folder)
        if is_no_table(inside) or not path.is_file():
            found.skipped.append(str(path))
        else:
            found.files.append(File(str(path), str(path), _partition(inside.parent)))
    if len(found.files) == before:
        raise InputError(f"{folder} holds no table")


def _partition(folders: PurePath) -> dict[str, str | None]:
    pairs = (part.partition("=") for part in folders.parts)
    return {
        unquote(key): None if cell == _NULL_PARTITION else unquote(cell) for key, sign, cell in pairs if key and sign
    }
