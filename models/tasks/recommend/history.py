"""Events as arrays, and the joining of a user's uploaded events with their feedback."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypedDict
from zlib import crc32

import numpy as np

from models.arrays import Array
from models.tasks.recommend.clock import LAST_SECOND, Clock
from models.tasks.recommend.events import Event, NetFeedback
from models.tasks.recommend.scale import Role, Scale

#: An export may round times to days, or write them in any zone.
_EXPORT_TOLERANCE = 26 * 3600
_DTYPES = np.int32, np.uint8, np.float32, np.float32, np.uint32, np.uint32


class Events(NamedTuple):
    """`Scale.meaning` explains the roles, weights and amounts."""

    items: Array
    roles: Array
    weights: Array
    amounts: Array
    #: Seconds since 1970, or 0.
    times: Array
    #: Tells a user's baskets apart. 0 is none.
    baskets: Array

    @classmethod
    def of(cls, rows: Sequence[tuple[Any, ...]]) -> Events:
        columns = zip(*rows, strict=True) if rows else [()] * len(_DTYPES)
        return cls(*map(np.array, columns, _DTYPES, strict=True))

    @classmethod
    def join(cls, parts: Sequence[Events]) -> Events:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> Events:
        return Events(*[x[rows] for x in self])


NO_EVENTS = Events.of([])


@dataclass(frozen=True)
class EventLog:
    """The events of all users, ordered by user and then by time."""

    users: Array
    events: Events
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.users)

    @classmethod
    def sorted(cls, users: Array, events: Events, shape: tuple[int, int]) -> EventLog:
        order = np.argsort(users.astype(np.int64) << 32 | events.times, kind="stable")
        return cls(users[order], events.take(order), shape)

    def take(self, rows: Array) -> EventLog:
        """`rows` is a mask, or increasing."""
        if rows.dtype != bool and len(rows) == len(self):
            return self
        return EventLog(self.users[rows], self.events.take(rows), self.shape)

    @cached_property
    def starts(self) -> Array:
        return np.searchsorted(self.users, np.arange(self.shape[0] + 1, dtype=np.int32))

    def of_user(self, user: int) -> Events:
        return self.events.take(slice(self.starts[user], self.starts[user + 1]))

    def pair_keys(self) -> Array:
        return np.asarray(self.users.astype(np.int64) << 32 | self.events.items)


def stored_events(history: Mapping[str, Array], scale: Scale) -> Events:
    """A version's events. Weights format 1 has only each pair's value."""
    # No list needs the baskets, so they are not stored.
    nothing = np.zeros(len(history["items"]), np.uint32)
    if "roles" in history:
        return Events(*(history[x] for x in Events._fields[:-1]), baskets=nothing)
    values, places = np.unique_inverse(history["values"])
    distinct = Events.of([(0, *scale.meaning(None, x, None), 0, 0) for x in values.tolist()])
    return distinct.take(places)._replace(items=history["items"])


def with_feedback(
    uploaded: Events, net: NetFeedback, items: Mapping[str, int], scale: Scale, clock: Clock
) -> Events:
    """One user's events in order. Feedback on an item that `items` lacks is left out."""
    for name, at in net.retracted.items():
        # What happens after a retraction counts, also where it comes in an upload.
        is_later = clock["is_dated"] and at is not None and uploaded.times > at
        uploaded = uploaded.take((uploaded.items != items.get(name, -1)) | is_later)
    rows, exported = [], _Exported(uploaded, scale, clock)
    after_upload = latest = clock["last_upload"] + 1.0
    for event in net.events:
        if (item := items.get(event.item)) is None:
            continue
        meaning = scale.meaning(event.type, event.value, event.quantity)
        if exported.has(item, *meaning, event):
            continue
        if event.time is not None:
            moment = event.time
        elif event.received is not None:
            moment = max(event.received, after_upload)
        else:
            moment = latest
        latest = max(latest, moment)
        basket = 0 if event.basket is None else crc32(event.basket.encode()) | 2**31
        rows.append((item, *meaning, int(min(max(moment, 1), LAST_SECOND)), basket))
    if not rows:
        return uploaded
    joined = Events.join([uploaded, Events.of(rows)])
    return joined.take(np.argsort(joined.times, kind="stable"))


class _Exported:
    """Finds the feedback that an upload repeats. Each of its rows stands for one such event."""

    def __init__(self, uploaded: Events, scale: Scale, clock: Clock) -> None:
        self._uploaded, self._clock = uploaded, clock
        # A count stands for so many events.
        self._adds_up = scale.values == "counts"
        self._used: dict[int, float] = {}

    @cached_property
    def _rows_by_item(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for row, item in enumerate(self._uploaded.items.tolist()):
            found.setdefault(item, []).append(row)
        return found

    def has(self, item: int, role: Role, weight: float, amount: float, event: Event) -> bool:
        uploaded, clock = self._uploaded, self._clock
        came_before = event.received is not None and event.received <= clock["uploaded_at"]
        moment = event.received if event.time is None else event.time
        may_be_replayed = clock["is_dated"] and (event.time or np.inf) <= clock["last_upload"] + 1
        # A later rating replaces an earlier one anyway.
        if role == Role.RATING or not (came_before or may_be_replayed):
            return False
        nearest, least = None, _EXPORT_TOLERANCE if came_before else 1.0
        for row in self._rows_by_item.get(item, ()):
            is_alike = uploaded.roles[row] == role and abs(uploaded.weights[row] - weight) < 1e-6
            room = uploaded.amounts[row] if self._adds_up else 1
            gap = abs(float(uploaded.times[row]) - (moment or 0)) if clock["is_dated"] else 0
            if is_alike and self._used.get(row, 0) < room and gap < least:
                nearest, least = row, gap
        if nearest is not None:
            self._used[nearest] = self._used.get(nearest, 0) + (amount if self._adds_up else 1)
        return nearest is not None
