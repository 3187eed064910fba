"""The recommender of a model that has no version yet."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from models.arrays import Array, State
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.events import Attributes
from models.tasks.recommend.recommender import Recommender


@dataclass(frozen=True)
class EmptyEngine:
    size: int

    def scores(self, profile: UserProfile) -> Array | None:
        return None

    def ratings(self, profile: UserProfile, items: Array) -> Array:
        return np.zeros(len(items))

    def similarities(self, item: int) -> Array:
        return np.zeros(self.size, np.float32)

    def with_items(self, changed: Mapping[int, Attributes], size: int) -> EmptyEngine:
        return EmptyEngine(size)

    def check_attributes(self, side: str, attributes: Attributes) -> None:
        """It reads none."""


def empty_recommender(catalog: State | None = None) -> Recommender:
    """`catalog` may have a version's `columns`, `items`, `item_attributes` and `catalog`."""
    nothing, size = AttributeTable({}, 0).state, len((catalog or {}).get("items", ()))
    state: Any = {
        "scale": {"kind": "implicit", "low": 0.0, "high": 1.0, "relevant_from": 1e-9},
        "columns": {"user": "user", "item": "item", "rating": None},
        "users": [],
        "items": [],
        "history": {
            "starts": np.zeros(1, np.int32),
            "items": np.zeros(0, np.int32),
            "values": np.zeros(0, np.float32),
            # An unknown user has the number -1.
            "learned": np.zeros(1, bool),
        },
        "user_attributes": nothing,
        "item_attributes": nothing,
        "popularity": np.zeros(size, np.float32),
        "feedback_number": 0,
        **(catalog or {}),
    }
    family = SimpleNamespace(load=lambda *_: EmptyEngine(size))
    return Recommender(cast(Any, family), state, None)
