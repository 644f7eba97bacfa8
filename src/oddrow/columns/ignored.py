"""Columns that say nothing about what is normal: timestamps, counters, identifiers and free text."""

import re
from typing import ClassVar, Self

import numpy as np

from oddrow.columns.codec import AS_ASKED, Codec
from oddrow.columns.reading import commonest
from oddrow.columns.survey import IDENTIFIER_WORDS, MOSTLY, PROBE, Survey, words_of
from oddrow.tables.cells import text_of

_FEWEST_FOR_UNIQUENESS = 10

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIMESTAMP = re.compile(
    rf"\[?(\w{{3}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{{2,4}}|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ]\d{{2,4}}|{_MONTH} +\d\d?,?|\d\d?:\d\d(:\d\d[.\d]*)?)([ T:].*)?",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(\d{1,3}\.){3}\d{1,3}|[0-9a-f]*(:[0-9a-f]*){2,7}", re.IGNORECASE)
_MAC_ADDRESS = re.compile(r"(\w\w:){5}\w\w")
_TIME_WORDS = {"ts", "time", "timestamp", "date", "datetime", "epoch", "stime", "ltime", "at", "created", "updated"}
_COUNTER_NAMES = {"index", "idx", "row", "no", "unnamed 0", "row number", "serial", "serial number"}


class Ignored(Codec, frozen=True):
    role: ClassVar[str] = "ignored"

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        if survey.chosen:
            why = AS_ASKED if survey.chosen == "ignore" else None
        else:
            why = _fault_of_text(survey) if survey.notation is None else _fault_of_numbers(survey)
        return cls(survey.name, why, survey.spelling) if why else None


def _fault_of_numbers(survey: Survey) -> str | None:
    values, words = survey.numbers, words_of(survey.name)
    if not len(values):
        return None
    low, high = values[0], values[-1]
    if _TIME_WORDS.intersection(words) and any(6e8 * unit < low <= high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return "timestamp"
    if not survey.is_whole:
        return None
    distinct = 1 + np.count_nonzero(values[1:] != values[:-1])
    if distinct == len(values) >= _FEWEST_FOR_UNIQUENESS:
        # Measurements this dense would have met twice by now, as birthdays do.
        span = high - low + 1
        if span == distinct or distinct**2 > 40 * span:
            return "row counter"
    is_named_so = words[-1] in IDENTIFIER_WORDS or " ".join(words) in _COUNTER_NAMES
    return "identifier" if is_named_so and distinct > MOSTLY * len(values) else None


def _fault_of_text(survey: Survey) -> str | None:
    counts, is_blank = survey.counts, survey.spelling.is_blank
    probe = commonest(counts, PROBE).rows()
    texts = [text_of(cell) for cell, _ in probe if not is_blank(cell)]
    filled = int(counts["count"].sum()) - sum(count for cell, count in probe if is_blank(cell))
    distinct = counts.height - (len(probe) - len(texts))

    def mostly(pattern: re.Pattern[str]) -> bool:
        return sum(pattern.fullmatch(text) is not None for text in texts) > MOSTLY * len(texts)

    if mostly(_TIMESTAMP) and not mostly(_MAC_ADDRESS):
        return "timestamp"
    if filled < _FEWEST_FOR_UNIQUENESS or mostly(_ADDRESS):
        return None
    if distinct > filled / 2 and sum(text.count(" ") for text in texts) >= 3 * len(texts):
        return "free text"
    is_named_so = words_of(survey.name)[-1] in IDENTIFIER_WORDS
    return "identifier" if distinct > (0.5 if is_named_so else MOSTLY) * filled else None
