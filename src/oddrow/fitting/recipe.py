"""What the fitting pipeline asks of a method."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from oddrow.maths.arrays import Params
from oddrow.methods.features import Encoding, InputKinds


class Rows(NamedTuple):
    """Features to fit on. `ordinary` rows are unlabelled or confirmed normal."""

    ordinary: np.ndarray
    is_confirmed: np.ndarray
    anomalies: np.ndarray
    kinds: InputKinds


@dataclass(frozen=True)
class Fitted:
    params: Params
    steps: int = 0
    history: dict[str, list[float]] = field(default_factory=dict)


class Recipe(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def encoding(self) -> Encoding: ...

    @property
    def is_stable(self) -> bool:
        """Whether fits are cheap and their scores share one scale, as cross-fitting needs."""

    @property
    def expects_anomalies(self) -> bool:
        """Whether some of the unlabelled rows are taken to be anomalies."""

    def fit(self, rows: Rows, rng: np.random.Generator) -> Fitted: ...
