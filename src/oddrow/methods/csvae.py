"""The complementary-set VAE (Kawachi, Koizumi and Harada, 2018), and the plain VAE that it is without labels."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths import priors
from oddrow.maths.arrays import Array, clamp, namespace, product, row_sum, softplus
from oddrow.maths.layers import Layers, perceptron
from oddrow.methods.base import Fitted, MethodParams, Rows
from oddrow.methods.networks.base import Network
from oddrow.methods.networks.batches import Batch, Stage, Terms
from oddrow.methods.networks.variational import draw, posterior
from oddrow.methods.scaling import InputKinds

DIVERGENCES = {"exact": priors.kl_to_complement, "published": priors.published_kl_to_complement}
# Each score as weights on the reconstruction term and on the KL to the normal prior.
SCORINGS = {"elbo": (1.0, 1.0), "kl": (0.0, 1.0), "reconstruction": (1.0, 0.0)}
# Labelled anomalies are repeated in every batch. Their KL must count for much, however few they are, but a
# decoder that learnt to rebuild them would lose the error by which they and their like are found.
_ANOMALY_KL_WEIGHT, _ANOMALY_RECONSTRUCTION_WEIGHT = 0.5, 0.005
# From a few labelled rows the encoder would learn those very rows. So it sees many copies of them, each with up to
# this share of its columns from a normal row, and must learn every trait that they have in common.
_COPIES, _MOST_SWAPPED = 8192, 0.6


class VaeParams(MethodParams, frozen=True):
    encoder: Layers
    decoder: Layers
    log_variance: Annotated[Array, "inputs"]
    is_gaussian: Annotated[Array, "inputs"]
    is_binary: Annotated[Array, "inputs"]
    groups: Annotated[Array | None, "inputs choices"]
    scoring: tuple[float, float]  # one of SCORINGS' values
    smallest_variance: float = 0.05  # or a column that is rebuilt exactly would outweigh the rest
    largest_logit: float = 30.0  # its exponential is still a float32

    def reconstruction(self, rows: Array, code: Array) -> Array:
        """−log p(x | z): Gaussian for numbers, Bernoulli for booleans and shares, categorical for categories."""
        xp, outputs = namespace(rows), perceptron(self.decoder, code)
        variance = xp.exp(self.log_variance) + self.smallest_variance
        gaussian = ((rows - outputs) ** 2 / variance + xp.log(2 * math.pi * variance)) / 2
        targets = clamp(rows - 0.5, 0.5) + 0.5
        # The last term is 0 within [0, 1], and makes a share far outside it cost more.
        bernoulli = softplus(outputs) - targets * outputs + (rows - targets) ** 2
        total = row_sum(self.is_gaussian * gaussian + self.is_binary * bernoulli)
        if self.groups is None:
            return total
        logits = clamp(outputs, self.largest_logit)
        normalisers = xp.log(product(xp.exp(logits), self.groups))
        return total + row_sum(normalisers - product(targets * logits, self.groups))

    def score(self, rows: Array) -> Array:
        mean, log_variance = posterior(self.encoder, rows)
        divergence = row_sum(priors.kl_to_normal(mean, log_variance))
        return self.scoring[0] * self.reconstruction(rows, mean) + self.scoring[1] * divergence


@dataclass(frozen=True, kw_only=True)
class Vae(Network[VaeParams]):
    """A VAE with the normal prior only. `scoring` is "elbo", "reconstruction" or "kl"."""

    kl_weight: float = 1.0  # C
    n_draws: int = 1  # L
    scoring: str = "elbo"

    params_type = VaeParams
    has_likelihood = True

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unless(self.kl_weight >= 0 and self.n_draws > 0, "kl_weight and n_draws must be positive")
        refuse_unless(self.scoring in SCORINGS, f"scoring must be one of {', '.join(SCORINGS)}")

    def default_sizes(self, width: int, is_short: bool) -> tuple[tuple[int, ...], int]:
        first = min(256, max(32, 2 * width if width < 64 else 128 if width < 400 else width))
        return (first, first // 2), min(8, max(2, width // 3))

    def init(self, rng: np.random.Generator, kinds: InputKinds) -> VaeParams:
        width = len(kinds.is_binary)
        # A category without flags has one input, its rarity. That is a number, and no choice among values.
        choices = kinds.groups[:, kinds.groups.sum(axis=0) > 1]
        return VaeParams(
            *self.autoencoder(rng, width, outputs_per_code=2),
            log_variance=np.zeros(width),
            is_gaussian=~kinds.is_binary & ~choices.any(axis=1),
            is_binary=kinds.is_binary,
            groups=choices if choices.size else None,
            scoring=SCORINGS[self.scoring],
        )

    def stages(self) -> list[Stage]:
        return [Stage(("encoder", "decoder", "log_variance"))]

    def noise_width(self, width: int) -> int:
        return self.n_draws * self.sizes[-1]

    def loss(self, params: VaeParams, batch: Batch, variant: int) -> Terms:
        """Each row's reconstruction term plus C times the KL to its own prior."""
        xp, normal = namespace(batch.rows), batch.rows.shape[0] - batch.anomalies
        mean, log_variance = posterior(params.encoder, batch.rows)
        draws = xp.reshape(batch.noise, (self.n_draws, *mean.shape))
        codes = xp.reshape(draw(mean, log_variance, draws), (-1, mean.shape[1]))
        errors = params.reconstruction(xp.tile(batch.rows, (self.n_draws, 1)), codes)
        errors = xp.mean(xp.reshape(errors, (self.n_draws, -1)), axis=0)
        terms = {
            "reconstruction": xp.mean(errors[:normal]),
            "kl": self.kl_weight * xp.mean(row_sum(priors.kl_to_normal(mean[:normal], log_variance[:normal]))),
        }
        if batch.anomalies:
            terms |= self.anomaly_terms(errors[normal:], mean[normal:], log_variance[normal:])
        return terms

    def anomaly_terms(self, errors: Array, mean: Array, log_variance: Array) -> Terms:
        """A plain VAE has no prior for labelled anomalies, so they add nothing."""
        return {}


@dataclass(frozen=True, kw_only=True)
class ComplementaryVae(Vae):
    spread: float = 20.0  # s
    divergence: str = "exact"

    learns_from_anomalies = True

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unless(self.spread > 0, "spread must be positive")
        refuse_unless(self.divergence in DIVERGENCES, f"divergence must be one of {', '.join(DIVERGENCES)}")

    def fit(self, rows: Rows, rng: np.random.Generator, verbose: bool) -> Fitted:
        if len(rows.anomalies):
            rows = rows._replace(anomalies=varied_anomalies(rows, rng))
        return super().fit(rows, rng, verbose)

    def anomaly_terms(self, errors: Array, mean: Array, log_variance: Array) -> Terms:
        xp, divergence = namespace(errors), DIVERGENCES[self.divergence](mean, log_variance, self.spread)
        return {
            "anomaly_reconstruction": _ANOMALY_RECONSTRUCTION_WEIGHT * xp.mean(errors),
            "complement_kl": _ANOMALY_KL_WEIGHT * self.kl_weight * xp.mean(row_sum(divergence)),
        }


def varied_anomalies(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """Copies of the labelled rows, with some columns from a normal row. A category's flags move together."""
    count, width, groups = max(_COPIES, len(rows.anomalies)), rows.anomalies.shape[1], rows.kinds.groups
    chances = rng.random((count, width), np.float32)
    for is_member in groups.T > 0:
        chances[:, is_member] = chances[:, [is_member.argmax()]]
    is_swapped = chances < rng.uniform(0, _MOST_SWAPPED, (count, 1))
    donors = rows.ordinary[rng.integers(len(rows.ordinary), size=count)]
    return np.where(is_swapped, donors, np.resize(rows.anomalies, (count, width)))
