"""The two Keras towers and their training step."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from models.arrays import Array, State
from models.families.content import ContentParams
from models.families.content.engine import RATING_DIMENSIONS


def _tower(width: int, params: ContentParams) -> Any:
    hidden = [keras.layers.Dense(units, "relu") for units in params.layers]
    small = keras.initializers.RandomNormal(stddev=0.02)
    output = keras.layers.Dense(params.dimensions + RATING_DIMENSIONS, kernel_initializer=small)
    return keras.Sequential([keras.Input((width,)), *hidden, output])


class Towers:
    def __init__(
        self, user_width: int, item_width: int, params: ContentParams, rates: bool
    ) -> None:
        self._user, self._item = _tower(user_width, params), _tower(item_width, params)
        self._variables = self._user.trainable_variables + self._item.trainable_variables
        self._optimizer = keras.optimizers.AdamW(params.learning_rate, weight_decay=0.05)
        self._optimizer.build(self._variables)
        self._rates = rates
        self.step = tf.function(self._step, autograph=False)

    def _step(self, users: Array, items: Array, likes: Array, residuals: Array) -> Any:
        """The batch's other items are the negatives. As they are drawn by popularity, the score
        learns how much likelier this user is than others to choose the item."""
        with tf.GradientTape() as tape:
            user, item = self._user(users), self._item(items)
            ranking, rating = np.s_[:, :-RATING_DIMENSIONS], np.s_[:, -RATING_DIMENSIONS:]
            logits = tf.matmul(user[ranking], item[ranking], transpose_b=True)
            losses = tf.reduce_logsumexp(logits, axis=1) - tf.linalg.diag_part(logits)
            loss = tf.reduce_sum(likes * losses) / (tf.reduce_sum(likes) + 1e-9)
            if self._rates:
                affinity = tf.reduce_sum(user[rating] * item[rating], axis=1)
                loss += 0.5 * tf.reduce_mean((affinity - residuals) ** 2)
        self._optimizer.apply(tape.gradient(loss, self._variables), self._variables)
        return loss

    def weights(self) -> State:
        return {"user": self._user.get_weights(), "item": self._item.get_weights()}
