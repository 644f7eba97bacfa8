"""Columns that are aligned by spaces, as instruments, R, pandas and command-line tools print them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from oddrow.errors import InputError, option
from oddrow.tables.account import Account, Aside
from oddrow.tables.formats.by_line import are_empty, lines_of
from oddrow.tables.formats.delimited import Opening
from oddrow.tables.header import Header, Row, find_header, is_numeric, names_are_values, usual_width
from oddrow.tables.lines import Text
from oddrow.tables.names import distinct
from oddrow.tables.source import Chunk, Dialect, ReadOptions, Source, with_points

_WORD = r'"(?:[^"\\]|\\.)*"|[^ \t]+'
_DATE_AND_TIME = r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4} [0-9]{1,2}:[0-9]{2}[^ \t]*"
_PHRASE = r"[^ \t]+(?: [^ \t]+)*"  # what lies between wider gaps
_RULE = r"^[-=+ \t]*[-=]{2}[-=+ \t]*$"  # as under a header
_MOSTLY = 0.8  # of the first lines, that must split alike
_FEWEST_FOR_GUTTERS, _MOST_TITLES = 4, 5  # lines
_LONGEST_LINE = 100_000  # characters, of one that is looked at for gutters


@dataclass(frozen=True)
class Layout:
    """Cells are words, or else what lies between `cuts`: places that are blank in all of the first lines."""

    width: int
    word: str  # its pattern
    cuts: tuple[int, ...] = ()
    has_phrases: bool = False  # or blanks, so that a count of words can be right by chance

    def cells(self, lines: pl.Series) -> pl.DataFrame:
        """All null for a line that does not fit."""
        ways = [lambda some: self._matching(some, self.word), lambda some: self._matching(some, _PHRASE)]
        if self.cuts:
            ways.insert(0 if self.has_phrases else 1, self._sliced)
        frame = ways[0](lines)
        for way in ways[1:]:
            if len(left := are_empty(frame).arg_true()):
                frame = pl.DataFrame(
                    [old.scatter(left, new) for old, new in zip(frame, way(lines.gather(left)), strict=True)]
                )
        return frame

    def _matching(self, lines: pl.Series, pattern: str) -> pl.DataFrame:
        words = pl.col("line").str.extract_all(pattern)
        fitting = (
            lines.to_frame().lazy().select(words).select(pl.when(pl.col("line").list.len() == self.width).then("line"))
        )
        cells = [pl.col("line").list.get(at, null_on_oob=True).alias(str(at)) for at in range(self.width)]
        frame = fitting.select(cells).collect(engine="streaming")
        if not lines.str.contains('"', literal=True).any():
            return frame
        return frame.select(pl.all().str.replace(r'^"(.*)"$', "${1}").str.replace_all('\\"', '"', literal=True))

    def _sliced(self, lines: pl.Series) -> pl.DataFrame:
        line = pl.col("line")
        fits = pl.all_horizontal(line.str.slice(cut, 1).is_in(["", " "]) for cut in self.cuts)
        spans = zip((0, *self.cuts), (*np.diff((0, *self.cuts)).tolist(), None), strict=True)
        cells = [
            line.str.slice(*span).str.strip_chars().replace("", None).alias(str(at)) for at, span in enumerate(spans)
        ]
        return lines.to_frame().lazy().select(pl.when(fits).then(line)).select(cells).collect(engine="streaming")


def regularity(head: list[str]) -> float:
    """The share of lines that split alike, or 0 if they may as well be one column of text."""
    lines = _table_lines(head)
    layout = _layout(lines, None)
    if layout.width < 2:
        return 0.0
    rows = [row for row in _rows(lines, layout) if len(row) == layout.width]
    words = [cell for row in rows for cell in row[:-1]]
    is_delimited = 2 * sum(word.endswith((",", ";", "|")) for word in words) >= len(words)
    is_aligned = 2 * sum("  " in line for line in lines) > len(lines)
    has_numbers = any(all(map(is_numeric, column[1:] or column)) for column in zip(*rows, strict=True))
    # A single word above may head cells such as '12 kg'.
    is_likely = is_aligned or (has_numbers and len(lines[0].split()) > 1)
    share = len(rows) / len(lines)
    return (
        share
        if is_likely and not is_delimited and len(lines) - len(rows) <= max(1, (1 - _MOSTLY) * len(lines))
        else 0.0
    )


def open_spaced(text: Text, options: ReadOptions) -> Source:
    layout = _layout(
        _table_lines(text.head), len(options.expected.names) if options.expected else None, _comment_above(text.head)
    )
    opening = _opening(text, layout, options)
    names = opening.dialect.names
    fault = f"it does not have the {layout.width} columns of the first lines"

    def chunks(account: Account) -> Iterator[Chunk]:
        opening.enter(text, account)
        marks = options.marks()
        for lines in lines_of(text, account, skip=len(opening.above_data)):
            lines = lines.without(lines.texts.str.contains(_RULE), Aside.COMMENT, account)
            frame = layout.cells(lines.texts)
            frame.columns = list(names)
            is_bad = are_empty(frame)
            lines, frame = lines.without(is_bad, fault, account), frame.filter(~is_bad)
            if opening.may_repeat and (is_header := _equal_rows(frame, opening.headings)).any():
                lines, frame = lines.without(is_header, Aside.REPEATED_HEADER, account), frame.filter(~is_header)
            if frame.height:
                yield with_points(Chunk(frame, frame, text.name, lines.numbers, is_typed=False), marks, account)

    headings = dict(zip(names, opening.headings, strict=True))
    return Source(text.name, lambda: pl.Schema(dict.fromkeys(names, pl.String)), chunks, opening.dialect, headings)


def _equal_rows(frame: pl.DataFrame, row: Row) -> pl.Series:
    return frame.select(pl.all_horizontal(pl.nth(at).fill_null("") == cell for at, cell in enumerate(row))).to_series()


def _is_table_line(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("#") and not re.match(_RULE, line[:_LONGEST_LINE].rstrip())


def _table_lines(head: list[str]) -> list[str]:
    return [line.rstrip()[:_LONGEST_LINE] for line in head if _is_table_line(line)]


def _comment_above(head: list[str]) -> tuple[int, Row]:
    """Where the last comment before the table is, and its words, which may be the names."""
    start = next((at for at, line in enumerate(head) if _is_table_line(line)), len(head))
    comments = [
        (at, words) for at in range(start) if head[at].startswith("#") and (words := head[at].strip("#-=\r\n ").split())
    ]
    return comments[-1] if comments else (0, [])


def _rows(lines: list[str], layout: Layout) -> list[Row]:
    """A line that does not fit is split into words."""
    fitted = layout.cells(pl.Series("line", lines, pl.String)).rows()
    return [[cell or "" for cell in row] if any(row) else _words(line) for line, row in zip(lines, fitted, strict=True)]


def _words(line: str) -> Row:
    return [word.strip('"') for word in re.findall(_WORD, line)]


def _layout(lines: list[str], expected_width: int | None, comment: tuple[int, Row] = (0, ())) -> Layout:
    apart, joined = ([re.findall(word, line) for line in lines] for word in (_WORD, f"{_DATE_AND_TIME}|{_WORD}"))
    # A date and a time are one cell, unless each has a name.
    has_name = bool(lines) and len(apart[0]) == len(joined[0]) == usual_width(apart)
    are_apart = has_name or usual_width(apart) in (expected_width, len(comment[1]))
    rows = apart if are_apart else joined
    by_words = Layout(max(usual_width(rows), 1), _WORD if are_apart else f"{_DATE_AND_TIME}|{_WORD}")
    cuts, start = _cuts(lines)
    is_even = all(len(row) == by_words.width for row in rows[start:])
    is_mostly_even = sum(len(row) == by_words.width for row in rows) >= _MOSTLY * len(rows)
    has_even_header = bool(rows) and len(rows[start]) == by_words.width
    if not cuts or (len(cuts) + 1 != by_words.width and is_mostly_even and has_even_header):
        return by_words
    return replace(by_words, width=len(cuts) + 1, cuts=cuts, has_phrases=not is_even)


def _cuts(lines: list[str]) -> tuple[tuple[int, ...], int]:
    """The middle of each gutter, and how many title lines were left out for running across one."""
    if len(lines) < _FEWEST_FOR_GUTTERS or any("\t" in line for line in lines):
        return (), 0
    longest = max(map(len, lines))
    ink = np.array(
        [np.frombuffer(line.ljust(longest).encode("utf-32-le", "replace"), np.uint32) for line in lines]
    ) != ord(" ")
    start = min(_MOST_TITLES, len(lines) // 2)
    while start and not _bridges(ink[start - 1], _spans(ink[start:].any(axis=0))):
        start -= 1
    top, below = ink[start], ink[start + 1 :].any(axis=0)
    merged: list[tuple[int, int]] = []
    for first, last in _spans(ink[start:].any(axis=0)):
        # A space inside every cell of a column, or inside its name, is no gutter.
        is_whole = top[first:last].any() and below[first:last].any()
        if merged and first - merged[-1][1] == 1 and not (is_whole and top[slice(*merged[-1])].any()):
            first = merged.pop()[0]
        merged.append((first, last))
    return tuple((before[1] + after[0] - 1) // 2 for before, after in pairwise(merged)), start


def _spans(ink: np.ndarray) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(ink, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _bridges(ink: np.ndarray, spans: list[tuple[int, int]]) -> bool:
    """Whether a line runs across a gutter that is wider than the space between two words."""
    gutters = ((before[1], after[0]) for before, after in pairwise(spans))
    return any(last - first > 1 and ink[first:last].all() for first, last in gutters)


def _opening(text: Text, layout: Layout, options: ReadOptions) -> Opening:
    places = [at for at, line in enumerate(text.head) if _is_table_line(line)]
    rows = _rows(_table_lines(text.head), layout)
    header = find_header(rows, text.name, options) if rows else Header([], [])
    if len(header.headings) != layout.width:
        remedy = option("delimiter=", "--delimiter")
        raise InputError(f"{text.name}: its columns cannot be told apart; name a delimiter with {remedy}")
    end = places[len(header.above_data)] if len(header.above_data) < len(places) else len(text.head)
    # A rule belongs to the header.
    above = [
        Aside.COMMENT if line.startswith("#") else Aside.HEADER if line.strip() else Aside.BLANK
        for line in text.head[:end]
    ]
    for at, why in zip(places, header.above_data, strict=False):
        above[at] = why
    headings, doubts = header.headings, {places[header.doubted_row] + 1: header.doubt} if header.doubt else {}
    at, words = _comment_above(text.head)
    may_be_named = Aside.HEADER not in header.above_data and options.header is not False
    if may_be_named and len(words) == layout.width and not any(map(is_numeric, words)):
        headings, above[at], doubts = list(words), Aside.HEADER, {}
    may_repeat = not names_are_values(headings, rows[len(header.above_data) :])
    return Opening(Dialect(tuple(distinct(headings)), " ", quote=None), headings, above, doubts, may_repeat)
