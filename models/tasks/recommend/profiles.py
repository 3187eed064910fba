"""Make a user's profile from their events, in training as in serving."""

import numpy as np

from models.arrays import Array
from models.kernels.lazy import kernels
from models.tables.times import DAY
from models.tasks.recommend.clock import Clock, half_life_factor
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.events import Attributes
from models.tasks.recommend.history import Events
from models.tasks.recommend.scale import Scale

#: A user's interests halve in this time, or sooner in a log that covers under a year.
_HALF_LIFE = 45 * DAY


def fold_events(starts: Array, events: Events, scale: Scale, clock: Clock) -> tuple[Array, ...]:
    is_rated = scale.kind != "implicit"
    adds_amounts = not is_rated and scale.values in (None, "counts")
    half_life = _HALF_LIFE * half_life_factor(clock)
    return tuple(kernels.events.fold(starts, *events[:5], is_rated, adds_amounts, half_life))


def profile_of(
    events: Events, scale: Scale, clock: Clock, attributes: Attributes, trained: int = -1
) -> UserProfile:
    count = len(events.items)
    _, items, _, values, likes, facts = fold_events(np.array((0, count)), events, scale, clock)
    consumed, last_time = (
        items[facts[kernels.events.CONSUMED] > 0],
        int(events.times[-1]) if count else 0,
    )
    return UserProfile(trained, items, values, likes, attributes, consumed, facts, last_time)
