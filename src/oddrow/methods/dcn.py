"""The deep clustering network (Yang et al., 2017): an autoencoder whose codes are drawn to k-means centres."""

from dataclasses import dataclass

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths import clustering
from oddrow.maths.arrays import Array, namespace, squared_norm
from oddrow.maths.layers import Dense, perceptron
from oddrow.methods.networks.batches import Batch, Stage, Terms
from oddrow.methods.pae import FINE_TUNING, Pae, PaeParams

_CLUSTERING, _ALTERNATIONS = -2, 10


class DcnParams(PaeParams, frozen=True):
    centres: Dense

    @property
    def centre_points(self) -> Array:
        return self.centres.weight.T / -2

    def score(self, rows: Array) -> Array:
        return clustering.nearest_distance(self.centres, perceptron(self.encoder, rows))


@dataclass(frozen=True, kw_only=True)
class Dcn(Pae):
    """The deep clustering network, scored by the distance from a row's code to the nearest centre."""

    n_components: int = 4
    cluster_weight: float = 0.1

    params_type = DcnParams

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unless(self.n_components > 0, "n_components must be positive")

    def stages(self) -> list[Stage]:
        pretraining = [stage._replace(share=stage.share / 2) for stage in super().stages()]
        return pretraining + [Stage(("encoder", "decoder"), 0.5 / _ALTERNATIONS, _CLUSTERING)] * _ALTERNATIONS

    def prepare(self, params: PaeParams, rows: np.ndarray, stage: Stage, rng: np.random.Generator) -> PaeParams:
        if stage.variant != _CLUSTERING:
            return params
        codes = perceptron(params.encoder, rows)
        if isinstance(params, DcnParams):
            centres, _ = clustering.group_means(codes, clustering.assign(codes, params.centre_points))
        else:
            centres, _ = clustering.k_means(codes, self.n_components, rng, rounds=20)
        return DcnParams(params.encoder, params.decoder, clustering.centres_layer(centres))

    def loss(self, params: PaeParams, batch: Batch, variant: int) -> Terms:
        if variant != _CLUSTERING:
            return super().loss(params, batch, variant)
        assert isinstance(params, DcnParams)
        xp, codes = namespace(batch.rows), perceptron(params.encoder, batch.rows)
        # JAX's gradient of `min` looks for an equal value, and gives NaN where XLA rounds two copies differently.
        nearest = xp.take(params.centre_points, xp.argmin(params.centres(codes), axis=1), axis=0)
        distance = xp.mean(squared_norm(codes - nearest))
        return super().loss(params, batch, FINE_TUNING) | {"clustering": self.cluster_weight * distance}
