"""Serve the rating model and the ranker as one."""

from collections.abc import Mapping

import numpy as np

from models.arrays import Array
from models.families.collaborative import CollaborativeWeights
from models.families.collaborative.rankers import load_ranker
from models.families.collaborative.ratings import RatingModel
from models.kernels.least_squares import warm_up
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.events import Attributes
from models.tasks.recommend.scale import Scale


class CollaborativeEngine:
    def __init__(self, scale: Scale, weights: CollaborativeWeights) -> None:
        warm_up()
        self._ranker = load_ranker(weights["ranker"])
        self._ratings = RatingModel(scale, weights["ratings"]) if weights["ratings"] else None
        self._size = weights["items"]

    def _known(self, profile: UserProfile) -> UserProfile:
        if profile.trained >= 0 or (known := profile.items < self._size).all():
            return profile
        items, values, likes = profile.items[known], profile.values[known], profile.likes[known]
        return UserProfile(-1, items, values, likes, {})

    def scores(self, profile: UserProfile) -> Array | None:
        profile = self._known(profile)
        scores = self._ranker.scores(profile) if np.count_nonzero(profile.likes) else None
        # Items that nobody else chose lead nowhere.
        return scores if scores is not None and (scores[0] or scores.any()) else None

    def ratings(self, profile: UserProfile, items: Array) -> Array:
        items = np.where(items < self._size, items, -1)
        if self._ratings:
            return np.asarray(self._ratings.predict(self._known(profile), items))
        # The rankers estimate whether the user chooses the item.
        scores = self.scores(profile)
        return np.append(self._ranker.shares if scores is None else scores, 0.0)[items].clip(0, 1)

    def similarities(self, item: int) -> Array:
        return self._ranker.similarities(item) if item < self._size else np.zeros(1, np.float32)

    def with_items(self, changed: Mapping[int, Attributes], size: int) -> CollaborativeEngine:
        return self

    def check_attributes(self, side: str, attributes: Attributes) -> None:
        """Attributes play no part here."""
