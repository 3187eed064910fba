"""Keep a version's trends up with live events, at a bounded share of the process's time."""

import asyncio
import threading
from collections import deque
from itertools import islice, repeat
from time import monotonic, thread_time
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from app.db.database import Database
from app.errors import to_service_error
from app.recommend.window import Window
from models.arrays import Array
from models.tasks.recommend.recommender import Recommender

#: Updates are rate-limited, as by a token bucket, to this share of the process's time.
_TIME_SHARE = 0.1
#: A list waits for an update that is this quick. Such updates may run in a burst of so much work.
_QUICK_SECONDS, _BURST_SECONDS = 0.01, 1.0
#: In seconds. A list that can do without the update waits no longer for the database.
_LONGEST_WAIT = 1.0
#: In seconds since the last list. After that, nothing is updated until the next.
IDLE_SECONDS = 60.0
#: At most this much of a read counts as an update's cost. The rest grows with the number of
#: events, so delaying the update would not save it.
_QUERY_SECONDS = 0.002
_EARLIER_KEPT = 4


class LogPosition(NamedTuple):
    """How far the model's counter has been read, and the number of the last erasure in that."""

    number: int
    last_erasure: int


class LiveRecommender(NamedTuple):
    """A recommender with the live events up to `number`."""

    recommender: Recommender
    number: int
    #: The version with its catalog, to which the events were added.
    base: Recommender


class _Catalog:
    """A version's items, followed by those that only events have named."""

    def __init__(self, base: Recommender, codes: dict[str, int]) -> None:
        self.base, self.codes = base, codes
        self._names: list[str] = []
        #: By code. -1 for an item that the version lacks.
        self._numbers = np.zeros(0, np.int32)
        self._added, self._extended = np.zeros(0, np.int32), base

    def with_items(
        self, base: Recommender, items: Array, firsts: Array
    ) -> tuple[Recommender, Array]:
        """A recommender that has these codes' items, and their numbers in it."""
        if base is not self.base:
            if base.items is not self.base.items:
                self._names, self._numbers = [], self._numbers[:0]
            self.base, self._added, self._extended = base, self._added[:0], base
        if len(self.codes) > len(self._names):
            self._names += (names := list(islice(self.codes, len(self._names), None)))
            found = np.fromiter(map(self.base.items.get, names, repeat(-1)), np.int32)
            self._numbers = np.append(self._numbers, found)
        unknown = self._numbers[items] < 0
        # In the order of their first choice, which is the same in every process.
        named = items[unknown][np.argsort(firsts[unknown])]
        added = named[np.sort(np.unique(named, return_index=True)[1])]
        extended, done = self._extended, len(self._added)
        if not np.array_equal(added[:done], self._added):
            extended, done = self.base, 0
        extended = extended.with_catalog({self._names[x]: {} for x in added[done:].tolist()})
        self._added, self._extended = added, extended
        numbers = self._numbers.copy()
        numbers[added] = len(self.base.item_ids) + np.arange(len(added))
        return extended, numbers[items]


class Trends:
    """Keeps one loaded version up to date with live events, by rate-limited updates."""

    def __init__(self, database: Database, window: Window, base: Recommender) -> None:
        self._base = base
        self._database, self._window, self._window_lock = database, window, threading.Lock()
        self._catalog: _Catalog | None = None
        self._latest: LiveRecommender | None = None
        self._earlier: LRUCache[int, LiveRecommender] = LRUCache(_EARLIER_KEPT)
        self._update: asyncio.Task[None] | None = None
        self._rebuilding = asyncio.Lock()
        #: CPU seconds of the last updates. The minimum is used, as a warm-up may have slowed one.
        self._costs = deque([0.0], maxlen=3)
        self._asked_at = self._started_at = self._throttled_until = 0.0

    async def latest(self, position: LogPosition) -> LiveRecommender:
        """The newest result. It waits for an update that is the first, quick, or after idling."""
        was_idle, self._asked_at = monotonic() - self._asked_at > IDLE_SECONDS, monotonic()
        while (live := self._latest) is None or live.number < position.number:
            is_running = self._update is not None
            if live is None:
                await asyncio.shield(self._start(position))
            elif live.base is not self._base or (not is_running and not self._is_due()):
                break
            else:
                update = self._start(position)
                timeout = self._started_at + _LONGEST_WAIT - monotonic()
                if timeout > 0 and (was_idle or self._is_quick):
                    await asyncio.wait([update], timeout=timeout)
                if not update.done() or update.exception():
                    break
            # One that was running already may have stopped short of these events.
            if not is_running:
                break
        assert self._latest is not None
        return self._latest

    async def change_base(self, base: Recommender, position: LogPosition) -> None:
        """Until this returns, lists get the earlier catalog and do not wait."""
        self._base = base
        while self._latest is None or self._latest.base is not base:
            await asyncio.shield(self._start(position))

    async def as_of(self, position: LogPosition, number: int) -> LiveRecommender:
        """The result as of an earlier event number, so that a list's later pages keep its order."""

        def known() -> LiveRecommender | None:
            found = self._latest, self._earlier.get(number)
            base = self._latest.base if self._latest else self._base
            return next((x for x in found if x and x.number == number and x.base is base), None)

        if live := known():
            return live
        async with self._rebuilding:
            if (live := known()) is None:
                live, _ = await asyncio.to_thread(self._compute, self._base, position, number)
                self._earlier[number] = live
        return live

    def keep_up(self, position: LogPosition) -> None:
        """Start a due update in the background, so that no list has to wait for a slow one."""
        live = self._latest
        is_behind = live is not None and live.number < position.number
        if is_behind and monotonic() - self._asked_at < IDLE_SECONDS and self._is_due():
            self._start(position)

    @property
    def _is_quick(self) -> bool:
        return min(self._costs) < _QUICK_SECONDS

    def _is_due(self) -> bool:
        return self._throttled_until - monotonic() <= self._is_quick * _BURST_SECONDS / _TIME_SHARE

    def _start(self, position: LogPosition) -> asyncio.Task[None]:
        if self._update is None:
            self._started_at = monotonic()
            self._update = asyncio.create_task(self._run(self._base, position))
            self._update.add_done_callback(log_failure)
        return self._update

    async def _run(self, base: Recommender, position: LogPosition) -> None:
        try:
            live, cost = await asyncio.to_thread(self._compute, base, position, position.number)
        finally:
            self._update = None
        self._costs.append(cost)
        start = max(self._throttled_until, self._started_at) if self._is_quick else self._started_at
        self._throttled_until = start + min(self._costs) / _TIME_SHARE
        self._latest = live

    def _compute(
        self, base: Recommender, position: LogPosition, number: int
    ) -> tuple[LiveRecommender, float]:
        """Also returns the seconds of work that a delay could have saved."""
        with self._window_lock:
            window, started = self._window, thread_time()
            window.catch_up(self._database, *position)
            started = max(started, thread_time() - _QUERY_SECONDS)
            choices, firsts = window.choices(number)
            recommender, catalog = base, self._catalog
            if len(firsts):
                if catalog is None or catalog.codes is not window.items:
                    catalog = self._catalog = _Catalog(base, window.items)
                extended, items = catalog.with_items(base, choices.items, firsts)
                recommender = extended.with_live(choices._replace(items=items))
            return LiveRecommender(recommender, number, base), thread_time() - started


def log_failure(update: asyncio.Task[None]) -> None:
    if not update.cancelled() and (error := update.exception()):
        to_service_error(error)
