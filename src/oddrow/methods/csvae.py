"""The complementary-set VAE (Kawachi, Koizumi and Harada, 2018), which without labels is a plain VAE."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths import priors
from oddrow.maths.arrays import Array, Params, clamp, namespace, product, row_sum, softplus
from oddrow.maths.layers import perceptron
from oddrow.methods.features import InputKinds
from oddrow.methods.network import Batch, Network, Stage, Terms
from oddrow.methods.variational import draw, posterior

DIVERGENCES = {"exact": priors.kl_to_complement, "published": priors.published_kl_to_complement}
# Each score as weights on the reconstruction term and on the KL to the normal prior.
SCORINGS = {"elbo": (1.0, 1.0), "kl": (0.0, 1.0), "reconstruction": (1.0, 0.0)}
_SMALLEST_VARIANCE = 0.05
# Labelled anomalies are repeated in every batch. Their KL must count for much, however few they are, but a
# decoder that learnt to rebuild them would lose the error by which they and their like are found.
_ANOMALY_KL_WEIGHT, _ANOMALY_RECONSTRUCTION_WEIGHT = 0.5, 0.005


def reconstruction(params: Params, rows: Array, code: Array) -> Array:
    """−log p(x | z): Gaussian for numbers, Bernoulli for booleans and shares, categorical for categories."""
    xp, kinds = namespace(rows), params["kinds"]
    outputs = perceptron(params["decoder"], code)
    variance = xp.exp(params["log_variance"]) + _SMALLEST_VARIANCE
    gaussian = ((rows - outputs) ** 2 / variance + xp.log(2 * math.pi * variance)) / 2
    targets = clamp(rows - 0.5, 0.5) + 0.5
    # The last term is 0 within [0, 1], and makes a share far outside it cost more.
    bernoulli = softplus(outputs) - targets * outputs + (rows - targets) ** 2
    total = row_sum(kinds["is_gaussian"] * gaussian + kinds["is_binary"] * bernoulli)
    if "groups" not in kinds:
        return total
    logits = clamp(outputs, 30.0)
    normalisers = xp.log(product(xp.exp(logits), kinds["groups"]))
    return total + row_sum(normalisers - product(targets * logits, kinds["groups"]))


def score(params: Params, rows: Array) -> Array:
    mean, log_variance = posterior(params, rows)
    divergence = row_sum(priors.kl_to_normal(mean, log_variance))
    return params["scoring"][0] * reconstruction(params, rows, mean) + params["scoring"][1] * divergence


@dataclass(frozen=True, kw_only=True)
class ComplementaryVae(Network):
    spread: float = 20.0  # s
    kl_weight: float = 1.0  # C
    n_draws: int = 1  # L
    divergence: str = "exact"
    scoring: str = "elbo"

    learns_from_anomalies: ClassVar[bool] = True
    has_likelihood: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unless(
            self.spread > 0 and self.kl_weight >= 0 and self.n_draws > 0,
            "spread, kl_weight and n_draws must be positive",
        )
        refuse_unless(self.divergence in DIVERGENCES, f"divergence must be one of {', '.join(DIVERGENCES)}")
        refuse_unless(self.scoring in SCORINGS, f"scoring must be one of {', '.join(SCORINGS)}")

    @property
    def name(self) -> str:
        return "csvae"

    @property
    def saturates(self) -> bool:
        return self.scoring == "kl"

    def default_sizes(self, width: int, is_short: bool) -> tuple[tuple[int, ...], int]:
        first = min(256, max(32, 2 * width if width < 64 else 128 if width < 400 else width))
        return (first, first // 2), min(8, max(2, width // 3))

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> Params:
        width = len(kinds.is_binary)
        chosen = {"is_binary": kinds.is_binary, "is_gaussian": ~kinds.is_binary & ~kinds.is_flag}
        return self.autoencoder(rng, width, outputs_per_code=2) | {
            "log_variance": np.zeros(width),
            "kinds": chosen | ({"groups": kinds.groups} if kinds.groups.size else {}),
        }

    def stages(self) -> list[Stage]:
        return [Stage(("encoder", "decoder", "log_variance"))]

    def noise_width(self, width: int) -> int:
        return self.n_draws * self.sizes[-1]

    def loss(self, params: Params, batch: Batch, variant: int) -> Terms:
        """Each row's reconstruction term plus C times the KL to its own prior."""
        xp, normal = namespace(batch.rows), batch.rows.shape[0] - batch.anomalies
        mean, log_variance = posterior(params, batch.rows)
        draws = xp.reshape(batch.noise, (self.n_draws, *mean.shape))
        codes = xp.reshape(draw(mean, log_variance, draws), (-1, mean.shape[1]))
        errors = reconstruction(params, xp.tile(batch.rows, (self.n_draws, 1)), codes)
        errors = xp.mean(xp.reshape(errors, (self.n_draws, -1)), axis=0)
        terms = {
            "reconstruction": xp.mean(errors[:normal]),
            "kl": self.kl_weight * xp.mean(row_sum(priors.kl_to_normal(mean[:normal], log_variance[:normal]))),
        }
        if batch.anomalies:
            divergence = DIVERGENCES[self.divergence](mean[normal:], log_variance[normal:], self.spread)
            terms["anomaly_reconstruction"] = _ANOMALY_RECONSTRUCTION_WEIGHT * xp.mean(errors[normal:])
            terms["complement_kl"] = _ANOMALY_KL_WEIGHT * self.kl_weight * xp.mean(row_sum(divergence))
        return terms

    def finish(self, params: Params, rows: np.ndarray) -> Params:
        return params | {"scoring": np.array(SCORINGS[self.scoring])}


@dataclass(frozen=True, kw_only=True)
class Vae(ComplementaryVae):
    learns_from_anomalies: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return "vae"
