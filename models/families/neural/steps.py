"""The Keras model, and a loop of training steps that XLA compiles as a whole."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from models.families.neural.architecture import Architecture, Conv1d
from models.families.neural.outputs import OutputKind
from models.families.neural.packing import Packing

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7
#: Step t moves the running mean by 9 / (t + 8), so it spans about the latest tenth of the steps.
_RECENCY = 9.0


def keras_model(architecture: Architecture, dropout: float = 0.0) -> Any:
    """The weights are zeros, for the caller to set."""
    values = row = keras.Input((architecture.width,))
    if architecture.ordered:
        values = keras.layers.Reshape((architecture.ordered, 1))(row[:, : architecture.ordered])
    for number, layer in enumerate(architecture.layers, 1):
        shared = {"activation": layer.activation, "kernel_initializer": "zeros"}
        if isinstance(layer, Conv1d):
            sizes = (layer.filters, layer.kernel_size, layer.strides)
            values = keras.layers.Conv1D(*sizes, **shared)(values)
            if layer.pool > 1:
                values = keras.layers.MaxPooling1D(layer.pool)(values)
        else:
            if len(values.shape) == 3:
                values = keras.layers.Flatten()(values)
                if architecture.width > architecture.ordered:
                    values = keras.layers.Concatenate()([values, row[:, architecture.ordered :]])
            values = keras.layers.Dense(layer.units, **shared)(values)
        if dropout and number < len(architecture.layers):
            values = keras.layers.Dropout(dropout)(values)
    return keras.Model(row, values)


@dataclass(frozen=True)
class StepConfig:
    """All that the compiled code depends on. The number of rows is not part of it."""

    architecture: Architecture
    kind: OutputKind
    dropout: float
    optimizer: str


def _losses(kind: OutputKind, truth: Any, outputs: Any) -> Any:
    if kind == "number":
        return tf.square(outputs - truth)[:, 0] / 2
    if kind == "multiclass":
        chosen = tf.one_hot(tf.cast(truth[:, 0], tf.int32), outputs.shape[1])
        return -tf.reduce_sum(chosen * tf.nn.log_softmax(outputs), axis=1)
    return tf.reduce_sum(tf.math.softplus(outputs) - truth * outputs, axis=1)


class VectorState(NamedTuple):
    """A vector of weights, with its running mean and Adam's two moments."""

    weights: Any
    mean: Any
    first: Any
    second: Any


def _updated(
    optimizer: str, time: Any, state: VectorState, gradient: Any, rates: Any, penalties: Any
) -> VectorState:
    weights, mean, first, second = state
    move = gradient = gradient + penalties * weights
    if optimizer == "adam":
        first += (gradient - first) * (1 - _BETA_1)
        second += (gradient * gradient - second) * (1 - _BETA_2)
        unbias = tf.sqrt(1 - _BETA_2**time) / (1 - _BETA_1**time)
        move = unbias * first / (tf.sqrt(second) + _EPSILON)
    weights -= rates * move
    mean += (weights - mean) * (_RECENCY / (time + _RECENCY - 1))
    return VectorState(weights, mean, first, second)


@lru_cache(maxsize=4)
def compile_steps(config: StepConfig) -> Any:
    """The function keeps no state, so that every candidate and the refit share one compilation."""
    model = keras_model(config.architecture, config.dropout)
    packing = Packing(config.architecture.shapes(), tf.experimental.numpy)

    def gradients_of(weights: list[Any], batch: list[Any], seed: Any, step: Any) -> tuple[Any, Any]:
        rows, truth, shares = batch
        arrays = packing.unpack(weights)
        # The only other variables are the seeds of the dropout layers.
        seeds = [tf.stack([seed - i, step]) for i in range(len(model.non_trainable_variables))]
        with tf.GradientTape() as tape:
            tape.watch(arrays)
            outputs, _ = model.stateless_call(arrays, seeds, rows, training=True)
            loss = tf.reduce_sum(shares * _losses(config.kind, truth, outputs))
        return loss, packing.pack(tape.gradient(loss, arrays))

    def take_steps(
        state: list[Any], batches: list[Any], count: Any, rates: Any, penalties: Any, seed: Any
    ) -> Any:
        """Learn from the first `count` batches. Returns the sum of their losses, and the state."""

        def take_one(i: Any, total: Any, state: list[Any]) -> Any:
            step, vectors = state
            batch = [tf.gather(x, i) for x in batches]
            loss, gradients = gradients_of([x.weights for x in vectors], batch, seed, step)
            update = partial(_updated, config.optimizer, tf.cast(step + 1, tf.float32))
            vectors = list(map(update, vectors, gradients, rates, penalties, strict=True))
            return i + 1, total + loss, [step + 1, vectors]

        return tf.while_loop(lambda i, *_: i < count, take_one, (0, 0.0, state))[1:]

    return tf.function(take_steps, jit_compile=True, autograph=False)
