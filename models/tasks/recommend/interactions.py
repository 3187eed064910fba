"""The net effect of events, with one entry per user and item."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from models.arrays import Array
from models.kernels.events import CONSUMED
from models.tasks.recommend.clock import Clock
from models.tasks.recommend.history import EventLog, pair_keys
from models.tasks.recommend.profiles import fold_events
from models.tasks.recommend.scale import Scale


@dataclass(frozen=True)
class Interactions:
    """Ordered by user and item. `UserProfile` explains the fields."""

    users: Array
    items: Array
    values: Array
    likes: Array
    consumed: Array
    #: The position of each pair's last event in its log.
    last_events: Array
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of(cls, log: EventLog, scale: Scale, clock: Clock) -> Interactions:
        starts, items, last, values, likes, facts = fold_events(
            log.starts, log.events, scale, clock
        )
        users = np.repeat(np.arange(log.shape[0], dtype=np.int32), np.diff(starts))
        pairs = cls(users, items, values, likes, facts[CONSUMED] > 0, last, log.shape)
        if scale.kind != "implicit" or pairs.consumed.any():
            return pairs
        # In a log of views alone, lists are judged by those.
        return replace(pairs, values=likes, consumed=likes > 0)

    def take(self, rows: Any) -> Interactions:
        fields = self.users, self.items, self.values, self.likes, self.consumed, self.last_events
        users, items, values, likes, consumed, last_events = (x[rows] for x in fields)
        return Interactions(users, items, values, likes, consumed, last_events, self.shape)

    def rated(self) -> Interactions:
        lacks_rating = np.isnan(self.values)
        return self.take(~lacks_rating) if lacks_rating.any() else self

    def are_relevant(self, scale: Scale) -> Array:
        """Which pairs are hits in a list. A purchase without a rating is one."""
        return np.asarray(~(self.values < scale.relevant_from) & self.consumed)

    def keys(self) -> Array:
        return pair_keys(self.users, self.items)

    def starts(self) -> Array:
        return np.searchsorted(self.users, np.arange(self.shape[0] + 1)).astype(np.int32)

    def matrix(self, values: Array) -> Any:
        """Users by items."""
        return csr_array((values, self.items, self.starts()), shape=self.shape)
