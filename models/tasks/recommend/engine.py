"""The protocol that a recommender family's `load` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypedDict

import numpy as np

from models.arrays import Array
from models.tasks.recommend.events import Attributes


@dataclass(slots=True)
class UserProfile:
    """What is known of one user at one moment."""

    #: The user's number in training, where nothing has changed since. Otherwise -1.
    trained: int
    items: Array
    #: NaN where an item was chosen without a rating.
    values: Array
    likes: Array
    attributes: Attributes
    #: Of `items`, those that are no longer new to the user: bought or rated, not only viewed.
    consumed: Array = field(default_factory=lambda: np.zeros(0, np.int32))


class RecommenderDetails(TypedDict):
    users: int
    items: int
    attributes: list[str]


class Engine(Protocol):
    """Items are numbered. Those added after training come last, and may be left unscored."""

    def scores(self, profile: UserProfile) -> Array | None:
        """One float32 per item, higher first. None where the profile says nothing."""

    def ratings(self, profile: UserProfile, items: Array) -> Array:
        """Ratings, or probabilities for the other kinds of feedback. -1 is an unknown item."""

    def similarities(self, item: int) -> Array:
        """One cosine per item."""

    def with_items(self, changed: Mapping[int, Attributes], size: int) -> Engine:
        """For a catalog of `size` items, in which some are new or have new attributes."""

    def check_attributes(self, side: str, attributes: Attributes) -> None:
        """Refuse attributes of an `item` or a `user` that the engine could not read."""
