"""What the training loop asks of a network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from oddrow.errors import refuse_unless
from oddrow.maths.arrays import Array, Params
from oddrow.maths.layers import init_layers
from oddrow.methods.features import InputKinds, is_short_table

Terms = dict[str, Array]  # the loss is their sum


class Batch(NamedTuple):
    rows: Array  # (n, F)
    noise: Array  # (n, noise width), standard normal
    anomalies: int = 0  # the last so many rows are labelled anomalies


class Stage(NamedTuple):
    """A stretch of training that moves the parameters under `trains`, each a path such as 'encoder.0'."""

    trains: tuple[str, ...]
    share: float = 1.0  # of all steps
    variant: int = 0  # tells `loss` which stage it serves


@dataclass(frozen=True, kw_only=True)
class Network(ABC):
    """Settings only. Frozen, so that equal networks share one compilation. None sizes adapt to the table."""

    hidden_sizes: tuple[int, ...] | None = None
    latent_size: int | None = None

    learns_from_anomalies: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = False  # then flags and shares must stay between 0 and 1
    usual_learning_rate: ClassVar[float] = 1e-3

    def __post_init__(self) -> None:
        sizes = [*(self.hidden_sizes or ()), 1 if self.latent_size is None else self.latent_size]
        refuse_unless(
            all(isinstance(size, int | np.integer) and size > 0 for size in sizes),
            "layer sizes must be whole and positive",
        )

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def saturates(self) -> bool:
        """Whether the score levels off far from the data, as one made only of tanh units does."""
        return False

    def default_sizes(self, width: int, is_short: bool) -> tuple[tuple[int, ...], int]:
        """Near the papers' own: 6-12-4-1 for 6 features, d-60-30-10-1 for about 120, and d-10-2 for few rows."""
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

    def autoencoder(self, rng: np.random.Generator, width: int, outputs_per_code: int = 1) -> Params:
        return {
            "encoder": init_layers(rng, (width, *self.sizes[:-1], outputs_per_code * self.sizes[-1])),
            "decoder": init_layers(rng, (*reversed(self.sizes), width)),
        }

    @abstractmethod
    def init(self, rng: np.random.Generator, kinds: InputKinds) -> Params: ...

    @abstractmethod
    def stages(self) -> list[Stage]: ...

    @abstractmethod
    def loss(self, params: Params, batch: Batch, variant: int) -> Terms: ...

    def noise_width(self, width: int) -> int:
        return 0

    def prepare(self, params: Params, rows: np.ndarray, stage: Stage, rng: np.random.Generator) -> Params:
        """Work on the whole table before a stage."""
        return params

    def finish(self, params: Params, rows: np.ndarray) -> Params:
        """The parameters that scoring needs, from the trained ones."""
        return params
