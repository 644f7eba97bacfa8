"""DVAGMM (Jiang, Chen, Zhong and Zeng): DAGMM with a variational compression network."""

from dataclasses import dataclass

import numpy as np

from oddrow.maths import mixture
from oddrow.maths.arrays import Array, Params, namespace, row_sum
from oddrow.maths.layers import perceptron
from oddrow.maths.priors import kl_to_normal
from oddrow.methods.dagmm import Dagmm, describe
from oddrow.methods.features import InputKinds
from oddrow.methods.network import Batch, Terms
from oddrow.methods.variational import draw, posterior


def summarise(params: Params, rows: Array) -> Array:
    """z with the code at its mean, so that scoring draws nothing."""
    mean, _ = posterior(params, rows)
    return describe(rows, mean, perceptron(params["decoder"], mean), relative=False)[0]


def score(params: Params, rows: Array) -> Array:
    return mixture.energy(params["mixture"], summarise(params, rows))


@dataclass(frozen=True, kw_only=True)
class Dvagmm(Dagmm):
    @property
    def name(self) -> str:
        return "dvagmm"

    @property
    def saturates(self) -> bool:
        return False

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> Params:
        return self.autoencoder(rng, len(kinds.is_binary), outputs_per_code=2) | self.estimation_network(rng)

    def noise_width(self, width: int) -> int:
        return self.sizes[-1] + self.estimation_size

    def loss(self, params: Params, batch: Batch, variant: int) -> Terms:
        """mean ‖x − x′‖² + mean KL(q ‖ N(0, I)) + λ1 · mean E(z) + λ2 · Σ_k Σ_j 1/Σ_k,jj."""
        size = self.sizes[-1]
        mean, log_variance = posterior(params, batch.rows)
        code = draw(mean, log_variance, batch.noise[:, :size])
        described = describe(batch.rows, code, perceptron(params["decoder"], code), relative=False)
        divergence = namespace(mean).mean(row_sum(kl_to_normal(mean, log_variance)))
        return self.joint_terms(params, *described, batch.noise[:, size:]) | {"kl": divergence}

    def finish(self, params: Params, rows: np.ndarray) -> Params:
        return self.with_final_mixture(params, rows, summarise)
