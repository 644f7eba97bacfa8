"""DAGMM (Zong et al., 2018): an autoencoder and a mixture over its code and errors, trained together."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths import mixture
from oddrow.maths.arrays import Array, namespace, norm, row_sum, softmax
from oddrow.maths.layers import Layers, init_layers, perceptron
from oddrow.maths.params import Params
from oddrow.methods.base import MethodParams
from oddrow.methods.networks.base import Network
from oddrow.methods.networks.batches import Batch, Stage, Terms
from oddrow.methods.scaling import InputKinds, Scaling

_CHUNK = 4800


class Compression(Params, frozen=True):
    encoder: Layers
    decoder: Layers
    smoothing: float = 1e-3  # keeps an all-zero row's z, and its gradients, of ordinary size

    is_relative: ClassVar[bool] = True

    def code(self, rows: Array) -> Array:
        return perceptron(self.encoder, rows)

    def describe(self, rows: Array, code: Array) -> tuple[Array, Array]:
        """z = [code, cos(x, x′), ‖x − x′‖], the last divided by ‖x‖ if `is_relative`; and ‖x − x′‖."""
        rebuilt = perceptron(self.decoder, code)
        length, distance = norm(rows), norm(rows - rebuilt)
        cosine = row_sum(rows * rebuilt) / (length * norm(rebuilt) + self.smoothing)
        error = distance / (length + self.smoothing) if self.is_relative else distance
        return namespace(rows).concat([code, cosine[:, None], error[:, None]], axis=1), distance

    def summarise(self, rows: Array) -> Array:
        return self.describe(rows, self.code(rows))[0]


class Joint(Params, frozen=True):
    """The two networks in training. Scoring needs the mixture that the second implies, and not that network."""

    compression: Compression
    estimation: Layers


class DagmmParams(MethodParams, frozen=True):
    compression: Compression
    density: mixture.Density

    def score(self, rows: Array) -> Array:
        return self.density.energy(self.compression.summarise(rows))


@dataclass(frozen=True, kw_only=True)
class Dagmm(Network[Joint]):
    """DVAGMM without sampling or KL, and with the distance relative to ‖x‖. It takes DVAGMM's parameters."""

    n_components: int = 4
    estimation_size: int = 10
    dropout: float = 0.5
    energy_weight: float = 0.1
    covariance_weight: float = 0.005
    scaling: Scaling = field(default="range", compare=False)

    params_type: ClassVar[type[DagmmParams]] = DagmmParams
    usual_learning_rate = 2e-4  # faster steps fit the rare normal rows so well that the energy tells less

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unless(
            min(self.n_components, self.estimation_size) > 0, "n_components and estimation_size must be positive"
        )
        refuse_unless(0 <= self.dropout < 1, "dropout must be at least 0 and below 1")

    def compression(self, rng: np.random.Generator, width: int) -> Compression:
        return Compression(*self.autoencoder(rng, width))

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> Joint:
        compression = self.compression(rng, len(kinds.is_binary))
        return Joint(compression, init_layers(rng, (self.sizes[-1] + 2, self.estimation_size, self.n_components)))

    def stages(self) -> list[Stage]:
        return [Stage(("compression", "estimation"))]

    def noise_width(self, width: int) -> int:
        return self.estimation_size

    def loss(self, params: Joint, batch: Batch, variant: int) -> Terms:
        return self.joint_terms(params, batch.rows, params.compression.code(batch.rows), batch.noise)

    def joint_terms(self, params: Joint, rows: Array, code: Array, noise: Array) -> Terms:
        xp, (z, distance) = namespace(rows), params.compression.describe(rows, code)
        fitted = self.mixture_of(params, z, noise)
        return {
            "reconstruction": xp.mean(distance**2),
            "energy": self.energy_weight * xp.mean(mixture.factorise(fitted).energy(z)),
            "covariance": self.covariance_weight * xp.sum(1 / xp.linalg.diagonal(fitted.covariances)),
        }

    def mixture_of(self, params: Joint, z: Array, noise: Array | None = None) -> mixture.Mixture:
        """The mixture that the estimation network's memberships imply. `noise` drives its dropout."""
        first, second = params.estimation
        hidden = namespace(z).tanh(first(z))
        if noise is not None and self.dropout:
            hidden = hidden * (noise > NormalDist().inv_cdf(self.dropout)) / (1 - self.dropout)
        return mixture.with_ridge(mixture.moments(z, softmax(second(hidden))), absolute=1e-6, relative=1e-4)

    def finish(self, params: Joint, rows: np.ndarray) -> DagmmParams:
        chunks = (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
        z = np.concatenate([params.compression.summarise(chunk) for chunk in chunks])
        return self.params_type(params.compression, mixture.factorise(self.mixture_of(params, z.astype(float))))
