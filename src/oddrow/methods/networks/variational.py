"""The Gaussian encoder that DVAGMM and the VAEs share."""

from oddrow.maths.arrays import Array, namespace
from oddrow.maths.layers import Layers, perceptron


def posterior(encoder: Layers, rows: Array) -> tuple[Array, Array]:
    """μ(x) and log σ²(x)."""
    outputs, size = perceptron(encoder, rows), encoder[-1].bias.shape[0] // 2
    return outputs[:, :size], outputs[:, size:]


def draw(mean: Array, log_variance: Array, noise: Array) -> Array:
    """z = μ + σ·ε."""
    return mean + namespace(mean).exp(log_variance / 2) * noise
