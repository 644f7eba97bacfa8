"""A stream as numbered blocks of whole lines, and the first lines by which its format is found."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, pairwise

import numpy as np

from oddrow.tables import limits
from oddrow.tables.account import Account
from oddrow.tables.packing import Stream
from oddrow.threads import prefetched

HEAD_LINES = 200  # that may hold data
_FEWEST_HEAD_LINES, _AMPLE_HEAD_BYTES = 40, limits.MIB  # for very wide tables
_LONGEST_HEAD = 3 * limits.COLUMNS  # lines of any kind; ARFF has one for each column
_MAY_BE_DATA = re.compile(rb"\s*[^\s#%@]")
_LINE_END = re.compile(rb"\r\n?|\n")
_LF, _CR = b"\n\r"


@dataclass(frozen=True)
class Block:
    """Whole lines of UTF-8, which end with LF, CRLF or CR. One without any is a pause in a live stream."""

    data: bytes
    first: int  # the number of its first line

    @cached_property
    def ends(self) -> np.ndarray:
        """Where each line's last byte is."""
        raw = np.frombuffer(self.data, np.uint8)
        ends = np.flatnonzero(raw == _LF)
        return np.union1d(ends, self._lone_returns) if self.has_lone_return else ends

    @property
    def has_lone_return(self) -> bool:
        return len(self._lone_returns) > 0

    @property
    def longest_line(self) -> int:
        return int(np.diff(self.ends, prepend=-1).max(initial=0))

    @cached_property
    def _lone_returns(self) -> np.ndarray:
        if _CR not in self.data:
            return np.zeros(0, int)
        raw = np.frombuffer(self.data, np.uint8)
        returns = np.flatnonzero(raw == _CR)
        return returns[raw.take(returns + 1, mode="clip") != _LF]

    @cached_property
    def undecodable(self) -> frozenset[int]:
        """Which lines are not UTF-8."""
        if _is_text(self.data):
            return frozenset()
        return frozenset(at for at, line in enumerate(self.data.splitlines()) if not _is_text(line))

    def starting_with(self, character: str) -> list[int]:
        """Which lines do."""
        starts = np.r_[0, self.ends[:-1] + 1]
        return np.flatnonzero(np.frombuffer(self.data, np.uint8)[starts] == ord(character)).tolist()

    def cut_around(self, lines: list[int]) -> Iterator[Block]:
        """In parts, of which each run of these lines is one."""
        if not lines:
            yield self
            return
        edges = set(lines) ^ {line + 1 for line in lines}
        starts = np.r_[0, self.ends + 1]
        for start, stop in pairwise(sorted(edges | {0, len(self.ends)})):
            yield Block(self.data[starts[start] : starts[stop]], self.first + start)

    def after(self, count: int) -> Block:
        """Without its first lines."""
        return Block(self.data[self.ends[count - 1] + 1 :], self.first + count) if count else self


@dataclass(frozen=True)
class Text:
    """`head` has the first lines with their ends: the same ones however the stream was cut, unless it paused."""

    name: str
    head: list[str]
    all_blocks: Callable[[], Iterator[Block]]
    is_live: bool = False

    @classmethod
    def of(cls, stream: Stream, encoding: str | None, is_enough: Callable[[Text], bool]) -> Text:
        """`is_enough` is asked when a live stream pauses before its head is full."""
        blocks, head = _blocks(stream, encoding), _Head()
        taken: list[Block] = []
        asked = 0
        for block in blocks:
            if block.data:
                taken.append(block)
                if head.fill_from(block):
                    break
            elif len(taken) > asked:
                asked = len(taken)
                if is_enough(cls(stream.name, head.lines, partial(iter, taken), is_live=True)):
                    break
        if not stream.is_live:
            return cls(stream.name, head.lines, lambda: prefetched(_blocks(stream, encoding)))
        joined = Block(b"".join(block.data for block in taken), 1)
        return cls(stream.name, head.lines, partial(chain, [joined], blocks), is_live=True)

    def start(self) -> Text:
        """Its head alone, which can be read again and again."""
        return Text(self.name, self.head, partial(iter, [Block("".join(self.head).encode(), 1)]))

    def blocks(self, account: Account, skip: int = 0) -> Iterator[Block]:
        """From after the first `skip` lines, which the caller must account for."""
        for block in self.all_blocks():
            account.lines += len(block.ends)
            yield block.after(min(max(skip + 1 - block.first, 0), len(block.ends)))


class _Head:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.data_lines = self.size = 0

    def fill_from(self, block: Block) -> bool:
        """Whether it is full."""
        start = 0
        for end in block.ends[:_LONGEST_HEAD].tolist():
            line, start = block.data[start : end + 1], end + 1
            self.lines.append(line.decode(errors="replace"))  # the reader reports such bytes, with their line
            self.size += len(line)
            self.data_lines += _MAY_BE_DATA.match(line) is not None
            wanted = HEAD_LINES if self.size < _AMPLE_HEAD_BYTES else _FEWEST_HEAD_LINES
            if self.data_lines >= wanted or len(self.lines) >= _LONGEST_HEAD or self.size > limits.LINE_BYTES:
                return True
        return False


def _is_text(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def _blocks(stream: Stream, encoding: str | None) -> Iterator[Block]:
    line = 1
    for data in _whole_lines(decoded(stream.pieces(), encoding)):
        block = Block(data.removeprefix(codecs.BOM_UTF8) if line == 1 else data, line)
        line += len(block.ends)
        yield block


def decoded(pieces: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """As UTF-8. Bytes that the encoding lacks stay invalid, so that only their own line is bad."""
    if encoding is None:
        yield from pieces
        return
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    for piece in pieces:
        yield decoder.decode(piece).encode(errors="surrogatepass")
    yield decoder.decode(b"", final=True).encode(errors="surrogatepass")


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """A line is given as soon as it is over the limit, for the reader to report, and the rest of it is dropped."""
    rest, is_dropping = bytearray(), False
    for piece in pieces:
        if not piece:
            yield piece
            continue
        if is_dropping:
            line_end = _LINE_END.search(piece)
            piece, is_dropping = (piece[line_end.end() :], False) if line_end else (b"", True)
        # A final CR may be half of a CRLF, so it waits for the next piece.
        if end := piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1:
            yield b"".join([rest, memoryview(piece)[:end]])
            rest.clear()
        rest += piece[end:]
        if len(rest) > limits.LINE_BYTES:
            yield bytes(rest) + b"\n"
            rest, is_dropping = bytearray(), True
    if rest:
        yield bytes(rest) + b"\n"
