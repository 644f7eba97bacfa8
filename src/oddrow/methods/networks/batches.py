"""What passes between a network and the training loop."""

from typing import Any, NamedTuple, Protocol

from oddrow.maths.arrays import Array

Terms = dict[str, Array]  # the loss is their sum


class Batch(NamedTuple):
    rows: Array  # (n, inputs)
    noise: Array  # (n, noise width), standard normal
    anomalies: int = 0  # the last so many rows are labelled anomalies


class Stage(NamedTuple):
    """A stretch of training that moves the parameters under `trains`, each a path such as 'encoder.0'."""

    trains: tuple[str, ...]
    share: float = 1.0  # of all steps
    variant: int = 0  # tells `loss` which stage it serves


class Trainable(Protocol):
    """Hashable, as equal ones share one compilation."""

    def loss(self, params: Any, batch: Batch, variant: int) -> Terms: ...

    def noise_width(self, width: int) -> int: ...
