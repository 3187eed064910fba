"""Feed shuffled rows to the compiled steps, one epoch after another."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import tensorflow as tf

from models.arrays import Array, Matrix
from models.families.neural.request import NeuralParams
from models.families.neural.steps import StepConfig, compile_steps

#: Every call has room for the same number of batches, as XLA compiles anew for each shape.
_CELLS_PER_CALL, _MOST_STEPS_PER_CALL = 2**18, 256


@dataclass(frozen=True)
class EncodedRows:
    features: Matrix
    truth: Array
    #: Each row's weight in the loss.
    weights: Array

    def dense(self, rows: Array) -> Array:
        if isinstance(self.features, np.ndarray):
            return self.features.take(rows, axis=0)
        return np.asarray(self.features[rows].toarray())


def run_epochs(
    config: StepConfig, data: EncodedRows, start: list[Array], params: NeuralParams, seed: int
) -> Iterator[tuple[float, list[Array]]]:
    """Yields each epoch's mean training loss, and the weights after it. `params` are filled in."""
    take_steps, random, count = compile_steps(config), np.random.default_rng(seed), len(data.truth)
    batch = min(params.batch_size or 1, 1 << (count - 1).bit_length())
    steps = ceil(count / batch)
    batches_per_call = min(
        max(1, _CELLS_PER_CALL // (batch * config.architecture.width)), _MOST_STEPS_PER_CALL
    )
    # A row counts the same in a short last batch as in a full one.
    shares = data.weights * (steps / count)
    tails = ((config.architecture.width,), data.truth.shape[1:], ())
    buffers = [np.zeros((batches_per_call * batch, *tail), np.float32) for tail in tails]

    sizes = [array.size for array in start]
    array_rates = np.full(len(start), params.learning_rate)
    if params.base is not None and not params.fine_tune:
        array_rates[:-2] = 0
    is_kernel = np.array([array.ndim > 1 for array in start])
    rates, penalties = (
        tf.constant(np.repeat(per_array, sizes), tf.float32)
        for per_array in (array_rates, is_kernel * (params.l2 or 0) / count)
    )
    flat = np.concatenate([array.ravel() for array in start])
    # The step, the weights, their running mean, and Adam's two moments.
    state = [tf.constant(0), *map(tf.constant, (flat, flat, 0 * flat, 0 * flat))]
    while True:
        order, total = random.permutation(count), 0.0
        for first in range(0, count, batches_per_call * batch):
            rows = order[first : first + batches_per_call * batch]
            parts = (data.dense(rows), data.truth[rows], shares[rows])
            used = ceil(len(rows) / batch)
            for buffer, part in zip(buffers, parts, strict=True):
                buffer[: len(rows)], buffer[len(rows) : used * batch] = part, 0
            batches = [
                buffer.reshape(batches_per_call, batch, *buffer.shape[1:]) for buffer in buffers
            ]
            count_used, step_seed = np.array(used, np.int32), np.array(seed, np.int32)
            loss, state = take_steps(state, batches, count_used, rates, penalties, step_seed)
            total += float(loss.numpy())
        pieces = np.split(state[2 if params.averaging else 1].numpy(), np.cumsum(sizes)[:-1])
        yield total / steps, [x.reshape(y.shape) for x, y in zip(pieces, start, strict=True)]
