"""Count and factorize a log into the state of the signals, and of the popular lists."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array
from sklearn.utils.extmath import randomized_svd

from models.arrays import Array
from models.kernels.neighbours import nearest_items
from models.run import Run
from models.tables.times import DAY
from models.tasks.recommend.candidates import SMALL_CATALOG, stable_order
from models.tasks.recommend.clock import Clock, active_time, half_life_factor
from models.tasks.recommend.history import EventLog
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.popularity import HOUR, PastChoices
from models.tasks.recommend.scale import Role
from models.tasks.recommend.signals import OF_ITEMS, SignalState


class _NeighbourOptions(NamedTuple):
    most_neighbours: int
    #: Events added to each item's own, so that one co-occurrence of rare items counts little.
    shrink: float


_BASKETS, _SEQUENCES, _MOST_IN_LARGE_CATALOG = (
    _NeighbourOptions(50, 12),
    _NeighbourOptions(150, 3),
    50,
)
#: A pause this long ends a visit.
VISIT_SECONDS = 1_800
#: Events further apart than this, in a basket or in a history, do not count as together.
_BASKET_REACH, _SEQUENCE_REACH = 100, 25
_SEQUENCE_FADE, _BACKWARD = 0.88, 0.7
_SVD_RANK = 48
_CHOICES = Role.CONVERSION, Role.RATING


@dataclass
class SignalFit:
    """Each part is worked out on first need."""

    log: EventLog
    pairs: Interactions
    clock: Clock
    run: Run

    @property
    def available(self) -> list[str]:
        names = ["popularity", "repeat_rate", "together", "closest"]
        names += ["tastes"] * (min(self.log.shape) > 8 and self.log.shape[1] <= SMALL_CATALOG)
        by_time = ["last_week", "last_month", "age", "sequence", "new_to_user"]
        return names + by_time * self.clock["is_ordered"]

    def state(self, names: Collection[str]) -> SignalState:
        state = SignalState(
            of_items={x: self._of_items(x).astype(np.float32) for x in OF_ITEMS if x in names},
            together=self._together,
        )
        if "sequence" in names:
            state["sequence"] = self._sequence
        if "tastes" in names:
            state["tastes"] = self._svd_factors
        if "new_to_user" in names:
            state["first_times"] = self._first_times
        return state

    @cached_property
    def _pair_times(self) -> Array:
        return np.asarray(self.log.events.times[self.pairs.last_events])

    @cached_property
    def _active_time(self) -> tuple[Array, Array]:
        return active_time(self.log.events.times)

    def _ages(self, times: Array) -> Array:
        if not self.clock["is_ordered"]:
            return np.zeros(len(times), np.float32)
        real, busy = self._active_time
        return np.asarray(np.interp(times, real, busy[-1] - busy), np.float32)

    @cached_property
    def _pair_ages(self) -> Array:
        return self._ages(self._pair_times)

    def shares(self, days: float = np.inf, evened: bool = False) -> Array:
        """Of the users' choices, each halved every so many days. `evened` lowers heavy users."""
        pairs = self.pairs
        weights = pairs.likes.clip(max=1) * np.exp2(self._pair_ages / -max(days * DAY, 1))
        if evened:
            weights /= np.sqrt(np.bincount(pairs.users) + 10, dtype=np.float32)[pairs.users]
        counts = np.bincount(pairs.items, weights, pairs.shape[1])
        return np.asarray(counts / max(counts.sum(), 1e-30), np.float32)

    def _of_items(self, name: str) -> Array:
        pairs, events, size = self.pairs, self.log.events, self.log.shape[1]
        if name == "age":
            # An item that nobody chose counts as old, or a catalog's dead stock would lead lists.
            return np.log(self._ages(self._first_times) / DAY / half_life_factor(self.clock) + 3)
        if name == "repeat_rate":
            users = np.bincount(pairs.items, pairs.consumed, size + 1)
            times = np.bincount(events.items, np.isin(events.roles, _CHOICES), size + 1)
            usual = (times.sum() + 1) / (users.sum() + 1)
            return np.asarray(np.log((times + 5 * usual) / (users + 5) / usual))
        days = {"last_week": 7, "last_month": 30}.get(name, np.inf) * half_life_factor(self.clock)
        shares = np.append(self.shares(days, evened=name == "last_week"), 0)
        return np.asarray(np.log(shares * np.count_nonzero(np.bincount(pairs.items)) + 0.05))

    @cached_property
    def _first_times(self) -> Array:
        """0 for an item without events, which the last entry stands for too."""
        never = np.iinfo(np.uint32).max
        times = np.full(self.log.shape[1] + 1, never, np.uint32)
        np.minimum.at(times, self.log.events.items, self.log.events.times)
        return np.where(times == never, np.uint32(0), times)

    @cached_property
    def _together(self) -> list[Array]:
        events = self.log.events
        is_kept = self._is_kept & (events.weights > 0)
        if (bought := is_kept & (events.roles != Role.VIEW)).any():
            is_kept = bought
        log = self.log.take(is_kept)
        users, baskets, times = log.users, log.events.baskets, log.events.times
        is_new = np.diff(users, prepend=-1) != 0
        if self.clock["is_dated"]:
            visits = is_new | (np.diff(times, prepend=np.uint32(0)) > VISIT_SECONDS)
            # Where users buy one thing at a time, their whole history is the basket.
            is_new = visits if len(visits) > 1.2 * visits.sum() else is_new
        # Feedback's baskets have the top bit, and a table's count from 1.
        keys = np.where(baskets, baskets, np.cumsum(is_new) + 2**30) | users.astype(np.int64) << 32
        order = np.argsort(keys, kind="stable")
        groups = np.cumsum(np.diff(keys[order], prepend=-1) != 0, dtype=np.int32)
        # Two items in a large basket say less about each other.
        sizes = np.bincount(groups).astype(np.float32)[groups] + 5
        weights = np.exp2(self._ages(times[order]) * (-12 / self.clock["span"])) / np.sqrt(sizes)
        even = np.ones(_BASKET_REACH, np.float32)
        return self._neighbours(log.events.items[order], groups, weights, (even, even), _BASKETS)

    @cached_property
    def _is_kept(self) -> Array:
        """The events that no return has cancelled."""
        events = self.log.events
        if not (returns := events.roles == Role.RETURN).any():
            return np.ones(len(returns), bool)
        keys, kept = self.log.pair_keys(), self.pairs.keys()
        cancelled = np.setdiff1d(keys[returns], kept)
        return np.asarray(~returns & ~np.isin(keys, cancelled))

    @cached_property
    def _sequence(self) -> list[Array]:
        log = self.log.take(self._is_kept)
        fades = np.float32(_SEQUENCE_FADE) ** np.arange(_SEQUENCE_REACH, dtype=np.float32)
        weights = np.ones(len(log), np.float32)
        return self._neighbours(
            log.events.items, log.users, weights, (fades, fades * _BACKWARD), _SEQUENCES
        )

    def _neighbours(
        self,
        items: Array,
        groups: Array,
        weights: Array,
        fades: tuple[Array, Array],
        kind: _NeighbourOptions,
    ) -> list[Array]:
        size = self.log.shape[1]
        counts = np.bincount(items, minlength=size)
        shrink = kind.shrink * weights.sum() / max(len(items), 1)
        norms = np.sqrt(np.bincount(items, weights, size) + shrink)
        widths = np.minimum(kind.most_neighbours, 10 * counts)
        if size > SMALL_CATALOG:
            widths = np.minimum(_MOST_IN_LARGE_CATALOG, 2 * counts)
        item_starts, starts = (
            np.append(0, np.cumsum(x)).astype(np.int32) for x in (counts, widths)
        )
        by_item = stable_order(items)
        neighbours, cosines = np.zeros(starts[-1], np.int32), np.zeros(starts[-1], np.float32)
        threads, norms = self.run.threads_for(len(items)), norms.astype(np.float32)
        edges = np.searchsorted(item_starts, np.linspace(0, len(items), 4 * threads + 1))

        def fill(first: int, last: int) -> None:
            rows = slice(first, last + 1)
            given = items, groups, weights, by_item, item_starts[rows], *fades, norms
            nearest_items(*given, starts[rows], neighbours, cosines)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, edges[:-1], edges[1:]))
        return [starts, neighbours, cosines]

    @cached_property
    def _svd_factors(self) -> list[Array]:
        pairs = self.pairs
        likes = pairs.matrix(pairs.likes * np.exp2(self._pair_ages * (-4 / self.clock["span"])))
        weights = (((likes * likes).sum(axis=0) + 2) ** -0.4).astype(np.float32)
        users = ((np.diff(likes.indptr) + 5) ** -0.4).astype(np.float32)
        evened = diags_array(users) @ likes @ diags_array(weights)
        count = min(_SVD_RANK, min(pairs.shape) // 4)
        _, _, basis = randomized_svd(evened, count, n_iter=3, random_state=self.run.seed)
        return [np.ascontiguousarray(basis.T, np.float32), weights]

    def past_choices(self) -> PastChoices:
        times, pairs = self._pair_times, self.pairs
        # Without dates in the upload, only feedback has them.
        first = 0 if self.clock["is_dated"] else self.clock["last_upload"]
        rows = np.flatnonzero((times > first) & (pairs.likes > 0))
        rows = rows[np.argsort(times[rows])]
        hours = times[rows] // HOUR
        starts = np.flatnonzero(np.diff(hours, prepend=0))
        return PastChoices(
            items=pairs.items[rows],
            weights=np.round(pairs.likes[rows].clip(max=1) * 255).astype(np.uint8),
            hours=hours[starts],
            starts=np.append(starts, len(rows)),
            end=int(times[rows].max(initial=0)),
        )
