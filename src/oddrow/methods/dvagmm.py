"""DVAGMM (Jiang, Chen, Zhong and Zeng): DAGMM with a variational compression network."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from oddrow.maths.arrays import Array, namespace, row_sum
from oddrow.maths.priors import kl_to_normal
from oddrow.methods.dagmm import Compression, Dagmm, DagmmParams, Joint
from oddrow.methods.networks.batches import Batch, Terms
from oddrow.methods.networks.variational import draw, posterior
from oddrow.methods.scaling import Scaling


class VariationalCompression(Compression, frozen=True):
    is_relative: ClassVar[bool] = False

    def code(self, rows: Array) -> Array:
        """The code's mean, so that scoring draws nothing."""
        return posterior(self.encoder, rows)[0]


class DvagmmParams(DagmmParams, frozen=True):
    compression: VariationalCompression


@dataclass(frozen=True, kw_only=True)
class Dvagmm(Dagmm):
    scaling: Scaling = field(default="auto", compare=False)

    params_type = DvagmmParams

    def compression(self, rng: np.random.Generator, width: int) -> Compression:
        return VariationalCompression(*self.autoencoder(rng, width, outputs_per_code=2))

    def noise_width(self, width: int) -> int:
        return self.sizes[-1] + self.estimation_size

    def loss(self, params: Joint, batch: Batch, variant: int) -> Terms:
        """mean ‖x − x′‖² + mean KL(q ‖ N(0, I)) + λ1 · mean E(z) + λ2 · Σ_k Σ_j 1/Σ_k,jj."""
        size = self.sizes[-1]
        mean, log_variance = posterior(params.compression.encoder, batch.rows)
        code = draw(mean, log_variance, batch.noise[:, :size])
        terms = self.joint_terms(params, batch.rows, code, batch.noise[:, size:])
        return terms | {"kl": namespace(mean).mean(row_sum(kl_to_normal(mean, log_variance)))}
