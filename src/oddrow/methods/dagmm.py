"""DAGMM (Zong et al., 2018): an autoencoder and a mixture over its code and errors, trained together."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths import mixture
from oddrow.maths.arrays import Array, Params, namespace, norm, row_sum, softmax
from oddrow.maths.layers import dense, init_layers, perceptron
from oddrow.methods.features import InputKinds
from oddrow.methods.network import Batch, Network, Stage, Terms

_CHUNK = 4800


def describe(rows: Array, code: Array, rebuilt: Array, relative: bool) -> tuple[Array, Array]:
    """z = [code, cos(x, x′), ‖x − x′‖], the last divided by ‖x‖ if `relative`; and ‖x − x′‖."""
    xp = namespace(rows)
    length, distance = norm(rows), norm(rows - rebuilt)
    # The small term keeps an all-zero row's features, and their gradients, of ordinary size.
    cosine = row_sum(rows * rebuilt) / (length * norm(rebuilt) + 1e-3)
    feature = distance / (length + 1e-3) if relative else distance
    return xp.concat([code, cosine[:, None], feature[:, None]], axis=1), distance


def summarise(params: Params, rows: Array) -> Array:
    code = perceptron(params["encoder"], rows)
    return describe(rows, code, perceptron(params["decoder"], code), relative=True)[0]


def score(params: Params, rows: Array) -> Array:
    return mixture.energy(params["mixture"], summarise(params, rows))


@dataclass(frozen=True, kw_only=True)
class Dagmm(Network):
    n_components: int = 4
    estimation_size: int = 10
    dropout: float = 0.5
    energy_weight: float = 0.1
    covariance_weight: float = 0.005

    # Faster steps fit the rare normal rows so well that the energy tells less.
    usual_learning_rate: ClassVar[float] = 2e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unless(
            self.n_components > 0 and self.estimation_size > 0, "n_components and estimation_size must be positive"
        )
        refuse_unless(0 <= self.dropout < 1, "dropout must be at least 0 and below 1")

    @property
    def name(self) -> str:
        return "dagmm"

    @property
    def saturates(self) -> bool:
        return True

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> Params:
        return self.autoencoder(rng, len(kinds.is_binary)) | self.estimation_network(rng)

    def estimation_network(self, rng: np.random.Generator) -> Params:
        return {"estimation": init_layers(rng, (self.sizes[-1] + 2, self.estimation_size, self.n_components))}

    def stages(self) -> list[Stage]:
        return [Stage(("encoder", "decoder", "estimation"))]

    def noise_width(self, width: int) -> int:
        return self.estimation_size

    def loss(self, params: Params, batch: Batch, variant: int) -> Terms:
        code = perceptron(params["encoder"], batch.rows)
        described = describe(batch.rows, code, perceptron(params["decoder"], code), relative=True)
        return self.joint_terms(params, *described, batch.noise)

    def joint_terms(self, params: Params, z: Array, distance: Array, noise: Array) -> Terms:
        xp = namespace(z)
        fitted = self.mixture_of(params, z, noise)
        return {
            "reconstruction": xp.mean(distance**2),
            "energy": self.energy_weight * xp.mean(mixture.energy(mixture.factorise(fitted), z)),
            "covariance": self.covariance_weight * xp.sum(1 / xp.linalg.diagonal(fitted.covariances)),
        }

    def mixture_of(self, params: Params, z: Array, noise: Array | None = None) -> mixture.Mixture:
        """The mixture that the estimation network's memberships imply. `noise` drives its dropout."""
        hidden = namespace(z).tanh(dense(params["estimation"]["0"], z))
        if noise is not None and self.dropout:
            hidden = hidden * (noise > NormalDist().inv_cdf(self.dropout)) / (1 - self.dropout)
        memberships = softmax(dense(params["estimation"]["1"], hidden))
        return mixture.with_ridge(mixture.moments(z, memberships), absolute=1e-6, relative=1e-4)

    def finish(self, params: Params, rows: np.ndarray) -> Params:
        return self.with_final_mixture(params, rows, summarise)

    def with_final_mixture(self, params: Params, rows: np.ndarray, summary: Callable[[Params, Array], Array]) -> Params:
        z = np.concatenate([summary(params, rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK)])
        final = mixture.factorise(self.mixture_of(params, z.astype(float)))
        return {"encoder": params["encoder"], "decoder": params["decoder"], "mixture": final}
