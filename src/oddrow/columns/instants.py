"""Times in any usual spelling, as seconds since 1970.

A cell's shape (its text with every digit as 0) gives its format, and Polars reads all cells of one format at once.
So a column may mix spellings, and a cell reads the same in any company.
"""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.columns.reading import plain_numbers

DAY = 86_400.0
YEAR = 365.25 * DAY

_LONGEST = 64  # characters
# What goes before a text that lacks a part, and its pattern. 2000 has a 29 February.
_STAND_IN = {"year": ("2000 ", "%Y "), "day": ("01 ", "%d "), "date": ("2000-01-01 ", "%Y-%m-%d ")}
_ZONES = {
    " UTC": "+0000", " GMT": "+0000", " BST": "+0100", " CEST": "+0200", " CET": "+0100", " EEST": "+0300",
    " EET": "+0200", " EST": "-0500", " EDT": "-0400", " CST": "-0600", " CDT": "-0500", " MST": "-0700",
    " MDT": "-0600", " PST": "-0800", " PDT": "-0700", " JST": "+0900", " AEST": "+1000", " AEDT": "+1100",
}  # fmt: skip
_MONTH = r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_CLOCK = re.compile(r"(?<!0)00?:00(?P<seconds>:00(?P<fraction>[.,]0+)?)?(?![0:])(?P<half> ?[ap]m\b)?", re.IGNORECASE)
_PACKED_CLOCK = re.compile(r"(?:(?<=^0{8}[T _-])|(?<=^0{8}))0{6}(?!0)|(?<=^0000-00-00[T _-])00([-.])00\1(?:00)")
_OFFSET = re.compile(r"(?<=[\0 ])(?:[+-]00(?::?00)?(?!0)|Z\b)")
_SEPARATORS = re.compile(r"(?:%[.#]?[a-zA-Z]|[\[\] ,./:_T@-]|\bat\b|(?<=%d)(?:st|nd|rd|th)|[年月日])*")


class Format(NamedTuple):
    pattern: str
    lacks: str = ""  # 'year', 'day' or 'date'


class Instants(NamedTuple):
    seconds: np.ndarray  # NaN where a cell is no time
    lacks: str  # as the commonest format does
    offset: float  # of the commonest zone, in seconds east


def read_instants(cells: pl.Series, is_day_first: bool) -> Instants:
    """A time without a zone counts as UTC. A number is an epoch, in the unit that its size suggests."""
    numbers = plain_numbers(cells)
    seconds = _of_epochs(numbers.to_numpy())
    is_text = numbers.is_null() & cells.is_not_null()
    is_packed = numbers.is_between(1e7, 3e7) | numbers.is_between(1e13, 3e13)  # 20240131, or 20240131093000
    rows = (is_text | (is_packed & (numbers == numbers.floor())).fill_null(False)).arg_true()
    if rows.is_empty():
        return Instants(seconds, "", 0.0)
    texts = _tidied(cells.gather(rows).cast(pl.String).zip_with(is_text[rows], _digits_of(numbers[rows])))
    shapes = _shapes_of(texts)
    formats = {shape: format_of(shape, is_day_first) for shape in shapes.unique().to_list()}
    patterns = shapes.replace_strict(
        {shape: one and one.pattern for shape, one in formats.items()}, return_dtype=pl.String
    )
    groups = pl.DataFrame({"row": rows, "text": texts, "pattern": patterns}).drop_nulls().partition_by("pattern")
    groups.sort(key=lambda group: (-group.height, group["pattern"][0]))
    lacks = {one.pattern: one.lacks for one in formats.values() if one}
    for group in groups:
        pattern = group["pattern"][0]
        read, at = _parsed(group["text"], Format(pattern, lacks[pattern])), group["row"].to_numpy()
        seconds[at] = np.where(np.isnan(read), seconds[at], read)
    if not groups:
        return Instants(seconds, "", 0.0)
    pattern = groups[0]["pattern"][0]
    return Instants(seconds, lacks[pattern], _offset_of(groups[0]["text"]) if "z" in pattern else 0.0)


def has_a_time(texts: list[str]) -> bool:
    """Whether any of a few texts has the shape of one."""
    return any(_formats_of(texts, is_day_first=True))


def depends_on_order(texts: list[str]) -> bool:
    """Whether a few texts would be read differently with days first than with months first."""
    return _formats_of(texts, is_day_first=True) != _formats_of(texts, is_day_first=False)


def _formats_of(texts: list[str], is_day_first: bool) -> list[Format | None]:
    return [format_of(shape, is_day_first) for shape in _shapes_of(_tidied(pl.Series(texts, dtype=pl.String)))]


@lru_cache(maxsize=1024)
def format_of(shape: str, is_day_first: bool) -> Format | None:
    """None unless the shape is that of a date, a time of day, or both."""
    if len(shape) > _LONGEST or "%" in shape or "\0" in shape:
        return None
    clock = _CLOCK.search(shape) or _PACKED_CLOCK.search(shape)
    # The clock is held by a mark while the rest is read, as its digits would pass for the date's.
    rest = (
        shape if clock is None else shape[: clock.start()] + "\0" + _OFFSET.sub("\1", "\0" + shape[clock.end() :])[1:]
    )
    rest, months = re.subn(_MONTH, "\2", re.sub(_WEEKDAY, "\3", rest, flags=re.IGNORECASE), flags=re.IGNORECASE)
    runs = tuple(map(len, re.findall("0+", rest)))
    fields = _date_fields(runs, months, is_day_first, has_clock=clock is not None)
    if fields is None or not (months or _has_date_marks(rest, runs)):
        return None
    remaining = iter(fields)
    pattern = re.sub("0+", lambda _: next(remaining), rest)
    pattern = pattern.translate({0: clock and _clock_pattern(clock), 1: "%#z", 2: "%B", 3: "%A"})
    has_year, has_day = "%y" in pattern.lower(), "%d" in pattern
    lacks = "" if has_year and has_day else "day" if has_year else "year" if has_day else "date"
    # Without a year, a weekday could not be checked against the date.
    is_sound = _SEPARATORS.fullmatch(pattern) and not (lacks and "%A" in pattern)
    return Format(pattern, lacks) if is_sound else None


def _date_fields(runs: tuple[int, ...], months: int, is_day_first: bool, has_clock: bool) -> list[str] | None:
    """What each run of digits is, from their lengths and the number of months named."""
    sizes = "".join("Y" if length == 4 else "n" if length <= 2 else "P" if length == 8 else "?" for length in runs)
    if months:
        known = {"nY": "%d %Y", "Yn": "%Y %d", "nn": "%d %y", "n": "%d", "Y": "%Y"}
        return known[sizes].split() if months == 1 and sizes in known else None
    day_and_month = "%d %m" if is_day_first else "%m %d"
    known = {"Ynn": "%Y %m %d", "nnY": f"{day_and_month} %Y", "nnn": f"{day_and_month} %y", "P": "%Y%m%d"}
    if has_clock:
        known |= {"": "", "nn": day_and_month}
    else:
        known |= {"Yn": "%Y %m", "nY": "%m %Y"}
    return known[sizes].split() if sizes in known else None


def _has_date_marks(rest: str, runs: tuple[int, ...]) -> bool:
    """'1.2.3' is a version, '10 20 30' three numbers, and '2022.5' one."""
    if len(runs) == 2:
        return re.search("00[-/]00", rest) is not None
    return len(runs) < 2 or 4 in runs or re.search(r"00?([/-])00?\1(00)|00\.00\.00", rest) is not None


def _clock_pattern(clock: re.Match[str]) -> str:
    if clock.re is _PACKED_CLOCK:
        return (clock[1] or "").join(["%H", "%M", "%S"])
    seconds = (":%S" if clock["seconds"] else "") + ("%.f" if clock["fraction"] else "")
    return f"%I:%M{seconds}{clock['half'][:-2]}%p" if clock["half"] else f"%H:%M{seconds}"


def _shapes_of(texts: pl.Series) -> pl.Series:
    return texts.str.replace_many(list("123456789"), ["0"])


def _tidied(texts: pl.Series) -> pl.Series:
    """Zones by name as offsets, and a point before fractions of a second."""
    texts = texts.str.strip_chars().str.replace_many(["\u202f", "\u00a0", "  ", "Sept "], [" ", " ", " ", "Sep "])
    if texts.str.contains_any([",", "[", *_ZONES]).any():
        texts = texts.str.replace(r"(:\d\d),(\d)", "${1}.${2}").str.replace(r" (?:UTC|GMT)([+-]\d)", " ${1}")
        texts = texts.str.replace(r"([+-]\d\d:?\d\d) ?[(\[]?[A-Z][A-Za-z /_]+[)\]]?$", "${1}")
        texts = texts.str.replace_many(list(_ZONES), [f" {offset}" for offset in _ZONES.values()])
    return texts


def _digits_of(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.Int64, strict=False).cast(pl.String)


def _parsed(texts: pl.Series, spelled: Format) -> np.ndarray:
    start, start_pattern = _STAND_IN.get(spelled.lacks, ("", ""))
    times = (start + texts).str.to_datetime(start_pattern + spelled.pattern, time_unit="us", strict=False, cache=False)
    return times.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6


def _of_epochs(numbers: np.ndarray) -> np.ndarray:
    """Seconds, milliseconds, microseconds or nanoseconds."""
    per_second = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.abs(numbers))
    return np.where(np.isinf(numbers), np.nan, numbers / per_second)


def _offset_of(texts: pl.Series) -> float:
    """The commonest."""
    offsets = texts.head(1000).str.extract(r":\d\d(?:\.\d+)?(?: ?[AaPp][Mm])? ?([+-]\d\d(?::?\d\d)?)").fill_null("+00")
    sign, *digits = offsets.mode().sort()[0].replace(":", "").ljust(5, "0")
    return int(sign + "1") * (int("".join(digits[:2])) * 3600.0 + int("".join(digits[2:])) * 60.0)


def spelled(seconds: float, pattern: str) -> str:
    """Empty for a time that no calendar has."""
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).strftime(pattern)
    except OverflowError, ValueError:
        return ""
