"""The entities of a log, what to watch in it, and windows that suit its pace."""

import numpy as np
import polars as pl

from oddrow.columns.category import Category
from oddrow.columns.codec import Codec
from oddrow.columns.ignored import IDENTIFIER
from oddrow.columns.instants import DAY
from oddrow.columns.number import Number
from oddrow.columns.survey import ADDRESS
from oddrow.context.events.formats import FAILURE_WORDS, LogFormat, http_failure
from oddrow.context.events.windows import EventWindows, Failure
from oddrow.context.sorted_rows import SortedRows
from oddrow.tables.names import MACHINE_WORDS, words_of

_FEWEST_RETURNS = 0.05  # the share of rows whose entity has been seen before
_MOST_WATCHED, _MOST_AMOUNTS = 2, 8  # columns; each costs time for every row
_FEW_VALUES = 20  # of a column that tells outcomes
_FEWEST_PERIODS = 8  # in a table, for it to be given slower spans
# From the quickest. The first that suits the entities' pace is taken.
_SPANS = ((60.0, 900.0, 14_400.0), (3600.0, DAY, 7 * DAY), (DAY, 7 * DAY, 90 * DAY))

_ACTORS = {"src", "source", "orig", "client", "user", "username", "customer", "account", "card", "caller", "sender"}
_ACTORS |= {"saddr", "srcip", "remote", "employee", "member", "login", "cardholder", "principal", "payer"}
_PARTNERS = {"dst", "dest", "destination", "resp", "server", "target", "merchant", "vendor", "supplier", "recipient"}
_PARTNERS |= {"daddr", "dstip", "payee", "receiver"}
_NOT_ENTITIES = {"type", "kind", "agent", "country", "category", "class", "status", "group"}  # as a name's last word
_NOT_ENTITIES |= {"port", "p", "sport", "dport"}


def entities_of(rows: SortedRows, columns: list[Codec]) -> tuple[str, ...]:
    """Who acts, and upon whom: told by name, or by holding network addresses."""

    def returns(column: Codec) -> bool:
        cells = rows.frame[column.name].drop_nulls()
        return 2 * len(cells) > rows.frame.height and cells.n_unique() < (1 - _FEWEST_RETURNS) * len(cells)

    def named(words: set[str]) -> list[str]:
        return [one.name for one in fit if words.intersection(words_of(one.name))]

    fit = [
        column
        for column in columns
        if (
            column.role == Category.role or column.why == IDENTIFIER or _is_one_word_of(column, _ACTORS | MACHINE_WORDS)
        )
        and words_of(column.name)[-1] not in _NOT_ENTITIES
        and returns(column)
    ]
    addresses = [one.name for one in fit if isinstance(one, Category) and _holds_addresses(one)]
    partners = named(_PARTNERS)
    actors = [name for name in named(_ACTORS) + addresses + named(MACHINE_WORDS) if name not in partners]
    # Of 'src_ip' and 'user', the address acts: one source tries many users.
    actors.sort(key=lambda name: name not in addresses)
    partners += [name for name in addresses if name not in actors[:1] and not _ACTORS.intersection(words_of(name))]
    return tuple(dict.fromkeys(actors[:1] + partners[:1]))


def _holds_addresses(column: Category) -> bool:
    commonest = [value for value in column.values[:_FEW_VALUES] if value]
    return 2 * sum(ADDRESS.fullmatch(value) is not None for value in commonest) > len(commonest)


def _is_one_word_of(column: Codec, words: set[str]) -> bool:
    """As a column of numbers called 'user' or 'card' is, but not 'src_bytes'."""
    return isinstance(column, Number) and set(words_of(column.name)) - {"no", "number", "nr"} <= words


def as_events(
    rows: SortedRows, columns: list[Codec], by: tuple[str, ...], amounts: tuple[Number, ...], known: LogFormat | None
) -> EventWindows:
    spans = _spans(rows, by)
    failure = known.failure if known else _failure(rows, columns)
    watched = known.watched if known else _watched(rows, columns, failure)
    watched = watched[:1] + tuple(name for name in watched[1:] if rows.frame[name].n_unique() > 1)
    return EventWindows(
        by=by,
        numbers=tuple(one.name for one in amounts),
        period=spans[1],
        watched=tuple(name for name in watched if name not in by),
        failure=failure,
        spans=spans,
        resolution=rows.resolution,
        reach=max(spans[2], rows.lull),
        chores=known.chores if known and not set(known.watched[:1]) & set(by) else (),
        nouns=known.nouns if known else {},
    )


def _spans(rows: SortedRows, by: tuple[str, ...]) -> tuple[float, float, float]:
    """The long span should hold a few of an actor's rows, and the short one be no finer than the times."""
    gaps = rows.gaps(by[:1]) * rows.sampled
    pace = float(np.quantile(gaps, 0.75)) if len(gaps) else np.inf
    length = np.ptp(np.quantile(rows.times, [0.01, 0.99], method="nearest"))
    choices = [spans for spans in _SPANS if rows.resolution <= spans[0]]
    choices = choices[:1] + [spans for spans in choices[1:] if _FEWEST_PERIODS * spans[1] <= length]
    return next((spans for spans in choices if 4 * pace <= spans[2]), choices[-1])


def _watched(rows: SortedRows, columns: list[Codec], failure: Failure | None) -> tuple[str, ...]:
    """The columns with the most values, but for those that draw a fresh one each time, as source ports do."""
    sizes = {}
    for column in columns:
        words = set(words_of(column.name))
        is_source_port = words & {"sport", "srcport", "spt"} or (words & {"port", "p"} and words & _ACTORS)
        names_things = column.role in ("category", "text") or (column.why == IDENTIFIER and words & _ACTORS)
        if names_things and not is_source_port and not (failure and failure.column == column.name):
            sizes[column.name] = rows.frame[column.name].n_unique()
    ranked = sorted(sizes, key=lambda name: (-sizes[name], name))
    return tuple(name for name in ranked if 1 < sizes[name] < (1 - _FEWEST_RETURNS) * len(rows.times))[:_MOST_WATCHED]


def _failure(rows: SortedRows, columns: list[Codec]) -> Failure | None:
    for column in columns:
        if _is_status(column, rows):
            return http_failure(column.name)
        if column.role == "boolean" and {"success", "succeeded", "ok"}.intersection(words_of(column.name)):
            return Failure(column.name, ("0", "f", "false", "n", "no"))
        values = column.values if isinstance(column, Category) and len(column.values) <= _FEW_VALUES else ()
        if seen := {value.lower() for value in values if FAILURE_WORDS.intersection(words_of(value))}:
            return Failure(column.name, tuple(sorted(FAILURE_WORDS | seen)))
    return None


def _is_status(column: Codec, rows: SortedRows) -> bool:
    """Whether it holds HTTP's status codes."""
    if "status" not in words_of(column.name):
        return False
    codes = rows.frame[column.name].cast(pl.String).cast(pl.Float64, strict=False)
    return bool((codes == 200).any() and codes.is_between(100, 599).all())


def amounts_of(rows: SortedRows, columns: list[Codec]) -> tuple[Number, ...]:
    numbers = [one for one in columns if isinstance(one, Number) and one.role == Number.role]  # and not a boolean
    return tuple(one for one in numbers if not _is_status(one, rows))[:_MOST_AMOUNTS]
