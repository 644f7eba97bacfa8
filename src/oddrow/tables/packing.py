"""Files, archives and standard input as streams of bytes, and those as blocks of whole lines."""

import codecs
import glob
import gzip
import io
import os
import queue
import sys
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO

from oddrow.errors import InputError, quoted
from oddrow.files import PathLike
from oddrow.tables import limits

BLOCK_BYTES = 4 * limits.MIB
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_SPREADSHEET_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


@dataclass(frozen=True)
class Stream:
    """Unpacked bytes. `path` is set if they lie on disk as they are. A live stream can be read only once."""

    name: str
    start: bytes
    pieces: Callable[[], Iterator[bytes]]
    path: Path | None = None
    is_live: bool = False

    def whole(self) -> bytes:
        if self.path:
            limits.check(self.path.stat().st_size, limits.IN_MEMORY_BYTES, self.name, "bytes")
        content = io.BytesIO()
        for piece in self.pieces():
            content.write(piece)
            limits.check(content.tell(), limits.IN_MEMORY_BYTES, f"{self.name}: its unpacked size", "bytes")
        return content.getvalue()


def expand(patterns: Iterable[PathLike]) -> list[str]:
    paths: list[str] = []
    for pattern in (os.fspath(given) for given in patterns):
        is_literal = pattern == "-" or Path(pattern).exists()
        matches = [pattern] if is_literal else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        if not matches:
            raise InputError(f"{pattern}: no such file")
        paths += matches
    if folder := next((path for path in paths if Path(path).is_dir()), None):
        raise InputError(f"{folder} is a folder; name the files in it, as in {quoted(Path(folder) / '*.csv', 200)}")
    return paths


def streams(path: str) -> list[Stream]:
    if path == "-":
        return [_live("standard input", sys.stdin.fileno())]
    if not Path(path).is_file():
        return [_live(path, os.open(path, os.O_RDONLY))]
    with Path(path).open("rb") as file:
        start = file.read(4096)
    if start.startswith(_GZIP):
        return [_stream(path, partial(_read, path, None, gzipped=True))]
    if start.startswith(_ZIP) and (members := _tables_in_archive(path)):
        read = partial(_read, path)
        return [_stream(f"{path}/{m}", partial(read, m, gzipped=m.lower().endswith(".gz"))) for m in members]
    return [Stream(path, start, partial(_read, path, None, gzipped=False), Path(path))]


def _stream(name: str, pieces: Callable[[], Iterator[bytes]]) -> Stream:
    return Stream(name, next(pieces(), b"")[:4096], pieces)


def _tables_in_archive(path: str) -> list[str]:
    """Empty for the formats that are zip files themselves: spreadsheets and .npz."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if _SPREADSHEET_PARTS.intersection(names) or all(name.endswith(".npy") for name in names):
        return []
    clutter = (".", "__macosx", "readme", "license", "licence")
    parts = {name: PurePosixPath(name.lower()).parts for name in names if not name.endswith("/")}
    tables = [name for name in parts if not any(part.startswith(clutter) for part in parts[name])]
    if not tables:
        raise InputError(f"{path} holds no table")
    return sorted(tables)


def _read(path: str, member: str | None, gzipped: bool) -> Iterator[bytes]:
    with ExitStack() as stack:
        file = stack.enter_context(Path(path).open("rb"))
        stream: IO[bytes] | gzip.GzipFile = file
        start = 0
        if member is not None:
            stream = stack.enter_context(zipfile.ZipFile(file).open(member))
            start = file.tell()
        if gzipped:
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        # A short first piece, as opening a file only looks at its start.
        size, unpacked = limits.MIB // 2, 0
        while piece := stream.read(size):
            size, unpacked = BLOCK_BYTES, unpacked + len(piece)
            limits.check_packing(unpacked, file.tell() - start, path)
            yield piece


def _live(name: str, descriptor: int) -> Stream:
    pieces = _as_they_arrive(descriptor)
    first = next(pieces, b"")
    if first.startswith(_GZIP):
        raise InputError(f"{name} is gzipped; unpack it in the pipe, or pass the file by name")
    return Stream(name, first[:4096], lambda: chain([first], pieces), is_live=True)


def _as_they_arrive(descriptor: int) -> Iterator[bytes]:
    """Everything that has arrived so far: one line from a quiet log, large blocks from a busy pipe."""
    arrivals: queue.Queue[bytes | OSError] = queue.Queue(maxsize=64)

    def pump() -> None:
        try:
            while piece := os.read(descriptor, 2**16):
                arrivals.put(piece)
            arrivals.put(b"")
        except OSError as error:
            arrivals.put(error)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        pieces = []
        try:
            first = arrivals.get(timeout=0.2)  # with Polars loaded, Ctrl-C would not end an endless wait
        except queue.Empty:
            continue
        for arrival in [first, *(arrivals.get() for _ in range(arrivals.qsize()))]:
            if isinstance(arrival, OSError):
                raise arrival
            pieces.append(arrival)
        if block := b"".join(pieces):
            yield block
        if not pieces[-1]:
            return


def line_blocks(stream: Stream, encoding: str | None) -> Iterator[bytes]:
    """UTF-8 blocks that each end with a line end."""
    pieces = stream.pieces()
    if encoding is not None:
        pieces = (text.encode() for text in codecs.iterdecode(pieces, encoding))
    rest, mark = b"", codecs.BOM_UTF8
    for piece in pieces:
        # A final CR may be half of a CRLF, so it waits for the next piece.
        end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        longest = len(rest) + (max(piece.find(b"\n"), 0) if end else len(piece))
        limits.check(longest, limits.LINE_BYTES, f"{stream.name}: a line", "bytes")
        if end:
            yield b"".join([rest, memoryview(piece)[:end]]).removeprefix(mark)
            rest, mark = b"", b""
        rest += piece[end:]
    if rest:
        yield rest.removeprefix(mark) + b"\n"


def peek(
    stream: Stream, encoding: str | None, enough: Callable[[bytes], bool]
) -> tuple[bytes, Callable[[], Iterator[bytes]]]:
    """The first lines, read until they are `enough`, and a way to read all the blocks from the start."""
    blocks = line_blocks(stream, encoding)
    head = b""
    for block in blocks:
        head += block
        if enough(head) or len(head) > limits.LINE_BYTES:
            break
    return head, (lambda: chain([head], blocks)) if stream.is_live else partial(line_blocks, stream, encoding)
