"""Column names: making them distinct, and finding them again when their spelling has drifted."""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from oddrow.errors import InputError, listed, quoted
from oddrow.tables.cells import tidy

RESULT_NAMES = ("anomaly_score", "p_value", "is_anomaly", "reasons")
DETAILS, MODEL_ID, INCIDENT = "reason_details", "oddrow_model_id", "incident"
MARKS = "review_verdict", "silenced_by"
_FURTHER_RESULT = re.compile(rf"({'|'.join([DETAILS, MODEL_ID, INCIDENT, *MARKS])})(_\d+)?")
IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid"}
MACHINE_WORDS = {
    "host",
    "hostname",
    "machine",
    "device",
    "sensor",
    "node",
    "computer",
    "ip",
    "meter",
    "station",
    "unit",
}
_PORT_WORDS = {"port", "sport", "dport", "dsport", "srcport", "dstport", "spt", "dpt"}


def name_key(name: str) -> str:
    return re.sub(r"[\s_.]+", "", tidy(name).casefold())


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]


def is_code_name(name: str) -> bool:
    """Whether whole numbers under this name stand for things, not amounts."""
    words = words_of(name)
    return words[-1] in _PORT_WORDS | IDENTIFIER_WORDS or words[-2:] in (["orig", "p"], ["resp", "p"])


def numbered(count: int) -> list[str]:
    return [f"c{position}" for position in range(1, count + 1)]


def distinct(headings: Iterable[str]) -> list[str]:
    """Trimmed names. A repeat gets '.1', as in pandas, and an empty one its position."""
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for position, heading in enumerate(headings, 1):
        name = stem = heading.strip().lstrip("\ufeff") or f"c{position}"
        while name in names:
            repeats[stem] = repeats.get(stem, 0) + 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return list(names)


@lru_cache(maxsize=32)
def positions(wanted: tuple[str, ...], present: tuple[str, ...]) -> tuple[int | None, ...]:
    """Where each wanted name is: spelled exactly, or else alike but for case, spaces and underscores."""
    exact = {name: position for position, name in enumerate(present)}
    alike: dict[str, list[int]] = {}
    for name in exact.keys() - wanted:
        alike.setdefault(name_key(name), []).append(exact[name])

    def locate(name: str) -> int | None:
        if name in exact:
            return exact[name]
        candidates = alike.pop(name_key(name), [])
        return candidates[0] if len(candidates) == 1 else None

    return tuple(map(locate, wanted))


def find(name: str, present: Sequence[str]) -> str | None:
    (position,) = positions((name,), tuple(present))
    return None if position is None else present[position]


def column_named(name: str, present: Sequence[str]) -> str:
    if (found := find(name, present)) is None:
        raise InputError(f"there is no column {quoted(name)}; the columns are {listed(present, 12)}")
    return found


def _numbered_as(name: str, generation: int) -> str:
    return name if generation == 1 else f"{name}_{generation}"


def _result_names(generation: int) -> list[str]:
    return [_numbered_as(name, generation) for name in RESULT_NAMES]


def free_result_names(present: Sequence[str]) -> list[str]:
    """Names for our output columns that leave every input column as it is."""
    taken = {name.casefold() for name in present}
    return next(names for names in map(_result_names, itertools.count(1)) if taken.isdisjoint(names))


def free_name(stem: str, present: Sequence[str]) -> str:
    """Named apart from the others, so that a user's own `incident` does not rename them all."""
    taken = {name.casefold() for name in present}
    names = (_numbered_as(stem, generation) for generation in itertools.count(1))
    return next(name for name in names if name not in taken)


def earlier_results(present: Sequence[str]) -> list[str]:
    """Columns that Oddrow wrote. A user's own `p_value`, without its companions, is not one."""
    known = set(present)
    generations = map(_result_names, range(1, sum(name.startswith(RESULT_NAMES) for name in known) + 1))
    ours = (names for names in generations if names[0] in known and known.intersection(names[1:3]))
    found = [name for names in ours for name in names if name in known]
    for before, name in itertools.pairwise(present):
        if before in found and _FURTHER_RESULT.fullmatch(name):
            found.append(name)
    return found
