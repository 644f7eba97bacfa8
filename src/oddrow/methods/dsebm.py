"""The deep structured energy-based model (Zhai et al., 2016), trained by denoising."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths.arrays import Array, namespace, norm, product, row_sum, sigmoid, softplus, squared_norm
from oddrow.maths.layers import Layers, init_layers
from oddrow.methods.base import MethodParams
from oddrow.methods.networks.base import Network
from oddrow.methods.networks.batches import Batch, Stage, Terms
from oddrow.methods.scaling import InputKinds

Scoring = Literal["energy", "reconstruction"]


class DsebmParams(MethodParams, frozen=True):
    layers: Layers
    centre: Annotated[Array, "inputs"]
    scoring: Scoring

    def _activations(self, rows: Array) -> list[Array]:
        """Each layer's input to its softplus."""
        inputs = [self.layers[0](rows)]
        for layer in self.layers[1:]:
            inputs.append(layer(softplus(inputs[-1])))
        return inputs

    def energy(self, rows: Array) -> Array:
        """E(x) = ‖x − b‖²/2 − Σ_j h_j(x)."""
        return squared_norm(rows - self.centre) / 2 - row_sum(softplus(self._activations(rows)[-1]))

    def energy_gradient(self, rows: Array) -> Array:
        """∇E(x), written out because scoring has no automatic differentiation."""
        pull: Array = 1.0
        for layer, inputs in zip(reversed(self.layers), reversed(self._activations(rows)), strict=True):
            pull = product(pull * sigmoid(inputs), layer.weight.mT)
        return rows - self.centre - pull

    def score(self, rows: Array) -> Array:
        return self.energy(rows) if self.scoring == "energy" else norm(self.energy_gradient(rows))

    def is_consistent(self) -> bool:
        return len(self.centre) == len(self.layers[0].weight)


@dataclass(frozen=True, kw_only=True)
class Dsebm(Network[DsebmParams]):
    """The deep structured energy-based model. `scoring` is "energy" or "reconstruction"."""

    noise: float = 0.5
    scoring: Scoring = "energy"

    params_type = DsebmParams

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unless(self.scoring in get_args(Scoring), "scoring must be energy or reconstruction")

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> DsebmParams:
        width = len(kinds.is_binary)
        return DsebmParams(init_layers(rng, (width, *self.sizes)), np.zeros(width), self.scoring)

    def stages(self) -> list[Stage]:
        return [Stage(("layers", "centre"))]

    def noise_width(self, width: int) -> int:
        return width

    def loss(self, params: DsebmParams, batch: Batch, variant: int) -> Terms:
        noisy = batch.rows + self.noise * batch.noise
        denoised = noisy - params.energy_gradient(noisy)
        return {"denoising": namespace(noisy).mean(squared_norm(denoised - batch.rows))}
