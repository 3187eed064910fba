"""What is popular: over all time, within some days, and against what the fit expected."""

from typing import NamedTuple, TypedDict

import numpy as np

from models.arrays import Array
from models.tables.times import DAY
from models.tasks.recommend.events import LiveChoices
from models.tasks.recommend.scores import NO_ITEMS, Scores

HOUR = 3_600
#: A live choice counts half after so many more.
_HALF_LIFE = 20_000
#: The fit's shares count as so many live choices.
_PRIOR_CHOICES = 1_000
_MOST_RISING = 200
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

    #: Per item: a factor of at most 1 for what is chosen less, and the share that others gained.
    factors: Array
    gains: Array
    #: The items that gained most.
    rising: Array


def padded(values: Array, size: int, filler: float = 0) -> Array:
    missing = size - len(values)
    return np.append(values, np.full(missing, filler, values.dtype)) if missing > 0 else values


class Popularity:
    def __init__(
        self,
        liked: Array,
        users: int,
        trend: Array | None,
        past: PastChoices | None,
        size: int,
        live: LiveChoices | None = None,
    ) -> None:
        """`liked` is each item's share of the fit's `users`, and `trend` of its recent choices."""
        self._past, self._size, self.live = past, size, live
        self._liked, self._users = liked, users
        #: The sum of all `choosers`.
        self.choices = float(liked.sum()) * users
        self._windows: dict[float, Scores] = {}
        self.shift: Shift | None = None
        liked, shares = padded(liked, size), None if trend is None else padded(trend, size)
        if live is not None and len(live.items):
            prior = min(_PRIOR_CHOICES, self.choices)
            expected = liked / max(liked.sum(), np.float32(1e-30)) if shares is None else shares
            now, shift = _compared(live, expected, prior)
            self.shift = shift if len(shift.rising) or shift.factors.min() < 1 else None
            shares = None if shares is None else now
            liked = liked + np.bincount(live.items, live.weights, size) / max(users, 1)
        self.overall = Scores.shared("popular", liked)
        #: For a user of whom nothing is known.
        self.current = self.overall if shares is None else Scores.shared("popular", shares)

    def choosers(self, items: Array | int) -> Array:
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
        return np.isin(items, self.shift.rising if self.shift else NO_ITEMS)


def _compared(live: LiveChoices, shares: Array, prior: float) -> tuple[Array, Shift]:
    """The shares as they are now, and their shift."""
    weights = live.weights * np.exp2(np.arange(1 - len(live.items), 1) / _HALF_LIFE)
    counts = np.bincount(live.items, weights, len(shares)).astype(np.float32)
    total = np.float32(weights.sum())
    expected, all_choices = shares * total, np.float32(total + prior + 1e-9)
    # Two standard deviations of a Poisson count, and more for one near 0.
    chance = 2 * np.sqrt(expected) + 2
    factors = np.minimum((counts + chance + 1) / (expected + 1), 1)
    gains = np.maximum(counts - expected - chance, 0) / all_choices
    rising = np.flatnonzero(gains)
    rising = rising[np.argsort(-gains[rising], kind="stable")[:_MOST_RISING]].astype(np.int32)
    return (counts + shares * np.float32(prior)) / all_choices, Shift(factors, gains, rising)
