"""The one training loop: Adam on shuffled batches, a block of steps compiled as one call."""

import math
import time
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from oddrow.errors import TrainingError
from oddrow.maths.arrays import Array
from oddrow.maths.params import Params, arrays_of, map_arrays, with_arrays
from oddrow.methods.networks.batches import Batch, Stage, Trainable
from oddrow.terminal import Advance

_BLOCK_STEPS = 256
_BLOCK_SECONDS = 0.25  # Python regains control this often, for the progress bar and Ctrl-C
_MOST_TERMS = 8  # of any loss
_NOISE_STARTS = 2**18
_ADAM = optax.scale_by_adam()
# XLA's kernel library pays for sums, but its matrix products cost more than they save at these sizes.
_CPU_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE"}


class Feed(NamedTuple):
    """The rows on the device, and an endless plan of which ones each step takes."""

    rows: Array
    noise: Array
    plan: Iterator[np.ndarray]  # a batch's row numbers, then where its noise starts
    anomalies: int  # in each batch


def feed(
    network: Trainable, rows: np.ndarray, anomalies: np.ndarray, batch_size: int, rng: np.random.Generator
) -> Feed:
    """Every batch ends with labelled anomalies, however few there are."""
    per_batch = max(1, batch_size // 8) if len(anomalies) else 0
    # Rounding the length up lets tables of like size share one compilation.
    padded = np.zeros((1 << (len(rows) + len(anomalies) - 1).bit_length(), rows.shape[1]), np.float32)
    padded[: len(rows)], padded[len(rows) : len(rows) + len(anomalies)] = rows, anomalies
    # A window at a random place in one pool of noise is far cheaper than fresh draws, to run and to compile.
    pool = rng.standard_normal(
        _NOISE_STARTS + (batch_size + per_batch) * network.noise_width(rows.shape[1]), np.float32
    )

    def plan() -> Iterator[np.ndarray]:
        steps = math.ceil(len(rows) / batch_size)
        while True:
            # An epoch's last batch is filled from its first, as a mixture cannot be fitted to a stub.
            order = np.resize(rng.permutation(len(rows)), (steps, batch_size))
            labelled = len(rows) + rng.integers(max(len(anomalies), 1), size=(steps, per_batch))
            yield from np.concatenate([order, labelled, rng.integers(_NOISE_STARTS, size=(steps, 1))], axis=1)

    return Feed(jax.device_put(padded), jax.device_put(pool), plan(), per_batch)


def _block(
    network: Trainable, variant: int, anomalies: int, outline: Params,
    state: Any, template: dict[str, Array], fixed: dict[str, Array],
    rows: Array, pool: Array, plan: Array, steps: Array, learning_rate: Array,
) -> tuple[Any, dict[str, Array]]:  # fmt: skip
    # Adam works on one flat vector: three kernels in place of three for each array.
    unravel = ravel_pytree(template)[1]
    noise_shape = (plan.shape[1] - 1, network.noise_width(rows.shape[1]))
    names: list[str] = []

    def objective(trained: dict[str, Array], batch: Batch) -> tuple[Array, Array]:
        terms = network.loss(with_arrays(outline, trained | fixed), batch, variant)
        names[:] = terms
        values = jnp.stack(list(terms.values()))
        return values.sum(), values

    def step(at: Array, carried: Any) -> Any:
        (vector, moments), history = carried
        noise = jax.lax.dynamic_slice(pool, plan[at, -1:], (noise_shape[0] * noise_shape[1],))
        batch = Batch(rows.at[plan[at, :-1]].get(mode="promise_in_bounds"), noise.reshape(noise_shape), anomalies)
        gradient, values = jax.grad(objective, has_aux=True)(unravel(vector), batch)
        direction, moments = _ADAM.update(ravel_pytree(gradient)[0], moments)
        history = jax.lax.dynamic_update_slice(history, values[None], (at, 0))
        return (vector - learning_rate * direction, moments), history

    state, history = jax.lax.fori_loop(0, steps, step, (state, jnp.zeros((_BLOCK_STEPS, _MOST_TERMS), jnp.float32)))
    return state, {name: history[:, at] for at, name in enumerate(names)}


@cache
def _compiled_block() -> Any:
    options = _CPU_OPTIONS if jax.default_backend() == "cpu" else {}
    try:
        jax.jit(lambda value: value, compiler_options=options).lower(0.0).compile()
    except jax.errors.JaxRuntimeError:
        options = {}  # they are experimental, and a later XLA may not know them
    return jax.jit(_block, static_argnums=(0, 1, 2, 3), compiler_options=options)


def train[SomeParams: Params](
    network: Trainable,
    params: SomeParams,
    stage: Stage,
    source: Feed,
    steps: int,
    learning_rate: float,
    advance: Advance,
) -> tuple[SomeParams, dict[str, np.ndarray]]:
    """The parameters after `steps` of one stage, and each term of the loss at every step."""
    flat, outline = arrays_of(params), map_arrays(lambda _: ..., params)  # the outline can be hashed
    paths = tuple(f"{path}." for path in stage.trains)
    trained = {name: flat.pop(name) for name in sorted(flat) if f"{name}.".startswith(paths)}
    vector = np.concatenate([array.ravel() for array in trained.values()])
    moments = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), jax.eval_shape(_ADAM.init, vector))
    state = jax.device_put((vector, moments))
    history: list[dict[str, np.ndarray]] = []
    done, count = 0, 2
    while done < steps:
        count, started = min(count, steps - done), time.perf_counter()
        batches = np.array(list(islice(source.plan, count)), np.int32)
        plan = np.zeros((_BLOCK_STEPS, batches.shape[1]), np.int32)
        plan[:count] = batches
        # GPUs would otherwise round the factors of the covariance products to ten bits.
        # The user's JAX_ENABLE_X64 must not widen the types, which would change the model.
        with jax.default_matmul_precision("highest"), jax.enable_x64(False):
            state, terms = _compiled_block()(
                network, stage.variant, source.anomalies, outline, state, trained, flat,
                source.rows, source.noise, plan, np.int32(count), np.float32(learning_rate),
            )  # fmt: skip
        history.append({name: np.asarray(values)[:count] for name, values in terms.items()})
        done += count
        values = np.array(list(history[-1].values()), float)
        if not np.isfinite(values).all():
            raise TrainingError.of(f"diverged by step {done:,}", "the loss is not finite")
        advance(count, f"loss {values.sum() / count:.4g}")
        count = int(np.clip(count * _BLOCK_SECONDS / (time.perf_counter() - started), 2, _BLOCK_STEPS))
    pieces = np.split(np.array(state[0]), np.cumsum([array.size for array in trained.values()])[:-1])
    flat |= {name: piece.reshape(array.shape) for (name, array), piece in zip(trained.items(), pieces, strict=True)}
    return with_arrays(params, flat), {
        name: np.concatenate([block[name] for block in history]) for name in (history or [{}])[0]
    }
