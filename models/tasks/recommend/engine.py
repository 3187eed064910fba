"""The protocol that a recommender family's `load` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, TypedDict

from models.arrays import Array
from models.tasks.recommend.events import Attributes


@dataclass(slots=True)
class UserProfile:
    """What is known of one user at one moment."""

    #: The user's number in training, where nothing has changed since. Otherwise -1.
    trained: int
    #: Rising. An item that was returned is not among them.
    items: Array
    #: The rating or NaN, and for implicit feedback the net amount.
    values: Array
    likes: Array
    attributes: Attributes
    #: Of `items`, those that are no longer new to the user: bought or rated, not only viewed.
    consumed: Array
    #: Shaped (`FACTS`, items), from `kernels.events.fold`.
    facts: Array
    #: The time of the user's last event.
    last_time: int

    def within(self, size: int) -> UserProfile:
        """For an engine: with only the first so many items of the catalog."""
        if not len(self.items) or self.items[-1] < size:
            return self
        known = slice(self.items.searchsorted(size))
        items, values, likes = self.items[known], self.values[known], self.likes[known]
        rest = self.attributes, self.consumed, self.facts, self.last_time
        return UserProfile(self.trained, items, values, likes, *rest)


class RecommenderDetails(TypedDict):
    users: int
    items: int
    attributes: list[str]


class Engine(Protocol):
    """Items are numbered. Those added after training come last, and may be left unscored."""

    #: Whether the scores are log-probabilities already, with each item's popularity in them.
    gives_logits: bool

    def scores(self, profile: UserProfile, among: Array | None = None) -> Array | None:
        """One float32 per item, or for each of `among`. None where the profile says nothing."""

    def ratings(self, profile: UserProfile, items: Array) -> Array:
        """Ratings, or probabilities for the other kinds of feedback. -1 is an unknown item."""

    def similarities(self, item: int) -> Array:
        """One cosine per item. All are 0 for an item that it knows nothing of."""

    def with_items(self, changed: Mapping[int, Attributes], size: int) -> Engine:
        """For a catalog of `size` items, in which some are new or have new attributes."""

    def check_attributes(self, side: str, attributes: Attributes) -> None:
        """Refuse attributes of an `item` or a `user` that the engine could not read."""
