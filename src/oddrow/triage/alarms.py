"""The flagged rows of a chunk, with what is needed to gather them into incidents."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from oddrow.columns.survey import ADDRESS
from oddrow.context.keys import joint, mixed
from oddrow.context.timeline import FittedTimeline, cells_of
from oddrow.engine.scoring import Scored
from oddrow.model.fitted import FittedModel
from oddrow.model.reasons import in_words
from oddrow.tables.cells import shown_as_written

_WIDEST_NAME = 60  # characters


class Alarm(NamedTuple):
    rank: int  # of the row in time order
    time: float
    now: float  # the table's clock
    until: float  # by that clock, how long it keeps its incident open
    subject: int  # a key of the entities that are part of what is unusual
    breadth: int  # how many of its entities are not
    second: int  # where else its incident may be found: by all its entities, or if it has no clear subject, its actor
    who: str
    score: float
    reasons: str
    place: str


@dataclass(frozen=True)
class Alarms:
    position: tuple[int, int]  # of the chunk
    rows: np.ndarray  # the flagged ones
    found: list[Alarm]
    ranks: range | None  # of all the chunk's rows; None unless they follow each other in time
    now: float  # after the chunk

    @classmethod
    def of(cls, model: FittedModel, scored: Scored, with_reasons: bool = True) -> Self:
        """Reasons take most of the time. Only with a timeline can incidents do without them."""
        chunk, rows = scored.chunk, np.flatnonzero(scored.flagged)
        reasons, copies = scored.reasons_of(model, scored.flagged) if with_reasons else ([[]], np.zeros_like(rows))
        texts, named = list(map(in_words, reasons)), chunk.without_folders()
        told = scored.scores[rows].tolist(), [texts[at] for at in copies], [named.place(row) for row in rows]
        if model.timeline is None or chunk.context is None:
            # Without a time, rows belong together if their first reasons are alike.
            causes = [zlib.crc32(repr(own[0].cause).encode()) for own in reasons]
            found = [
                Alarm(0, np.nan, 0, np.inf, causes[at], 0, causes[at], "", score, text, place)
                for at, score, text, place in zip(copies, *told, strict=True)
            ]
            return cls(chunk.position, rows, found, range(0), 0.0)
        found = [Alarm(*own) for own in zip(*_in_time(model, model.timeline, scored, rows), *told, strict=True)]
        ranks = chunk.context["rank"]
        if not len(ranks):
            return cls(chunk.position, rows, found, range(0), np.nan)
        in_order = range(int(ranks[0]), int(ranks[-1]) + 1) if (np.diff(ranks) == 1).all() else None
        return cls(chunk.position, rows, found, in_order, float(chunk.context["now"][-1]))


def _in_time(model: FittedModel, timeline: FittedTimeline, scored: Scored, rows: np.ndarray) -> list[list[object]]:
    """The fields of each alarm, up to `who`."""
    assert scored.chunk.context is not None
    windows, context = timeline.windows, scored.chunk.context[rows]
    keys, now = context["keys"][:, : len(windows.by)], np.nan_to_num(context["now"])
    is_subject, is_clear = timeline.subjects(context, scored.features[rows, : model.scorer.signal_count])
    # A wild time must not stretch the incident of the rows around it.
    is_wild = (np.abs(context["time"] - now) > windows.reach).astype(np.uint64)

    def key_of(is_used: np.ndarray) -> np.ndarray:
        entities = np.where(is_used, keys | np.uint64(1), np.uint64(2))  # so that even a blank entity is one
        return mixed(joint(entities, tuple(range(len(windows.by)))) + is_wild)

    breadths = (~is_subject).sum(axis=1)
    seconds = key_of((is_clear | (breadths > 0))[:, None] | (np.arange(len(windows.by)) == 0))
    cells = {name: cells_of(scored.chunk, name).gather(rows).to_list() for name in windows.by}
    who: list[object] = [_who(cells, row, own) for row, own in enumerate(is_subject.tolist())]
    fields = (
        context["rank"],
        context["time"],
        now,
        now + windows.patience(context),
        key_of(is_subject),
        breadths,
        seconds,
    )
    return [*(field.tolist() for field in fields), who]


def _who(cells: dict[str, list[object]], row: int, is_subject: list[bool]) -> str:
    """As in 'a', 'a -> b' or 'any -> b'."""
    names = [
        _named(name, cells[name][row]) if is_own else "any" for name, is_own in zip(cells, is_subject, strict=True)
    ]
    return " -> ".join(names).removesuffix(" -> any")


def _named(column: str, cell: object) -> str:
    """A bare number would not say what it is."""
    text = shown_as_written(cell)[:_WIDEST_NAME]
    return text if text and (ADDRESS.fullmatch(text) or not text.isdigit()) else f"{column} {text or 'blank'}"
