"""An autoencoder pre-trained layer by layer, then fine-tuned."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oddrow.maths.arrays import Array, namespace, squared_norm
from oddrow.maths.layers import Layers, perceptron
from oddrow.methods.base import MethodParams
from oddrow.methods.networks.base import Network
from oddrow.methods.networks.batches import Batch, Stage, Terms
from oddrow.methods.scaling import InputKinds

FINE_TUNING = -1


class PaeParams(MethodParams, frozen=True):
    encoder: Layers
    decoder: Layers

    def squared_error(self, rows: Array) -> Array:
        return squared_norm(rows - perceptron(self.decoder, perceptron(self.encoder, rows)))

    def score(self, rows: Array) -> Array:
        return self.squared_error(rows)


@dataclass(frozen=True, kw_only=True)
class Pae(Network[PaeParams]):
    """An autoencoder pre-trained layer by layer, scored by its reconstruction error."""

    params_type: ClassVar[type[PaeParams]] = PaeParams

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> PaeParams:
        return PaeParams(*self.autoencoder(rng, len(kinds.is_binary)))

    def stages(self) -> list[Stage]:
        depth = len(self.sizes)
        layerwise = [Stage((f"encoder.{at}", f"decoder.{depth - 1 - at}"), 0.4 / depth, at) for at in range(depth)]
        return [*layerwise, Stage(("encoder", "decoder"), 0.6, FINE_TUNING)]

    def loss(self, params: PaeParams, batch: Batch, variant: int) -> Terms:
        """`variant` is the layer in pre-training."""
        xp, inputs, last = namespace(batch.rows), batch.rows, len(self.sizes) - 1
        if variant == FINE_TUNING:
            return {"reconstruction": xp.mean(params.squared_error(inputs))}
        for layer in params.encoder[:variant]:
            inputs = xp.tanh(layer(inputs))
        code = params.encoder[variant](inputs)
        rebuilt = params.decoder[last - variant](code if variant == last else xp.tanh(code))
        return {"reconstruction": xp.mean(squared_norm(inputs - (xp.tanh(rebuilt) if variant else rebuilt)))}
