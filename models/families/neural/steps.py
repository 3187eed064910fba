"""The Keras model, and a loop of training steps that XLA compiles as a whole."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import keras
import tensorflow as tf

from models.families.neural.architecture import Architecture, Conv1d
from models.families.neural.outputs import OutputKind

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


@lru_cache(maxsize=4)
def compile_steps(config: StepConfig) -> Any:
    """The function keeps no state, so that every candidate and the refit share one compilation.

    All weights lie in one vector, which makes the optimizer a few operations for any depth.
    """
    model, shapes = keras_model(config.architecture, config.dropout), config.architecture.shapes()

    def gradient_of(weights: Any, batch: list[Any], seed: Any, step: Any) -> tuple[Any, Any]:
        rows, truth, shares = batch
        pieces = tf.split(weights, list(map(prod, shapes)))
        arrays = [tf.reshape(piece, shape) for piece, shape in zip(pieces, shapes, strict=True)]
        # The only other variables are the seeds of the dropout layers.
        seeds = [tf.stack([seed - i, step]) for i in range(len(model.non_trainable_variables))]
        with tf.GradientTape() as tape:
            tape.watch(arrays)
            outputs, _ = model.stateless_call(arrays, seeds, rows, training=True)
            loss = tf.reduce_sum(shares * _losses(config.kind, truth, outputs))
        return loss, tf.concat([tf.reshape(x, [-1]) for x in tape.gradient(loss, arrays)], 0)

    def take_steps(
        state: list[Any], batches: list[Any], count: Any, rates: Any, penalties: Any, seed: Any
    ) -> Any:
        """Learn from the first `count` batches. Returns the sum of their losses, and the state."""

        def take_one(i: Any, total: Any, state: list[Any]) -> Any:
            step, weights, mean, first, second = state
            loss, gradient = gradient_of(weights, [tf.gather(x, i) for x in batches], seed, step)
            time = tf.cast(step + 1, tf.float32)
            move = gradient = gradient + penalties * weights
            if config.optimizer == "adam":
                first += (gradient - first) * (1 - _BETA_1)
                second += (gradient * gradient - second) * (1 - _BETA_2)
                unbias = tf.sqrt(1 - _BETA_2**time) / (1 - _BETA_1**time)
                move = unbias * first / (tf.sqrt(second) + _EPSILON)
            weights -= rates * move
            mean += (weights - mean) * (_RECENCY / (time + _RECENCY - 1))
            return i + 1, total + loss, [step + 1, weights, mean, first, second]

        return tf.while_loop(lambda i, *_: i < count, take_one, (0, 0.0, state))[1:]

    return tf.function(take_steps, jit_compile=True, autograph=False)
