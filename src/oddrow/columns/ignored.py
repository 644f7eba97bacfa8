"""Columns that say nothing about what is normal: identifiers, counters, and time since a start."""

from typing import ClassVar, Self

import numpy as np

from oddrow.columns.codec import AS_ASKED, Codec
from oddrow.columns.survey import MOSTLY, Survey
from oddrow.tables.names import IDENTIFIER_WORDS, words_of

IDENTIFIER, ROW_COUNTER, OUR_OUTPUT = "identifier", "row counter", "written by Oddrow"
SINCE_A_START, ENTITY = "time since a start", "each row is judged with the earlier rows that share this value"

_FEWEST_FOR_UNIQUENESS = 10
_CLOCK_WORDS = {"ts", "time", "timestamp", "t", "tick", "elapsed", "uptime"}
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
    if _CLOCK_WORDS.intersection(words) and survey.is_rising:
        return SINCE_A_START
    if not survey.is_whole:
        return None
    distinct = 1 + np.count_nonzero(values[1:] != values[:-1])
    if distinct == len(values) >= _FEWEST_FOR_UNIQUENESS:
        # Measurements this dense would have met twice by now, as birthdays do.
        span = high - low + 1
        if span == distinct or distinct**2 > 40 * span:
            return ROW_COUNTER
    is_named_so = words[-1] in IDENTIFIER_WORDS or " ".join(words) in _COUNTER_NAMES
    return IDENTIFIER if is_named_so and distinct > MOSTLY * len(values) else None


def _fault_of_text(survey: Survey) -> str | None:
    if survey.filled < _FEWEST_FOR_UNIQUENESS or survey.are_addresses:
        return None
    if words_of(survey.name)[-1] in IDENTIFIER_WORDS:
        return IDENTIFIER if survey.distinct > survey.filled / 2 else None
    # Codes such as 'INV/2024/0017' differ in their digits alone, as do some URLs, which are worth reading.
    form, *others = survey.forms
    are_codes = survey.are_tokens or not (others or form.startswith(("/", "http")) or form.count(" ") > 1)
    return IDENTIFIER if are_codes and survey.distinct > MOSTLY * survey.filled else None
