"""The Gaussian encoder that DVAGMM and the VAEs share."""

from oddrow.maths.arrays import Array, Params, namespace
from oddrow.maths.layers import perceptron


def posterior(params: Params, rows: Array) -> tuple[Array, Array]:
    """μ(x) and log σ²(x)."""
    outputs = perceptron(params["encoder"], rows)
    size = params["decoder"]["0"]["weight"].shape[0]
    return outputs[:, :size], outputs[:, size:]


def draw(mean: Array, log_variance: Array, noise: Array) -> Array:
    """z = μ + σ·ε."""
    return mean + namespace(mean).exp(log_variance / 2) * noise
