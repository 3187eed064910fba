"""The items of one page: by score alone, or with pins and diversity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.tasks.recommend.merchandising import Group
from models.tasks.recommend.rules import Diversity
from models.tasks.recommend.scores import Scores

#: Diversity takes the best item that fits among so many, or else the best.
_LOOKAHEAD = 1_000
#: It also gives way once so many items have overtaken one, as a cursor must name them all.
MOST_AHEAD = 500


class Place(NamedTuple):
    """Where a page ended. It does not depend on which items have been excluded since."""

    #: All of the ranking up to this entry has been listed.
    score: float = inf
    item: int = -1
    #: With pins or diversity: how many positions are filled.
    position: int = 0
    #: Listed items that rank after `item`.
    ahead: Sequence[int] = ()
    #: The last listed items, as far back as a window reaches.
    recent: Sequence[int] = ()


class Page(NamedTuple):
    items: Array
    scores: Array
    next: Place | None
    pinned: Sequence[int] = ()


def ranked_page(scores: Scores, allowed: Array, excluded: Array, count: int, after: Place) -> Page:
    # One more than asked for tells whether there is a next page.
    return cut(*scores.top(allowed, excluded, count + 1, after.score, after.item), count)


def cut(items: Array, scores: Array, count: int) -> Page:
    if len(items) <= count:
        return Page(items, scores, None)
    last = count - 1
    return Page(items[:count], scores[:count], Place(scores.item(last), items.item(last)))


class _Queue:
    """The ranking after a place, read as far as needed, from which items leave in any order."""

    def __init__(
        self, scores: Scores, allowed: Array, excluded: Array, after: Place, batch: int
    ) -> None:
        if after.ahead:
            # They must come up even if excluded since, or the cursor would keep them for good.
            excluded = excluded[~np.isin(excluded, after.ahead)]
        self._top = lambda count, *last: scores.top(allowed, excluded, count, *last)
        self._batch, self._is_spent = batch + len(after.ahead), False
        self._listed = set(after.ahead)
        #: Scores and items. The first is the place itself.
        self._ranked = [(after.score, after.item)]
        #: Indexes into `_ranked` of the items that are not listed.
        self._waiting: list[int] = []

    def has(self, count: int) -> bool:
        while len(self._waiting) < count and not self._is_spent:
            items, scores = self._top(self._batch, *self._ranked[-1])
            numbers, start = items.tolist(), len(self._ranked)
            self._waiting += [i for i, x in enumerate(numbers, start) if x not in self._listed]
            self._ranked += zip(scores.tolist(), numbers, strict=True)
            self._is_spent = len(numbers) < self._batch
            self._batch = min(4 * self._batch, _LOOKAHEAD)
        return len(self._waiting) >= count

    def take(self, full: set[Group], groups: Callable[[int], Sequence[Group]]) -> tuple[float, int]:
        """The best item that is in none of the `full` groups."""
        ranked, waiting, chosen = self._ranked, self._waiting, 0
        if full and len(self._listed) - (waiting[0] - 1) < MOST_AHEAD:
            for at in range(_LOOKAHEAD):
                if at == len(waiting) and not self.has(at + 1):
                    break
                if full.isdisjoint(groups(ranked[waiting[at]][1])):
                    chosen = at
                    break
        score, item = ranked[waiting.pop(chosen)]
        self._listed.add(item)
        return score, item

    def place(self, position: int, recent: Sequence[int]) -> Place:
        passed = self._ranked[: self._waiting[0] if self._waiting else None]
        ahead = sorted(self._listed.difference(item for _, item in passed))
        return Place(*passed[-1], position, ahead, recent)


@dataclass(slots=True)
class Arrangement:
    #: Items by position, in rising order. They are listed there or nowhere.
    pins: dict[int, int]
    diversity: Sequence[Diversity]
    groups: Callable[[int], Sequence[Group]]

    def page(
        self, scores: Scores, allowed: Array, excluded: Array, count: int, after: Place
    ) -> Page:
        position, listed = after.position, list(after.recent)
        pins = {at: item for at, item in self.pins.items() if at > position}
        pinned = list(pins.values())
        batch = 4 * count if self.diversity else count + 1
        queue, values = _Queue(scores, allowed, excluded, after, batch), []
        while len(values) < count and (pins or queue.has(1)):
            position += 1
            if position in pins or not queue.has(1):
                # A pin past the end of the list moves up.
                position = next(iter(pins))
                item = pins.pop(position)
                score = float(scores.at(np.array([item], np.int32))[0])
                score = score if score > -inf else 0.0
            else:
                score, item = queue.take(self._full(listed, position, pins), self.groups)
            listed.append(item)
            values.append(score)
        place = None
        if queue.has(1) or pins:
            reach = max((x.window for x in self.diversity), default=1) - 1
            place = queue.place(position, listed[-reach:] if reach else ())
        items = np.array(listed[len(after.recent) :], np.int32)
        return Page(items, np.array(values, np.float32), place, pinned)

    def _full(self, listed: list[int], position: int, pins: dict[int, int]) -> set[Group]:
        """The groups that may have no item at this position. Pins to come count already."""
        full = set()
        for number, limit in enumerate(self.diversity):
            near = listed[1 - limit.window :]
            near += [item for at, item in pins.items() if at < position + limit.window]
            counts: dict[Group, int] = {}
            for group in (x for item in near for x in self.groups(item) if x[0] == number):
                counts[group] = count = counts.get(group, 0) + 1
                if count == limit.at_most:
                    full.add(group)
        return full
