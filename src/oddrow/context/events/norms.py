"""What is usual in a log, for each entity and among its peers.

Everything is counted by period and not by row, so a flood is one busy period, however many rows it has.
"""

from typing import Annotated, Self

import numpy as np
import polars as pl

from oddrow.context.events.windows import EventWindows
from oddrow.context.keys import BLANK, joint
from oddrow.context.lookup import Lookup
from oddrow.context.windows import Context
from oddrow.maths.arrays import Array
from oddrow.maths.params import Params

_PEERS_BELOW = 0.9  # the share of all entities' periods whose peak is within the peers' usual one
_HIGH = 0.9  # the quantile of an entity's amounts that gives their spread
_FAR_TAIL, _SPREADS_IN_TAIL, _LEAST_SPREAD = 0.995, 4.0, 0.05


def periods_of(windows: EventWindows, context: Context) -> np.ndarray:
    return np.nan_to_num(context["time"] // windows.period).clip(-1e15, 1e15).astype(np.int64)


def counted_by(windows: EventWindows) -> dict[tuple[int, ...], list[int]]:
    """The places of the measures that have a usual peak, by whose they are."""
    places: dict[tuple[int, ...], list[int]] = {}
    for place, measure in enumerate(windows.measures[:-1]):
        places.setdefault(measure.who, []).append(place)
    return places


class Peaks(Params, frozen=True):
    """The highest that some measures usually go, as log(1 + measure)."""

    own: Lookup  # for each entity: its periods, and its highest peaks
    kin: Lookup  # for each kind of row, such as those to one port: its entities but one, and their usual peaks
    vouched: Lookup  # for each entity with rows that a user confirmed: their number, and their peaks
    peers: Annotated[Array, "measures"]
    prior_periods: float = 1.0  # the peers' peak counts as so many of an entity's own periods

    @classmethod
    def fit(
        cls, entities: np.ndarray, kinds: np.ndarray, periods: np.ndarray, measures: np.ndarray, is_vouched: np.ndarray
    ) -> Self:
        rows = pl.DataFrame(np.log1p(measures), orient="row").with_columns(key=entities, kind=kinds, period=periods)
        by_kind = rows.group_by("key", "kind", "period").max()
        peaks = by_kind.drop("kind").group_by("key", "period").max().drop("period")
        own = peaks.group_by("key").agg(pl.len(), pl.all().max())
        kinds_apart = by_kind.drop("period").rename({"key": "len", "kind": "key"}).group_by("key")
        kin = kinds_apart.agg(pl.col("len").n_unique() - 1, pl.exclude("len").quantile(_PEERS_BELOW, "higher"))
        vouched = (
            rows.filter(pl.Series(is_vouched)).drop("kind", "period").group_by("key").agg(pl.len(), pl.all().max())
        )
        peers = peaks.drop("key").select(pl.all().quantile(_PEERS_BELOW, "higher")).to_numpy()[0]
        return cls(Lookup.of(own), Lookup.of(kin.filter(pl.col("key") != BLANK)), Lookup.of(vouched), peers)

    def of_kin(self, kinds: np.ndarray) -> np.ndarray:
        """(measures, rows): the peers' peaks, or more for a kind that is busier, as name servers are."""
        return np.maximum(self._shrunk(self.kin(kinds), self.peers[:, None]), self.peers[:, None])

    def of_own(self, entities: np.ndarray, of_kin: np.ndarray) -> np.ndarray:
        """A new entity gets those of its kin."""
        return self._shrunk(self.own(entities), of_kin)

    def _shrunk(self, found: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return (found[0] * found[1:] + self.prior_periods * prior) / (found[0] + self.prior_periods)


class FirstUse(Params, frozen=True):
    """How seldom an actor uses a value that it has used as little as this one."""

    actors: Lookup  # each one's uses, a value in a period being one, and how many values it used in just one period
    uses: Lookup  # the periods in which an actor used a value

    @classmethod
    def fit(cls, actors: np.ndarray, pairs: np.ndarray, periods: np.ndarray) -> Self:
        rows = pl.DataFrame({"actor": actors, "key": pairs, "period": periods}).filter(pl.col("key") != BLANK)
        uses = rows.unique().group_by("actor", "key").len()
        totals = uses.group_by(key="actor").agg(pl.sum("len"), once=(pl.col("len") == 1).sum())
        return cls(Lookup.of(totals), Lookup.of(uses.drop("actor")))

    def __call__(self, actors: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Minus the log of Good and Turing's estimate. All is new to a new actor, so it gets 0."""
        (total, once), (periods,) = self.actors(actors), self.uses(pairs)
        return -np.log(np.minimum((once + 1) / (total + 1) * (1 + periods), 1)) * (pairs != BLANK)


class Amounts(Params, frozen=True):
    """The size of each number for its actor, on a scale that is logarithmic past the column's median size."""

    units: Annotated[Array, "numbers"]
    own: Lookup  # for each actor: its rows, the median of each number, and then the high value of each
    peers: Annotated[Array, "both"]
    least_spreads: Annotated[Array, "numbers"]  # from the far tail, as a column that is mostly 0 has no other
    prior_rows: float = 3.0

    @classmethod
    def fit(cls, actors: np.ndarray, numbers: np.ndarray) -> Self:
        sizes = pl.DataFrame(np.abs(numbers), orient="row").select(pl.all().fill_nan(None).replace(0, None).median())
        units = sizes.fill_null(1).to_numpy()[0].astype(np.float32)
        rows = pl.DataFrame(_squeezed(numbers / units), orient="row").fill_nan(None)
        summaries = pl.all().median().name.prefix("median "), pl.all().quantile(_HIGH).name.prefix("high ")
        peers = rows.select(summaries).fill_null(0)
        tails = rows.select(pl.all().quantile(_FAR_TAIL) - pl.all().median()).fill_null(0).to_numpy()[0]
        least_spreads = np.maximum(tails / _SPREADS_IN_TAIL, _LEAST_SPREAD)
        own = rows.with_columns(key=actors).group_by("key").agg(pl.len(), *summaries)
        own = own.with_columns(pl.col(column.name).fill_null(column[0]) for column in peers)
        return cls(units, Lookup.of(own), peers.to_numpy()[0].astype(np.float32), least_spreads.astype(np.float32))

    def usual(self, actors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The median and the spread above it, each (numbers, rows)."""
        count, own = np.split(self.own(actors), [1])
        median, high = np.split((count * own + self.prior_rows * self.peers[:, None]) / (count + self.prior_rows), 2)
        return median, np.maximum(high - median, self.least_spreads[:, None])

    def spreads_above(self, actors: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """`numbers` and the result are (numbers, rows). A blank gets 0."""
        median, spread = self.usual(actors)
        return np.nan_to_num((_squeezed(numbers / self.units[:, None]) - median) / spread)

    def highs(self, actors: np.ndarray) -> np.ndarray:
        """In the columns' own units."""
        high = np.add(*self.usual(actors))
        return np.sign(high) * np.expm1(np.abs(high)) * self.units[:, None]


class EventNorms(Params, frozen=True):
    peaks: tuple[Peaks, ...]  # in the order of `counted_by`
    first_uses: tuple[FirstUse, ...]  # for each keyed column but the actor
    amounts: Amounts | None
    most_failures: float = 0.7  # as log(1 + count): more are never usual among peers, as the peers may be scanners

    @classmethod
    def fit(cls, windows: EventWindows, context: Context, is_vouched: np.ndarray) -> Self:
        keys, measures, periods = context["keys"], context["measures"], periods_of(windows, context)
        actors, actor = joint(keys, windows.actor), windows.actor
        peaks = [
            Peaks.fit(joint(keys, who), _kinds(windows, keys, who), periods, measures[:, at], is_vouched)
            for who, at in counted_by(windows).items()
        ]
        pairs = (joint(keys, (*actor, what)) for what in range(len(actor), len(windows.keyed)))
        amounts = Amounts.fit(actors, measures[:, windows.gap_place + 1 :]) if windows.numbers else None
        return cls(tuple(peaks), tuple(FirstUse.fit(actors, pair, periods) for pair in pairs), amounts)

    def usual_peaks(self, windows: EventWindows, keys: np.ndarray, excused: tuple[str, ...]) -> np.ndarray:
        """(measures, rows), as log(1 + measure). A kind that is not `excused` by habit is held against the peers."""
        usual = np.empty((len(windows.measures) - 1, len(keys)), np.float32)
        for peaks, (who, places) in zip(self.peaks, counted_by(windows).items(), strict=True):
            entities, of_kin = joint(keys, who), peaks.of_kin(_kinds(windows, keys, who))
            of_own, of_vouched = peaks.of_own(entities, of_kin), peaks.vouched(entities)[1:]
            for at, place in enumerate(places):
                kind = windows.measures[place].kind
                prior = np.minimum(peaks.peers[at], self.most_failures) if kind == "failures" else of_kin[at]
                usual[place] = np.maximum(of_own[at] if kind in excused else prior, of_vouched[at])
        return usual


def _kinds(windows: EventWindows, keys: np.ndarray, who: tuple[int, ...]) -> np.ndarray:
    """A partner, and a pair with it, are of the kind that the first watched column says, or else their actor's."""
    if len(windows.by) < 2 or who == windows.actor:
        return np.full(len(keys), BLANK)
    return np.ascontiguousarray(keys[:, len(windows.by) if windows.watched else 0])


def _squeezed(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))
