"""The signals from which a personal list is blended, for one user's candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from models.arrays import Array
from models.kernels.lazy import kernels
from models.tasks.recommend.attribute_index import AttributeIndex
from models.tasks.recommend.candidates import Candidates, SparseRows
from models.tasks.recommend.engine import Engine, UserProfile
from models.tasks.recommend.scores import NO_ITEMS

#: The same for every user. docs/recommendations.md explains each signal.
OF_ITEMS = ("popularity", "repeat_rate", "last_week", "last_month", "age")
PERSONAL = ("ranker", "tastes", "together", "closest", "sequence", "attributes", "new_to_user")
#: Only the items of the user's own history have these.
OWN = (
    *("bought", "viewed", "occasions", "share_of_occasions", "lately", "just_bought"),
    *("views", "just_viewed", "quantity", "returned", "user_repeats", "user_items"),
)
#: For a small and a large catalog: how many of a history's items count, and neighbours of each.
_NEIGHBOURS, _FOLLOWERS = ((200, 50), (20, 15)), ((25, 150), (10, 40))
_ITEMS_PER_TERM = 10**9, 15


class SignalState(TypedDict):
    """What the signals were fitted to. A signal without a weight has no entry."""

    #: By the names in `OF_ITEMS`. The last entry of each is for an item that nobody chose.
    of_items: dict[str, Array]
    #: `SparseRows` of each item's neighbours, within baskets and within the order of events.
    together: list[Array]
    sequence: NotRequired[list[Array]]
    #: A truncated SVD of the feedback, as a vector and a weight per item.
    tastes: NotRequired[list[Array]]
    #: The time of each item's first event.
    first_times: NotRequired[Array]


class UserSignals(NamedTuple):
    candidates: Candidates
    #: A row per signal that was asked for, and a column per candidate.
    values: Array
    #: The places of the profile's items.
    own: Array
    #: Whether any signal is about this user.
    is_personal: bool


@dataclass(frozen=True)
class Signals:
    state: SignalState
    engine: Engine
    index: AttributeIndex
    size: int

    def of_items(self, name: str, items: Array) -> Array:
        return np.take(self.state["of_items"][name], items, mode="clip")

    def of_user(
        self, profile: UserProfile, names: Sequence[str], also: Array = NO_ITEMS
    ) -> UserSignals:
        """`names` are among `PERSONAL`. `also` are candidates whatever the history."""
        candidates = Candidates.of_catalog(self.size, len(profile.items) + len(also))
        own, is_large = candidates.places(profile.items), candidates.head < self.size
        candidates.places(also)
        values = np.zeros((len(names), candidates.capacity), np.float32)
        rows, state, items = dict(zip(names, values, strict=True)), self.state, profile.items
        faded = np.log2(1 + profile.facts[kernels.events.FADED])
        recent = profile.facts[kernels.events.RECENT]

        # These bring further candidates, so they come first.
        if (row := rows.get("sequence")) is not None:
            following = SparseRows(*state["sequence"])
            candidates.add(row, following, items, recent, _FOLLOWERS[is_large])
        for name in ("together", "closest"):
            if (row := rows.get(name)) is not None:
                together, most = SparseRows(*state["together"]), _NEIGHBOURS[is_large]
                candidates.add(row, together, items, faded, most, squared=name == "closest")
        if (row := rows.get("attributes")) is not None:
            self.index.add(row, candidates, items, faded + recent, _ITEMS_PER_TERM[is_large])

        count = len(candidates)
        if (row := rows.get("ranker")) is not None:
            among = candidates.items if is_large else None
            if (scores := self.engine.scores(profile, among)) is not None:
                row[: len(scores)] = scores
        if (row := rows.get("tastes")) is not None and not is_large:
            vectors, weights = state["tastes"]
            known = items[: np.searchsorted(items, len(weights))]
            taste = (faded[: len(known)] * weights[known]) @ vectors[known]
            np.matmul(vectors, taste, out=row[: len(vectors)])
        is_personal = any(row[0] or row[:count].any() for row in values) if count else False
        for name, row in rows.items():
            if name == "new_to_user":
                first_times = state["first_times"].take(candidates.items, mode="clip")
                row[:count] = first_times > profile.last_time
            elif name == "closest":
                kernels.lists.compress(row[:count], 4.0, 0)
            elif name != "ranker" or not self.engine.gives_logits:
                kernels.lists.compress(row[:count], 1.5, candidates.head)
        return UserSignals(candidates, values[:, :count], own, is_personal)

    def of_own(self, profile: UserProfile) -> Array:
        """A row for each of `OWN`, and a column per item of the profile."""
        found: Array = kernels.lists.own_signals(profile.facts, profile.values)
        return found
