"""An autoencoder pre-trained layer by layer, then fine-tuned."""

from dataclasses import dataclass

import numpy as np

from oddrow.maths.arrays import Array, Params, namespace, squared_norm
from oddrow.maths.layers import dense, perceptron
from oddrow.methods.features import InputKinds
from oddrow.methods.network import Batch, Network, Stage, Terms

FINE_TUNING = -1


def score(params: Params, rows: Array) -> Array:
    return squared_norm(rows - perceptron(params["decoder"], perceptron(params["encoder"], rows)))


@dataclass(frozen=True, kw_only=True)
class Pae(Network):
    @property
    def name(self) -> str:
        return "pae"

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> Params:
        return self.autoencoder(rng, len(kinds.is_binary))

    def stages(self) -> list[Stage]:
        depth = len(self.sizes)
        layerwise = [Stage((f"encoder.{at}", f"decoder.{depth - 1 - at}"), 0.4 / depth, at) for at in range(depth)]
        return [*layerwise, Stage(("encoder", "decoder"), 0.6, FINE_TUNING)]

    def loss(self, params: Params, batch: Batch, variant: int) -> Terms:
        xp, inputs, last = namespace(batch.rows), batch.rows, len(self.sizes) - 1
        if variant == FINE_TUNING:
            return {"reconstruction": xp.mean(score(params, inputs))}
        for at in range(variant):
            inputs = xp.tanh(dense(params["encoder"][str(at)], inputs))
        code = dense(params["encoder"][str(variant)], inputs)
        rebuilt = dense(params["decoder"][str(last - variant)], code if variant == last else xp.tanh(code))
        return {"reconstruction": xp.mean(squared_norm(inputs - (xp.tanh(rebuilt) if variant else rebuilt)))}
