"""Feed shuffled rows to the compiled steps, one epoch after another."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import tensorflow as tf

from models.arrays import Array, Matrix
from models.families.neural.packing import Packing
from models.families.neural.request import NeuralParams
from models.families.neural.steps import StepConfig, VectorState, compile_steps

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
    # A call copies the state, four numbers for each weight, so a large network needs longer calls.
    cells = max(_CELLS_PER_CALL, 4 * config.architecture.weight_count())
    batches_per_call = min(
        max(1, cells // (batch * config.architecture.width)), _MOST_STEPS_PER_CALL
    )
    # A row counts the same in a short last batch as in a full one.
    shares = data.weights * (steps / count)
    tails = ((config.architecture.width,), data.truth.shape[1:], ())
    buffers = [np.zeros((batches_per_call * batch, *tail), np.float32) for tail in tails]

    packing = Packing(config.architecture.shapes(), np)

    def for_each_weight(per_array: Array) -> list[Any]:
        filled = map(np.full_like, start, per_array, strict=True)
        return [tf.constant(x) for x in packing.pack(list(filled))]

    array_rates = np.full(len(start), params.learning_rate)
    if params.base is not None and not params.fine_tune:
        array_rates[:-2] = 0
    is_kernel = np.array([array.ndim > 1 for array in start])
    rates, penalties = map(for_each_weight, (array_rates, is_kernel * (params.l2 or 0) / count))
    vectors = [VectorState(*map(tf.constant, (x, x, 0 * x, 0 * x))) for x in packing.pack(start)]
    # The number of steps taken comes first.
    state = [tf.constant(0), vectors]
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
        served = [(x.mean if params.averaging else x.weights).numpy() for x in state[1]]
        yield total / steps, packing.unpack(served)
