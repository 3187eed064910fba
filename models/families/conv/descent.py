"""Adam under a one-cycle schedule, with losses from logits."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil, isfinite
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from models.arrays import Array
from models.errors import InputError

_WARM_UP_SHARE = 0.2


@dataclass(frozen=True)
class BatchSource:
    #: From positions to the model's input.
    take: Callable[[Array], Array]
    y: Array
    weights: Array


@dataclass(frozen=True)
class LearningSchedule:
    epochs: int
    batch_size: int
    learning_rate: float


def batches(positions: Array, most: int) -> list[Array]:
    """Of even sizes, since a last batch of a few images would upset batch normalization."""
    return np.array_split(positions, ceil(len(positions) / most))


def _prefetched(make: Callable[[Array], list[Array]], each: list[Array]) -> Iterator[list[Array]]:
    """The next batch is read and augmented during a step, which keeps one core only half busy."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(make, each[0])
        for rows in each[1:]:
            ready, coming = coming.result(), pool.submit(make, rows)
            yield ready
        yield coming.result()


def row_losses(y: Any, logits: Any) -> Any:
    """`y` has a class per row, or a column per label."""
    if len(y.shape) == 2:
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(y, logits), axis=1)
    return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(y, tf.int32), logits)


def descend(
    forward: Callable[[Any], Any],
    variables: list[Any],
    penalty: Callable[[], Any],
    source: BatchSource,
    schedule: LearningSchedule,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> Iterator[float]:
    """Yields the mean loss after each epoch."""
    count = len(source.y)
    steps = schedule.epochs * ceil(count / schedule.batch_size)
    warm_up, peak = int(_WARM_UP_SHARE * steps), schedule.learning_rate
    decay = keras.optimizers.schedules.CosineDecay
    rates = decay(peak / 25, steps - warm_up, warmup_target=peak, warmup_steps=warm_up)
    optimizer = keras.optimizers.Adam(rates, beta_2=0.99)
    optimizer.build(variables)

    def step(x: Any, y: Any, weights: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(weights * row_losses(y, forward(x)))
            cost = loss + penalty()
        optimizer.apply(tape.gradient(cost, variables), variables)
        return loss

    def batch(rows: Array) -> list[Array]:
        return [source.take(rows), source.y[rows], source.weights[rows]]

    shapes = [tf.TensorSpec((None, *x.shape[1:])) for x in batch(np.arange(1))]
    # Not XLA: on a CPU its convolutions are slower than TensorFlow's own.
    compiled, done = tf.function(step, input_signature=shapes, autograph=False), 0
    for _ in range(schedule.epochs):
        total = 0.0
        for x, y, weights in _prefetched(
            batch, batches(random.permutation(count), schedule.batch_size)
        ):
            total += float(compiled(x, y, weights)) * len(y)
            if not isfinite(total):
                raise InputError("diverged", "The loss grew without bound. Lower `learning_rate`.")
            if (done := done + 1) % 20 == 0:
                report(done / steps)
        yield total / count
