"""Turn validation events into moments at which a list could have been asked for."""

from collections.abc import Iterator

import numpy as np

from models.arrays import Array
from models.tasks.recommend.data import NumberedFeedback
from models.tasks.recommend.fit_blend import Query
from models.tasks.recommend.fit_signals import VISIT_SECONDS
from models.tasks.recommend.history import EventLog, Events
from models.tasks.recommend.profiles import profile_of
from models.tasks.recommend.scale import Role

_MOST_QUERIES, _MOST_PER_USER = 2_000, 20
#: With fewer users who have a history at the fit's end, every later visit may be a query too.
_ENOUGH_USERS = 500
#: A version is mostly asked soon after its fit, so the earlier half of the events will do.
_ENOUGH_EVENTS = 10_000
#: What a user chooses one step later in a visit, or one visit later, counts so much.
_STEP_FADE, _VISIT_FADE = 0.5, 0.9


def validation_queries(
    source: NumberedFeedback, known: EventLog, later: EventLog, seed: int
) -> Iterator[Query]:
    """With times, a user's history grows during a visit, as it does in service."""
    scale, clock = source.scale, source.clock
    if clock["is_ordered"] and len(later) > _ENOUGH_EVENTS:
        times = later.events.times
        later = later.take(times <= np.quantile(times, max(0.5, _ENOUGH_EVENTS / len(later))))
    users = np.flatnonzero(np.diff(later.starts))
    asks_at_visits = np.count_nonzero(np.diff(known.starts)[users]) < _ENOUGH_USERS
    users = np.random.default_rng(seed).permutation(users)[:_MOST_QUERIES]
    most = min(_MOST_QUERIES // len(users) + 1, _MOST_PER_USER)
    for user in users.tolist():
        past, coming = known.of_user(user), later.of_user(user)
        gaps = np.diff(coming.times, prepend=coming.times[0]) * clock["is_ordered"]
        starts_visit = (gaps > VISIT_SECONDS) & clock["is_dated"]
        steps, visits = np.cumsum(gaps > 0), np.cumsum(starts_visit)
        steps -= np.maximum.accumulate(steps * starts_visit)
        is_hit = (coming.roles != Role.RATING) | (coming.amounts >= scale.relevant_from)
        may_ask = (gaps > 0) & (asks_at_visits | ~starts_visit)
        may_ask[0] = len(past.items) > 0
        cuts = np.flatnonzero(may_ask)
        for cut in cuts[:: -(-len(cuts) // most) or 1].tolist():
            history = Events.join([past, coming.take(slice(cut))]) if cut else past
            attributes = source.user_attributes.record(user)
            profile = profile_of(history, scale, clock, attributes, -1 if cut else user)
            # Within a visit, a list is for that visit.
            rest = slice(cut, np.searchsorted(visits, visits[cut], "right") if steps[cut] else None)
            fades = _STEP_FADE ** (steps[rest] - steps[cut])
            fades *= _VISIT_FADE ** (visits[rest] - visits[cut])
            weights = (coming.weights * is_hit)[rest] * fades
            yield Query(profile, *_highest_per_item(coming.items[rest], weights))


def _highest_per_item(items: Array, weights: Array) -> tuple[Array, Array]:
    order = np.argsort(-weights, kind="stable")[: np.sum(weights > 0.02)]
    distinct, first = np.unique(items[order], return_index=True)
    return distinct, weights[order][first]
