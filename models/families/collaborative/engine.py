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
    gives_logits = False

    def __init__(self, scale: Scale, weights: CollaborativeWeights) -> None:
        warm_up()
        self._ranker = load_ranker(weights["ranker"])
        self._ratings = RatingModel(scale, weights["ratings"]) if weights["ratings"] else None
        self._size = weights["items"]

    def scores(self, profile: UserProfile, among: Array | None = None) -> Array | None:
        profile = profile.within(self._ranker.size)
        scores = self._ranker.scores(profile, among) if np.count_nonzero(profile.likes) else None
        # Items that nobody else chose lead nowhere.
        return scores if scores is not None and (scores[0] or scores.any()) else None

    def ratings(self, profile: UserProfile, items: Array) -> Array:
        items = np.where(items < self._size, items, -1)
        if self._ratings:
            return np.asarray(self._ratings.predict(profile.within(self._size), items))
        # The rankers estimate whether the user chooses the item.
        scores = self.scores(profile, np.append(items.clip(0), np.arange(min(self._size, 100))))
        chances = self._ranker.shares[items] if scores is None else scores[: len(items)]
        return np.asarray((chances * (items >= 0)).clip(0, 1), float)

    def similarities(self, item: int) -> Array:
        ranker = self._ranker
        return ranker.similarities(item) if item < ranker.size else np.zeros(0, np.float32)

    def with_items(self, changed: Mapping[int, Attributes], size: int) -> CollaborativeEngine:
        return self

    def check_attributes(self, side: str, attributes: Attributes) -> None:
        """Attributes play no part here."""
