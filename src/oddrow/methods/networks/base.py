"""The recipe of any network: its sizes and schedule for the table, then its stages on the shared loop."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import ClassVar, Self, get_args

import numpy as np

from oddrow.errors import TrainingError, option, refuse_unless
from oddrow.maths.layers import Layers, init_layers
from oddrow.maths.params import Params, single_precision
from oddrow.methods.base import Fitted, MethodParams, Recipe, Rows
from oddrow.methods.networks.batches import Batch, Stage, Terms
from oddrow.methods.scaling import InputKinds, InputStyle, Scaling, is_short_table
from oddrow.terminal import progress

_STEPS, _MOST_EPOCHS = 3000, 1000
_WIDE = 400  # inputs; past this a step costs so much that the default schedule is halved
_HISTORY_POINTS = 200


@dataclass(frozen=True, kw_only=True)
class Network[Trained: Params](Recipe):
    """A setting left at None adapts to the table. `Trained` is the type of the parameters during training."""

    hidden_sizes: tuple[int, ...] | None = None
    latent_size: int | None = None
    # Equal networks share one compilation, which these four do not affect.
    epochs: int | None = field(default=None, compare=False)
    batch_size: int | None = field(default=None, compare=False)
    learning_rate: float | None = field(default=None, compare=False)
    scaling: Scaling = field(default="auto", compare=False)

    has_likelihood: ClassVar[bool] = False  # then flags and shares must stay between 0 and 1
    usual_learning_rate: ClassVar[float] = 1e-3

    def __post_init__(self) -> None:
        if self.hidden_sizes is not None:
            object.__setattr__(self, "hidden_sizes", tuple(self.hidden_sizes))  # a list could not be hashed
        for size in self.hidden_sizes or ():
            _check_count("each of hidden_sizes", size, least=1)
        _check_count("latent_size", self.latent_size, least=1)
        _check_count(option("epochs", "--epochs"), self.epochs, least=0)
        _check_count("batch_size", self.batch_size, least=2)
        refuse_unless(self.learning_rate is None or self.learning_rate > 0, "learning_rate must be positive")
        refuse_unless(self.scaling in get_args(Scaling), f"scaling must be one of {', '.join(get_args(Scaling))}")

    @abstractmethod
    def init(self, rng: np.random.Generator, kinds: InputKinds) -> Trained: ...

    @abstractmethod
    def stages(self) -> list[Stage]: ...

    @abstractmethod
    def loss(self, params: Trained, batch: Batch, variant: int) -> Terms: ...

    def noise_width(self, width: int) -> int:
        return 0

    def prepare(self, params: Trained, rows: np.ndarray, stage: Stage, rng: np.random.Generator) -> Trained:
        """Work on the whole table before a stage."""
        return params

    def finish(self, params: Trained, rows: np.ndarray) -> MethodParams:
        """The parameters that scoring needs, where they are not the trained ones."""
        assert isinstance(params, MethodParams)
        return params

    @property
    def input_style(self) -> InputStyle:
        return InputStyle(self.scaling, self.has_likelihood, not self.has_likelihood)

    def default_sizes(self, width: int, is_short: bool) -> tuple[tuple[int, ...], int]:
        """Near the papers' own: 6-12-4-1 for 6 inputs, d-60-30-10-1 for about 120, and d-10-2 for few rows."""
        if is_short:
            return (10,), 2
        return ((60, 30, 10) if width > 30 else (max(12, 2 * width), max(4, width // 2))), 1

    def sized_for(self, rows: int, width: int) -> Self:
        hidden, latent = self.default_sizes(width, is_short_table(rows, width))
        return replace(
            self,
            hidden_sizes=hidden if self.hidden_sizes is None else self.hidden_sizes,
            latent_size=self.latent_size or latent,
        )

    @property
    def sizes(self) -> tuple[int, ...]:
        """Of the encoder's layers, ending with the code."""
        assert self.hidden_sizes is not None
        assert self.latent_size is not None
        return (*self.hidden_sizes, self.latent_size)

    def autoencoder(self, rng: np.random.Generator, width: int, outputs_per_code: int = 1) -> tuple[Layers, Layers]:
        encoder = init_layers(rng, (width, *self.sizes[:-1], outputs_per_code * self.sizes[-1]))
        return encoder, init_layers(rng, (*reversed(self.sizes), width))

    def schedule(self, rows: int, width: int) -> tuple[int, int]:
        """Batch size and steps. By default the steps are about the same for any table, and not the epochs."""
        usual = min(256 if width > _WIDE else 1024, max(128, 1 << (rows // 16).bit_length()))
        batch_size = min(self.batch_size or usual, rows)
        usual_steps = _STEPS // 2 if width > _WIDE else _STEPS
        per_epoch = math.ceil(rows / batch_size)
        epochs = min(math.ceil(usual_steps / per_epoch), _MOST_EPOCHS) if self.epochs is None else self.epochs
        return batch_size, epochs * per_epoch

    def fit(self, rows: Rows, rng: np.random.Generator, verbose: bool) -> Fitted:
        _import_jax()
        from oddrow.methods.networks import loop

        network = self.sized_for(*rows.ordinary.shape)
        rate = self.learning_rate or self.usual_learning_rate
        batch_size, steps = self.schedule(*rows.ordinary.shape)
        params = single_precision(network.init(rng, rows.kinds))
        anomalies = rows.anomalies if self.learns_from_anomalies else rows.anomalies[:0]
        source = loop.feed(network, rows.ordinary, anomalies, batch_size, rng)
        stages = network.stages()
        ends = np.round(np.cumsum([stage.share for stage in stages]) * steps).astype(int)
        history: dict[str, np.ndarray] = {}
        with progress("Training", steps, verbose) as advance:
            for stage, start, end in zip(stages, [0, *ends], ends, strict=False):
                params = single_precision(network.prepare(params, rows.ordinary, stage, rng))
                params, terms = loop.train(network, params, stage, source, end - start, rate, advance)
                _check_descent(terms)
                for name, values in terms.items():
                    history.setdefault(name, np.zeros(steps))[start:end] = values
        try:
            finished = single_precision(network.finish(params, rows.ordinary))
        except np.linalg.LinAlgError as error:
            raise TrainingError.of("diverged", "the final mixture is singular") from error
        epochs = math.ceil(steps * batch_size / len(rows.ordinary)) if self.epochs is None else self.epochs
        points = min(epochs, _HISTORY_POINTS, steps)
        means = {
            name: [float(part.mean()) for part in np.array_split(values, points)] for name, values in history.items()
        }
        return Fitted(finished, int(steps), means)


def _check_count(name: str, value: object, least: int) -> None:
    is_count = isinstance(value, int | np.integer) and value >= least
    refuse_unless(value is None or is_count, f"{name} must be a whole number, {least} or more")


@cache
def _import_jax() -> None:
    """Importing JAX draws from NumPy's global generator, which is the caller's."""
    state = np.random.get_state()  # noqa: NPY002
    import_module("jax")
    np.random.set_state(state)  # noqa: NPY002


def _check_descent(terms: dict[str, np.ndarray]) -> None:
    """Saturating layers can keep a diverged loss finite."""
    if terms:
        loss = np.sum(list(terms.values()), axis=0, dtype=float)
        first, last = loss[0], np.median(loss[-max(1, len(loss) // 10) :])
        if last > first + 20 * (abs(first) + 1):
            raise TrainingError.of("diverged", f"the loss rose from {first:.3g} to {last:.3g}")
