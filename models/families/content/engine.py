"""Serve the two towers with NumPy.

A tower's output is v, then a few numbers whose product predicts the rating. The user's tower
reads the mean attributes of the items that the user liked, and the user's own attributes.
"""

from collections.abc import Mapping
from copy import copy
from typing import TypedDict

import numpy as np

from models.arrays import Array, Matrix, State
from models.families.content.attributes import AttributeEncoder
from models.families.links import sigmoid
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.events import Attributes
from models.tasks.recommend.scale import Scale
from models.tasks.recommend.text_embeddings import MEANING

RATING_DIMENSIONS = 8
#: Pseudo-ratings that draw a user's bias toward 0.
BIAS_PRIOR = 5.0


class ContentWeights(TypedDict):
    #: The state of an `AttributeEncoder`, and the Keras weights of a tower, by side.
    encoders: dict[str, State]
    towers: State
    #: From `embed_items`.
    items: State
    #: Each item's mean rating, then the global one.
    means: Array
    spread: float
    log_popularity: Array
    popularity_weight: float


def _remaining_layers(first_layer: Array, tower: list[Array]) -> Array:
    """`tower` alternates kernels and biases, and `first_layer` is the input times the first."""
    values = first_layer + tower[1]
    for kernel, bias in zip(tower[2::2], tower[3::2], strict=True):
        values = np.maximum(values, 0) @ kernel + bias
    return np.asarray(values)


def with_meanings(features: Matrix, vectors: Array) -> Matrix:
    from scipy.sparse import csr_array, hstack  # Serving seldom needs SciPy.

    return hstack([csr_array(features), csr_array(vectors)], "csr")


def embed_items(features: Matrix, towers: State) -> State:
    """What serving needs of each item: its output, and its share of a user's first layer."""
    outputs = _remaining_layers(features @ towers["item"][0], towers["item"])
    return {
        "vectors": np.ascontiguousarray(outputs[:, :-RATING_DIMENSIONS]),
        "rating_vectors": np.ascontiguousarray(outputs[:, -RATING_DIMENSIONS:]),
        "shares": features @ towers["user"][0][: features.shape[1]],
    }


class ContentEngine:
    gives_logits = True

    def __init__(self, scale: Scale, state: ContentWeights) -> None:
        self._scale, self._state = scale, state
        self._encoders = {side: AttributeEncoder(x) for side, x in state["encoders"].items()}
        self._items: State = state["items"] | {
            "boosts": np.float32(state["popularity_weight"]) * state["log_popularity"],
            "means": state["means"][:-1],
        }
        self._last_user: tuple[UserProfile | None, Array | None] = None, None

    def _user(self, profile: UserProfile) -> Array | None:
        """A list asks twice: for its order, and for its ratings."""
        if (last := self._last_user)[0] is not profile:
            last = self._last_user = profile, self._embed(profile)
        return last[1]

    def _embed(self, profile: UserProfile) -> Array | None:
        tower, encoder = self._state["towers"]["user"], self._encoders.get("user")
        total = profile.likes.sum()
        if not total and not (encoder and encoder.has_any(profile.attributes)):
            return None
        shares = self._items["shares"][profile.items]
        first_layer = profile.likes @ shares / (total or np.float32(1))
        if encoder:
            first_layer += (
                encoder.encode(encoder.read([profile.attributes]))[0] @ tower[0][-encoder.width :]
            )
        return _remaining_layers(first_layer, tower)

    def scores(self, profile: UserProfile, among: Array | None = None) -> Array | None:
        if (user := self._user(profile)) is None:
            return None
        rows = slice(None) if among is None else among
        affinities = self._items["vectors"][rows] @ user[:-RATING_DIMENSIONS]
        return np.asarray(affinities + self._items["boosts"][rows])

    def ratings(self, profile: UserProfile, items: Array) -> Array:
        user, known, means = self._user(profile), items >= 0, self._items["means"]
        if self._scale.kind == "implicit":
            # The odds of this item against one drawn by popularity.
            if user is None:
                return sigmoid(np.zeros(len(items)))
            logits = np.vecdot(self._items["vectors"][items], user[:-RATING_DIMENSIONS])
            return sigmoid(logits.astype(float) * known)
        rated = ~np.isnan(profile.values)
        residuals = profile.values[rated] - means[profile.items[rated]]
        bias = residuals.sum() / (rated.sum() + BIAS_PRIOR)
        ratings = np.where(known, means[items], self._state["means"][-1]) + bias
        if user is not None:
            affinity = np.vecdot(self._items["rating_vectors"][items], user[-RATING_DIMENSIONS:])
            ratings += known * affinity * self._state["spread"]
        return np.asarray(ratings.clip(self._scale.low, self._scale.high))

    def similarities(self, item: int) -> Array:
        vectors = self._items["vectors"]
        lengths = np.sqrt(np.vecdot(vectors, vectors)) + np.float32(1e-9)
        return np.asarray(vectors @ vectors[item] / lengths / lengths[item])

    def with_items(self, changed: Mapping[int, Attributes], size: int) -> ContentEngine:
        encoder = self._encoders["item"]
        features = encoder.encode(encoder.read(records := list(changed.values())), sparse=True)
        if isinstance(records[0].get(MEANING), np.ndarray):
            features = with_meanings(features, np.array([x[MEANING] for x in records]))
        fresh = embed_items(features, self._state["towers"])
        # A new item starts with a typical popularity, which is 0, and the global mean.
        fillers = {"means": self._state["means"][-1]}
        engine = copy(self)
        engine._items = {}
        for name, old in self._items.items():
            grown = np.full((size, *old.shape[1:]), fillers.get(name, 0), old.dtype)
            grown[: len(old)] = old
            if name in fresh:
                grown[list(changed)] = fresh[name]
            engine._items[name] = grown
        return engine

    def check_attributes(self, side: str, attributes: Attributes) -> None:
        if encoder := self._encoders.get(side):
            encoder.check(attributes)
