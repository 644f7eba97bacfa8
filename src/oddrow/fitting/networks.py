"""Fitting any network: its sizes and schedule for the table, then its stages on the shared loop."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import get_args

import numpy as np

from oddrow.errors import TrainingError, refuse_unless
from oddrow.fitting.recipe import Fitted, Rows
from oddrow.maths.arrays import single_precision
from oddrow.methods.features import Encoding, Scaling
from oddrow.methods.network import Network
from oddrow.terminal import progress

_STEPS, _MOST_EPOCHS = 3000, 1000
_WIDE = 400  # features; past this a step costs so much that the default schedule is halved
_HISTORY_POINTS = 200


@dataclass(frozen=True)
class NetworkRecipe:
    network: Network
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    scaling: Scaling = "auto"
    verbose: bool = True

    is_stable = False
    expects_anomalies = False

    def __post_init__(self) -> None:
        refuse_unless(
            self.epochs is None or (isinstance(self.epochs, int | np.integer) and self.epochs >= 0),
            "epochs must be a whole number, 0 or more",
        )
        refuse_unless(
            self.batch_size is None or (isinstance(self.batch_size, int | np.integer) and self.batch_size > 1),
            "batch_size must be a whole number, 2 or more",
        )
        refuse_unless(self.learning_rate is None or self.learning_rate > 0, "learning_rate must be positive")
        refuse_unless(self.scaling in get_args(Scaling), f"scaling must be one of {', '.join(get_args(Scaling))}")

    @property
    def name(self) -> str:
        return self.network.name

    @property
    def encoding(self) -> Encoding:
        has_likelihood = self.network.has_likelihood
        return Encoding(self.scaling, has_likelihood, not has_likelihood, self.network.saturates)

    def schedule(self, rows: int, width: int) -> tuple[int, int]:
        """Batch size and steps. By default the steps are about the same for any table, and not the epochs."""
        usual = min(256 if width > _WIDE else 1024, max(128, 1 << (rows // 16).bit_length()))
        batch_size = min(self.batch_size or usual, rows)
        usual_steps = _STEPS // 2 if width > _WIDE else _STEPS
        per_epoch = -(-rows // batch_size)
        epochs = min(-(-usual_steps // per_epoch), _MOST_EPOCHS) if self.epochs is None else self.epochs
        return batch_size, epochs * per_epoch

    def fit(self, rows: Rows, rng: np.random.Generator) -> Fitted:
        _import_jax()
        from oddrow.fitting import loop

        network = self.network.sized_for(*rows.ordinary.shape)
        rate = self.learning_rate or network.usual_learning_rate
        batch_size, steps = self.schedule(*rows.ordinary.shape)
        params = single_precision(network.init(rng, rows.kinds))
        anomalies = rows.anomalies if network.learns_from_anomalies else rows.anomalies[:0]
        source = loop.feed(network, rows.ordinary, anomalies, batch_size, rng)
        stages = network.stages()
        ends = np.round(np.cumsum([stage.share for stage in stages]) * steps).astype(int)
        history: dict[str, np.ndarray] = {}
        with progress("Training", steps, self.verbose) as advance:
            for stage, start, end in zip(stages, [0, *ends], ends, strict=False):
                params = single_precision(network.prepare(params, rows.ordinary, stage, rng))
                params, terms = loop.train(network, params, stage, source, end - start, rate, advance)
                _check_descent(terms)
                for name, values in terms.items():
                    history.setdefault(name, np.zeros(steps))[start:end] = values
        try:
            params = single_precision(network.finish(params, rows.ordinary))
        except np.linalg.LinAlgError as error:
            raise TrainingError("training diverged: the final mixture is singular; lower the learning rate") from error
        points = min(
            -(-steps * batch_size // len(rows.ordinary)) if self.epochs is None else self.epochs, _HISTORY_POINTS, steps
        )
        means = {
            name: [float(part.mean()) for part in np.array_split(values, points)] for name, values in history.items()
        }
        return Fitted(params, int(steps), means)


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
            raise TrainingError(
                f"training diverged: the loss rose from {first:.3g} to {last:.3g}; lower the learning rate"
            )
