"""Choosing what to say of a row in a log, and what to chart."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddrow.context.events import words
from oddrow.context.events.lines import SAME_STORY, WORTH_TELLING, lines_of
from oddrow.context.events.norms import EventNorms
from oddrow.context.events.windows import EventWindows, Measure
from oddrow.context.habits import CellOf, Remark, Trace
from oddrow.context.keys import joint
from oddrow.context.windows import Context

_BESIDE_STRONGEST = 0.4  # the share of the row's strongest signal that another needs, to be told too


@dataclass(frozen=True)
class Telling:
    """The functions are those of the habits, and give (anything, rows)."""

    windows: EventWindows
    strengths: Callable[[Context], np.ndarray]  # of the lines that are plainly over the usual
    by_stretch: Callable[[Context, Callable[[EventNorms, Context], np.ndarray]], np.ndarray]
    excused: tuple[str, ...]

    @cached_property
    def _lines(self) -> list[Measure]:
        return lines_of(self.windows)

    def remarks(self, context: Context, cell_of: CellOf) -> list[list[Remark]]:
        lines, (told, is_strong) = self._lines, self._told(context)
        values, usual = self._in_units(context)
        columns = self._oddest_numbers(context)
        rates = {(line.who, line.span): place for place, line in enumerate(lines) if line.kind == "rate"}

        def remark(row: int, place: int, before: list[int]) -> Remark:
            line = lines[place]
            facts = words.Facts(
                cell=lambda name: cell_of(name, row),
                value=float(values[place, row]),
                usual=float(usual[place, row]),
                rows=float(values[rates.get((line.who, line.span), place), row]),
                pause=float(context["measures"][row, self.windows.gap_place]),
                number=self.windows.numbers[columns[row]] if self.windows.numbers else "",
            )
            is_named = any(lines[other].who == line.who for other in before)
            return words.remark(self.windows, line, facts, is_named)._replace(is_strong=bool(is_strong[row]))

        return [[remark(row, place, places[:at]) for at, place in enumerate(places)] for row, places in enumerate(told)]

    def trace(self, context: Context, peak: int) -> tuple[np.ndarray, Trace]:
        lines, (told,) = self._lines, self._told(context[[peak]])[0]
        place = next((place for place in told if lines[place].kind != "first use"), 0)
        entities = joint(context["keys"], lines[place].who)
        rows = np.flatnonzero(entities == entities[peak])
        column = self._oddest_numbers(context[[peak]])[0]
        values, usual = self._in_units(context[rows], column)
        title = words.title(self.windows, lines[place], self.windows.numbers[column] if self.windows.numbers else "")
        return rows, Trace(title, values[place], np.zeros(len(rows)), usual[place])

    def _told(self, context: Context) -> tuple[list[list[int]], np.ndarray]:
        """For each row, the lines to put into words, and whether they are strong.

        There is one of each kind, over the longest span that tells the story.
        """
        lines, strengths = self._lines, self.strengths(context)
        kinds = {line.kind: [at for at, one in enumerate(lines) if one.kind == line.kind] for line in lines}
        detail = np.array([2 * line.span + len(line.who) for line in lines])
        best = np.array([strengths[places].max(axis=0) for places in kinds.values()])
        chosen = np.array(
            [
                np.array(places)[((strengths[places] >= SAME_STORY * top) * (1 + detail[places, None])).argmax(axis=0)]
                for places, top in zip(kinds.values(), best, strict=True)
            ]
        )
        order = np.argsort(-best, axis=0, kind="stable")
        counts = (best >= np.maximum(WORTH_TELLING, _BESIDE_STRONGEST * best.max(axis=0))).sum(axis=0)
        ranked = np.take_along_axis(chosen, order, axis=0).T.tolist()
        told = np.maximum(counts, best.max(axis=0) > 0).tolist()
        return [places[:count] for places, count in zip(ranked, told, strict=True)], counts > 0

    def _oddest_numbers(self, context: Context) -> np.ndarray:
        def above(norms: EventNorms, rows: Context) -> np.ndarray:
            if norms.amounts is None:
                return np.zeros((1, len(rows)))
            numbers = rows["measures"][:, self.windows.gap_place + 1 :].T
            return norms.amounts.spreads_above(joint(rows["keys"], self.windows.actor), numbers)

        return self.by_stretch(context, above).argmax(axis=0)

    def _in_units(self, context: Context, column: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each line's value and usual highest value, (lines, rows). A first use has the periods of earlier use."""
        lines, count = self._lines, len(self.windows.measures) - 1

        def usual_of(norms: EventNorms, rows: Context) -> np.ndarray:
            keys = rows["keys"]
            uses = [one.uses(joint(keys, lines[place].who)) for place, one in enumerate(norms.first_uses, count)]
            highs = [norms.amounts.highs(joint(keys, self.windows.actor))] if norms.amounts else []
            return np.concatenate([np.expm1(norms.usual_peaks(self.windows, keys, self.excused)), *uses, *highs])

        usual, values = self.by_stretch(context, usual_of), np.zeros((len(lines), len(context)))
        values[:count] = context["measures"][:, :count].T
        if self.windows.numbers:
            columns = self._oddest_numbers(context) if column is None else column
            rows = np.arange(len(context))
            values[-1] = context["measures"][rows, self.windows.gap_place + 1 + columns]
            usual[len(lines) - 1] = usual[len(lines) - 1 + columns, rows]
        return values, usual[: len(lines)]
