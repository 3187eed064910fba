"""The net effect of users' events, per item."""

import numpy as np
from numba import njit

from models.arrays import Array

#: The numbers of a recommender's `Role`.
VIEW, CONVERSION, RETURN, RATING = range(4)
#: The rows of `facts`: net conversions, the weight of views, interest faded by time and by the
#: number of later events, whether the item is consumed, and whether it was returned.
OCCASIONS, VIEWS, FADED, RECENT, CONSUMED, RETURNED = range(FACTS := 6)
_FADE_PER_EVENT = 0.8


@njit(cache=True, nogil=True)
def fold(
    starts: Array,
    items: Array,
    roles: Array,
    weights: Array,
    amounts: Array,
    times: Array,
    is_rated: bool,
    adds_amounts: bool,
    half_life: float,
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Each user's events, oldest first, as one entry per item in the order of the items.

    Returns each user's start, and per entry the item, its last event, its value, liking and facts.
    """
    size = len(items)
    pair_starts, last_events = np.zeros(len(starts), np.int32), np.empty(size, np.int32)
    pair_items, facts = np.empty(size, np.int32), np.zeros((FACTS, size), np.float32)
    values, likes = np.empty(size, np.float32), np.empty(size, np.float32)
    pair = 0
    for user in range(len(starts) - 1):
        first, end = starts[user], starts[user + 1]
        by_time, by_order = np.ones(end - first), np.ones(end - first)
        for at in range(end - first - 2, -1, -1):
            gap = (np.float64(times[first + at + 1]) - times[first + at]) / half_life
            # A long pause does not wipe out all that came before it.
            by_time[at] = by_time[at + 1] * (0.5 ** min(gap, 2.0) if gap else 1.0)
            by_order[at] = by_order[at + 1] * _FADE_PER_EVENT if end - first - at < 40 else 0.0
        keys = np.empty(end - first, np.int64)
        for at in range(end - first):
            keys[at] = np.int64(items[first + at]) << 32 | at
        keys.sort()
        place = 0
        while place < len(keys):
            item = keys[place] >> 32
            bought = returned = strength = occasions = views = faded = faded_views = 0.0
            rating, rated_like, recent, recent_view, has_conversion = np.nan, 0.0, 0.0, 0.0, False
            while place < len(keys) and keys[place] >> 32 == item:
                at = keys[place] & 0xFFFFFFFF
                event, place = first + at, place + 1
                role, weight, amount = roles[event], weights[event], amounts[event]
                last_events[pair] = event
                if role == VIEW:
                    views += weight * (amount if adds_amounts else 1.0)
                    faded_views += weight * by_time[at]
                    recent_view = by_order[at] if weight else recent_view
                elif role == RETURN:
                    returned += amount
                elif role == RATING:
                    rating, rated_like = amount, weight
                    faded, recent = weight * by_time[at], by_order[at] * (weight > 0)
                else:
                    has_conversion, bought, occasions = True, bought + amount, occasions + weight
                    strength += weight * (amount if adds_amounts else 1.0)
                    faded, recent = faded + weight * by_time[at], by_order[at] * (weight > 0)
            has_rating = not np.isnan(rating)
            kept = 1.0 if not returned else max(bought - returned, 0.0) / (bought or 1.0)
            is_consumed = has_rating or (has_conversion and kept > 0)
            if not is_consumed and (returned or not views):
                continue
            like = np.log2(1 + strength * kept + views)
            if has_rating:
                like, kept, occasions = rated_like, 1.0, 1.0
            pair_items[pair], likes[pair] = item, min(like, 1.0) if is_rated else like
            values[pair] = rating if is_rated else bought * kept
            facts[OCCASIONS, pair], facts[VIEWS, pair] = occasions * kept, views
            facts[FADED, pair] = (faded * kept + faded_views) * (like > 0)
            facts[RECENT, pair] = max(recent, recent_view) * (like > 0)
            facts[CONSUMED, pair], facts[RETURNED, pair] = is_consumed, returned > 0
            pair += 1
        pair_starts[user + 1] = pair
    kept_facts = np.ascontiguousarray(facts[:, :pair])
    return pair_starts, pair_items[:pair], last_events[:pair], values[:pair], likes[:pair], kept_facts


def warm_up() -> None:
    whole, numbers, places = np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(1, np.int64)
    times = np.zeros(0, np.uint32)
    fold(places, whole, np.zeros(0, np.uint8), numbers, numbers, times, False, False, 1.0)
