"""What is popular: over all time, within some days, and against what the fit expected."""

from copy import copy
from typing import NamedTuple, TypedDict

import numpy as np

from models.arrays import Array
from models.tables.times import DAY
from models.tasks.recommend.events import LiveChoices
from models.tasks.recommend.scores import Scores

HOUR = 3_600
#: A live choice counts half after so many more.
_HALF_LIFE = 20_000
#: The fit's shares count as so many live choices.
_PRIOR_CHOICES = 1_000
#: So many items may rise, and as many fall.
_MOST_SHIFTED = 200
_MOST_WINDOWS_KEPT = 8
#: The most that all time adds to an item's count within some days.
TIE_BREAK = 1e-3


class PastChoices(TypedDict):
    """Each pair of a user and an item once, in the order of their last event's time."""

    items: Array
    #: From 0 to 255.
    weights: Array
    #: The hours since 1970 that have choices, and where each one's begin.
    hours: Array
    starts: Array
    #: The time of the last.
    end: int


class Shift(NamedTuple):
    """How live choices differ from the fit's shares, beyond chance."""

    #: Those that differ most, in rising order.
    items: Array
    #: For each: a factor below 1 if it is chosen less, and the share that it has gained.
    factors: Array
    gains: Array

    def gains_of(self, items: Array) -> Array:
        places = np.searchsorted(self.items, items) % len(self.items)
        return np.asarray(self.gains[places] * (self.items[places] == items))


def padded(values: Array, size: int, filler: float = 0) -> Array:
    missing = size - len(values)
    return np.append(values, np.full(missing, filler, values.dtype)) if missing > 0 else values


class Popularity:
    """Live choices cost no pass over the catalog until a popular list is asked for."""

    def __init__(
        self, liked: Array, users: int, trend: Array | None, past: PastChoices | None, size: int
    ) -> None:
        """`liked` is each item's share of the fit's `users`, and `trend` of its recent choices."""
        self._past, self._size, self._liked, self._users = past, size, liked, users
        #: The sum of all `choosers`.
        self.choices = float(liked.sum()) * users
        self._has_trend, self._prior = trend is not None, min(_PRIOR_CHOICES, self.choices)
        shares = liked / max(liked.sum(), np.float32(1e-30)) if trend is None else trend
        self._shares = padded(shares, size)
        # No other item is expected often enough for its absence to show.
        self._common = np.flatnonzero(self._shares > 1 / _HALF_LIFE).astype(np.int32)
        self.live: LiveChoices | None = None
        self.shift: Shift | None = None
        self._lists: dict[str, Scores] = {}
        self._windows: dict[float, Scores] = {}

    def with_live(self, live: LiveChoices | None) -> Popularity:
        changed = copy(self)
        changed._lists, changed._windows = {}, {}
        changed.live = live if live is not None and len(live.items) else None
        changed.shift = changed.live and self._shift(changed.live)
        return changed

    def _shift(self, live: LiveChoices) -> Shift | None:
        weights = _decayed_weights(live)
        items, places = np.unique_inverse(np.append(live.items, self._common).astype(np.int32))
        counts, total = np.bincount(places[: len(weights)], weights, len(items)), weights.sum()
        expected = self._shares[items] * total
        # Two standard deviations of a Poisson count, and more for one near 0.
        chance = 2 * np.sqrt(expected) + 2
        factors = np.minimum((counts + chance + 1) / (expected + 1), 1)
        gains = np.maximum(counts - expected - chance, 0) / (total + self._prior + 1e-9)
        rows = np.union1d(*map(_largest, (gains, expected * (1 - factors))))
        if not len(rows):
            return None
        return Shift(items[rows], factors[rows].astype(np.float32), gains[rows].astype(np.float32))

    @property
    def overall(self) -> Scores:
        if (found := self._lists.get("overall")) is None:
            liked = padded(self._liked, self._size)
            if live := self.live:
                liked = _added(liked, 1.0, live.items, live.weights / max(self._users, 1))
            found = self._lists.setdefault("overall", Scores.shared("popular", liked))
        return found

    @property
    def current(self) -> Scores:
        """For a user of whom nothing is known."""
        if not self._has_trend:
            return self.overall
        if (found := self._lists.get("current")) is None:
            shares = self._shares
            if live := self.live:
                total = float((weights := _decayed_weights(live)).sum()) + self._prior + 1e-9
                shares = _added(shares, self._prior / total, live.items, weights / total)
            found = self._lists.setdefault("current", Scores.shared("popular", shares))
        return found

    def user_counts(self, items: Array | int) -> Array:
        """How many of the fit's users chose each item."""
        return np.asarray(np.take(self._liked, items, mode="clip") * float(self._users))

    def within(self, days: float) -> Scores:
        """By the users who chose each item. Ties go by all time."""
        if (found := self._windows.get(days)) is None:
            overall = self.overall.rest.values
            ties = overall * (TIE_BREAK / float(overall.max(initial=1)))
            found = Scores.shared("popular", self._counts(days * DAY) + ties)
            kept = list(self._windows.items())[1 - _MOST_WINDOWS_KEPT :]
            self._windows = dict([*kept, (days, found)])
        return found

    def _counts(self, seconds: float) -> Array:
        past, live, counts = self._past, self.live, np.zeros(self._size)
        # Up to the latest event, not to today, so that an old log has a last week too.
        end = max(past["end"] if past else 0, live.times.max(initial=0) if live else 0)
        if past:
            first = past["starts"][np.searchsorted(past["hours"], (end - seconds) // HOUR)]
            counts += np.bincount(past["items"][first:], past["weights"][first:], self._size) / 255
        if live:
            weights = live.weights * (live.times >= end - seconds)
            counts += np.bincount(live.items, weights, self._size)
        return counts

    def is_rising(self, items: Array) -> Array:
        return self.shift.gains_of(items) > 0 if self.shift else np.zeros(len(items), bool)


def _decayed_weights(live: LiveChoices) -> Array:
    return np.asarray(live.weights * np.exp2(np.arange(1 - len(live.items), 1) / _HALF_LIFE))


def _largest(values: Array) -> Array:
    rows = np.flatnonzero(values)
    return rows[np.argsort(-values[rows], kind="stable")[:_MOST_SHIFTED]]


def _added(values: Array, factor: float, items: Array, amounts: Array) -> Array:
    total = values * np.float32(factor)
    np.add.at(total, items, amounts.astype(np.float32))
    return total
