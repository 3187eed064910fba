"""Serve the rating model and the ranker as one."""

from collections.abc import Mapping

import numpy as np

from models.arrays import Array, State
from models.families.collaborative.rankers import load_ranker
from models.families.collaborative.ratings import RatingModel
from models.kernels.least_squares import warm_up
from models.tasks.recommend.engine import Taste
from models.tasks.recommend.events import Attributes
from models.tasks.recommend.scale import Scale


class CollaborativeEngine:
    def __init__(self, scale: Scale, weights: State) -> None:
        warm_up()
        self._ranker = load_ranker(weights["ranker"])
        self._ratings = weights["ratings"] and RatingModel(scale, weights["ratings"])
        self._size: int = weights["items"]

    def _known(self, taste: Taste) -> Taste:
        if taste.trained >= 0 or (known := taste.items < self._size).all():
            return taste
        return Taste(-1, taste.items[known], taste.values[known], taste.likes[known], {})

    def scores(self, taste: Taste) -> Array | None:
        taste = self._known(taste)
        scores = self._ranker.scores(taste) if np.count_nonzero(taste.likes) else None
        # Items that nobody else chose lead nowhere.
        return scores if scores is not None and (scores[0] or scores.any()) else None

    def ratings(self, taste: Taste, items: Array) -> Array:
        items = np.where(items < self._size, items, -1)
        if self._ratings:
            return np.asarray(self._ratings.predict(self._known(taste), items))
        # The rankers estimate whether the user chooses the item.
        scores = self.scores(taste)
        return np.append(self._ranker.shares if scores is None else scores, 0.0)[items].clip(0, 1)

    def similarities(self, item: int) -> Array:
        return self._ranker.similarities(item) if item < self._size else np.zeros(1, np.float32)

    def with_items(self, changed: Mapping[int, Attributes], size: int) -> CollaborativeEngine:
        return self

    def check_attributes(self, side: str, attributes: Attributes) -> None:
        """Attributes play no part here."""
