"""The deep structured energy-based model (Zhai et al., 2016), trained by denoising."""

from dataclasses import dataclass

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths.arrays import Array, Params, namespace, norm, product, row_sum, sigmoid, softplus, squared_norm
from oddrow.maths.layers import dense, init_layers
from oddrow.methods.features import InputKinds
from oddrow.methods.network import Batch, Network, Stage, Terms


def _activations(params: Params, rows: Array) -> list[Array]:
    """Each layer's input to its softplus."""
    inputs = [dense(params["layers"]["0"], rows)]
    for depth in range(1, len(params["layers"])):
        inputs.append(dense(params["layers"][str(depth)], softplus(inputs[-1])))
    return inputs


def energy(params: Params, rows: Array) -> Array:
    """E(x) = ‖x − b‖²/2 − Σ_j h_j(x)."""
    return squared_norm(rows - params["centre"]) / 2 - row_sum(softplus(_activations(params, rows)[-1]))


def energy_gradient(params: Params, rows: Array) -> Array:
    """∇E(x), written out because scoring has no automatic differentiation."""
    pull: Array = 1.0
    for depth, inputs in reversed(list(enumerate(_activations(params, rows)))):
        pull = product(pull * sigmoid(inputs), params["layers"][str(depth)]["weight"].mT)
    return rows - params["centre"] - pull


def reconstruction_error(params: Params, rows: Array) -> Array:
    return norm(energy_gradient(params, rows))


@dataclass(frozen=True, kw_only=True)
class Dsebm(Network):
    noise: float = 0.5
    scoring: str = "energy"

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unless(self.scoring in ("energy", "reconstruction"), "scoring must be energy or reconstruction")

    @property
    def name(self) -> str:
        return f"dsebm-{self.scoring}"

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> Params:
        width = len(kinds.is_binary)
        return {"layers": init_layers(rng, (width, *self.sizes)), "centre": np.zeros(width)}

    def stages(self) -> list[Stage]:
        return [Stage(("layers", "centre"))]

    def noise_width(self, width: int) -> int:
        return width

    def loss(self, params: Params, batch: Batch, variant: int) -> Terms:
        noisy = batch.rows + self.noise * batch.noise
        denoised = noisy - energy_gradient(params, noisy)
        return {"denoising": namespace(noisy).mean(squared_norm(denoised - batch.rows))}
