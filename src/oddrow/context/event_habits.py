"""From a log's measures to signals. Each kind of evidence is put on one scale by itself, for each entity and pair."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from oddrow.context import event_words
from oddrow.context.event_norms import EventNorms, periods_of
from oddrow.context.events import LONG, MIDDLE, SHORT, EventWindows, Measure
from oddrow.context.habits import CellOf, Habits, Lesson, Remark, Trace, stretches_of
from oddrow.context.keys import joint, mixed
from oddrow.context.windows import Context
from oddrow.maths.arrays import Array
from oddrow.maths.surprise import Surprise

# On the scale of surprise. Failures and regularity come as logarithms of a ratio, so theirs also change the unit.
_WEIGHTS = {"rate": 0.8, "fan-out": 1.0, "first use": 0.7, "amount": 1.2, "failures": 4.0, "regularity": 18.0}
_OF_ACTOR, _OF_PARTNER = 1.5, 0.7  # times a pair's rate: a row is seldom to blame for how busy its partner is
_OF_PAIR_IN_SCAN = 1.4  # a scan has met more of the pairs than a model for later rows has
_LEAST_SLOPE = 0.2  # a measure must grow by a fifth for each unit of surprise, however steady it was in training
_FEWEST_KEPT, _BUSY = 10, 0.9  # rows of one entity in one period; and the quantile of such counts that is kept whole
_FAR = 9.0  # a row with signals so strong is taken for an anomaly
_MOSTLY_FAR = 0.5  # of an actor's rows in a period
_WORTH_TELLING, _BESIDE_STRONGEST = 3.0, 0.4  # a signal; and its share of the row's strongest
_PLAINLY_OVER = 0.2  # the least excess that is put into words
_SAME_STORY = 0.75  # of the strongest span's signal, from which a longer span is told instead


def lines_of(windows: EventWindows) -> list[Measure]:
    """The lines of evidence: the measures that have a usual peak, then first uses, and the amount."""
    actor = windows.actor
    uses = [Measure("first use", (*actor, what), LONG, what) for what in range(len(actor), len(windows.keyed))]
    return [*windows.measures[:-1], *uses, *[Measure("amount", actor, LONG)] * bool(windows.numbers)]


def signals_of(windows: EventWindows) -> dict[tuple[str, tuple[int, ...]], list[int]]:
    """A signal is the strongest of the lines of one kind for one entity.

    A partner's rate is often all one pair's, and must not count twice. First uses are all one signal too.
    """
    groups: dict[tuple[str, tuple[int, ...]], list[int]] = {}
    for place, line in enumerate(lines_of(windows)):
        is_of_pair = line.kind == "first use" or (line.kind == "rate" and line.who == (1,))
        groups.setdefault((line.kind, windows.pair if is_of_pair else line.who), []).append(place)
    return groups


def typical_rows(windows: EventWindows, context: Context) -> np.ndarray:
    """Of each entity's rows in a period, no more are kept than a busy entity has."""
    chances, periods = np.ones(len(context)), periods_of(windows, context).view(np.uint64)
    for who in dict.fromkeys([windows.actor, *((at,) for at in range(len(windows.by)))]):
        cells = mixed(joint(context["keys"], who)) + periods
        _, groups, sizes = np.unique(cells, return_inverse=True, return_counts=True)
        chances = np.minimum(chances, max(_FEWEST_KEPT, np.quantile(sizes, _BUSY)) / sizes[groups])
    return mixed(context["rank"].view(np.uint64) + np.uint64(1)) / 2.0**64 < chances


class EventHabits(Habits, frozen=True, tag="events"):
    norms: tuple[EventNorms, ...]  # one, or in a scan one for each stretch
    edges: Annotated[Array, "edges"]  # the times between those stretches
    surprise: Surprise
    weights: Annotated[Array, "lines"]
    excused: tuple[str, ...]  # the kinds of evidence that an entity's own habit, or a pair's age, can make usual
    chance_regularity: float = 3.0  # what random gaps often reach
    clear_beat: float = 1.5  # past this excess a beat is certain, and being more exact adds little
    polling_seconds: float = 30.0  # a beat this quick counts half, as programs poll their servers so
    unevenness: float = 1.5  # the middle span's rate counts up to so many times what the short one's would give
    least_amount: float = 0.05  # spreads above the median, below which all amounts are alike

    power: ClassVar[float] = 4.0

    @classmethod
    def fit(cls, windows: EventWindows, lesson: Lesson) -> tuple[Self, np.ndarray]:
        context, lines = lesson.context, lines_of(windows)
        weights = np.array([_weight(windows, line, lesson.for_own_rows) for line in lines])
        # A scan has no earlier days to show that a beat was always there, and a beacon may last the whole file.
        # Nor do failures become a habit, unless the user says that the rows are normal.
        excused = (
            ("rate", "fan-out", "first use")
            + ("regularity",) * (not lesson.for_own_rows)
            + ("failures",) * lesson.is_clean
        )
        habits = cls((), np.zeros(0), Surprise.fit(np.zeros((1, len(lines))), _LEAST_SLOPE), weights, excused)
        excess, tried = np.zeros((len(lines), len(context)), np.float32), []
        for teachers, is_own in lesson.trials(margin=windows.period):
            tried.append(EventNorms.fit(windows, context[teachers], lesson.is_vouched[teachers]))
            excess[:, is_own] = habits._excess(windows, tried[-1], context[is_own])
        surprise = Surprise.fit(excess[:, lesson.is_typical & lesson.may_teach].T, _LEAST_SLOPE)
        if lesson.for_own_rows:
            habits = replace(habits, norms=tuple(tried), edges=stretches_of(context["time"], lesson.is_typical)[0])
        else:
            habits = replace(
                habits, norms=(EventNorms.fit(windows, context[lesson.may_teach], lesson.is_vouched[lesson.may_teach]),)
            )
        habits = replace(habits, surprise=surprise)
        return habits, _strongest(windows, habits._weighed(windows, excess))

    def signals(self, windows: EventWindows, context: Context) -> np.ndarray:
        return _strongest(windows, self._weighed(windows, self._excesses(windows, context)))

    def suspects(self, windows: EventWindows, lesson: Lesson, signals: np.ndarray) -> np.ndarray:
        """And with such a row, the others of its pair in that period, as an attack's first rows look mild."""
        context = lesson.context
        is_far = np.linalg.norm(signals, self.power, axis=1) > _FAR
        periods = periods_of(windows, context).view(np.uint64)

        def shares(who: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
            groups = np.unique(mixed(joint(context["keys"], who)) + periods, return_inverse=True)[1]
            return (np.bincount(groups, rows) / np.bincount(groups))[groups]

        is_spread = is_far & _is_spread(windows, _leads(windows, signals))
        return (shares(windows.pair, is_far) > 0) | (shares(windows.actor, is_spread) > _MOSTLY_FAR)

    def subjects(self, windows: EventWindows, context: Context, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A pair, unless its actor spreads over many, or many actors turn to one other entity."""
        is_subject, leads = np.zeros((len(context), len(windows.by)), bool), _leads(windows, signals)
        is_subject[:, :1] = True
        if len(windows.by) < 2:
            return is_subject, np.ones(len(context), bool)
        is_spread = _is_spread(windows, leads)
        is_of_other = np.any([lead for (kind, who), lead in leads.items() if 1 in who and kind != "first use"], axis=0)
        is_subject[:, 1] = ~is_spread & (is_of_other | ~leads["rate", windows.actor])
        for other in range(1, len(windows.by)):
            is_subject[~is_spread & leads["fan-out", (other,)]] = np.arange(len(windows.by)) == other
        return is_subject, is_spread | is_of_other

    def remarks(self, windows: EventWindows, context: Context, cell_of: CellOf) -> list[list[Remark]]:
        lines, (told, is_strong) = lines_of(windows), self._told(windows, context)
        values, usual = self._in_units(windows, context)
        columns = self._oddest_numbers(windows, context)
        rates = {(line.who, line.span): place for place, line in enumerate(lines) if line.kind == "rate"}

        def remark(row: int, place: int, before: list[int]) -> Remark:
            line = lines[place]
            facts = event_words.Facts(
                cell=lambda name: cell_of(name, row),
                value=float(values[place, row]),
                usual=float(usual[place, row]),
                rows=float(values[rates.get((line.who, line.span), place), row]),
                pause=float(context["measures"][row, windows.gap_place]),
                number=windows.numbers[columns[row]] if windows.numbers else "",
            )
            is_named = any(lines[other].who == line.who for other in before)
            return event_words.remark(windows, line, facts, is_named)._replace(is_strong=bool(is_strong[row]))

        return [[remark(row, place, places[:at]) for at, place in enumerate(places)] for row, places in enumerate(told)]

    def trace(self, windows: EventWindows, context: Context, peak: int) -> tuple[np.ndarray, Trace]:
        lines, (told,) = lines_of(windows), self._told(windows, context[[peak]])[0]
        place = next((place for place in told if lines[place].kind != "first use"), 0)
        entities = joint(context["keys"], lines[place].who)
        rows = np.flatnonzero(entities == entities[peak])
        column = self._oddest_numbers(windows, context[[peak]])[0]
        values, usual = self._in_units(windows, context[rows], column)
        title = event_words.title(windows, lines[place], windows.numbers[column] if windows.numbers else "")
        return rows, Trace(title, values[place], np.zeros(len(rows)), usual[place])

    def _by_stretch(self, context: Context, function: Callable[[EventNorms, Context], np.ndarray]) -> np.ndarray:
        """`function` gives (anything, rows), for rows and the norms that judge them."""
        if len(self.norms) == 1:
            return function(self.norms[0], context)
        stretches = np.searchsorted(self.edges, context["time"])
        parts = [function(norms, context[stretches == at]) for at, norms in enumerate(self.norms)]
        return np.concatenate(parts, axis=1)[:, np.argsort(np.argsort(stretches, kind="stable"))]

    def _excesses(self, windows: EventWindows, context: Context) -> np.ndarray:
        return self._by_stretch(context, partial(self._excess, windows))

    def _excess(self, windows: EventWindows, norms: EventNorms, context: Context) -> np.ndarray:
        """(lines, rows): the log of how many times the usual each measure is."""
        keys, measures = np.asfortranarray(context["keys"]), np.ascontiguousarray(context["measures"].T)
        lines, actors, count = lines_of(windows), joint(keys, windows.actor), len(windows.measures) - 1
        excess = np.empty((len(lines), len(context)), np.float32)
        excess[:count] = np.log1p(measures[:count]) - norms.usual_peaks(windows, keys, self.excused)
        for place, first_use in enumerate(norms.first_uses, count):
            excess[place] = first_use(actors, joint(keys, lines[place].who))
        if norms.amounts:
            above = norms.amounts.spreads_above(actors, measures[windows.gap_place + 1 :])
            excess[-1] = np.log(np.maximum(above.max(axis=0), self.least_amount))

        def failing(who: tuple[int, ...], span: int) -> np.ndarray:
            failures, rows = (measures[lines.index(Measure(kind, who, span))] for kind in ("failures", "rate"))
            return failures / np.maximum(rows, 1)

        # A burst that is over says nothing of what its actor does next.
        middle = lines.index(Measure("rate", windows.actor, MIDDLE))
        going_on = (
            measures[lines.index(Measure("rate", windows.actor, SHORT))]
            * self.unevenness
            * windows.spans[MIDDLE]
            / windows.spans[SHORT]
        )
        excess[middle] -= np.maximum(np.log1p(measures[middle]) - np.log1p(going_on), 0)
        # What a pair has kept up for many hours is no longer news, though fanning out and failing always are.
        lately, in_all = (measures[lines.index(Measure("rate", windows.pair, span))] for span in (MIDDLE, LONG))
        freshness = 1 / (1 + measures[count] * (1 - lately / np.maximum(in_all, 1)))
        for place, line in enumerate(lines):
            if line.kind == "regularity":
                excess[place] = np.minimum(excess[place], np.log1p(measures[place]) - np.log1p(self.chance_regularity))
                excess[place] = self.clear_beat * np.tanh(excess[place] / self.clear_beat)
                excess[place] *= measures[windows.gap_place] / (measures[windows.gap_place] + self.polling_seconds)
            if line.kind in self.excused and line.kind not in ("fan-out", "failures"):
                excess[place] = np.minimum(excess[place], excess[place] * freshness)
            elif line.kind == "failures":
                # By the share that fail. What else a failing actor does, with success, is not to blame.
                share = np.minimum(failing(line.who, line.span), failing(windows.pair, MIDDLE))
                excess[place] = np.maximum(excess[place], 0) * share
        return excess

    def _weighed(self, windows: EventWindows, excess: np.ndarray) -> np.ndarray:
        """Failures and beats keep a scale of their own: where many rows have them, each is no less suspect."""
        lines = self.surprise(excess.T).T
        has_own_scale = [line.kind in ("failures", "regularity") for line in lines_of(windows)]
        lines[has_own_scale] = np.maximum(excess[has_own_scale], 0)
        return lines * self.weights[:, None].astype(np.float32)

    def _told(self, windows: EventWindows, context: Context) -> tuple[list[list[int]], np.ndarray]:
        """For each row, the lines to put into words, and whether they are strong.

        There is one of each kind, over the longest span that tells the story.
        """
        lines, excess = lines_of(windows), self._excesses(windows, context)
        strengths = self._weighed(windows, excess) * (excess > _PLAINLY_OVER)
        kinds = {line.kind: [at for at, one in enumerate(lines) if one.kind == line.kind] for line in lines}
        detail = np.array([2 * line.span + len(line.who) for line in lines])
        best = np.array([strengths[places].max(axis=0) for places in kinds.values()])
        chosen = np.array(
            [
                np.array(places)[((strengths[places] >= _SAME_STORY * top) * (1 + detail[places, None])).argmax(axis=0)]
                for places, top in zip(kinds.values(), best, strict=True)
            ]
        )
        order = np.argsort(-best, axis=0, kind="stable")
        counts = (best >= np.maximum(_WORTH_TELLING, _BESIDE_STRONGEST * best.max(axis=0))).sum(axis=0)
        ranked = np.take_along_axis(chosen, order, axis=0).T.tolist()
        told = np.maximum(counts, best.max(axis=0) > 0).tolist()
        return [places[:count] for places, count in zip(ranked, told, strict=True)], counts > 0

    def _oddest_numbers(self, windows: EventWindows, context: Context) -> np.ndarray:
        def above(norms: EventNorms, rows: Context) -> np.ndarray:
            if norms.amounts is None:
                return np.zeros((1, len(rows)))
            numbers = rows["measures"][:, windows.gap_place + 1 :].T
            return norms.amounts.spreads_above(joint(rows["keys"], windows.actor), numbers)

        return self._by_stretch(context, above).argmax(axis=0)

    def _in_units(
        self, windows: EventWindows, context: Context, column: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each line's value and usual highest value, (lines, rows). A first use has the periods of earlier use."""
        lines, count = lines_of(windows), len(windows.measures) - 1

        def usual_of(norms: EventNorms, rows: Context) -> np.ndarray:
            keys = rows["keys"]
            uses = [one.uses(joint(keys, lines[place].who)) for place, one in enumerate(norms.first_uses, count)]
            highs = [norms.amounts.highs(joint(keys, windows.actor))] if norms.amounts else []
            return np.concatenate([np.expm1(norms.usual_peaks(windows, keys, self.excused)), *uses, *highs])

        usual, values = self._by_stretch(context, usual_of), np.zeros((len(lines), len(context)))
        values[:count] = context["measures"][:, :count].T
        if windows.numbers:
            columns = self._oddest_numbers(windows, context) if column is None else column
            rows = np.arange(len(context))
            values[-1] = context["measures"][rows, windows.gap_place + 1 + columns]
            usual[len(lines) - 1] = usual[len(lines) - 1 + columns, rows]
        return values, usual[: len(lines)]


def _weight(windows: EventWindows, line: Measure, for_own_rows: bool) -> float:
    if line.kind != "rate":
        return _WEIGHTS[line.kind]
    if line.who == windows.pair:
        return _WEIGHTS["rate"] * (_OF_PAIR_IN_SCAN if for_own_rows else 1)
    return _WEIGHTS["rate"] * (_OF_ACTOR if line.who == windows.actor else _OF_PARTNER)


def _leads(windows: EventWindows, signals: np.ndarray) -> dict[tuple[str, tuple[int, ...]], np.ndarray]:
    """For each signal, the rows where it is strong, and about the strongest."""
    bar = np.maximum(_SAME_STORY * signals.max(axis=1), _WORTH_TELLING)
    return dict(zip(signals_of(windows), bar <= signals.T, strict=True))


def _is_spread(windows: EventWindows, leads: dict[tuple[str, tuple[int, ...]], np.ndarray]) -> np.ndarray:
    """Whether the actor turns to many, as a scanner does."""
    none = np.zeros_like(leads["rate", windows.actor])
    return leads.get(("fan-out", windows.actor), none) | leads.get(("failures", windows.actor), none)


def _strongest(windows: EventWindows, lines: np.ndarray) -> np.ndarray:
    return np.array([lines[places].max(axis=0) for places in signals_of(windows).values()], np.float32).T
