"""The methods that the papers compare against. They leave labelled anomalies out."""

from dataclasses import dataclass

import numpy as np
from sklearn import svm

from oddrow.errors import refuse_unless
from oddrow.estimators import MixtureEstimator, NetworkEstimator, OutlierEstimator
from oddrow.fitting.recipe import Fitted, Recipe, Rows
from oddrow.maths.arrays import single_precision
from oddrow.maths.clustering import centres_layer
from oddrow.methods.csvae import Vae
from oddrow.methods.dagmm import Dagmm
from oddrow.methods.dcn import Dcn
from oddrow.methods.dsebm import Dsebm
from oddrow.methods.features import Encoding, Scaling
from oddrow.methods.pae import Pae

__all__ = ["DAGMM", "DCN", "DSEBM", "OCSVM", "PAE", "VAE"]


@dataclass(kw_only=True, eq=False, repr=False)
class DAGMM(MixtureEstimator):
    """DVAGMM without sampling or KL, and with the distance relative to ‖x‖."""

    scaling: Scaling = "range"

    network = Dagmm


@dataclass(kw_only=True, eq=False, repr=False)
class VAE(NetworkEstimator):
    """A VAE with the normal prior only. `scoring` is "elbo", "reconstruction" or "kl"."""

    scoring: str = "elbo"

    network = Vae


class PAE(NetworkEstimator):
    """An autoencoder pre-trained layer by layer, scored by its reconstruction error."""

    network = Pae


@dataclass(kw_only=True, eq=False, repr=False)
class DCN(NetworkEstimator):
    """The deep clustering network, scored by the distance from a row's code to the nearest centre."""

    n_components: int = Dcn.n_components
    cluster_weight: float = Dcn.cluster_weight

    network = Dcn


@dataclass(kw_only=True, eq=False, repr=False)
class DSEBM(NetworkEstimator):
    """The deep structured energy-based model. `scoring` is "energy" or "reconstruction"."""

    noise: float = Dsebm.noise
    scoring: str = Dsebm.scoring

    network = Dsebm


@dataclass(kw_only=True, eq=False, repr=False)
class OCSVM(OutlierEstimator):
    """scikit-learn's one-class SVM with an RBF kernel, on a sample of at most `max_rows` rows.

    Its support vectors are training rows, so unlike every other model here, its file holds some.
    """

    nu: float = 0.1
    max_rows: int = 10_000
    scaling: Scaling = "standard"

    def recipe(self) -> Recipe:
        refuse_unless(0 < self.nu < 1 and self.max_rows > 1, "nu must lie between 0 and 1, and max_rows be 2 or more")
        return _SvmRecipe(self.nu, self.max_rows, Encoding(self.scaling))


@dataclass(frozen=True)
class _SvmRecipe:
    nu: float
    max_rows: int
    encoding: Encoding

    name = "ocsvm"
    is_stable = expects_anomalies = False

    def fit(self, rows: Rows, rng: np.random.Generator) -> Fitted:
        sample = rng.permutation(rows.ordinary)[: self.max_rows]
        gamma = 1 / max(float(sample.var(axis=0).sum()), 1e-6)
        machine = svm.OneClassSVM(nu=self.nu, gamma=gamma).fit(sample)
        support = centres_layer(machine.support_vectors_)
        return Fitted(
            single_precision({"support": support, "log_alpha": np.log(machine.dual_coef_[0]), "gamma": gamma})
        )
