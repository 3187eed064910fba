"""Turn validation events into moments at which a list could have been asked for."""

from collections.abc import Iterator

import numpy as np

from models.arrays import Array
from models.tasks.recommend.data import NumberedFeedback
from models.tasks.recommend.fit_blend import Query
from models.tasks.recommend.history import EventLog, Events
from models.tasks.recommend.profiles import profile_of
from models.tasks.recommend.scale import Role

_MOST_QUERIES, _MOST_PER_USER = 2_000, 20
#: What a user chooses one moment later counts so much less.
_FADE = 0.8


def validation_queries(
    source: NumberedFeedback, known: EventLog, later: EventLog, seed: int
) -> Iterator[Query]:
    """With times, a user's history grows by their later events, as it does in service."""
    scale, clock = source.scale, source.clock
    users = np.flatnonzero(np.diff(later.starts))
    users = np.random.default_rng(seed).permutation(users)[:_MOST_QUERIES]
    most = min(_MOST_QUERIES // len(users) + 1, _MOST_PER_USER) if len(users) else 0
    for user in users.tolist():
        past, coming = known.of_user(user), later.of_user(user)
        moments = np.cumsum(np.diff(coming.times, prepend=coming.times[0]) > 0)
        moments *= clock["is_ordered"]
        is_hit = (coming.roles != Role.RATING) | (coming.amounts >= scale.relevant_from)
        first = 0 if len(past.items) else 1
        count = min(most, int(moments[-1]) + 1 - first)
        for moment in np.linspace(first, moments[-1] + 1, count, endpoint=False).astype(int):
            cut = int(np.searchsorted(moments, moment))
            history = Events.join([past, coming.take(slice(cut))]) if cut else past
            attributes = source.user_attributes.record(user)
            profile = profile_of(history, scale, clock, attributes, -1 if cut else user)
            weights = (coming.weights * is_hit)[cut:] * _FADE ** (moments[cut:] - moment)
            yield Query(profile, *_highest_per_item(coming.items[cut:], weights))


def _highest_per_item(items: Array, weights: Array) -> tuple[Array, Array]:
    order = np.argsort(-weights, kind="stable")[: np.sum(weights > 0.02)]
    distinct, first = np.unique(items[order], return_index=True)
    return distinct, weights[order][first]
