"""A one-class SVM with an RBF kernel."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths.arrays import Array, log_sum_exp, squared_norm
from oddrow.maths.clustering import centres_layer
from oddrow.maths.layers import Dense
from oddrow.maths.params import single_precision
from oddrow.methods.base import Fitted, MethodParams, Recipe, Rows
from oddrow.methods.scaling import InputStyle, Scaling


class OcsvmParams(MethodParams, frozen=True):
    support: Dense
    log_alpha: Annotated[Array, "support_vectors"]
    gamma: float

    def score(self, rows: Array) -> Array:
        """−log Σ_i α_i exp(−γ‖x − x_i‖²). It ranks rows as the SVM does, and does not flatten far away."""
        return self.gamma * squared_norm(rows) - log_sum_exp(self.log_alpha - self.gamma * self.support(rows))

    def is_consistent(self) -> bool:
        return self.log_alpha.shape == self.support.bias.shape


@dataclass(frozen=True, kw_only=True)
class Ocsvm(Recipe):
    """scikit-learn's one-class SVM with an RBF kernel, on a sample of at most `max_rows` rows.

    Its support vectors are training rows, so unlike every other model here, its file holds some.
    """

    nu: float = 0.1
    max_rows: int = 10_000
    scaling: Scaling = "standard"

    params_type = OcsvmParams

    def __post_init__(self) -> None:
        refuse_unless(0 < self.nu < 1 and self.max_rows > 1, "nu must lie between 0 and 1, and max_rows be 2 or more")

    @property
    def input_style(self) -> InputStyle:
        return InputStyle(self.scaling)

    def fit(self, rows: Rows, rng: np.random.Generator, verbose: bool) -> Fitted:
        from sklearn.svm import OneClassSVM

        sample = rng.permutation(rows.ordinary)[: self.max_rows]
        gamma = 1 / max(float(sample.var(axis=0).sum()), 1e-6)
        machine = OneClassSVM(nu=self.nu, gamma=gamma).fit(sample)
        support = centres_layer(machine.support_vectors_)
        return Fitted(single_precision(OcsvmParams(support, np.log(machine.dual_coef_[0]), gamma)))
