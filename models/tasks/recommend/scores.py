"""Scores for a whole catalog, and the best items by them."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from models.arrays import Array

NO_ITEMS = np.zeros(0, np.int32)


@dataclass(frozen=True, slots=True)
class Scores:
    #: What the list is made from, such as `personal` or `popular`.
    source: str
    values: Array

    def top(
        self,
        allowed: Array,
        excluded: Array,
        count: int,
        after_score: float = inf,
        after_item: int = -1,
    ) -> tuple[Array, Array]:
        """Items and their scores, by falling score and then by number.

        `allowed` is a mask of the catalog, and `excluded` a few numbers.
        """
        from models.kernels.lists import best_items  # Numba is imported on first need.

        allowed = allowed.copy()
        allowed[excluded] = False
        items = best_items(self.values, allowed, count, after_score, after_item)
        return items, self.values[items]

    def at(self, items: Array) -> Array:
        return np.asarray(self.values[items])

    def among(self, items: Array) -> Scores:
        """No other item is listed."""
        values = np.full_like(self.values, -inf)
        values[items] = self.at(items)
        return replace(self, values=values)

    def boosted(self, factors: Array) -> Scores:
        """A factor above 1 raises its item. Pass the same array each time, as work is reused."""
        values = self.values
        return replace(self, values=np.where(values < 0, values / factors, values * factors))
