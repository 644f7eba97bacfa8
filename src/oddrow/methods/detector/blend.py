"""From votes to one score, by slopes that were learnt across many tables. benchmarks/learn_blend.py makes them."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Annotated, Self

import numpy as np

from oddrow.maths.arrays import Array, namespace, product
from oddrow.maths.layers import Standardiser
from oddrow.maths.params import Params, single_precision
from oddrow.methods.detector.settings import BENDS, LEAST_SPREAD


class Blend(Params, frozen=True):
    """The sum of one rising curve for each vote, so a higher vote never lowers a score.

    A curve is straight between its bends. One that steepens lets a member that is sure outweigh many that are calm.
    """

    weight: Annotated[Array, "stretches 1"]  # each vote's first slope, then how much it changes at each bend
    bends: tuple[float, ...] = BENDS

    def __call__(self, votes: Array) -> Array:
        xp = namespace(votes)
        stretches = [votes, *(xp.maximum(votes - bend, 0.0) for bend in self.bends)]
        return product(xp.concat(stretches, axis=1), self.weight)[:, 0]

    @classmethod
    def of(cls, slopes: Array) -> Self:
        """From (stretches, votes)."""
        xp = namespace(slopes)
        return cls(xp.reshape(xp.concat([slopes[:1], slopes[1:] - slopes[:-1]]), (-1, 1)))

    @classmethod
    def learnt(cls, setting: str, names: Sequence[str]) -> Self:
        return single_precision(cls.of(np.array([_slopes()[setting][name] for name in names]).T))


def setting_of(is_clean: bool, has_labels: bool) -> str:
    return ("clean" if is_clean else "unchecked") + (" rows, labels" if has_labels else " rows")


def vote_standardiser(votes: np.ndarray) -> Standardiser:
    """Puts each vote in mean deviations from that of the typical training row."""
    typical = np.median(votes, axis=0)
    return single_precision(Standardiser(typical, 1 / (np.abs(votes - typical).mean(axis=0) + LEAST_SPREAD)))


@cache
def _slopes() -> dict[str, dict[str, list[float]]]:
    return json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
