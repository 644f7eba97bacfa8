"""The two slots that every method fills: a recipe that fits, and the parameters that score."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from oddrow.maths.arrays import Array, namespace
from oddrow.maths.params import Params
from oddrow.methods.scaling import InputKinds, InputStyle


class MethodParams(Params, frozen=True):
    """All that a fitted method is. Its functions use the array API only, so they also run under JAX and ONNX."""

    version: ClassVar[int] = 1  # in model files; raise it, with a migration, when the fields or their meaning change

    def score(self, rows: Array) -> Array:
        """Higher is odder; (n, inputs) to (n,)."""
        raise NotImplementedError

    def likeness(self, rows: Array) -> Array:
        """Positive where labelled anomalies, more than oddness, raise the score. Most methods cannot tell."""
        return namespace(rows).zeros_like(rows[:, 0])


class Rows(NamedTuple):
    """Inputs to fit on. `ordinary` rows are unlabelled or confirmed normal."""

    ordinary: np.ndarray
    is_confirmed: np.ndarray
    is_vouched: np.ndarray  # one of a few confirmed rows, each of which was marked so that its like would pass
    anomalies: np.ndarray
    kinds: InputKinds
    is_assisting: bool = False  # a timeline's signals have the main say, so a coarse, quick model will do


@dataclass(frozen=True)
class Fitted:
    params: MethodParams
    steps: int = 0
    history: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """The fields are the method's settings, which its estimator takes as parameters and a model file records."""

    # Then no training row is set aside as an error. Networks that differ only in this share a compilation.
    assume_clean: bool = field(default=False, compare=False)

    params_type: ClassVar[type[MethodParams]]
    # Those that only old model files hold. All are tagged.
    earlier_params_types: ClassVar[tuple[type[MethodParams], ...]] = ()
    learns_from_anomalies: ClassVar[bool] = False
    fits_quickly: ClassVar[bool] = False  # on one core, so many folds can be fitted, side by side
    has_fixed_scale: ClassVar[bool] = False  # fits on like rows give like scores, without rescaling

    @property
    def input_style(self) -> InputStyle:
        return InputStyle()

    @property
    def expects_anomalies(self) -> bool:
        """Whether some of the unlabelled rows are taken to be anomalies, beyond those with a plain error in a cell."""
        return False

    @abstractmethod
    def fit(self, rows: Rows, rng: np.random.Generator, verbose: bool) -> Fitted: ...
