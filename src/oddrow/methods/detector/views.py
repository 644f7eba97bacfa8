"""Ways to rescale a row's columns. Each makes other rows look near."""

from typing import Annotated, Literal

import numpy as np

from oddrow.maths.arrays import Array, namespace
from oddrow.maths.layers import Standardiser
from oddrow.maths.params import Params, single_precision
from oddrow.maths.robust import typical_deviation

ViewKind = Literal["standard", "range", "soft", "soft standard"]

# A column's scale is deviation ** power · range ** (1 − power).
_POWERS: dict[ViewKind, float] = {"standard": 1.0, "range": 0.0, "soft": 0.5, "soft standard": 1.0}
_KNEE = 2.0  # typical deviations; asinh bends here
_FLAG_DEVIATION = 0.3  # or one rare category would outweigh all numbers


class Softener(Params, frozen=True):
    """Draws long tails in."""

    median: Annotated[Array, "inputs"]
    softness: Annotated[Array, "inputs"]

    def __call__(self, rows: Array) -> Array:
        return namespace(rows).asinh((rows - self.median) * self.softness)


class View(Params, frozen=True):
    softener: Softener | None
    standardiser: Standardiser

    def __call__(self, rows: Array) -> Array:
        return self.standardiser(rows if self.softener is None else self.softener(rows))


def fit_view(kind: ViewKind, rows: np.ndarray, is_flag: np.ndarray) -> View:
    softener = None
    if kind.startswith("soft"):
        median, typical = typical_deviation(rows)
        softener = Softener(median, 1 / (_KNEE * np.where(typical > 1e-20, typical, 1)))
        rows = softener(rows)
    deviation, extent = rows.std(axis=0), np.ptp(rows, axis=0)
    scale = deviation ** _POWERS[kind] * extent ** (1 - _POWERS[kind])
    if kind == "standard":
        scale = np.where(is_flag, np.maximum(scale, _FLAG_DEVIATION), scale)
    varies = extent > 0
    scale = np.where(varies & (scale > 1e-20), scale, 1)
    # On average a varying column then has variance 1, which gives the ridges their meaning.
    typical_size = np.sqrt(np.mean((deviation / scale)[varies] ** 2)) if varies.any() else 1
    gain = 1 / (scale * max(typical_size, 1e-6))
    return single_precision(View(softener, Standardiser(rows.mean(axis=0), gain)))
