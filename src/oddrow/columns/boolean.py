"""Flags: 0 and 1, or words such as yes and no."""

from collections.abc import Sequence
from typing import ClassVar, Self

from oddrow.columns.codec import UNSEEN, Feature, Range, Suspect, Wording
from oddrow.columns.number import Number
from oddrow.columns.survey import Survey
from oddrow.tables.cells import text_of


class Boolean(Number, frozen=True):
    role: ClassVar[str] = "boolean"

    @classmethod
    def decide(cls, survey: Survey) -> Self | None:
        if survey.notation is None:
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

    def describe(self, suspect: Suspect) -> Wording:
        if suspect.value == UNSEEN:
            return self._describe_unread(suspect.cell)
        if suspect.value in (0, 1):
            return Wording("high" if suspect.value else "low", f"{self.name} {text_of(suspect.cell)} is unusual here")
        return super().describe(suspect)

    def summary(self, usual: Sequence[Range]) -> str:
        return self.why
