"""Serve the rating model: the item's level, plus the user's bias, plus w(user)·x(item)."""

import numpy as np

from models.arrays import Array, State
from models.families.links import sigmoid
from models.kernels.least_squares import solve_rows
from models.tasks.recommend.engine import Taste
from models.tasks.recommend.scale import Scale


def describe_choices(summaries: Array, counts: Array) -> Array:
    """The features from which factors are first guessed: how much was rated, and of what kind."""
    directions = summaries / (np.linalg.norm(summaries, axis=1, keepdims=True) + 1e-9)
    return np.column_stack([np.ones(len(counts)), np.log1p(counts), directions])


def logistic_cells(labels: Array, logits: Array) -> tuple[Array, Array]:
    """Targets and weights of the least squares problem that bounds the logistic loss here.

    Jaakkola and Jordan's bound, so that each step lowers the loss itself.
    """
    size = np.abs(logits) + np.float32(1e-6)
    weights = np.tanh(size / 2) / (2 * size)
    return ((labels - 0.5) / weights).astype(np.float32), weights.astype(np.float32)


def products(users: Array, items: Array) -> Array:
    """Vectors end in their bias."""
    return np.asarray(np.vecdot(users[..., :-1], items[:, :-1]) + users[..., -1] + items[:, -1])


class RatingModel:
    """The last row of the item arrays stands for an unknown item."""

    def __init__(self, scale: Scale, state: State) -> None:
        self._scale, self._state = scale, state
        self._items: Array = state["items"]

    def predict(self, taste: Taste, items: Array) -> Array:
        state = self._state
        if taste.trained >= 0:
            user = state["users"][taste.trained] if state["counts"][taste.trained] else None
        else:
            user = self._fold_in(taste)
        if user is None:
            return np.take(state["means"], items)
        raw = products(user, self._items[items]).astype(float) * state["spread"] + state["center"]
        if self._scale.kind == "binary":
            return sigmoid(raw)
        return np.asarray(np.minimum(np.maximum(raw, self._scale.low), self._scale.high))

    def _fold_in(self, taste: Taste) -> Array | None:
        """The vector that training would give this user, with the items held still."""
        state, rated = self._state, ~np.isnan(taste.values)
        if not rated.any():
            return None
        items, values = taste.items[rated], taste.values[rated]
        summary = state["item_summaries"][items].sum(axis=0, keepdims=True, dtype=np.float32)
        prior = (describe_choices(summary, np.array([len(items)])) @ state["guess"]).astype(
            np.float32
        )
        user, starts = prior.copy(), np.array([0, len(items)], np.int32)
        binary = self._scale.kind == "binary"
        targets = (values - np.float32(state["center"])) / np.float32(state["spread"])
        weights = np.full(len(items), state["precision"], np.float32)
        for _ in range(5 if binary else 1):
            if binary:
                targets, weights = logistic_cells(values, products(user[0], self._items[items]))
            solve_rows(
                starts,
                items,
                targets,
                weights,
                self._items,
                state["variances"],
                prior,
                state["penalties"],
                user,
                np.empty_like(user),
            )
        return np.asarray(user[0])
