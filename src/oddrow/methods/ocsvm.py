"""The score of a one-class SVM with an RBF kernel."""

from oddrow.maths.arrays import Array, Params, log_sum_exp, squared_norm
from oddrow.maths.layers import dense


def score(params: Params, rows: Array) -> Array:
    """−log Σ_i α_i exp(−γ‖x − x_i‖²). It ranks rows as the SVM does, and does not flatten far away."""
    kernel = log_sum_exp(params["log_alpha"] - params["gamma"] * dense(params["support"], rows))
    return params["gamma"] * squared_norm(rows) - kernel
