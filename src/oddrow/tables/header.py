"""Finding where a table starts among title rows, and whether its first row holds names.

An odd first row is what a user came for, so a row is set aside only on evidence, and always with its number.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from oddrow.errors import option, quoted
from oddrow.tables import limits
from oddrow.tables.account import Aside
from oddrow.tables.cells import is_blank, split_unit, tidy
from oddrow.tables.names import name_key, numbered, words_of
from oddrow.tables.source import ReadOptions
from oddrow.tables.units import is_unit

Row = Sequence[str]

_MOST_TITLES = 30  # rows
_LAST_ROWS = 12  # by which a column is known to hold numbers
_MOST_ODD_WORDS = 4  # a row that is new in more columns than these is a header
# For the first row being a header. One number above numbers outweighs one word there, and a new value or two.
_WORD_VOTE, _NEW_VALUE_VOTE, _FREE_TEXT_VOTE, _VALUE_VOTE, _NUMBER_VOTE = 1.5, 0.5, 0.1, -1.0, -2.5
# What people call columns, and seldom put in cells.
_NAME_WORDS = set(
    "account action activity address age amount answer area author brand branch browser category channel city class "  # noqa: SIM905
    "client code col color colour column command comment company cost count country currency customer date day "
    "department dept description dest destination device direction domain dst duration education email event feature "
    "field file flag gender grade group host id index item job key kind label language length level location material "
    "message method mode model month name note number occupation op operation origin outcome owner path place "
    "platform port price priority product proto protocol quantity question rank rate rating reason region resource "
    "response result role score segment service severity sex shape shift site size source species src stage state "
    "status store subject tag target team text time timestamp title total type unit url user username value var "
    "variable vendor version weight what when where who width word year zone".split()
)
# What instruments and programs write in place of a number.
_FAULT = re.compile(r"#.*|err.*|fail.*|fault|inf.*|invalid|missing|offline|overflow|timeout|unknown", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    headings: list[str]
    above_data: list[Aside]  # what each row before the first of data is
    doubt: str = ""  # to tell the user of, about the row at `doubted_row`
    doubted_row: int = 0


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if _filled(row) and not row[0].startswith("#"))
    return max(widths, key=lambda width: (widths[width] * min(width, 2), width), default=len(rows[0]) if rows else 0)


def shares_names(row: Row, keys: set[str]) -> bool:
    """Whether most of the row's cells are among the names with these keys."""
    cells = [name_key(cell) for cell in row if cell.strip()]
    named = len(keys.intersection(cell for cell in cells if not is_numeric(cell)))
    return named > min(len(cells), len(keys)) / 2 and (named > 1 or len(row) == 1 or len(keys) == 1)


def repeats_header(row: Row, headings: Row) -> bool:
    """Whether the row holds every name and nothing else, in any order."""
    return sorted(map(name_key, row)) == sorted(map(name_key, headings))


def names_are_values(headings: Row, body: Sequence[Row]) -> bool:
    """As in a table of 'win' and 'loss' under those names, where a row that equals the header is just a row."""
    names = set(headings)
    having = (row for row in body if not names.isdisjoint(row) and not repeats_header(row, headings))
    return names <= {cell for row in having for cell in row}


def find_header(rows: Sequence[Row], source: str, options: ReadOptions) -> Header:
    """`rows` are the first ones, and not all blank."""
    width = usual_width(rows)
    limits.check(width, limits.COLUMNS, f"{source}: the number of columns", "columns")
    expected = options.expected.names if options.expected else ()
    numeric = _numeric_columns([row for row in rows if len(row) == width], width)
    start, is_known = _first_row(rows, width, numeric, () if options.header is False else expected)
    first, body = rows[start], [row for row in rows[start + 1 :] if len(row) == width]
    has_header, doubt = True if options.header is None and is_known else options.header, ""
    if has_header is None:
        has_header, doubt = _judged(first, body, numeric, bool(expected))
    if not has_header:
        # Without a header a thin row may be data, so only rows of another width count as titles.
        start = next((at for at, row in enumerate(rows) if len(row) == width), 0)
        names = list(expected) if len(expected) == width else numbered(width)
        return Header(names, _titles(rows[:start]), doubt, start)
    headings = [*first, *[""] * (width - len(first))]
    if len(first) == width - 1 and any(row[-1].strip() for row in body):
        headings, doubt = _with_one_more(first, body)
    has_units = start + 1 < len(rows) and _is_units(rows[start + 1], numeric, is_alone=len(body) == 1)
    own = [Aside.HEADER, Aside.UNITS] if has_units else [Aside.HEADER]
    return Header(headings, _titles(rows[:start]) + own, doubt, start)


def is_numeric(cell: str) -> bool:
    digits = split_unit(tidy(cell).lstrip("<>≤≥=~ "))[0].lower().replace("e-", "", 1).replace("e+", "", 1)
    digits = digits.strip("()+-−")
    return digits.translate(dict.fromkeys(map(ord, ".,' "))).replace("e", "", 1).isdigit() and digits[0] != "e"


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _titles(rows: Sequence[Row]) -> list[Aside]:
    return [Aside.TITLE if _filled(row) else Aside.BLANK for row in rows]


def _numeric_columns(rows: Sequence[Row], width: int) -> list[int]:
    def holds_numbers(at: int) -> bool:
        cells = [row[at] for row in rows[1:][-_LAST_ROWS:] if not (is_blank(row[at]) or is_unit(row[at]))]
        return 2 * sum(map(is_numeric, cells)) > len(cells)

    return list(filter(holds_numbers, range(width)))


def _first_row(rows: Sequence[Row], width: int, numeric: Sequence[int], expected: Row) -> tuple[int, bool]:
    """Where the titles end, and whether the row there has the `expected` names."""

    def has_numbers(row: Row) -> bool:
        return any(is_numeric(row[at]) for at in numeric if at < len(row))

    def is_title(at: int) -> bool:
        row = rows[at]
        if not _filled(row) or (len(row) != width and row[0].startswith("#")):
            return True
        if _filled(row) == width - 1 > 1 and any(map(has_numbers, rows[at + 1 : at + 2])):
            return False  # a header that lacks one name
        is_thin = _filled(row) <= (width + 1) // 2
        return is_thin and (len(row) < width - 1 or (width > 2 and not has_numbers(row)) or len(row) == 1 < width)

    keys = set(map(name_key, expected))
    for at, row in enumerate(rows[:_MOST_TITLES]):
        if keys and shares_names(row, keys):
            return at, True
        if len(row) == width and not is_title(at) and (has_numbers(row) or not numeric):
            break  # data, so a later header is only a repeat
    return next((at for at in range(len(rows[:_MOST_TITLES])) if not is_title(at)), 0), False


def _with_one_more(names: Row, body: Sequence[Row]) -> tuple[list[str], str]:
    """R and pandas write no name above the names of the rows, which all differ."""
    if len({row[0] for row in body}) == len(body):
        return ["", *names], f"the header is one name short, so {quoted(names[0])} was taken for the second column's"
    return [*names, ""], "the header is one name short, so the last column was left without one"


def _is_units(row: Row, numeric: Sequence[int], is_alone: bool) -> bool:
    """Units over columns of numbers, with a dash where one has none. The first row of a live stream `is_alone`."""
    filled = {at: cell.strip() for at, cell in enumerate(row) if cell.strip()}
    if not filled or not all(cell == "-" or is_unit(cell) for cell in filled.values()):
        return False
    if set(filled.values()) == {"-"}:  # a row of missing values would have dashes in its other columns too
        return 1 < len(filled) < len(row) and (is_alone or list(filled) == list(numeric))
    return is_alone or any(filled.get(at, "-") != "-" for at in numeric)


def _judged(first: Row, body: Sequence[Row], numeric: Sequence[int], has_fallback: bool) -> tuple[bool, str]:
    """Whether the row holds names, and what to say if that is a close call."""
    body = [row for row in body if row[1:] != first[1:] or len(row) == 1]  # joined files repeat their header
    if not body:
        return not has_fallback and not any(map(is_numeric, first)), ""
    columns = [(cell, [row[at] for row in body]) for at, cell in enumerate(first[: len(body[0])])]
    if not numeric and len(columns) <= _MOST_ODD_WORDS and all(_is_one_more_word(*column) for column in columns):
        if any(_is_a_name(cell) or len(cell) == 1 for cell in first):
            return True, ""
        return False, f"it was read as a row; if it holds the names, pass {option('header=True', '--header')}"
    numbers = [tidy(cell) for at, (cell, _) in enumerate(columns) if at in numeric and is_numeric(cell)]
    others = [
        at for at, (cell, _) in enumerate(columns) if not (is_blank(cell) or (at in numeric and is_numeric(cell)))
    ]
    votes = sum(_vote(*columns[at], is_above_numbers=at in numeric) for at in others)
    words = [first[at] for at in others if at in numeric]
    if len(words) > 1 == len(set(words)) and not _is_a_name(words[0]) and any(cell in below for cell, below in columns):
        return False, ""  # one word in place of every number, beside a usual value
    if _are_numbered_names(numbers):
        return votes >= 0, ""
    is_counted = len(first) > 2 and [tidy(cell) for cell in first] == list(map(str, range(len(first))))
    return is_counted or votes + _NUMBER_VOTE * len(numbers) > 0, ""


def _vote(cell: str, below: Sequence[str], is_above_numbers: bool) -> float:
    """For the cell being a name."""
    if is_above_numbers and _is_a_name(cell):
        return 2 * _WORD_VOTE
    if is_above_numbers:
        return 0 if _FAULT.fullmatch(cell.strip()) else _WORD_VOTE
    if cell in below or (_form(cell) in map(_form, below) and not any(map(str.isalpha, cell))):
        return 0 if _is_a_name(cell) and 2 * below.count(cell) < len(below) else _VALUE_VOTE
    if _is_a_name(cell):
        return _WORD_VOTE
    return _NEW_VALUE_VOTE if _has_few_values(below) else _FREE_TEXT_VOTE


def _is_a_name(cell: str) -> bool:
    return any(word.removesuffix("s") in _NAME_WORDS or word in _NAME_WORDS for word in words_of(cell))


def _form(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _has_few_values(cells: Sequence[str]) -> bool:
    return len(set(cells)) <= len(cells) / 2


def _is_one_more_word(cell: str, below: Sequence[str]) -> bool:
    """Whether it is a plain word, written as the few words below it are."""

    def style(word: str) -> tuple[bool, bool, bool]:
        return word.isalpha(), word.islower(), word.isupper()

    return style(cell)[0] and cell not in below and _has_few_values(below) and {style(cell)} == set(map(style, below))


def _are_numbered_names(numbers: Sequence[str]) -> bool:
    """Years, wavelengths, or the 0, 1, 2 that pandas writes."""
    if len(numbers) < 2 or not all(cell.isdecimal() and len(cell) < 9 for cell in numbers):
        return False
    steps = {after - before for before, after in pairwise(map(int, numbers))}
    is_series = len(steps) == 1 and steps != {0} and len(numbers) > 3
    return is_series or (steps == {1} and (numbers[0] == "0" or len(numbers[0]) == 4))
