"""Outputs that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from oddrow.errors import InputError

PathLike = str | os.PathLike[str]

_MOST_LINKS = 40  # in a row, as on Linux


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block ends without an error."""
    if not can_replace(path):
        descriptor = _descriptor_of(path)
        # Opening a descriptor's name again would empty a file that the shell has opened to append to.
        with Path(path).open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def can_replace(path: PathLike) -> bool:
    """Not a device, a pipe, or a name such as /dev/stdout."""
    return _descriptor_of(path) is None and (Path(path).is_file() or not Path(path).exists())


def _descriptor_of(path: PathLike) -> int | None:
    link = Path(path)
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and link.parent.resolve() == Path("/dev/fd").resolve():
            return int(link.name)
        if not link.is_symlink():
            return None
        link = link.parent / link.readlink()
    raise InputError(f"cannot write {path}: it is a link that leads back to itself")


def check_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse, before any long work, an output that cannot be written or that is also an input."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    if can_replace(path) and not target.resolve().parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")
    if target.is_file() and any(Path(name).exists() and target.samefile(name) for name in inputs):
        raise InputError(f"{path} is also an input; write to another file")
