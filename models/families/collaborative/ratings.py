"""Serve the rating model: the item's level, plus the user's bias, plus w(user)·x(item)."""

from typing import TypedDict

import numpy as np

from models.arrays import Array
from models.families.links import sigmoid
from models.kernels.least_squares import solve_rows
from models.tasks.recommend.engine import UserProfile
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


class RatingWeights(TypedDict):
    #: Each item's mean rating. In the item arrays, the last row stands for an unknown item.
    means: Array
    #: Ratings are standardized by these.
    center: float
    spread: float
    precision: float
    #: Shaped (users or items, factors + 1), and ending in the bias.
    users: Array
    items: Array
    variances: Array
    #: Each user's number of ratings.
    counts: Array
    penalties: Array
    #: From `describe_choices` of the rated items' summaries to a user's prior.
    guess: Array
    item_summaries: Array


class RatingModel:
    def __init__(self, scale: Scale, state: RatingWeights) -> None:
        self._scale, self._state, self._items = scale, state, state["items"]

    def predict(self, profile: UserProfile, items: Array) -> Array:
        state = self._state
        if profile.trained >= 0:
            user = state["users"][profile.trained] if state["counts"][profile.trained] else None
        else:
            user = self._fold_in(profile)
        if user is None:
            return np.take(state["means"], items)
        raw = products(user, self._items[items]).astype(float) * state["spread"] + state["center"]
        if self._scale.kind == "binary":
            return sigmoid(raw)
        return np.asarray(np.minimum(np.maximum(raw, self._scale.low), self._scale.high))

    def _fold_in(self, profile: UserProfile) -> Array | None:
        """The vector that training would give this user, with the item vectors fixed."""
        state, rated = self._state, ~np.isnan(profile.values)
        if not rated.any():
            return None
        items, values = profile.items[rated], profile.values[rated]
        summary = state["item_summaries"][items].sum(axis=0, keepdims=True, dtype=np.float32)
        features = describe_choices(summary, np.array([len(items)]))
        prior = (features @ state["guess"]).astype(np.float32)
        user, starts = prior.copy(), np.array([0, len(items)], np.int32)
        binary = self._scale.kind == "binary"
        targets = (values - np.float32(state["center"])) / np.float32(state["spread"])
        weights = np.full(len(items), state["precision"], np.float32)
        for _ in range(5 if binary else 1):
            if binary:
                targets, weights = logistic_cells(values, products(user[0], self._items[items]))
            fixed = self._items, state["variances"], prior, state["penalties"]
            solve_rows(starts, items, targets, weights, *fixed, user, np.empty_like(user))
        return np.asarray(user[0])
