"""Scores for a whole catalog, and the best items by them."""

from math import inf
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.kernels.lazy import kernels

NO_ITEMS = np.zeros(0, np.int32)
_NO_SCORES = np.zeros(0, np.float32)
_MOST_BOOSTS_KEPT = 8
#: No factor moves a score of 0, which every item has on launch day. So it gets a tiny one instead.
_TINY = np.float32(1e-20)


def _boosted(values: Array, factors: Array) -> Array:
    boosted = np.where(values < 0, values / factors, values * factors)
    return np.where(values == 0, (factors - 1) * _TINY, boosted).astype(np.float32, copy=False)


class SharedScores:
    """A score per item that many lists share, so that none has to read them all."""

    def __init__(self, values: Array) -> None:
        self.values, self.maxima = values.astype(np.float32, copy=False), _NO_SCORES
        if len(values):
            blocks = np.arange(0, len(values), kernels.lists.BLOCK)
            self.maxima = np.maximum.reduceat(self.values, blocks)
        self._by_factors: list[tuple[Array, SharedScores]] = []

    def boosted(self, factors: Array) -> SharedScores:
        found = next((x for known, x in self._by_factors if known is factors), None)
        if found is None:
            found = SharedScores(_boosted(self.values, factors[: len(self.values)]))
            self._by_factors = [(factors, found), *self._by_factors[: _MOST_BOOSTS_KEPT - 1]]
        return found


_NO_REST = SharedScores(_NO_SCORES)


class Scores(NamedTuple):
    """`values` are those of the catalog's first items, followed by those of `tail`.

    Each other item has its score in `rest`, times `scale`. Without one it is not listed.
    """

    #: What the list is made from, such as `personal` or `popular`.
    source: str
    values: Array
    tail: Array = NO_ITEMS
    rest: SharedScores = _NO_REST
    scale: float = 1.0

    @classmethod
    def shared(cls, source: str, values: Array) -> Scores:
        return cls(source, _NO_SCORES, rest=SharedScores(values))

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
        ours = self.values, self.tail, self.rest.values, self.rest.maxima, self.scale
        excluded = excluded.astype(np.int32, copy=False)
        after = after_score, after_item
        items, scores = kernels.lists.best_items(*ours, allowed, excluded, count, *after)
        return items, scores

    def at(self, items: Array) -> Array:
        head, rest = len(self.values) - len(self.tail), self.rest.values
        found = np.full(len(items), -inf, np.float32)
        found[items < len(rest)] = rest[items[items < len(rest)]] * np.float32(self.scale)
        found[items < head] = self.values[items[items < head]]
        if len(self.tail):
            order = np.argsort(self.tail)
            places = order[np.searchsorted(self.tail, items, sorter=order) % len(order)]
            hits = self.tail[places] == items
            found[hits] = self.values[head + places[hits]]
        return found

    def among(self, items: Array) -> Scores:
        """No other item is listed."""
        return Scores(self.source, self.at(items), items.astype(np.int32))

    def boosted(self, factors: Array) -> Scores:
        """A factor above 1 raises its item. Pass the same array each time, as work is reused."""
        ours = np.concatenate([factors[: len(self.values) - len(self.tail)], factors[self.tail]])
        rest = self.rest if self.rest is _NO_REST else self.rest.boosted(factors)
        return self._replace(values=_boosted(self.values, ours), rest=rest)
