"""The scikit-learn face: Detector, DVAGMM and ComplementaryVAE."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from oddrow.api.model import ColumnRole, Model, runner_of
from oddrow.api.streaming import Stream
from oddrow.engine import fitting
from oddrow.engine.request import FitRequest
from oddrow.files import PathLike
from oddrow.methods.csvae import ComplementaryVae
from oddrow.methods.dvagmm import Dvagmm
from oddrow.methods.scaling import Scaling
from oddrow.model.calibration import USUAL_RATE
from oddrow.triage.verdicts.file import read_verdicts
from oddrow.triage.verdicts.teaching import FromVerdicts


# A dataclass's __init__ only stores its arguments, as scikit-learn requires, and subclasses inherit them.
@dataclass(kw_only=True, eq=False, repr=False)
class OutlierEstimator(OutlierMixin, BaseEstimator):
    """What all of Oddrow's estimators share.

    Parameters
    ----------
    anomaly_label : a value or a tuple of values, optional
        Rows with this label are known anomalies.
    normal_label : a value or a tuple of values, optional
        Rows with this label are confirmed normal, and are never distrusted.
    other_labels : "unlabelled" or "anomaly"
        What any other label means. A blank always means "unlabelled".
    label_column : str, optional
        The column of `X` that holds the labels, unless `y` is given. It is never a feature.
    assume_clean : bool
        The unlabelled rows hold no anomalies. Otherwise those with a plain error in a cell are set aside.
    false_alarm_rate : float
        The share of fresh normal rows that `predict` may flag.
    column_roles : dict, optional
        Overrules what is decided for a column: "number", "category" or "ignore".
    random_state : int, optional
        The same seed gives the same model. Global random state is never used.
    verbose : bool
        Show progress on a terminal, and say when a long table is sampled.
    time : str, optional
        The column of times, or "auto" to look for one. Each row is then judged with the rows before it.
    by : a column, a list of columns or "auto"
        With `time`: the entities, such as hosts, cards or machines. The one who acts goes first. `[]` is none.
    verdicts : path, optional
        A file that `oddrow review` wrote. The fit learns from its verdicts as from labels.
    """

    anomaly_label: Any = None
    normal_label: Any = None
    other_labels: str = "unlabelled"
    label_column: str | None = None
    assume_clean: bool = False
    false_alarm_rate: float = USUAL_RATE
    column_roles: Mapping[str, str] | None = None
    random_state: Any = None
    verbose: bool = True
    time: str | None = None
    by: str | Sequence[str] | None = "auto"
    verdicts: PathLike | None = None

    method: ClassVar[str]  # a key of the registry

    def request(self) -> FitRequest:
        """What `fit` asks of the engine."""
        return FitRequest.of_settings(self.method, **self.get_params(deep=False))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on a pandas, Polars, Arrow, NumPy, sparse or Dask table. `y` is read only if a label is named."""
        request, teacher = self.request(), FromVerdicts(read_verdicts(self.verdicts))
        model = fitting.fit(runner_of(X, y if request.labels.names_any else None), request, teacher=teacher)
        self.adopt(Model.of(model))
        model.calibration.warn_of_shortfall()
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
        return self.model_.at_rate(self.false_alarm_rate)

    @property
    def columns_(self) -> dict[str, ColumnRole]:
        """Each training column's role, and why it got it."""
        return self.fitted_model().columns_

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
        return self.fitted_model().calibration.rate_that_holds

    def anomaly_score(self, X: Any) -> Any:
        """Higher is odder."""
        return self.fitted_model().anomaly_score(X)

    def p_value(self, X: Any) -> Any:
        """The share of normal rows that are at least this odd."""
        return self.fitted_model().p_value(X)

    def predict(self, X: Any) -> Any:
        """-1 for an anomaly and +1 for a normal row."""
        return self.fitted_model().predict(X)

    def explain(self, X: Any) -> Any:
        """A table of the same kind and shape as `X`; a larger value means more to blame."""
        return self.fitted_model().explain(X)

    def reasons(self, X: Any, only_flagged: bool = True) -> Any:
        """A short text for each flagged row, and '' for the others unless they are asked for."""
        return self.fitted_model().reasons(X, only_flagged)

    def incidents(self, X: Any) -> Any:
        """One row for each incident, the gravest first: who, from, to, rows, peak score and reasons."""
        return self.fitted_model().incidents(X)

    def stream(self, state: PathLike | None = None) -> Stream:
        """For rows that come in batches: its `score` keeps the windows from call to call."""
        return self.fitted_model().stream(state)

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
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Detector(OutlierEstimator):
    """The default detector: a learnt blend of counts, distances, and what labelled anomalies teach.

    It expects some anomalies among the unlabelled rows, unless `assume_clean` is set. The parameters are those of
    `OutlierEstimator`.
    """

    method = "detector"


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
    scaling: Scaling = "auto"

    @property
    def n_steps_(self) -> int:
        return self.fitted_model().training.steps

    @property
    def loss_history_(self) -> dict[str, list[float]]:
        """Each term of the loss, averaged over each epoch, or over 200 equal stretches of a longer run."""
        return self.fitted_model().training.history


@dataclass(kw_only=True, eq=False, repr=False)
class DVAGMM(NetworkEstimator):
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

    n_components: int = Dvagmm.n_components
    estimation_size: int = Dvagmm.estimation_size
    dropout: float = Dvagmm.dropout
    energy_weight: float = Dvagmm.energy_weight
    covariance_weight: float = Dvagmm.covariance_weight

    method = "dvagmm"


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

    method = "csvae"
