"""A row's place among the others, with all columns on one scale."""

from typing import Annotated, Self

import numpy as np

from oddrow.maths import clustering
from oddrow.maths.arrays import Array, namespace, product, squared_norm
from oddrow.maths.layers import Standardiser
from oddrow.maths.params import Params, single_precision
from oddrow.methods.detector.settings import RANK, ROUNDING, TINY

# After its coordinates, a place holds these and a 1, so that one product gives its squared distance from any point.
INSIDE, OUTSIDE = -3, -2


class View(Params, frozen=True):
    """The mean row lies 1 from the centre. A wide table is cut to its main axes."""

    standardiser: Standardiser
    axes: Annotated[Array | None, "viewed rank"]
    rounding: float = ROUNDING

    def __call__(self, values: Array) -> Array:
        """Places: the coordinates, the squared length along the axes and outside them, and 1."""
        xp, scaled = namespace(values), self.standardiser(values)
        coordinates = scaled if self.axes is None else product(scaled, self.axes)
        inside = squared_norm(coordinates)[:, None]
        whole = inside if self.axes is None else squared_norm(scaled)[:, None] * (1 + self.rounding)
        return xp.concat([coordinates, inside, whole - inside, xp.ones_like(inside)], axis=1)

    @classmethod
    def fit(cls, values: np.ndarray, rng: np.random.Generator) -> Self:
        # By its deviation alone, a column that is seldom set would outweigh all others whenever it is.
        deviation = values.std(axis=0)
        scale = np.sqrt(deviation * np.ptp(values, axis=0))
        scale = np.where(scale > TINY, scale, 1)
        size = max(float(np.linalg.norm(deviation / scale)), TINY)
        standardiser = single_precision(Standardiser(values.mean(axis=0), 1 / (scale * size)))
        if values.shape[1] <= RANK:
            return cls(standardiser, None)
        return single_precision(cls(standardiser, clustering.principal_axes(standardiser(values), RANK, rng)))


def coordinates_of(places: Array) -> Array:
    return places[:, :INSIDE]
