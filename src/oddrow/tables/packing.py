"""Files, pipes and the members of archives as streams of unpacked bytes."""

import io
import os
import re
import sys
import zipfile
from collections.abc import Buffer, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from oddrow.errors import InputError
from oddrow.tables import limits
from oddrow.tables.finding import File, is_no_table
from oddrow.tables.pipes import arrivals

BLOCK_BYTES = 4 * limits.MIB
ZIP = b"PK\x03\x04"
_TAR = b"ustar", 257  # and where that stands
_FIRST_BLOCK_BYTES = limits.MIB // 2  # opening a file only looks at its start
_SIGNATURE_BYTES, _START_BYTES = 10, 4096
_GZIP_LEVEL, _XZ_LEVEL = 4, 1
_SPREADSHEET_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}

type Pieces = Callable[[], Iterator[bytes]]


class Compression(NamedTuple):
    module: str
    signature: bytes


COMPRESSIONS = {
    ".gz": Compression("gzip", rb"\x1f\x8b"),
    ".bz2": Compression("bz2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    ".xz": Compression("lzma", rb"\xfd7zXZ\0"),
    ".zst": Compression("compression.zstd", rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18"),
}


@dataclass(frozen=True)
class Stream:
    """Unpacked bytes. `path` is set if they lie on disk as they are.

    A live stream can be read only once, and an empty piece of it is a pause.
    """

    name: str
    start: bytes
    pieces: Pieces
    path: Path | None = None
    is_live: bool = False

    @classmethod
    def of(cls, name: str, pieces: Pieces, path: Path | None = None, is_live: bool = False) -> Stream:
        start, rest = b"", pieces()
        for piece in rest:
            start += piece
            # A short first row must not wait for the next. A bracket alone may be the start of a JSON array.
            telling = start[:_START_BYTES].lstrip(b"\xef\xbb\xbf[ \t\r\n")
            if len(telling) >= _SIGNATURE_BYTES or b"\n" in telling or len(start) >= _START_BYTES:
                break
        return cls(name, start[:_START_BYTES], partial(chain, [start], rest) if is_live else pieces, path, is_live)

    def whole(self) -> bytes:
        if self.path:
            limits.check(self.path.stat().st_size, limits.IN_MEMORY_BYTES, self.name, "bytes")
        content = io.BytesIO()
        for piece in self.pieces():
            content.write(piece)
            limits.check(content.tell(), limits.IN_MEMORY_BYTES, f"{self.name}: its unpacked size", "bytes")
        return content.getvalue()


def streams(file: File, skipped: list[str]) -> list[Stream]:
    """One for each table. The names of an archive's other members go to `skipped`."""
    if file.is_pipe:
        descriptor = sys.stdin.fileno() if file.path == "-" else os.open(file.path, os.O_RDONLY)
        stream = Stream.of(file.name, partial(arrivals, descriptor), is_live=True)
    else:
        stream = Stream.of(file.name, partial(_read, Path(file.path)), Path(file.path))
    stream = _unpacked(stream)
    if stream.start.startswith(*_TAR):  # as text, it would pass for its members with some bad lines
        raise InputError(f"{file.name} is a tar archive; unpack it, and name the folder")
    return _members(stream, skipped) if stream.start.startswith(ZIP) else [stream]


def without_compression(name: str) -> str:
    """In lower case."""
    stem, dot, suffix = name.lower().rpartition(".")
    return stem if dot + suffix in COMPRESSIONS else name.lower()


def is_compressed(name: str) -> bool:
    return without_compression(name) != name.lower()


def compressing(file: IO[bytes], name: str) -> IO[bytes]:
    """As the name says, at a level that keeps up with scoring."""
    suffix = Path(name).suffix.lower()
    module = import_module(COMPRESSIONS[suffix].module)
    if suffix == ".gz":  # `open` would store the name of the draft
        return module.GzipFile("", "wb", _GZIP_LEVEL, file)
    return module.open(file, "wb", **({"preset": _XZ_LEVEL} if suffix == ".xz" else {}))


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from _blocks_of(file)


def _blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    size = min(_FIRST_BLOCK_BYTES, BLOCK_BYTES)
    while piece := file.read(size):
        yield piece
        size = BLOCK_BYTES


def _within_limit(file: IO[bytes], packed: Callable[[], int], name: str) -> Iterator[bytes]:
    unpacked = 0
    for piece in _blocks_of(file):
        unpacked += len(piece)
        limits.check_packing(unpacked, packed(), name)
        yield piece


def _unpacked(stream: Stream) -> Stream:
    module = next((one.module for one in COMPRESSIONS.values() if re.match(one.signature, stream.start)), None)
    if module is None:
        return stream

    def pieces() -> Iterator[bytes]:
        packed = _AsFile(stream.pieces())
        with import_module(module).open(io.BufferedReader(packed), "rb") as file:
            yield from _within_limit(file, lambda: packed.given, stream.name)

    return Stream.of(stream.name, pieces, is_live=stream.is_live)


def _members(stream: Stream, skipped: list[str]) -> list[Stream]:
    """Spreadsheets and .npz files are zip archives too, and stay whole."""
    content = b"" if stream.path else stream.whole()

    def archive() -> zipfile.ZipFile:
        return zipfile.ZipFile(stream.path or io.BytesIO(content))

    def pieces(member: zipfile.ZipInfo) -> Iterator[bytes]:
        with archive() as opened, opened.open(member) as file:
            yield from _within_limit(file, lambda: member.compress_size, stream.name)

    with archive() as opened:
        members = sorted((one for one in opened.infolist() if not one.is_dir()), key=lambda one: one.filename)
    names = [member.filename for member in members]
    if _SPREADSHEET_PARTS.intersection(names) or (names and all(name.endswith(".npy") for name in names)):
        return [stream if stream.path else Stream(stream.name, stream.start, lambda: iter([content]))]
    tables = []
    for member in members:
        name = f"{stream.name}/{member.filename}"
        if is_no_table(PurePosixPath(member.filename)):
            skipped.append(name)
        else:
            tables.append(_unpacked(Stream.of(name, partial(pieces, member))))
    if not tables:
        raise InputError(f"{stream.name} holds no table")
    return tables


class _AsFile(io.RawIOBase):
    """Pieces, for a library that wants a file."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self.pieces, self.rest, self.given = filter(None, pieces), memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        self.rest, room = self.rest or memoryview(next(self.pieces, b"")), memoryview(buffer)
        size = min(len(room), len(self.rest))
        room[:size], self.rest = self.rest[:size], self.rest[size:]
        self.given += size
        return size
