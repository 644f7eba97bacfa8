"""All the members of the detector that need no label. Each casts a vote on how odd a row is."""

from typing import NamedTuple

import numpy as np

from oddrow.maths.arrays import Array, namespace
from oddrow.maths.params import Params
from oddrow.methods.detector import settings
from oddrow.methods.detector.clouds import Clouds, Nearest
from oddrow.methods.detector.columns import Reading
from oddrow.methods.detector.cores import fit_cores
from oddrow.methods.detector.counts import (
    CELL_SIGNS,
    PAIR_SIGNS,
    Pairing,
    Signs,
    fit_cell_signs,
    fit_pair_signs,
    ranks_from,
)
from oddrow.methods.detector.settings import DIRECTIONS, RANK, RIDGE
from oddrow.methods.detector.views import View

_DISTANCES = ("centre", "nearest", *(f"core {number}" for number, _ in enumerate(settings.CORE_SHARES, 1)))
# The names of the votes, in their order.
VOTES = (
    *(f"{sign}, {pooled}" for pooled in ("summed", "largest") for sign in CELL_SIGNS),
    *(f"{sign}, largest" for sign in PAIR_SIGNS),
    *(f"{view}, {measure}" for view in ("values", "ranks") for measure in _DISTANCES),
)


class Panel(Params, frozen=True):
    """The distances in one view of the rows."""

    view: View
    centre: Nearest  # one cloud in all directions, which sees every straight relation between columns
    groups: Nearest  # the fine clouds, then each core's

    def __call__(self, values: Array) -> list[Array]:
        places = self.view(values)
        return [*self.centre(places), *self.groups(places)]


class Members(Params, frozen=True):
    cells: Signs
    pairing: Pairing
    pairs: Signs
    panels: tuple[Panel, Panel]  # by value, and by rank

    def votes(self, reading: Reading) -> Array:
        """(n, votes)."""
        xp, (by_value, by_rank) = namespace(reading.bins), self.panels
        cells, pairs = self.cells(reading.bins), self.pairs(self.pairing(reading.bins))
        counted = [xp.sum(cells, axis=0, dtype=cells.dtype), xp.max(cells, axis=0), xp.max(pairs, axis=0)]
        distances = xp.concat([*by_value(reading.softened), *by_rank(ranks_from(cells))], axis=1)
        return xp.concat([*counted, xp.log(distances)], axis=1)

    def is_consistent(self) -> bool:
        pairs = self.pairing.to_squares.shape[1]
        return self.pairs.holds(pairs, len(self.pairs.table) // pairs)


class FittedMembers(NamedTuple):
    for_later_rows: Members
    for_own_rows: Members  # whose votes on the training rows are like those that later rows will get


def fit_members(
    reading: Reading,
    size: int,
    is_zero: np.ndarray,
    is_confirmed: np.ndarray,
    is_clean: bool,
    halvings: int,
    rng: np.random.Generator,
) -> FittedMembers:
    doubted = 0 if is_clean else 1
    cells = fit_cell_signs(reading.bins, size, is_zero, doubted)
    ranks = ranks_from(cells.for_later_rows(reading.bins))
    pairing = Pairing.fit(ranks, size)
    pairs = fit_pair_signs(pairing(reading.bins), doubted)
    panels = _fit_panels([reading.softened, ranks], is_confirmed, is_clean, halvings, rng)
    return FittedMembers(*(Members(one, pairing, other, panels) for one, other in zip(cells, pairs, strict=True)))


def _fit_panels(
    tables: list[np.ndarray], is_confirmed: np.ndarray, is_clean: bool, halvings: int, rng: np.random.Generator
) -> tuple[Panel, Panel]:
    views = [View.fit(values, rng) for values in tables]
    places = [view(values) for view, values in zip(views, tables, strict=True)]
    least = settings.ROWS_TO_HALVE if is_clean else settings.UNCHECKED_ROWS_TO_HALVE
    panels = []
    for view, each, cores in zip(views, places, fit_cores(places, is_confirmed, least, rng), strict=True):
        whole, fine = Clouds.fit(each, 0, RIDGE, rng), Clouds.fit(each, halvings, RIDGE, rng, least).narrowed()
        panels.append(Panel(view, Nearest.of([whole], RANK), Nearest.of([fine, *cores], DIRECTIONS)))
    return panels[0], panels[1]
