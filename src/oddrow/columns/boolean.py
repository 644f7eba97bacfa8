"""Flags: 0 and 1, or words such as yes and no."""

from collections.abc import Sequence
from typing import ClassVar, Self

from oddrow.columns.codec import UNSEEN, Expected, Feature, Range, Suspect, Wording
from oddrow.columns.number import Number
from oddrow.columns.survey import Survey
from oddrow.errors import quoted
from oddrow.tables.cells import shown_as_written

_OPPOSITES = {"1": "0", "true": "false", "t": "f", "yes": "no", "y": "n"}
_OPPOSITES |= {false: true for true, false in _OPPOSITES.items()}


class Boolean(Number, frozen=True):
    role: ClassVar[str] = "boolean"

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        if survey.notation is None or survey.declared in ("time", "duration"):
            return None
        is_zero_or_one = survey.is_whole and survey.numbers[0] >= 0 and survey.numbers[-1] <= 1
        if survey.notation.is_truth_words or (is_zero_or_one and not survey.chosen):
            return cls(survey.name, "true or false, or 0 or 1", survey.spelling, survey.notation.unit)
        return None

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature("boolean"),)

    def read(self, cell: object) -> float:
        number = super().read(cell)
        if number is None:
            number = self.spelling.truth_of(cell)
        return UNSEEN if number is None else number

    def describe(self, suspect: Suspect) -> Wording | None:
        if suspect.value == UNSEEN:
            return Wording(
                "unreadable", f"{self.name} {quoted(suspect.cell)} is neither true nor false", Expected("true or false")
            )
        if suspect.value not in (0, 1):
            return super().describe(suspect)
        shown = shown_as_written(suspect.cell)
        other = _opposite(shown)
        if suspect.value not in suspect.usual:
            return Wording(shown, f"{self.name} {shown} (nearly always {other})", Expected(other))
        if all(abs(end - suspect.value) > 0.5 for end in suspect.expected):
            return Wording(shown, f"{self.name} {shown} (expected {other} given the rest)", Expected(other))
        return None

    def summary(self, usual: Sequence[Range]) -> str:
        return self.why


def _opposite(word: str) -> str:
    """In the word's own spelling."""
    other = _OPPOSITES.get(word.casefold(), "otherwise")
    return other.upper() if word.isupper() else other.title() if word.istitle() else other
