"""The scikit-learn face: Detector, DVAGMM and ComplementaryVAE."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from oddrow.errors import InputError, warn
from oddrow.files import PathLike
from oddrow.fitting.detector import DetectorRecipe
from oddrow.fitting.networks import NetworkRecipe
from oddrow.fitting.pipeline import Plan, fit_model
from oddrow.fitting.recipe import Recipe
from oddrow.methods.csvae import ComplementaryVae
from oddrow.methods.dagmm import Dagmm
from oddrow.methods.dvagmm import Dvagmm
from oddrow.methods.features import Scaling
from oddrow.methods.network import Network
from oddrow.model.model import Model
from oddrow.tables import frames
from oddrow.tables.labels import LabelRule, python_labels, python_rule
from oddrow.tables.partitions import per_partition, sample_partitions
from oddrow.tables.sampling import Sample, Sampling
from oddrow.terminal import note


# A dataclass's __init__ only stores its arguments, as scikit-learn requires, and subclasses inherit them.
@dataclass(kw_only=True, eq=False, repr=False)
class OutlierEstimator(OutlierMixin, BaseEstimator, ABC):
    """What all of Oddrow's estimators share.

    Parameters
    ----------
    anomaly_label : a value or a tuple of values, optional
        Rows with this label in `y` are known anomalies. Other values mean "unlabelled".
    false_alarm_rate : float
        The share of fresh normal rows that `predict` may flag.
    column_roles : dict, optional
        Overrules what is decided for a column: "number", "category" or "ignore".
    random_state : int, optional
        The same seed gives the same model. Global random state is never used.
    verbose : bool
        Show progress on a terminal, and say when a long table is sampled.
    """

    anomaly_label: Any = None
    false_alarm_rate: float = 0.01
    column_roles: Mapping[str, str] | None = None
    random_state: Any = None
    verbose: bool = True

    @abstractmethod
    def recipe(self) -> Recipe: ...

    def plan(self, has_names: bool = True) -> Plan:
        """What `fit` will do, for the layers below."""
        roles = dict(self.column_roles or {})
        categories = tuple(name for name, role in roles.items() if role == "category")
        rule = python_rule(getattr(self, "normal_label", None), self.anomaly_label)
        sampling = Sampling(rule=rule, categories=categories, seed=_seed(self.random_state))
        settings = json.loads(json.dumps(self.get_params(), default=_as_json))
        return Plan(self.recipe(), sampling, self.false_alarm_rate, roles, settings, has_names)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on a pandas, Polars, Arrow, NumPy or Dask table. `y` is read only if a label is named."""
        plan = self.plan(frames.has_names(X))
        rule = plan.sampling.rule
        y = None if rule == LabelRule() else y
        if frames.is_from("dask", X):
            sample = sample_partitions(X, y, plan.sampling)
        else:
            table = X if hasattr(X, "shape") else frames.as_frame(X)
            labels = None if y is None else python_labels(y, frames.row_count(table))
            sample = Sample.of_table(table, labels, plan.sampling)
        if sample and sample.rows.height and (absent := rule.describe_absent(sample.labels)):
            warn(f"{absent}; fitting without it")
        if sample and sample.is_partial and self.verbose:
            note(sample.announcement)
        self.adopt(fit_model(sample, plan))
        if shortfall := self.model_.calibration.shortfall(self.false_alarm_rate):
            warn(shortfall)
        return self

    def adopt(self, model: Model) -> Self:
        """Become the estimator of a fitted model."""
        self.model_ = model
        self.n_features_in_ = len(model.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.has_names:
            self.feature_names_in_ = np.array(model.schema.names, dtype=object)
        return self

    def fitted_model(self) -> Model:
        """The fitted model at the current `false_alarm_rate`, which can change without a refit."""
        if "model_" not in vars(self):
            check_is_fitted(self)
        if self.model_.false_alarm_rate == self.false_alarm_rate:
            return self.model_
        return replace(self.model_, false_alarm_rate=self.false_alarm_rate)

    @property
    def threshold_(self) -> float:
        """Rows whose anomaly score is above it are flagged."""
        return self.fitted_model().threshold

    @property
    def offset_(self) -> float:
        return -self.threshold_

    @property
    def false_alarm_rate_(self) -> float:
        """The rate that holds: above `false_alarm_rate` if there were too few rows for that."""
        return self.fitted_model().calibration.rate_that_holds(self.false_alarm_rate)

    def anomaly_score(self, X: Any) -> Any:
        """Higher is odder."""
        return per_partition(self.fitted_model().anomaly_score, X, float)

    def p_value(self, X: Any) -> Any:
        """The share of normal rows that are at least this odd."""
        return per_partition(self.fitted_model().p_value, X, float)

    def predict(self, X: Any) -> Any:
        """-1 for an anomaly and +1 for a normal row."""
        return per_partition(self.fitted_model().predict, X, int)

    def explain(self, X: Any) -> Any:
        """A table of the same kind and shape as `X`; a larger value means more to blame."""
        return self.fitted_model().explain(X)

    def reasons(self, X: Any, only_flagged: bool = True) -> list[str]:
        """A short text for each flagged row, and '' for the others unless they are asked for."""
        return self.fitted_model().reasons(X, only_flagged)

    def score_samples(self, X: Any) -> Any:
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> Any:
        return self.score_samples(X) - self.offset_

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        return self.fit(X, y).predict(X)

    def save(self, path: PathLike) -> None:
        self.fitted_model().save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Detector(OutlierEstimator):
    """The default detector: mixture energies in several views of a row, and what labelled anomalies teach.

    Parameters
    ----------
    assume_clean : bool
        The unlabelled rows hold no anomalies. By default some are expected.
    normal_label : a value or a tuple of values, optional
        Rows with this label in `y` are confirmed normal, and are never distrusted.

    The other parameters are those of `OutlierEstimator`.
    """

    assume_clean: bool = False
    normal_label: Any = None

    def recipe(self) -> Recipe:
        return DetectorRecipe(bool(self.assume_clean))


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkEstimator(OutlierEstimator):
    """What the neural estimators share. A size or length left at None adapts to the table.

    Parameters
    ----------
    epochs, batch_size : int, optional
        Given epochs are run in full. `n_steps_` records the optimiser steps taken.
    hidden_sizes : tuple of int, optional
        The encoder's hidden layers; the decoder mirrors them.
    latent_size : int, optional
    learning_rate : float, optional
        Of Adam: by default 2e-4 for the mixture networks, and 1e-3 for the others.
    scaling : "auto", "standard", "soft" or "range"
        Numbers in deviations, the asinh of that, or in units of their range. "auto" is "standard",
        but "soft" on a wide table with fewer than two rows for each column.
    """

    epochs: int | None = None
    batch_size: int | None = None
    hidden_sizes: tuple[int, ...] | None = None
    latent_size: int | None = None
    learning_rate: float | None = None
    scaling: Scaling = NetworkRecipe.scaling

    network: ClassVar[type[Network]]

    def recipe(self) -> Recipe:
        given = self.get_params() | {"hidden_sizes": None if self.hidden_sizes is None else tuple(self.hidden_sizes)}
        network = self.network(
            **{field.name: given[field.name] for field in fields(self.network) if field.name in given}
        )
        return NetworkRecipe(network, self.epochs, self.batch_size, self.learning_rate, self.scaling, self.verbose)

    @property
    def n_steps_(self) -> int:
        return self.fitted_model().training.steps

    @property
    def loss_history_(self) -> dict[str, list[float]]:
        """Each term of the loss, averaged over each epoch, or over 200 equal stretches of a longer run."""
        return self.fitted_model().training.history


@dataclass(kw_only=True, eq=False, repr=False)
class MixtureEstimator(NetworkEstimator):
    n_components: int = Dagmm.n_components
    estimation_size: int = Dagmm.estimation_size
    dropout: float = Dagmm.dropout
    energy_weight: float = Dagmm.energy_weight
    covariance_weight: float = Dagmm.covariance_weight


class DVAGMM(MixtureEstimator):
    """The deep variational autoencoding Gaussian mixture model. It leaves labelled anomalies out.

    Parameters
    ----------
    n_components : int
        K, the size of the mixture.
    estimation_size, dropout : int, float
        The estimation network's hidden layer, and the dropout after it.
    energy_weight, covariance_weight : float
        λ1 and λ2 in the loss.

    The other parameters are those of `NetworkEstimator` and `OutlierEstimator`.
    """

    network = Dvagmm


@dataclass(kw_only=True, eq=False, repr=False)
class ComplementaryVAE(NetworkEstimator):
    """A VAE that holds normal rows to N(0, 1) and labelled anomalies to its complement.

    Parameters
    ----------
    spread : float
        s, the deviation of the wide Gaussian that makes the complement a density.
    kl_weight : float
        C, the weight of the KL terms.
    n_draws : int
        L, the Monte Carlo draws for each row's reconstruction term.
    divergence : "exact" or "published"
        The KL to the complement prior, or the paper's approximation of it.
    scoring : "elbo", "kl" or "reconstruction"
        The negative ELBO under the normal prior, or one of its two terms.

    The other parameters are those of `NetworkEstimator` and `OutlierEstimator`.
    """

    spread: float = ComplementaryVae.spread
    kl_weight: float = ComplementaryVae.kl_weight
    n_draws: int = ComplementaryVae.n_draws
    divergence: str = ComplementaryVae.divergence
    scoring: str = ComplementaryVae.scoring

    network = ComplementaryVae


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if not isinstance(random_state, int | np.integer) or random_state < 0:
        raise InputError(f"random_state must be a whole number, 0 or more; got {random_state!r}")
    return int(random_state)


def _as_json(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return None if isinstance(value, np.random.RandomState | np.random.Generator) else str(value)
